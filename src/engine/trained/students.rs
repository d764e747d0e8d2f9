//! The students of a fit or of a run, with their rows of the tables of pairs.

use crate::cohort::FEATURES;
use crate::format::{StoredRun, read_students};
use crate::input::IdIndex;
use crate::{error::Result, features::Encoded, model::RankingModel, store::columns::concatenated};

pub struct KnownStudents {
    ids: IdIndex,
    /// Each shard, with the position in `ids` of its first student.
    shards: Vec<(usize, Encoded)>,
}

impl KnownStudents {
    pub(super) fn read(run: &StoredRun, model: &RankingModel) -> Result<Self> {
        let (mut ids, mut shards, mut start) = (Vec::new(), Vec::new(), 0);
        for (own, students) in read_students(&run.verified(&[FEATURES])?.store, model)? {
            shards.push((start, students));
            start += own.len();
            ids.push(own);
        }
        Ok(Self { ids: IdIndex::new(concatenated(&ids)?), shards })
    }

    /// The student's shard, and their row in it.
    pub fn find(&self, id: &str) -> Option<(&Encoded, usize)> {
        let at = self.ids.find::<u32>(id)? as usize;
        let (start, shard) = &self.shards[self.shards.partition_point(|shard| shard.0 <= at) - 1];
        Some((shard, at - start))
    }

    /// Finds a `row` of `students` by both id and profile, since a new intake may reuse the ids.
    pub fn find_same(&self, id: &str, students: &Encoded, row: usize) -> Option<(&Encoded, usize)> {
        self.find(id).filter(|(shard, at)| shard.digest(*at, 0) == students.digest(row, 0))
    }
}
