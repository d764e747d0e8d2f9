//! `demand`: forecasts each college's number of applicants, and names its likeliest ones.

use std::num::NonZeroU32;

use serde::Serialize;

use crate::format::{read_list_model, write_demand, write_prospects};
use crate::graph::step::{JobFiles, Step, Workspace};
use crate::market::{Drawer, Forecast, forecast_demand};
use crate::{error::Result, monitor::Stage, store::Artifacts};

#[derive(Serialize)]
pub struct DemandStep {
    pub files: JobFiles,
    pub lists: Artifacts,
    pub prospects: NonZeroU32,
}

impl Step for DemandStep {
    const STAGE: Stage = Stage::Demand;
    type Output = Forecast;

    fn run(self, Workspace { store, monitor, .. }: &Workspace) -> Result<Forecast> {
        let ((cohort, model), lists) = (self.files.open()?, read_list_model(&self.lists.store)?);
        let drawer = &Drawer::new(&model, &lists);
        let (forecast, prospects) = forecast_demand(&cohort, drawer, self.prospects, monitor)?;
        if forecast.waiting == 0 {
            monitor.warn("every student has a list, so there is no demand to forecast");
        }
        write_demand(store, &cohort, &forecast)?;
        write_prospects(store, &cohort, prospects).map(|()| forecast)
    }
}
