//! The students that a model was fitted on, with their rows of the tables of pairs.

use arrow::array::ArrayRef;

use crate::{error::Result, features::Encoded, input::id_texts, random::named};

/// A student is known by id and profile together, since a new intake may use the same ids again.
#[derive(Default)]
pub(super) struct FitStudents {
    positions: foldhash::HashMap<u64, usize>,
    /// Only the open colleges and the pair features are filled in.
    pub tables: Encoded,
}

fn digests(ids: &ArrayRef, students: &Encoded) -> Vec<(String, u64)> {
    let texts = id_texts(ids);
    let each = texts.iter().map(Option::unwrap_or_default).enumerate();
    each.map(|(row, id)| (id.to_owned(), students.digest(row, named(0, id)))).collect()
}

impl FitStudents {
    pub fn new(shards: impl Iterator<Item = Result<(ArrayRef, Encoded)>>) -> Result<Self> {
        let (mut all, mut start) = (Self::default(), 0);
        for shard in shards {
            let (ids, students) = shard?;
            all.positions.extend(digests(&ids, &students).into_iter().map(|x| x.1).zip(start..));
            all.tables.open.append(&students.open);
            all.tables.paired.append(&students.paired);
            all.tables.pair_values.append(&students.pair_values);
            start += students.len();
        }
        Ok(all)
    }

    /// Each student's position among these. The error is the id of the first who is not one of them.
    pub fn find(&self, ids: &ArrayRef, students: &Encoded) -> Result<Vec<usize>, String> {
        let each = digests(ids, students).into_iter();
        each.map(|(id, digest)| self.positions.get(&digest).copied().ok_or(id)).collect()
    }
}
