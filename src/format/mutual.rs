//! The folder `mutual/`: both sides' recommendations, and what is needed to answer for a new student.

use std::path::Path;

use arrow::array::ArrayRef;
use arrow::datatypes::{Float32Type, Int32Type};
use serde::{Deserialize, Serialize};

use super::market::write_best_students;
use super::model::{MODEL, read_model};
use super::run::{StoredRun, read_held_out, read_student_ids, read_students, student_files};
use super::weights::WEIGHTS;
use crate::cohort::{
    Cohort, FEATURES, GivenScores, HELD_OUT_LISTS, Lists, part_of, read_scores, score_columns,
};
use crate::input::{IdIndex, text::ColumnSpellings};
use crate::market::{Equilibrium, OtherSide, Prospect};
use crate::store::columns::{numbers, take};
use crate::store::{Artifacts, read_table, read_versioned, write_json, write_table};
use crate::{error::Result, index::CollegeIndex, kernels::ABSENT, ragged::Ragged};

const FORMAT_VERSION: u32 = 1;
const EQUILIBRIUM: &str = "mutual/equilibrium.json";
const OTHER: &str = "mutual/other/";
const OTHER_RECORD: &str = "mutual/other/other.json";
const OTHER_SCORES: &str = "mutual/other/scores.parquet";
/// What answering for a student reads.
pub const MUTUAL_STORED: [&str; 2] = [EQUILIBRIUM, OTHER];
/// What is kept of a run with the sides swapped.
pub const OTHER_RUN_FILES: [&str; 4] = [MODEL, FEATURES, HELD_OUT_LISTS[0], HELD_OUT_LISTS[1]];

#[derive(Serialize, Deserialize)]
struct EquilibriumRecord {
    format_version: u32,
    scales: [f32; 2],
    sharpness: f32,
    /// In the order of the model's colleges; null for one with no room.
    offsets: Vec<Option<f32>>,
}

/// What the other run's manifest says, and its model does not. All is unset for a table.
#[derive(Default, Serialize, Deserialize)]
pub struct OtherRecord {
    format_version: u32,
    location: Option<[String; 2]>,
    pub spellings: ColumnSpellings,
    pub list_length: Option<f32>,
}

impl OtherRecord {
    pub fn of(StoredRun { manifest, .. }: &StoredRun) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            location: manifest.settings.colleges.location.clone(),
            spellings: manifest.spellings[1].clone(),
            list_length: manifest.cohort.as_ref().and_then(|cohort| cohort.list_length()),
        }
    }
}

pub fn keep_other_run(run: &Path, other: &StoredRun) -> Result<()> {
    let files = other.files().select(&OTHER_RUN_FILES).filter(|name| name != WEIGHTS);
    files.verify().and_then(|()| files.link_into(&run.join(OTHER)))?;
    write_json(&run.join(OTHER_RECORD), &OtherRecord::of(other))
}

/// `scores` are standardised, and of the students with these `ids`.
pub fn keep_other_table(run: &Path, ids: ArrayRef, scores: &GivenScores) -> Result<()> {
    write_table(&run.join(OTHER_SCORES), [vec![("id", ids)], score_columns(scores)].concat())?;
    write_json(
        &run.join(OTHER_RECORD),
        &OtherRecord { format_version: FORMAT_VERSION, ..Default::default() },
    )
}

/// For a run that has these `colleges`.
pub fn read_other_side(run: &Path, colleges: &IdIndex) -> Result<(OtherSide, OtherRecord)> {
    let record: OtherRecord = read_versioned(&run.join(OTHER_RECORD), FORMAT_VERSION)?;
    if run.join(OTHER_SCORES).exists() {
        let table = read_table(&run.join(OTHER_SCORES), None)?;
        let (students, scores) = (IdIndex::new(table.column("id")?.clone()), read_scores(&table)?);
        return Ok((OtherSide::Table { students, scores, colleges: colleges.texts.len() }, record));
    }
    let files = Artifacts { folder: run.join(OTHER), ..Artifacts::default() };
    let model = read_model(&files)?;
    let shards = read_students(&files.folder, &model).collect::<Result<_>>()?;
    Ok((OtherSide::of_run(model, shards, colleges, record.location.clone())?, record))
}

/// Each college's list, if the other run held it out.
pub fn read_other_lists(run: &Path, colleges: &IdIndex) -> Result<Lists> {
    let (other, mut all) = (run.join(OTHER), vec![Vec::new(); colleges.texts.len()]);
    for (shard, path) in student_files(&other).enumerate() {
        let Some((_, lists)) = read_held_out(&other, shard)? else { continue };
        let positions = colleges.positions_of::<CollegeIndex>(&read_student_ids(&path)?);
        for (college, list) in positions.into_iter().zip(lists.iter()) {
            college.into_iter().for_each(|college| all[college] = list.to_vec());
        }
    }
    Ok(all.into_iter().collect())
}

pub fn write_equilibrium(
    run: &Path,
    &Equilibrium { scales, sharpness, ref offsets }: &Equilibrium,
) -> Result<()> {
    let offsets = offsets.iter().map(|&x| (x != ABSENT).then_some(x)).collect();
    write_json(
        &run.join(EQUILIBRIUM),
        &EquilibriumRecord { format_version: FORMAT_VERSION, scales, sharpness, offsets },
    )
}

pub fn read_equilibrium(run: &Path) -> Result<Equilibrium> {
    let EquilibriumRecord { scales, sharpness, offsets, .. } =
        read_versioned(&run.join(EQUILIBRIUM), FORMAT_VERSION)?;
    Ok(Equilibrium {
        scales,
        sharpness,
        offsets: offsets.into_iter().map(|x| x.unwrap_or(ABSENT)).collect(),
    })
}

pub fn write_mutual_students(
    run: &Path,
    cohort: &Cohort,
    shard: usize,
    best: &Ragged<(CollegeIndex, f32)>,
) -> Result<()> {
    let students =
        (0u32..).zip(best.iter()).flat_map(|(row, best)| std::iter::repeat_n(row, best.len()));
    let colleges = Vec::from_iter(best.items().iter().map(|x| x.0.0));
    let columns = vec![
        ("student_id", take(&cohort.ids(shard)?, Vec::from_iter(students))),
        ("college_id", take(&cohort.latest_colleges().ids.array, colleges)),
        ("rank", numbers::<Int32Type>(best.iter().flat_map(|best| 1..=best.len() as i32))),
        ("score", numbers::<Float32Type>(best.items().iter().map(|x| x.1))),
    ];
    write_table(&run.join(part_of("mutual/students/", shard)), columns)
}

pub fn write_mutual_colleges(run: &Path, cohort: &Cohort, best: &[Vec<Prospect>]) -> Result<()> {
    write_best_students(&run.join("mutual/colleges.parquet"), cohort, best, "score")
}
