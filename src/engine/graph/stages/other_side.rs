//! Checks and keeps `mutual.other` straight after `ingest`, so that a fault costs no training.

use serde::Serialize;

use super::same_students::check_same_students;
use crate::cohort::{Cohort, KnownMarket, PriorityRoles, Roles, TableKeys, scores_by_id};
use crate::format::{keep_other_run, keep_other_table, read_other_side};
use crate::graph::inputs::PinnedInputs;
use crate::graph::step::{Step, Workspace};
use crate::{
    error::Result, market::standardised, monitor::Stage, settings::OTHER_SIDE, store::Artifacts,
};

#[derive(Serialize)]
pub struct OtherSideStep<'a> {
    pub cohort: Artifacts,
    pub roles: Roles,
    /// How the other side is read, if it is a table. The path is unset, to keep it out of the key.
    pub keys: TableKeys,
    pub inputs: PinnedInputs<'a>,
}

impl Step for OtherSideStep<'_> {
    const STAGE: Stage = Stage::Mutual;
    type Output = ();

    fn run(self, Workspace { store, monitor, .. }: &Workspace) -> Result<()> {
        let (mut inputs, cohort) = ((self.inputs.open)()?, Cohort::open(self.cohort)?);
        let (students, colleges) = (cohort.latest_ids()?, &cohort.latest_colleges().ids);
        let Some(table) = inputs.tables.remove(OTHER_SIDE) else {
            let run = &inputs.runs[OTHER_SIDE];
            keep_other_run(store, run)?;
            check_same_students("mutual.other", run, &*inputs.tables["students"], &self.roles)?;
            return read_other_side(store, colleges, false)?.0.positions(&students).map(drop);
        };
        let key = "mutual.other".to_owned();
        let keys = PriorityRoles { key, keys: self.keys, refuses_unranked: false };
        let scores =
            scores_by_id(table, KnownMarket::of(&cohort)?, (&self.roles, Some(keys)), monitor)?;
        keep_other_table(store, students, &standardised(&scores, colleges.texts.len()))
    }
}
