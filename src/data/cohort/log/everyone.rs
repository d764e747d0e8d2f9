//! All the students of a log with their whole histories, from which any snapshot is counted.

use arrow::array::ArrayRef;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64;

use crate::features::{CollegeSet, Encoded};
use crate::history::{SnapshotTables, until};
use crate::store::columns::{concatenated, take};
use crate::{error::Result, input::id_texts, ragged::Ragged, random::derived};

/// How many of the latest choices a model is corrected by, and how many of one student's.
const LATEST_CHOICES: usize = 1200;
const LATEST_OF_A_STUDENT: usize = 3;
/// If this share of a horizon holds more choices than that, they are drawn from all of it.
const LATELY: f64 = 0.15;

/// The students are in the order of their ids' hashes. So the order of those who are known at one
/// time, and with it every sum, does not depend on who comes later.
pub struct Everyone {
    pub ids: ArrayRef,
    pub students: Encoded,
    pub(super) hashes: Vec<u64>,
    /// Where each student stood in the shards, end to end.
    pub(super) positions: Vec<usize>,
    profiles: Ragged<(u32, f32)>,
}

impl Everyone {
    /// Joins the latest period's shards.
    pub fn new(shards: Vec<(ArrayRef, Encoded)>) -> Result<Self> {
        let (ids, shards): (Vec<_>, Vec<_>) = shards.into_iter().unzip();
        let joined = shards.into_iter().reduce(|mut all, shard| {
            all.append(&shard);
            all
        });
        let ids = concatenated(&ids)?;
        let hashes =
            id_texts(&ids).iter().flatten().map(|id| xxh3_64(id.as_bytes())).collect::<Vec<_>>();
        let mut order = Vec::from_iter(hashes.into_iter().zip(0..));
        order.sort_unstable();
        let (hashes, positions): (_, Vec<usize>) = order.into_iter().unzip();
        let students = joined.expect("there is a shard").select(&positions);
        // The last feature is the constant, which every student has.
        let is_telling = |feature: &(u32, f32)| feature.0 as usize + 1 < students.rows.hot_width;
        let profiles =
            (0..students.len()).map(|x| students.rows.later_entries(x).filter(is_telling));
        let profiles = profiles.collect();
        let ids = take(&ids, Vec::from_iter(positions.iter().map(|&at| at as u32)));
        Ok(Self { ids, students, hashes, positions, profiles })
    }

    /// The latest choices up to `time`, each as its student with a history that ends in it.
    pub(in crate::cohort) fn latest_choices(&self, time: f64, horizon: f64) -> (ArrayRef, Encoded) {
        let choices = self.students.events.iter().enumerate().flat_map(|(student, events)| {
            let own = until(events, time).iter().enumerate().rev().filter(|x| x.1.is_choice());
            own.take(LATEST_OF_A_STUDENT).map(move |(at, event)| {
                (
                    event.time.min(time - LATELY * horizon),
                    derived(self.hashes[student], at),
                    student,
                    at,
                )
            })
        });
        let mut choices = Vec::from_iter(choices);
        choices.par_sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        choices.truncate(LATEST_CHOICES);
        let mut students = self.students.select(&Vec::from_iter(choices.iter().map(|x| x.2)));
        let histories = choices.iter().map(|x| self.students.events[x.2][..=x.3].iter().copied());
        students.set_events(histories.collect(), time);
        (take(&self.ids, Vec::from_iter(choices.iter().map(|x| x.2 as u32))), students)
    }

    pub fn snapshot(&self, colleges: &CollegeSet, time: f64) -> SnapshotTables {
        let profiles = (&self.profiles, self.students.rows.hot_width);
        SnapshotTables::count(colleges.catalogue(), &self.students.events, profiles, time)
    }
}
