//! The training students, a shard at a time.

use std::sync::Arc;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::cluster::Cluster;
use crate::error::{Error, Result};
use crate::features::{Encoded, Market};
use crate::pairs::Contests;

/// Shards that are in use at once. Fixed, so that the thread count changes no batch.
pub(super) const WINDOW: usize = 8;
/// Shards stay in memory between epochs up to this size; the rest are read again.
const KEPT_BYTES: usize = 512 << 20;

pub struct Shard {
    /// Which market these students meet.
    pub market: usize,
    pub students: Encoded,
    pub contests: Contests,
}

impl Shard {
    fn bytes(&self) -> usize {
        self.students.bytes() + self.contests.bytes()
    }
}

/// Totals over the students who have pairs.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Census {
    pub students: usize,
    pub pairs: u64,
    /// How many students have each feature.
    pub holders: Vec<u32>,
    /// Σ‖x‖²
    pub squares: f64,
}

impl Census {
    pub fn merge(&mut self, other: &Self) {
        self.students += other.students;
        self.pairs += other.pairs;
        self.holders.resize(self.holders.len().max(other.holders.len()), 0);
        self.holders.iter_mut().zip(&other.holders).for_each(|(sum, count)| *sum += count);
        self.squares += other.squares;
    }
}

type Load<'a> = &'a (dyn Fn(usize) -> Result<Shard> + Sync);

pub struct Shards<'a> {
    pub(super) markets: &'a [Market],
    /// Of every machine's students.
    pub census: Census,
    pub(super) own_students: usize,
    /// If set, the students are all on other machines.
    pub(super) cluster: Option<&'a dyn Cluster>,
    load: Load<'a>,
    kept: Vec<Option<Arc<Shard>>>,
}

impl<'a> Shards<'a> {
    /// Reads each of `count` shards once, to take the census.
    pub fn open(count: usize, load: Load<'a>, markets: &'a [Market]) -> Result<Self> {
        Self::open_keeping(KEPT_BYTES, count, load, markets)
    }

    pub fn on_cluster(cluster: &'a dyn Cluster, markets: &'a [Market]) -> Self {
        let (census, load) =
            (cluster.census().clone(), &|_| unreachable!("there is no shard here"));
        Self { markets, census, own_students: 0, cluster: Some(cluster), load, kept: Vec::new() }
    }

    pub(super) fn open_keeping(
        mut room: usize,
        count: usize,
        load: Load<'a>,
        markets: &'a [Market],
    ) -> Result<Self> {
        let mut shards = Self {
            markets,
            census: Census::default(),
            own_students: 0,
            cluster: None,
            load,
            kept: vec![None; count],
        };
        for window in (0..count).collect::<Vec<_>>().chunks(WINDOW) {
            for (&index, shard) in window.iter().zip(shards.get(window)?) {
                shards.count(&shard);
                room = room.saturating_sub(shard.bytes());
                shards.kept[index] = (room > 0).then_some(shard);
            }
        }
        Ok(Self { own_students: shards.census.students, ..shards })
    }

    pub(super) fn check_has_pairs(&self) -> Result<()> {
        if self.census.pairs == 0 {
            return Err(Error::input(
                "the training lists make no pair: each holds every open college at one level; \
                 check `preferences.rank`, `pairs.levels` and [eligibility]",
            ));
        }
        Ok(())
    }

    fn count(&mut self, shard: &Shard) {
        let census = &mut self.census;
        census.holders.resize(shard.students.rows.width(), 0);
        for (student, contest) in shard.contests.iter().enumerate() {
            let pairs =
                contest.pairs(self.markets[shard.market].open(&shard.students, student).len());
            if pairs > 0 {
                census.students += 1;
                census.pairs += pairs;
                shard.students.rows.entries(student).for_each(|(feature, value)| {
                    census.holders[feature] += 1;
                    census.squares += f64::from(value).powi(2);
                });
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        self.kept.len()
    }

    /// The rows and columns of W, whose last columns are the pair features'.
    pub(super) fn shape(&self) -> (usize, usize) {
        let market = &self.markets[0];
        (self.census.holders.len(), market.colleges.rows.width() + market.pair_width())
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
        let rows = &self.markets[0].colleges.rows;
        let colleges = (0..rows.len()).flat_map(|row| rows.entries(row));
        let colleges: f64 = colleges.map(|(_, value)| f64::from(value).powi(2)).sum();
        let sizes = self.census.students as f64 * rows.len() as f64;
        let reach = (self.census.squares * colleges / sizes).sqrt();
        if reach > 0.0 { reach } else { 1.0 }
    }
}
