//! The folder `mutual/`: both sides' recommendations, and what a new student's answer needs.

use std::sync::Arc;

use arrow::{array::ArrayRef, datatypes::Float32Type};
use serde::{Deserialize, Serialize};

use super::chance::{CHOOSINESS, read_choosiness};
use super::market::best_student_columns;
use super::model::{MODEL, read_model};
use super::run::{StoredRun, read_held_out, read_students};
use super::{scores::ranked_columns, weights::holds_w};
use crate::cohort::{
    Cohort, FEATURES, GivenScores, HELD_OUT_LISTS, Lists, part_of, read_scores, score_columns,
};
use crate::input::{IdIndex, text::ColumnSpellings};
use crate::market::{Equilibrium, MutualColleges, MutualShard, OtherSide, StudentFactor};
use crate::{
    error::Result, index::CollegeIndex, kernels::ABSENT, store::Store, store::columns::numbers,
};

/// Version 2 adds `levels`, `lot`, `usual_room` and the students' factors.
const FORMAT_VERSION: u32 = 2;
const EQUILIBRIUM: &str = "mutual/equilibrium.json";
const FACTORS: &str = "mutual/factors/";
const OTHER: &str = "mutual/other/";
const OTHER_RECORD: &str = "mutual/other/other.json";
const OTHER_SCORES: &str = "mutual/other/scores.parquet";
/// The files that `recommend --mutual` reads.
pub const MUTUAL_STORED: [&str; 3] = [EQUILIBRIUM, FACTORS, OTHER];
/// The files that are kept of a run with the sides swapped.
pub const OTHER_RUN_FILES: [&str; 5] =
    [MODEL, FEATURES, CHOOSINESS, HELD_OUT_LISTS[0], HELD_OUT_LISTS[1]];

#[derive(Serialize, Deserialize)]
struct EquilibriumRecord {
    format_version: u32,
    scales: [f32; 2],
    sharpness: f32,
    /// An offset for each of the model's colleges; null for one with no room.
    offsets: Vec<Option<f32>>,
    levels: Option<Vec<f32>>,
    #[serde(default)]
    lot: f32,
    #[serde(default)]
    usual_room: f64,
}

/// The facts that only the other run's manifest holds. They are unset if the other side is a table.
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

pub fn keep_other_run(run: &Store, other: &StoredRun) -> Result<()> {
    let files = other.files().select(&OTHER_RUN_FILES).filter(|name| !holds_w(name));
    files.verify().and_then(|()| files.link_into(&run.within(OTHER)))?;
    run.write_json(OTHER_RECORD, OtherRecord::of(other))
}

/// Keeps the other side's standardised `scores` of the students with these `ids`.
pub fn keep_other_table(run: &Store, ids: ArrayRef, scores: &GivenScores) -> Result<()> {
    run.write(OTHER_SCORES, [vec![("id", ids)], score_columns(scores)].concat())?;
    let record = OtherRecord { format_version: FORMAT_VERSION, ..Default::default() };
    run.write_json(OTHER_RECORD, record)
}

/// Reads the other side that `run` keeps. `colleges` are the colleges of `run` itself.
/// `has_chance` says whether this side has learned the chance of a yes.
pub fn read_other_side(
    run: &Store,
    colleges: &IdIndex,
    has_chance: bool,
) -> Result<(OtherSide, Arc<OtherRecord>)> {
    let record = run.read_json::<OtherRecord>(OTHER_RECORD, FORMAT_VERSION)?;
    if run.has(OTHER_SCORES) {
        let table = run.read(OTHER_SCORES, None)?;
        let (students, scores) = (IdIndex::new(table.column("id")?.clone()), read_scores(&table)?);
        return Ok((OtherSide::Table { students, scores, colleges: colleges.texts.len() }, record));
    }
    let other = &run.within(OTHER);
    let model = Arc::unwrap_or_clone(read_model(other)?);
    let model = if has_chance { model.for_chances() } else { model };
    let shards =
        read_students(other, &model)?.into_iter().enumerate().map(|(shard, (ids, students))| {
            read_choosiness(other, shard, students.len())
                .map(|choosiness| (ids, students, choosiness))
        });
    let shards = shards.collect::<Result<_>>()?;
    Ok((OtherSide::of_run(model, shards, colleges, record.location.clone())?, record))
}

/// Each college's list, if the other run held it out.
pub fn read_other_lists(run: &Store, colleges: &IdIndex) -> Result<Lists> {
    let mut all = vec![Vec::new(); colleges.texts.len()];
    for (_, ids, lists) in read_held_out(&run.within(OTHER))?.into_values() {
        let positions = colleges.positions_of::<CollegeIndex>(&ids);
        for (college, list) in positions.into_iter().zip(lists.iter()) {
            college.into_iter().for_each(|college| all[college] = list.to_vec());
        }
    }
    Ok(all.into_iter().collect())
}

pub fn write_equilibrium(run: &Store, equilibrium: Equilibrium) -> Result<()> {
    let Equilibrium { scales, sharpness, offsets, levels, lot, usual_room } = equilibrium;
    let offsets = offsets.iter().map(|&x| (x != ABSENT).then_some(x)).collect();
    let format_version = FORMAT_VERSION;
    let record =
        EquilibriumRecord { format_version, scales, sharpness, offsets, levels, lot, usual_room };
    run.write_json(EQUILIBRIUM, record)
}

pub fn read_equilibrium(run: &Store) -> Result<Equilibrium> {
    let record = run.read_json::<EquilibriumRecord>(EQUILIBRIUM, FORMAT_VERSION)?;
    let EquilibriumRecord { scales, sharpness, ref offsets, ref levels, lot, usual_room, .. } =
        *record;
    let offsets = offsets.iter().map(|x| x.unwrap_or(ABSENT)).collect();
    Ok(Equilibrium { scales, sharpness, offsets, levels: levels.clone(), lot, usual_room })
}

/// The factor of each of the run's students. A run of format 1 has none.
pub fn read_factors(run: &Store) -> Result<Vec<StudentFactor>> {
    let mut factors = Vec::new();
    for name in (0..).map(|shard| part_of(FACTORS, shard)).take_while(|name| run.has(name)) {
        let table = run.read(&name, Some(&["offset", "level"]))?;
        let [offsets, levels] = ["offset", "level"].map(|name| table.numbers::<Float32Type>(name));
        let each = offsets?.iter().zip(levels?);
        factors.extend(each.map(|(&offset, &level)| StudentFactor { offset, level }));
    }
    Ok(factors)
}

/// `has_chances` says whether both sides have learned the chance of a yes.
pub fn write_mutual_students(
    run: &Store,
    cohort: &Cohort,
    (shard, MutualShard { best, chances, factors }): (usize, &MutualShard),
    has_chances: bool,
) -> Result<()> {
    let (ids, chances) = (cohort.ids(shard)?, has_chances.then(|| chances.clone()));
    let columns = ranked_columns(&ids, &cohort.latest_colleges().ids.array, best, chances);
    run.write(&part_of("mutual/students/", shard), columns)?;
    let columns = vec![
        ("student_id", ids),
        ("offset", numbers::<Float32Type>(factors.iter().map(|factor| factor.offset))),
        ("level", numbers::<Float32Type>(factors.iter().map(|factor| factor.level))),
    ];
    run.write(&part_of(FACTORS, shard), columns)
}

pub fn write_mutual_colleges(
    run: &Store,
    cohort: &Cohort,
    (best, chances): MutualColleges,
) -> Result<()> {
    let mut columns = best_student_columns(cohort, &best, "score")?;
    columns.extend(chances.map(|chances| ("chance", numbers::<Float32Type>(chances))));
    run.write("mutual/colleges.parquet", columns)
}
