//! Which students a training takes, and where their pairs come from.

use serde::{Deserialize, Serialize};

use crate::cohort::{Cohort, Shard, View};
use crate::store::Store;
use crate::train::{TrainSpec, TrainingSet};
use crate::{
    error::Result, format::read_pairs, monitor::Monitor, pairs::PairOptions, pairs::QueryGroups,
};

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum PairSource {
    /// The pair table, which holds the training students' pairs.
    Table,
    /// The training students' lists, which are expanded a shard at a time.
    TrainingLists,
    /// Every student's lists, for a refit.
    AllLists,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct TrainingPairs {
    pub source: PairSource,
    options: PairOptions,
    seed: u64,
}

impl TrainingPairs {
    pub(super) fn new(source: PairSource, spec: &TrainSpec) -> Self {
        Self { source, options: spec.pairs, seed: spec.seed }
    }

    /// The pairs of one shard. `table` holds the pair table, if that is the source.
    pub(super) fn of_shard(self, shard: &Shard, table: &Store) -> Result<QueryGroups> {
        match self.source {
            PairSource::Table => read_pairs(table, shard),
            _ => self.options.groups(shard, self.seed),
        }
    }

    /// `table` holds the pair table, if that is the source.
    pub fn open<'a>(self, cohort: &'a Cohort, table: &'a Store) -> Result<TrainingSet<'a>> {
        let training = View::training(cohort);
        match self.source {
            PairSource::Table => TrainingSet::open(training, |shard| read_pairs(table, shard)),
            PairSource::TrainingLists => {
                // Counting refuses lists that would be too large for a pair table.
                self.options.count(&training, &Monitor::new())?;
                TrainingSet::of_lists(training, self.options, self.seed)
            }
            PairSource::AllLists => {
                TrainingSet::of_lists(View::all(cohort), self.options, self.seed)
            }
        }
    }
}
