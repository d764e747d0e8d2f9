//! Excel's and LibreOffice's files. This folder is the Cargo feature `workbooks`.

mod binary_formats;
mod digit_format;
mod ods;
mod open;
mod sheet;
mod sheet_cells;
mod sheet_choice;
mod size;
mod xlsx;
mod zipped;

pub use open::shown_sheets;
pub use sheet::read_workbook;
