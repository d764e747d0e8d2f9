//! `report`: puts what the other stages found on one page.

use serde::Serialize;

use crate::graph::{JobFiles, Step, Workspace};
use crate::report::{ReportData, render_page, render_seats_page};
use crate::{cohort::Cohort, format::read_model};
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
        let (JobFiles { cohort, shared }, data) = (self.files, &self.data);
        let page = match shared.files.get(DESCRIPTION) {
            Some(digest) => render_page(
                data,
                &Cohort::open(cohort)?,
                &*read_model(&shared.store)?,
                &digest.blake3,
                workspace.monitor,
            )?,
            None => render_seats_page(data),
        };
        replace_file(&workspace.store.folder.join("report.html"), page.as_bytes())
    }
}
