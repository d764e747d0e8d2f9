//! Replaces `delta.rs` in a build without the Cargo feature `delta`.

use std::ops::Range;

use super::download::RemoteTable;
use super::path::{OpenedFiles, TablePath};
use crate::error::Result;

pub fn open_delta(
    table: &TablePath,
    _: Option<&RemoteTable>,
    _: Range<usize>,
) -> Result<OpenedFiles> {
    Err(table.fault(
        "it is a Delta table, which this build does not read; export it as Parquet, or build \
         matchrank with the Cargo feature `delta`",
    ))
}
