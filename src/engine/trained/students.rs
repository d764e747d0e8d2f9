//! The students of a fit or of a run, with their rows of the tables of pairs.

use crate::cohort::FEATURES;
use crate::format::{CHOOSINESS, StoredRun, read_choosiness, read_students};
use crate::input::IdIndex;
use crate::{error::Result, features::Encoded, model::RankingModel, store::columns::concatenated};

/// The tables of a run that hold them.
pub(super) const STUDENT_TABLES: [&str; 2] = [FEATURES, CHOOSINESS];

pub struct KnownStudents {
    pub ids: IdIndex,
    /// Each shard, with the position in `ids` of its first student.
    pub shards: Vec<(usize, Encoded)>,
    pub choosiness: Vec<f32>,
}

impl KnownStudents {
    pub(super) fn read(run: &StoredRun, model: &RankingModel) -> Result<Self> {
        let store = &run.verified(&STUDENT_TABLES)?.store;
        let (mut ids, mut shards, mut choosiness) = (Vec::new(), Vec::new(), Vec::new());
        for (shard, (own, students)) in read_students(store, model)?.into_iter().enumerate() {
            shards.push((choosiness.len(), students));
            choosiness.extend(read_choosiness(store, shard, own.len())?);
            ids.push(own);
        }
        Ok(Self { ids: IdIndex::new(concatenated(&ids)?), shards, choosiness })
    }

    /// The shard of the student at a position in `ids`, and their row in it.
    pub fn at(&self, position: usize) -> (&Encoded, usize) {
        let (start, shard) = &self.shards[self.shards.partition_point(|x| x.0 <= position) - 1];
        (shard, position - start)
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.ids.find::<u32>(id).map(|position| position as usize)
    }

    /// Finds a `row` of `students` by both id and profile, since a new intake may reuse the ids.
    pub fn find_same(&self, id: &str, students: &Encoded, row: usize) -> Option<usize> {
        self.find(id).filter(|&position| {
            let (shard, at) = self.at(position);
            shard.digest(at, 0) == students.digest(row, 0)
        })
    }
}
