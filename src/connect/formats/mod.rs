//! One file as a part of a table, in each format that is read.

mod csv;
mod csv_records;
mod detect;
mod error_cells;
mod header;
mod ipc;
mod pandas;
mod parquet;
mod parquet_footer;
mod remarks;
mod request;
mod rows;
mod text_columns;
mod text_file;
#[cfg_attr(not(feature = "workbooks"), path = "no_workbook.rs")]
mod workbook;

pub use detect::{read_file, sheet_names};
pub use request::FileRequest;
