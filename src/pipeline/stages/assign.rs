//! `assign`: gives out the seats, on stated lists and on lists drawn from the model.

use serde::Serialize;

use super::demand::DemandStep;
use crate::cohort::{Cohort, PRIORITIES};
use crate::error::Result;
use crate::format::{read_model, read_students, write_assignment};
use crate::market::{
    Applications, Assignment, Forecast, Placements, Priorities, Unranked, anyone_waits,
};
use crate::monitor::Stage;
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::Workspace;
use crate::store::Artifacts;

#[derive(Serialize)]
pub struct AssignStep<'a> {
    /// The cohort and the models, from which a forecast is made if one is needed.
    pub demand: DemandStep,
    /// That forecast, if the stage `demand` has made it already.
    #[serde(skip)]
    pub forecast: Option<&'a Forecast>,
    /// A run with the sides swapped, which gives the priorities.
    pub swapped: Option<Artifacts>,
    pub unranked: Unranked,
    pub seed: u64,
}

impl Step for AssignStep<'_> {
    const STAGE: Stage = Stage::Assign;
    type Output = Placements;

    fn run(self, workspace: &Workspace, _: &Executor) -> Result<Placements> {
        let (cohort, monitor) = (&Cohort::open(self.demand.cohort.clone())?, workspace.monitor);
        let forecast = match self.forecast {
            None if anyone_waits(cohort)? => Some(self.demand.forecast(cohort, monitor)?.0),
            given => given.cloned(),
        };
        let model = read_model(&self.demand.model)?;
        let applications =
            Applications::gather(cohort, &model, forecast.as_ref(), self.seed, monitor)?;
        let assign = |priorities: Priorities| {
            Assignment::new(cohort, applications, priorities, self.unranked)
        };
        let assignment = match &self.swapped {
            Some(run) => {
                let swapped = read_model(run)?;
                assign(Priorities::Swapped(&swapped, &mut read_students(&run.folder, &swapped)))?
            }
            None if self.demand.cohort.within(PRIORITIES).is_some() => assign(Priorities::Table)?,
            None => assign(Priorities::None)?,
        };
        write_assignment(workspace.folder, cohort, &assignment).map(|()| assignment.placements())
    }
}
