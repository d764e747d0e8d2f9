//! The chance of a yes as `model.json` stores it, and the table of the students' choosiness.

use arrow::datatypes::Float32Type;
use serde::{Deserialize, Serialize};

use super::record::{both_ways, record};
use crate::cohort::{Shard, part_of};
use crate::model::{Chance, ProfileTerm};
use crate::store::{Store, columns::numbers};
use crate::{error::Result, features::Rows};

pub const CHOOSINESS: &str = "choosiness/";

record!(ProfileTermRecord for ProfileTerm { weights: Vec<f32>, offset: f32 });

#[derive(Serialize, Deserialize)]
pub(super) struct ChanceRecord {
    intercept: f32,
    students: ProfileTermRecord,
    colleges: ProfileTermRecord,
    variance: f32,
    own_appeals: Vec<f32>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pair_weights: Vec<f32>,
    calibration: [f32; 4],
}

impl ChanceRecord {
    pub fn of(chance: &Chance) -> Self {
        let Chance {
            intercept,
            students,
            colleges,
            variance,
            own_appeals,
            pair_weights,
            calibration,
            ..
        } = chance.clone();
        let (students, colleges) = (students.into(), colleges.into());
        Self { intercept, students, colleges, variance, own_appeals, pair_weights, calibration }
    }

    /// `rows` are the features of the model's colleges.
    pub fn into_chance(self, rows: &Rows) -> Chance {
        let Self {
            intercept,
            students,
            colleges,
            variance,
            own_appeals,
            pair_weights,
            calibration,
        } = self;
        let (students, colleges, appeals) = (students.into(), colleges.into(), Default::default());
        Chance {
            intercept,
            students,
            colleges,
            variance,
            own_appeals,
            pair_weights,
            calibration,
            appeals,
        }
        .for_rows(rows)
    }
}

pub fn write_choosiness(run: &Store, shard: &Shard, values: Vec<f32>) -> Result<()> {
    let columns =
        vec![("student_id", shard.ids.clone()), ("choosiness", numbers::<Float32Type>(values))];
    run.write(&part_of(CHOOSINESS, shard.number), columns)
}

/// The choosiness of a shard's so many `students`. It is 0 in a run that has not learned it.
pub fn read_choosiness(run: &Store, shard: usize, students: usize) -> Result<Vec<f32>> {
    let name = part_of(CHOOSINESS, shard);
    match run.has(&name) {
        true => Ok(run.read(&name, None)?.numbers::<Float32Type>("choosiness")?.to_vec()),
        false => Ok(vec![0.0; students]),
    }
}
