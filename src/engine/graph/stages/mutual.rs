//! `mutual`: finds the equilibrium of both sides' scores, and writes each side's recommendations.

use std::num::NonZeroU32;

use serde::Serialize;

use crate::format::{
    read_other_lists, read_other_side, write_equilibrium, write_mutual_colleges,
    write_mutual_students,
};
use crate::graph::step::{JobFiles, Step, Workspace};
use crate::market::{MutualOptions, MutualSummary, TwoSides, recommend_mutually};
use crate::model::RankingModel;
use crate::{error::Result, monitor::Stage, store::Artifacts};

#[derive(Serialize)]
pub struct MutualStep {
    pub files: JobFiles,
    pub other: Artifacts,
    pub top_k: NonZeroU32,
    pub max_iterations: NonZeroU32,
    pub gain_levels: NonZeroU32,
    /// The mean length of the students' lists.
    pub list_length: f32,
}

impl Step for MutualStep {
    const STAGE: Stage = Stage::Mutual;
    type Output = MutualSummary;

    fn run(self, Workspace { store, monitor, .. }: &Workspace) -> Result<MutualSummary> {
        let (cohort, model) = &self.files.open()?;
        let Self { top_k, max_iterations, gain_levels, list_length, .. } = self;
        let colleges = &cohort.latest_colleges().ids;
        let (other, record) = read_other_side(&self.other.store, colleges, model.chance.is_some())?;
        let for_chances = other
            .model()
            .and_then(|x| x.chance.as_ref())
            .map(|_| RankingModel::clone(model).for_chances());
        let model = for_chances.as_ref().unwrap_or(model);
        // A table has no lists, so the colleges are taken to make as many choices in all as the
        // students.
        let even = list_length * other.students().texts.len() as f32 / colleges.texts.len() as f32;
        let list_lengths = [list_length, record.list_length.unwrap_or(even)];
        let options = MutualOptions { top_k, max_iterations, gain_levels, list_lengths };
        let sides = &TwoSides::new(cohort, model, &other, monitor)?;
        let held_out = &read_other_lists(&self.other.store, colleges)?;
        let (equilibrium, best, summary) =
            recommend_mutually(sides, held_out, options, monitor, |shard, best| {
                write_mutual_students(store, cohort, (shard, best), sides.has_chances())
            })?;
        write_equilibrium(store, equilibrium)?;
        write_mutual_colleges(store, cohort, best).map(|()| summary)
    }
}
