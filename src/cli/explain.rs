//! `explain`: one published score, part by part.

use std::path::Path;

use crate::error::{Error, Result};
use crate::format::{MODEL, read_model_files, read_shard, read_student_ids, shards_of};
use crate::{
    cohort::FEATURES, connect::latest, input::IdIndex, score::contributions, store::Store,
};

pub fn table(run: &Path, student: &str, college: &str) -> Result<String> {
    // Resolved once, so that the model and the student come from the same run.
    let run = &Store::from(latest::resolve(run, &[MODEL, FEATURES], &Default::default())?);
    let (model, _) = read_model_files(run.clone())
        .map_err(|x| run.folder.explain(x).advise(latest::GIVE_A_RUN))?;
    let find = |shard| {
        let found = read_student_ids(run, shard).map(|ids| IdIndex::new(ids).find::<u32>(student));
        found.map(|row| Some((shard, row?))).transpose()
    };
    let name = run.folder.name();
    let unknown = || Error::input(format!("{name} has no student `{student}`; check the id"));
    let (shard, row) = shards_of(run).find_map(find).ok_or_else(unknown)??;
    let parts = contributions(&model, &read_shard(run, shard, &model)?.1, row as usize, college)?;
    // Tabs and line breaks in a category would break the table.
    let cell = |name: &str| name.replace(char::is_control, " ");
    let mut table = "part\tstudent_feature\tcollege_or_pair_feature\n".to_owned();
    for part in &parts {
        let (ours, theirs) = (cell(&part.student_feature), cell(&part.other_feature));
        table += &format!("{:+.6}\t{ours}\t{theirs}\n", part.value);
    }
    let score: f64 = parts.iter().map(|part| part.value).sum();
    Ok(table + &format!("{score:+.6}\t(score)\t\n"))
}
