//! One file as a part of a table, in each format that is read.

mod binary_formats;
mod csv;
mod csv_records;
mod detect;
mod digit_format;
mod error_cells;
mod header;
mod ipc;
mod ods;
mod pandas;
mod parquet;
mod parquet_footer;
mod remarks;
mod request;
mod rows;
mod sheet;
mod sheet_cells;
mod sheet_choice;
mod text_columns;
mod text_file;
mod workbook;
mod workbook_size;
mod xlsx;
mod zipped;

pub use detect::{read_file, sheet_names};
pub use request::FileRequest;
