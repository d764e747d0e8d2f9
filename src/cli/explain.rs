//! `explain`: one published score, part by part.

use std::path::Path;

use crate::cohort::IdIndex;
use crate::error::{Error, Result};
use crate::model::{MODEL, StoredModel};
use crate::pipeline::{PUBLISHED, find_student};
use crate::score::explain;
use crate::store::latest;

pub fn table(run: &Path, student: &str, college: &str) -> Result<String> {
    // Resolved once, so that the model and the student come from the same run.
    let run = &latest::resolve(run, &[MODEL, PUBLISHED])?;
    let model = StoredModel::of_run(run)?;
    let unknown =
        |side, id| Error::input(format!("{} has no {side} `{id}`; check the id", run.display()));
    let index = IdIndex::new(&model.college_ids).find(college);
    let index = index.ok_or_else(|| unknown("college", college))?;
    let (students, row) =
        find_student(run, &model.encoders, student)?.ok_or_else(|| unknown("student", student))?;
    if !model.market.open(&students, row).contains(index) {
        let message =
            format!("college `{college}` is not open to student `{student}`, so it has no score");
        return Err(Error::input(message));
    }

    let parts = explain(&model, &students, row, index as usize);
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
