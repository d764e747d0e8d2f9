//! The validation students that a published run keeps.

use arrow::array::ArrayRef;

use super::log::test_shard;
use crate::cohort::{FEATURES, Lists, Split, lists_table, part_of, read_encoded, read_lists};
use crate::evaluate::ENOUGH_STUDENTS;
use crate::format::{Manifest, StoredRun};
use crate::{error::Result, features::Encoded, model::RankingModel};

/// The names of the files of features and of lists, for the run's first validation shards. There
/// are none in a run of the first release, or where the validation students are of an earlier
/// period. For a log they are those of its first test shard.
pub fn validation_files(run: &Manifest) -> Vec<[String; 2]> {
    let Some(cohort) = &run.cohort else { return Vec::new() };
    if let Some(shard) = test_shard(run) {
        return vec![StoredRun::held_out_files(run, shard)];
    }
    let size = cohort.splits.get(&Split::Validation).copied().unwrap_or_default();
    let listed = size.students - size.without_list;
    let shards = (0..cohort.shards.len()).filter(|&at| cohort.shards[at] == Split::Validation);
    let names = shards.map(|at| [FEATURES, lists_table(Split::Validation)].map(|x| part_of(x, at)));
    let mut names = Vec::from_iter(names.filter(|x| listed > 0 && run.files.contains_key(&x[1])));
    names.truncate((ENOUGH_STUDENTS * names.len()).div_ceil(listed.max(1)));
    names
}

/// The ids, students and lists of each shard of [`validation_files`]. `model` is the run's.
pub fn read_validation(
    run: &StoredRun,
    model: &RankingModel,
) -> Result<Vec<(ArrayRef, Encoded, Lists)>> {
    let read = |names: [String; 2]| {
        let files = run.verified(&names.each_ref().map(String::as_str))?;
        let [features, lists] = names.map(|name| files.read(&name, None));
        let (ids, students) = read_encoded(&features?, &model.encoders().students)?;
        Ok((ids, students, read_lists(&lists?)?))
    };
    validation_files(&run.manifest).into_iter().map(read).collect()
}
