//! `ingest`: checks the tables, fits the encoders, and writes the students in shards.

use std::sync::Arc;

use serde::Serialize;

use super::same_students::check_same_students;
use crate::cohort::{Cohort, IngestSummary, OtherRows, Roles, Sources, ingest};
use crate::error::{Error, Result, bail};
use crate::format::DESCRIPTION;
use crate::graph::inputs::PinnedInputs;
use crate::graph::step::{Step, Workspace};
use crate::monitor::{Monitor, Stage};
use crate::store::{Artifacts, Fingerprints};
use crate::trained::{KnownStudents, Model, OwnStudents};

/// Where the stage keeps its copy of a model that was trained before.
pub const PRETRAINED: &str = "pretrained/";

pub(super) fn read_pretrained(files: &Artifacts) -> Result<Arc<Model>> {
    files.store.value(DESCRIPTION, |folder| Model::read(folder.into()))
}

#[derive(Serialize)]
pub struct IngestStep<'a> {
    pub inputs: PinnedInputs<'a>,
    pub roles: Roles,
    pub other_rows: OtherRows,
}

impl Step for IngestStep<'_> {
    const STAGE: Stage = Stage::Ingest;
    /// The cohort's summary, and the fingerprints of the inputs that were read.
    type Output = (IngestSummary, Fingerprints);

    fn run(self, workspace: &Workspace) -> Result<Self::Output> {
        let Self { inputs: PinnedInputs { mut fingerprints, open }, mut roles, other_rows } = self;
        let (mut inputs, store) = (open()?, workspace.store);
        let refuses_unranked = roles.priorities.as_ref().is_some_and(|x| x.refuses_unranked);
        if refuses_unranked && inputs.runs.contains_key("priorities") {
            bail!(
                "`assign.unranked = \"unacceptable\"` has no effect with a run as `assign.priorities`, \
                 whose model scores every student in place of the colleges' stated lists; give the \
                 table of those lists as `assign.priorities`, or remove `assign.unranked`"
            );
        }
        inputs.keep_swapped("priorities", store)?;
        let sources = Sources { other_rows, ..inputs.sources() };
        let model = inputs.model.map(Arc::new);
        if let Some(model) = &model {
            let (files, copy) = (&model.files, store.within(PRETRAINED));
            copy.keep(DESCRIPTION, model, |_| {
                files.verify().and_then(|()| files.link_into(&copy))
            })?;
        }
        let fitted =
            model.as_ref().map(|x| x.ranking.fitted_for(&sources, &mut roles)).transpose()?;
        // A log is split by time, and a saved model keeps no student to compare.
        let has_other_split = |model: &&Model| {
            model.setup.config.split != roles.split
                && !matches!(model.own_students, OwnStudents::Saved)
                && roles.preferences.time.is_none()
                && sources.preferences.is_some()
        };
        let resplit = model.as_deref().filter(has_other_split).map(Model::known_students);
        let resplit = resplit.transpose().map_err(|cause| {
            let problem = format!(
                "[split] is not that of `model`, whose students cannot be read to check that none of \
                 them is held out: {cause}; copy [split] from the pipeline that trained it"
            );
            Error::new(cause.kind(), problem)
        })?;
        let encode = |monitor: &Monitor| {
            let summary = ingest(&sources, &roles, fitted.as_ref(), store, monitor)?;
            let check = |known: &KnownStudents| {
                known.check_held_out(&Cohort::open(Artifacts::seal(store)?)?)
            };
            resplit.map_or(Ok(()), check).map(|()| summary)
        };
        if let Some((run, students)) =
            inputs.runs.get("priorities").zip(sources.students.as_deref())
        {
            check_same_students("assign.priorities", run, students, &roles)?;
        }
        let Some(cluster) = workspace.cluster else {
            return Ok((encode(workspace.monitor)?, fingerprints));
        };
        if roles.preferences.time.is_some() {
            let summary = encode(workspace.monitor)?;
            cluster.share(&Cohort::open(Artifacts::seal(store)?)?)?;
            return Ok((summary, fingerprints));
        }
        let (sample, warnings) = workspace.monitor.with_warnings(encode);
        let summary = cluster.ingest((sample?, warnings), &roles, &mut fingerprints, workspace)?;
        Ok((summary, fingerprints))
    }
}
