//! An assignment as a workbook or a CSV file, for people who work in a spreadsheet program.

use std::error::Error as AnyError;
use std::path::PathBuf;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::concat_batches;
use arrow::util::display::array_value_to_string;
use rust_xlsxwriter::{Format, Workbook};

use crate::error::{AtPath, Result, bail};
use crate::input::id_texts;
use crate::run::{Pipeline, Run};
use crate::store::{columns::texts, real_path, replace_file};

/// Each sheet's name, and the table that it holds. A CSV file holds the first.
const SHEETS: [(&str, &str); 3] =
    [("Seats", "assignment"), ("Cut-offs", "cutoffs"), ("Refusals", "refusals")];
/// Excel's limit on a sheet's rows, less the header. A longer table goes on in the next sheet.
const SHEET_ROWS: usize = 1_048_575;
/// A spreadsheet program takes a CSV cell that starts with one of these for a formula.
const FORMULA_STARTS: [char; 6] = ['=', '+', '-', '@', '\t', '\r'];

type OfficeTable = Vec<(String, ArrayRef)>;
type Written = std::result::Result<Vec<u8>, Box<dyn AnyError + Send + Sync>>;

pub struct OfficeFile {
    path: PathBuf,
    is_workbook: bool,
}

impl OfficeFile {
    /// Fails unless the path is fit for the result of `pipeline`.
    pub fn at(path: PathBuf, pipeline: &Pipeline) -> Result<Self> {
        let is = |extension| path.extension().is_some_and(|x| x.eq_ignore_ascii_case(extension));
        if !is("xlsx") && !is("csv") {
            bail!("--output takes a name that ends in .xlsx or .csv, and not {}", path.display());
        }
        let (own, tables) = (real_path(&path).ok(), pipeline.setup()?.config.tables());
        let mut inputs = tables.iter().filter_map(|table| table.keys.path.path());
        let holds_it = |input: PathBuf| own.as_ref().is_some_and(|own| own.starts_with(input));
        if inputs.any(|input| real_path(input).is_ok_and(holds_it)) {
            bail!(
                "{} is an input of the pipeline, and would be lost; choose another --output",
                path.display()
            );
        }
        Ok(Self { is_workbook: is("xlsx"), path })
    }

    pub fn write(&self, run: &Run) -> Result<()> {
        let sheets = &SHEETS[..if self.is_workbook { SHEETS.len() } else { 1 }];
        let tables = sheets.iter().map(|sheet| Ok(with_labels(&run.table(sheet.1)?, run)));
        let tables = tables.collect::<Result<Vec<_>>>()?;
        let bytes = if self.is_workbook { workbook(&tables) } else { separated(&tables[0]) };
        let path = std::path::absolute(&self.path).or_cannot("write", &self.path)?;
        replace_file(&path, &bytes.map_err(|cause| cause.to_string()).or_cannot("write", &path)?)
    }
}

/// Puts each college's label beside its id. No list is drawn here, so `predicted` is left out.
fn with_labels(batches: &[RecordBatch], run: &Run) -> OfficeTable {
    let Some(first) = batches.first() else { return Vec::new() };
    let whole = concat_batches(first.schema_ref(), batches).expect("batches of one table");
    let labels =
        foldhash::HashMap::from_iter(run.labels.iter().map(|x| (x.0.as_str(), x.1.as_str())));
    let mut table = Vec::new();
    for (field, column) in first.schema_ref().fields().iter().zip(whole.columns()) {
        table.extend((field.name() != "predicted").then(|| (field.name().clone(), column.clone())));
        if field.name() == "college_id" && run.manifest.settings.colleges.label.is_some() {
            let ids = id_texts(column);
            table.push((
                "college".to_owned(),
                texts(ids.iter().map(|id| id.map_or("", |id| labels[id]))),
            ));
        }
    }
    table
}

fn height(table: &OfficeTable) -> usize {
    table.first().map_or(0, |column| column.1.len())
}

fn workbook(tables: &[OfficeTable]) -> Written {
    let (mut book, bold) = (Workbook::new(), Format::new().set_bold());
    for ((name, _), table) in SHEETS.into_iter().zip(tables) {
        for (number, start) in (1..).zip((0..height(table).max(1)).step_by(SHEET_ROWS)) {
            let sheet = book.add_worksheet();
            sheet.set_name(if number == 1 {
                name.to_owned()
            } else {
                format!("{name} {number}")
            })?;
            sheet.set_freeze_panes(1, 0)?;
            for (at, (header, column)) in (0..).zip(table) {
                sheet.write_string_with_format(0, at, header, &bold)?;
                sheet.set_column_width(at, if header == "college" { 40 } else { 16 })?;
                // A spreadsheet keeps only 15 digits of a number, so ids are text.
                let is_number = column.data_type().is_numeric() && !header.ends_with("_id");
                for (line, row) in (1..).zip(start..column.len().min(start + SHEET_ROWS)) {
                    let cell = array_value_to_string(column, row)?;
                    match cell.parse::<f64>() {
                        Ok(number) if is_number => sheet.write_number(line, at, number)?,
                        _ => sheet.write_string(line, at, cell)?,
                    };
                }
            }
        }
    }
    Ok(book.save_to_buffer()?)
}

fn separated(table: &OfficeTable) -> Written {
    // Excel reads a file as UTF-8 only if it starts with this mark.
    let mut writer = csv::Writer::from_writer(Vec::from("\u{feff}"));
    writer.write_record(table.iter().map(|column| &column.0))?;
    for row in 0..height(table) {
        for (_, column) in table {
            let cell = array_value_to_string(column, row)?;
            let is_formula = !column.data_type().is_numeric()
                && cell.trim_start_matches(' ').starts_with(FORMULA_STARTS);
            writer.write_field(if is_formula { format!("'{cell}") } else { cell })?;
        }
        writer.write_record(None::<&[u8]>)?;
    }
    Ok(writer.into_inner().map_err(|cause| cause.into_error())?)
}
