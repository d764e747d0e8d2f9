//! The training students, a shard at a time.

use std::sync::Arc;

use rayon::prelude::*;

use crate::error::Result;
use crate::features::Rows;
use crate::pairs::Contests;

/// Shards that are in use at once. Fixed, so that the thread count changes no batch.
pub(super) const WINDOW: usize = 8;
/// Shards stay in memory between epochs up to this size; the rest are read again.
const KEPT_BYTES: usize = 512 << 20;

pub struct Shard {
    pub students: Rows,
    pub contests: Contests,
}

impl Shard {
    fn bytes(&self) -> usize {
        4 * (self.students.dense.len() + self.students.hot.len()) + self.contests.bytes()
    }
}

/// Totals over the students who have pairs.
#[derive(Default)]
pub(super) struct Census {
    pub students: usize,
    pub pairs: u64,
    /// How many students have each feature.
    pub holders: Vec<u32>,
    /// Σ‖x‖²
    pub squares: f64,
}

type Load<'a> = &'a (dyn Fn(usize) -> Result<Shard> + Sync);

pub struct Shards<'a> {
    pub(super) colleges: &'a Rows,
    pub(super) census: Census,
    load: Load<'a>,
    kept: Vec<Option<Arc<Shard>>>,
}

impl<'a> Shards<'a> {
    /// Reads each of `count` shards once, to take the census.
    pub fn open(count: usize, load: Load<'a>, colleges: &'a Rows) -> Result<Self> {
        Self::open_keeping(KEPT_BYTES, count, load, colleges)
    }

    pub(super) fn open_keeping(
        mut room: usize,
        count: usize,
        load: Load<'a>,
        colleges: &'a Rows,
    ) -> Result<Self> {
        let mut shards =
            Self { colleges, census: Census::default(), load, kept: vec![None; count] };
        for window in (0..count).collect::<Vec<_>>().chunks(WINDOW) {
            for (&index, shard) in window.iter().zip(shards.get(window)?) {
                shards.count(&shard);
                room = room.saturating_sub(shard.bytes());
                shards.kept[index] = (room > 0).then_some(shard);
            }
        }
        Ok(shards)
    }

    fn count(&mut self, shard: &Shard) {
        let census = &mut self.census;
        census.holders.resize(shard.students.width(), 0);
        for (student, contest) in shard.contests.iter().enumerate() {
            let pairs = contest.pairs(self.colleges.len());
            if pairs > 0 {
                census.students += 1;
                census.pairs += pairs;
                shard.students.entries(student).for_each(|(feature, value)| {
                    census.holders[feature] += 1;
                    census.squares += f64::from(value).powi(2);
                });
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        self.kept.len()
    }

    /// The rows and columns of W.
    pub(super) fn shape(&self) -> (usize, usize) {
        (self.census.holders.len(), self.colleges.width())
    }

    pub(super) fn get(&self, indexes: &[usize]) -> Result<Vec<Arc<Shard>>> {
        let get = |&index: &usize| match &self.kept[index] {
            Some(shard) => Ok(shard.clone()),
            None => (self.load)(index).map(Arc::new),
        };
        indexes.par_iter().map(get).collect()
    }

    /// The typical ‖x‖·‖c‖: how far a score moves for a given change in W.
    pub(super) fn reach(&self) -> f64 {
        let colleges = (0..self.colleges.len()).flat_map(|row| self.colleges.entries(row));
        let colleges: f64 = colleges.map(|(_, value)| f64::from(value).powi(2)).sum();
        let sizes = self.census.students as f64 * self.colleges.len() as f64;
        let reach = (self.census.squares * colleges / sizes).sqrt();
        if reach > 0.0 { reach } else { 1.0 }
    }
}
