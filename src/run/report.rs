//! `report`: puts what the other stages found on one page.

use serde::Serialize;

use crate::graph::{JobFiles, Step, Workspace};
use crate::report::{ReportData, render_page};
use crate::{error::Result, format::DESCRIPTION, monitor::Stage, store::replace_file};

#[derive(Serialize)]
pub struct ReportStep<'a> {
    pub files: JobFiles,
    pub data: ReportData<'a>,
}

impl Step for ReportStep<'_> {
    const STAGE: Stage = Stage::Report;
    type Output = ();

    fn run(self, workspace: &Workspace) -> Result<()> {
        let ((cohort, model), digest) = (self.files.open()?, &self.files.shared.files[DESCRIPTION]);
        let page = render_page(&self.data, &cohort, &model, &digest.blake3)?;
        replace_file(&workspace.store.folder.join("report.html"), page.as_bytes())
    }
}
