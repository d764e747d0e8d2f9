//! The students of a fit or of a run, with their rows of the tables of pairs.

use crate::cohort::{Cohort, FEATURES, Split, View};
use crate::error::{Result, bail};
use crate::format::{CHOOSINESS, StoredRun, read_choosiness, read_students};
use crate::input::{IdIndex, id_texts};
use crate::{features::Encoded, model::RankingModel, store::columns::concatenated};

/// The tables of a run that hold them.
pub(super) const STUDENT_TABLES: [&str; 2] = [FEATURES, CHOOSINESS];

pub struct KnownStudents {
    pub ids: IdIndex,
    /// Each shard, with the position in `ids` of its first student.
    pub shards: Vec<(usize, Encoded)>,
    pub choosiness: Vec<f32>,
    /// The split of each shard.
    splits: Vec<Split>,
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
        let splits =
            run.manifest.cohort.iter().flat_map(|cohort| &cohort.shards).copied().collect();
        Ok(Self { ids: IdIndex::new(concatenated(&ids)?), shards, choosiness, splits })
    }

    /// Fails if `cohort` holds out a student with a list who was one of these training students.
    pub fn check_held_out(&self, cohort: &Cohort) -> Result<()> {
        let split_of =
            |position| self.splits.get(self.shards.partition_point(|x| x.0 <= position) - 1);
        for shard in View::latest(cohort).splits(&[Split::Validation, Split::Test]).shards {
            let ((ids, students), lists) = (cohort.students(shard)?, cohort.lists(shard)?);
            for (row, id) in id_texts(&ids).iter().map(Option::unwrap_or_default).enumerate() {
                let known = self.find_same(id, &students, row).filter(|_| !lists[row].is_empty());
                if known.and_then(split_of) == Some(&Split::Train) {
                    bail!(
                        "[split] holds out student `{id:.100}`, whom `model` was trained on, so the metrics \
                         would flatter it; copy [split] from the pipeline that trained it"
                    );
                }
            }
        }
        Ok(())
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
