//! Replaces `workbook/` in a build without the Cargo feature `workbooks`.

use super::request::FileRequest;
use crate::{error::Result, input::source::Part};

const PROBLEM: &str = "it is a workbook or a ZIP archive, and this build reads neither; save the \
    table as CSV, or build matchrank with the Cargo feature `workbooks`";

pub fn read_workbook(request: &FileRequest) -> Result<Part> {
    Err(request.fault(PROBLEM))
}

pub fn shown_sheets(request: &FileRequest) -> Result<Vec<String>> {
    Err(request.fault(PROBLEM))
}
