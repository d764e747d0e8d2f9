//! `report`: puts what the other stages found on one page.

use serde::Serialize;

use crate::cohort::Cohort;
use crate::error::Result;
use crate::format::{DESCRIPTION, read_model};
use crate::monitor::Stage;
use crate::pipeline::executor::{Executor, Step};
use crate::pipeline::workspace::Workspace;
use crate::report::{ReportData, render_page};
use crate::store::{Artifacts, replace_file};

#[derive(Serialize)]
pub struct ReportStep<'a> {
    pub cohort: Artifacts,
    pub model: Artifacts,
    pub data: ReportData<'a>,
}

impl Step for ReportStep<'_> {
    const STAGE: Stage = Stage::Report;
    type Output = ();

    fn run(self, workspace: &Workspace, _: &Executor) -> Result<()> {
        let (cohort, model) = (Cohort::open(self.cohort)?, read_model(&self.model)?);
        let page = render_page(&self.data, &cohort, &model, &self.model.files[DESCRIPTION].blake3)?;
        replace_file(&workspace.folder.join("report.html"), page.as_bytes())
    }
}
