//! `demand`: writes the forecast of each college's applicants, and its likely ones.

use serde::Serialize;

use crate::cohort::Cohort;
use crate::error::Result;
use crate::format::{read_model, write_demand, write_prospects};
use crate::market::{DemandOptions, Forecast, Prospects, forecast_demand};
use crate::monitor::{Monitor, Stage};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::Workspace;
use crate::store::Artifacts;

#[derive(Serialize)]
pub struct DemandStep {
    pub cohort: Artifacts,
    /// The published model, and the one that has not seen the validation students.
    pub model: Artifacts,
    pub evaluated: Artifacts,
    pub options: DemandOptions,
}

impl DemandStep {
    pub(super) fn forecast(
        &self,
        cohort: &Cohort,
        monitor: &Monitor,
    ) -> Result<(Forecast, Option<Prospects>)> {
        let (model, evaluated) = (read_model(&self.model)?, read_model(&self.evaluated)?);
        forecast_demand(cohort, &model, &evaluated, self.options, monitor)
    }
}

impl Step for DemandStep {
    const STAGE: Stage = Stage::Demand;
    type Output = Forecast;

    fn run(self, workspace: &Workspace, _: &Executor) -> Result<Forecast> {
        let cohort = Cohort::open(self.cohort.clone())?;
        let (forecast, prospects) = self.forecast(&cohort, workspace.monitor)?;
        if forecast.lengths[0] == 0 {
            workspace.monitor.warn("every student has a list, so there is no demand to forecast");
        }
        write_demand(workspace.folder, &cohort, &forecast)?;
        prospects.map_or(Ok(()), |x| write_prospects(workspace.folder, &cohort, x, &forecast))?;
        Ok(forecast)
    }
}
