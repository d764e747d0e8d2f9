//! `explain`: one published score, part by part.

use std::path::{Path, PathBuf};

use crate::cohort::{FEATURES, read_encoded};
use crate::error::{Error, Result, display_name};
use crate::format::{MODEL, read_student_ids, student_files};
use crate::store::{latest, read_table};
use crate::{input::IdIndex, model::Model, score::contributions};

pub fn table(run: &Path, student: &str, college: &str) -> Result<String> {
    // Resolved once, so that the model and the student come from the same run.
    let run = &latest::resolve(run, &[MODEL, FEATURES])?;
    let model = Model::load(&**run)?;
    let find = |path: PathBuf| {
        let found = read_student_ids(&path).map(|ids| IdIndex::new(ids).find::<u32>(student));
        found.map(|row| Some((path, row?))).transpose()
    };
    let unknown =
        || Error::input(format!("{} has no student `{student}`; check the id", display_name(run)));
    let (path, row) = student_files(run).find_map(find).ok_or_else(unknown)??;
    let (_, students) = read_encoded(&read_table(&path, None)?, &model.encoders().students)?;
    let parts = contributions(&model, &students, row as usize, college)?;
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
