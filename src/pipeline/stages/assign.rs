//! `assign`: gives out the seats, on stated lists and on lists drawn from the model.

use serde::Serialize;

use super::demand::DemandStep;
use crate::format::{read_model, read_students, write_assignment};
use crate::market::{
    Applications, Assignment, Forecast, Placements, Priorities, Unranked, anyone_waits,
    forecast_demand,
};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::Workspace;
use crate::{cohort::PRIORITIES, error::Result, monitor::Stage, store::Artifacts};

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
        let DemandStep { files, evaluated, options } = &self.demand;
        let ((cohort, model), monitor) = (&files.open()?, workspace.monitor);
        let mut forecast = self.forecast.cloned();
        if forecast.is_none() && anyone_waits(cohort)? {
            forecast =
                Some(forecast_demand(cohort, model, &read_model(evaluated)?, *options, monitor)?.0);
        }
        let applications =
            Applications::gather(cohort, model, forecast.as_ref(), self.seed, monitor)?;
        let assign = |x: Priorities| Assignment::new(cohort, applications, x, self.unranked);
        let assignment = match &self.swapped {
            Some(run) => {
                let swapped = read_model(run)?;
                assign(Priorities::Swapped(&swapped, &mut read_students(&run.folder, &swapped)))?
            }
            None if files.cohort.within(PRIORITIES).is_some() => assign(Priorities::Table)?,
            None => assign(Priorities::None)?,
        };
        write_assignment(workspace.folder, cohort, &assignment).map(|()| assignment.placements())
    }
}
