//! `demand`: writes the forecast of each college's applicants, and its likely ones.

use serde::Serialize;

use crate::format::{read_model, write_demand, write_prospects};
use crate::market::{DemandOptions, Forecast, forecast_demand};
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::{JobFiles, Workspace};
use crate::{error::Result, monitor::Stage, store::Artifacts};

#[derive(Serialize)]
pub struct DemandStep {
    pub files: JobFiles,
    /// The model that has not seen the validation students.
    pub evaluated: Artifacts,
    pub options: DemandOptions,
}

impl Step for DemandStep {
    const STAGE: Stage = Stage::Demand;
    type Output = Forecast;

    fn run(self, workspace: &Workspace, _: &Executor) -> Result<Forecast> {
        let ((cohort, model), evaluated) = (self.files.open()?, read_model(&self.evaluated)?);
        let (forecast, prospects) =
            forecast_demand(&cohort, &model, &evaluated, self.options, workspace.monitor)?;
        if forecast.lengths[0] == 0 {
            workspace.monitor.warn("every student has a list, so there is no demand to forecast");
        }
        write_demand(workspace.folder, &cohort, &forecast)?;
        prospects.map_or(Ok(()), |x| write_prospects(workspace.folder, &cohort, x, &forecast))?;
        Ok(forecast)
    }
}
