//! Checks and keeps what `mutual.other` names, straight after `ingest`, so that a fault costs no training.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::cohort::{Cohort, KnownMarket, PriorityRoles, Roles, TableKeys, scores_by_id};
use crate::format::{keep_other_run, keep_other_table, read_other_side};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::inputs::{OtherInput, check_same};
use crate::pipeline::workspace::Workspace;
use crate::store::{Artifacts, Fingerprint};
use crate::{error::Result, market::standardised, monitor::Stage};

#[derive(Serialize)]
pub struct OtherSideStep<'a> {
    pub cohort: Artifacts,
    pub roles: Roles,
    /// How a table is read. Its path is blank.
    pub keys: TableKeys,
    /// These stand for `input`, which is opened only if the step is not skipped.
    pub fingerprints: BTreeMap<String, Fingerprint>,
    #[serde(skip)]
    pub input: Box<dyn FnOnce() -> Result<OtherInput> + 'a>,
}

impl Step for OtherSideStep<'_> {
    const STAGE: Stage = Stage::Mutual;
    type Output = ();

    fn run(self, Workspace { folder, monitor, .. }: &Workspace, _: &Executor) -> Result<()> {
        let (input, cohort) = ((self.input)()?, Cohort::open(self.cohort)?);
        check_same(&input.fingerprints()?, &self.fingerprints)?;
        let (students, colleges) = (cohort.latest_ids()?, &cohort.latest_colleges().ids);
        match input {
            OtherInput::Run(run) => {
                keep_other_run(folder, &run)?;
                read_other_side(folder, colleges)?.0.positions(&students).map(drop)
            }
            OtherInput::Table(table) => {
                let keys = PriorityRoles {
                    key: "mutual.other".to_owned(),
                    keys: self.keys,
                    refuses_unranked: false,
                };
                let scores = scores_by_id(
                    table,
                    KnownMarket::of(&cohort)?,
                    (&self.roles, Some(keys)),
                    monitor,
                )?;
                keep_other_table(folder, students, &standardised(&scores, colleges.texts.len()))
            }
        }
    }
}
