//! The rows of a text file or a sheet, less titles, comments and totals, as a part of a table.

use std::collections::BTreeMap;

use csv::StringRecord;

use super::error_cells::{SheetPlace, UNCALCULATED, describe_error, is_error, is_not_available};
use super::header::{find_header, has_row_names, is_quantity, survey_rows};
use super::remarks::{Remark, RowKind, RowPattern};
use super::{request::FileRequest, text_columns::TextColumns};
use crate::error::{Result, first_few};
use crate::input::cells::spelled;
use crate::input::source::{ColumnFlaw, Part, check_width, folded};
use crate::input::text::{is_gap, is_null, parse_number};

/// How many rows under the header are sampled to learn what a row of data looks like.
pub const SAMPLE_ROWS: usize = 200;
/// Short rows may leave out this many cells in all, or ten times the cells that the rows hold.
const MAX_ABSENT_CELLS: usize = 100_000_000;
/// In a file of this many rows, it is no chance if the only short row is the last, or if all short
/// rows pair up into whole ones.
const TELLING_ROWS: usize = 50;
/// A longer run of remarks than this is data, and no footer.
const MAX_FOOTER_ROWS: usize = 1000;

/// How many rows something holds for, and the lines of the first few.
#[derive(Default)]
struct Occurrences {
    count: usize,
    lines: Vec<u32>,
}

impl Occurrences {
    fn add(&mut self, line: u32) {
        self.count += 1;
        self.lines.extend((self.count < 10).then_some(line));
    }

    fn describe(&self, unit: &str) -> Option<String> {
        (self.count > 0)
            .then(|| format!("{} row(s) ({unit} {})", self.count, first_few(&self.lines)))
    }
}

/// How the rows' lengths compare with the header's.
#[derive(Default)]
struct Widths {
    long: Occurrences,
    short: Occurrences,
    absent_cells: usize,
    /// How many rows write out an empty last cell, which a short row leaves out.
    padded: usize,
    /// The length of the row before, if that is short.
    open_length: Option<usize>,
    /// How many rows complete a short row before them, as the second half of a row does that a line
    /// break has cut in two.
    completing: usize,
}

pub struct RowReader<'a> {
    request: &'a FileRequest<'a>,
    /// The columns' names, up to the last that is not empty.
    pub header: Vec<String>,
    /// Everything up to this line is a title or belongs to the header.
    pub header_end: u32,
    has_row_names: bool,
    pattern: RowPattern,
    columns: TextColumns<'a>,
    /// The part so far, which gets its columns at the end.
    part: Part,
    /// Rows that are a footer, unless more data follows.
    footer: Vec<(u32, StringRecord, RowKind)>,
    comments: Occurrences,
    totals: Occurrences,
    widths: Widths,
    pub sheet: Option<SheetPlace>,
    /// Each column's first error that a feature takes for a gap, and its first other error.
    errors: BTreeMap<(usize, bool), ColumnFlaw>,
}

fn is_blank(row: &StringRecord) -> bool {
    let is_rule = |cell: &str| cell.trim().trim_matches(['-', '+', '\u{1a}']).is_empty();
    row.iter().all(is_rule) || row.len() == 1 && row[0].starts_with("```")
}

impl<'a> RowReader<'a> {
    /// `top` holds the first rows, each with its line. They must still be added like the rest.
    pub fn new(
        request: &'a FileRequest,
        mut top: Vec<(u32, StringRecord)>,
        may_name_rows: bool,
        is_text: bool,
    ) -> Result<Self> {
        top.retain(|row| !is_blank(&row.1));
        let (mut part, mut comments) = (Part::default(), Occurrences::default());
        part.lines.are_text = is_text;
        let (header, mut below, mut header_end) = match &request.selection.header {
            Some(names) => (StringRecord::from(&names[..]), &top[..], 0),
            None => {
                let found = find_header(&top, &request.expected.id);
                let (at, _) = found.ok_or_else(|| request.fault("the file is empty"))?;
                let above = top[..at].iter().filter(|row| row.1[0].trim().starts_with('#'));
                above.for_each(|row| comments.add(row.0));
                (top[at].1.clone(), &top[at + 1..], top[at].0)
            }
        };
        check_width(header.len()).map_err(|problem| request.fault(problem))?;
        if let count @ 1.. = survey_rows(&header, below) {
            let questions = header.iter().zip(&below[0].1);
            part.style.questions =
                questions.map(|(name, x)| (name.trim().into(), x.trim().into())).collect();
            (header_end, below) = (below[count - 1].0, &below[count..]);
        }
        let has_row_names = may_name_rows && has_row_names(&header, below);
        let mut names = Vec::from_iter(header.iter().map(|name| name.trim().to_owned()));
        while names.pop_if(|name| name.is_empty()).is_some() {}
        if has_row_names {
            names.insert(0, String::new());
            let cell = "each row starts with a cell that the header lacks";
            request.warn(format!("{cell}, which is skipped as R's row name"));
        }
        // numpy writes its header as a comment.
        let uncommented = names.first().and_then(|first| first.strip_prefix("# "));
        if let Some(id) = uncommented.filter(|name| folded(name) == folded(&request.expected.id)) {
            names[0] = id.to_owned();
        }
        if names.is_empty() {
            return Err(request.fault("the file is empty"));
        }
        let position = |wanted: &String| names.iter().position(|x| folded(x) == folded(wanted));
        let id = position(&request.expected.id);
        let first = names.iter().position(|name| !name.is_empty()).unwrap_or(0);
        let others = request.expected.with.iter().filter_map(position);
        let keys = [id.unwrap_or(first)].into_iter().chain(others).collect();
        let data = below.iter().map(|row| &row.1).filter(|row| *row != &header);
        let sample = Vec::from_iter(data.take(SAMPLE_ROWS));
        let pattern = RowPattern::new(&sample, &names, keys);
        let repeats_a_name =
            |row: &&StringRecord| row.iter().zip(&header).any(|(a, b)| a == b && !a.is_empty());
        let is_like_data = pattern.fits(&header) && header.iter().any(is_quantity);
        part.style.may_lack_header =
            id.is_none() && (is_like_data || sample.iter().any(repeats_a_name));
        Ok(Self {
            request,
            columns: TextColumns::new(names.len(), request.spill),
            header: names,
            header_end,
            has_row_names,
            pattern,
            part,
            footer: Vec::new(),
            comments,
            totals: Occurrences::default(),
            widths: Widths::default(),
            sheet: None,
            errors: BTreeMap::new(),
        })
    }

    pub fn add(&mut self, line: u32, row: &StringRecord) -> Result<()> {
        let names = &self.header[usize::from(self.has_row_names)..];
        let is_header =
            names.iter().zip(row).all(|(name, x)| x.trim().trim_start_matches('\u{feff}') == name)
                && row.len() >= names.len();
        if line <= self.header_end || is_header || is_blank(row) {
            return Ok(());
        }
        let remark = Remark::of(row, &self.header);
        let holds_only = |is_kind: fn(&str) -> bool| {
            row.iter().map(str::trim).all(|cell| cell.is_empty() || is_kind(cell))
        };
        // Formulas are often filled down past the last row of data.
        let id = row.get(self.pattern.id_column()).unwrap_or_default();
        if id.trim().is_empty() && holds_only(is_error) {
            return Ok(());
        }
        let plain = if holds_only(is_not_available) { RowKind::Footer } else { RowKind::Data };
        match remark.map_or(plain, |remark| self.pattern.judge(row, remark)) {
            RowKind::Skipped if remark == Some(Remark::Comment) => self.comments.add(line),
            RowKind::Skipped => self.totals.add(line),
            verdict if verdict != RowKind::Data && self.footer.len() < MAX_FOOTER_ROWS => {
                self.footer.push((line, row.clone(), verdict));
            }
            _ => {
                // A remark that has rows under it was a row.
                for (line, row, _) in std::mem::take(&mut self.footer) {
                    self.push(line, &row)?;
                }
                self.push(line, row)?;
            }
        }
        Ok(())
    }

    fn push(&mut self, line: u32, row: &StringRecord) -> Result<()> {
        let (width, widths) = (self.header.len(), &mut self.widths);
        let completes = widths.open_length.is_some_and(|length| length + row.len() == width + 1);
        widths.completing += usize::from(completes && row.len() < width);
        widths.open_length = (row.len() < width && !completes).then_some(row.len());
        if row.len() < width {
            widths.short.add(line);
            widths.absent_cells += width - row.len();
            let held = (self.part.height + 1) * width - widths.absent_cells;
            if widths.absent_cells > MAX_ABSENT_CELLS.max(10 * held) {
                return Err(self.request.fault(format!(
                    "its rows are so much shorter than the header's {width} columns that they \
                     leave out more than the limit of {MAX_ABSENT_CELLS} cells; take the empty \
                     columns out"
                )));
            }
        } else if row.len() > width && row.iter().skip(width).any(|cell| !cell.trim().is_empty()) {
            widths.long.add(line);
        }
        self.part.lines.set(self.part.height, line);
        self.part.height += 1;
        widths.padded += usize::from(row.get(width - 1).is_some_and(str::is_empty));
        if !row.as_slice().contains(['#', ':']) {
            return self.columns.push(row.iter());
        }
        self.note_errors(line, row);
        self.columns.push(row.iter().map(|cell| if is_error(cell.trim()) { "" } else { cell }))
    }

    fn note_errors(&mut self, line: u32, row: &StringRecord) {
        let (cells, is_text) = (row.iter().map(str::trim), self.part.lines.are_text);
        let cells = cells.take(self.header.len());
        for (column, text) in cells.clone().enumerate().filter(|cell| is_error(cell.1)) {
            // Some programs write `#N/A` in CSV for any missing value, as where a list ends early.
            if is_text && is_null(text) && cells.clone().skip(column).all(is_null) {
                break;
            }
            let is_gap = is_not_available(text) || is_text && is_gap(text);
            self.errors.entry((column, is_gap)).or_insert_with(|| {
                let name = &self.header[column];
                let problem = describe_error(text, line, column, self.sheet.as_ref());
                let message = self.request.fault(format!("column `{name}`, {problem}")).to_string();
                ColumnFlaw { column: name.clone(), message, spares_features: is_gap }
            });
        }
    }

    /// Whether the file stops in the middle of its last row, which is on `line`.
    pub fn is_truncated(&self, line: u32, has_line_end: bool) -> bool {
        self.widths.short.lines == [line] && (!has_line_end || self.part.height >= TELLING_ROWS)
    }

    /// Checks the lengths of a text file's rows, since a row that is longer or shorter than the
    /// header may have its cells out of place.
    pub fn check_widths(&self, advice: &str) -> Result<()> {
        let Widths { long, short, padded, completing, .. } = &self.widths;
        let width = self.header.len();
        let refuse = |problem| Err(self.request.fault(problem));
        if let Some(rows) = long.describe("line") {
            let unnamed = "name every column (in R, write with `row.names = FALSE`), or ";
            let advice =
                if long.count == self.part.height { unnamed } else { "" }.to_owned() + advice;
            return refuse(format!("{rows} have more cells than the header's {width}; {advice}"));
        }
        let Some(rows) = short.describe("line") else { return Ok(()) };
        // Some writers leave out a row's last cells where they are empty. Any other writer's short
        // row was cut off, broken in two, or lacks a cell that may not be the last.
        if self.part.height >= TELLING_ROWS && 2 * completing == short.count {
            let problem = "are halves of a row; put quotes around cells that hold a line break";
            return refuse(format!("{rows} {problem}"));
        } else if *padded > short.count {
            return refuse(format!(
                "{rows} have fewer cells than the header's {width}, though other rows write out \
                 their empty cells; complete them, or export the file again"
            ));
        }
        self.request.warn(format!("{rows} end early; their last cells count as missing"));
        Ok(())
    }

    /// Whether any number in the row is the rounded sum or mean of the numbers above it. Fails for
    /// a row that may be a total which is out of date.
    fn adds_up(&mut self, line: u32, row: &StringRecord) -> Result<bool> {
        if row.iter().any(|cell| cell == UNCALCULATED) {
            return Ok(true);
        }
        self.columns.flush()?;
        let mut is_like_sum = false;
        for (cell, column) in row.iter().map(str::trim).zip(&self.columns.columns) {
            for (convention, stated) in parse_number(cell).into_iter().enumerate() {
                let Some(stated) = stated else { continue };
                let texts = spelled(&column.read()?.array).expect("text or integers");
                let numbers = texts.iter().flatten().filter_map(|x| parse_number(x)[convention]);
                let above = Vec::from_iter(numbers);
                let decimals =
                    cell.rsplit_once(['.', ','][convention]).map_or(0, |x| x.1.len() as i32);
                let sum = above.iter().sum::<f64>();
                let slack = 0.5 * 0.1f64.powi(decimals) + 1e-9 * stated.abs();
                // A value that some row has is too likely to be near the mean by chance.
                let is_mean =
                    (sum / above.len() as f64 - stated).abs() <= slack && !above.contains(&stated);
                let is_sum = stated.abs() > 1.0 && (sum - stated).abs() <= slack;
                if above.len() > 1 && (is_mean || is_sum) {
                    return Ok(true);
                }
                is_like_sum |= above.len() > 1 && above.iter().all(|&other| other < stated);
            }
        }
        if is_like_sum && !self.pattern.has_texts() {
            return Err(self.request.fault(format!(
                "{} {line} is named like a total, but does not add up; delete it if it is one, and \
                 otherwise move it above the row before",
                self.part.lines.unit()
            )));
        }
        Ok(false)
    }

    pub fn finish(mut self) -> Result<Part> {
        let (unit, mut footer) = (self.part.lines.unit(), Occurrences::default());
        for (line, row, verdict) in std::mem::take(&mut self.footer) {
            if footer.count > 0 || verdict != RowKind::LikelyData || self.adds_up(line, &row)? {
                footer.add(line);
            } else {
                self.push(line, &row)?;
            }
        }
        for (skipped, what) in
            [(&self.comments, "comments"), (&self.totals, "totals"), (&footer, "a footer")]
        {
            if let Some(rows) = skipped.describe(unit) {
                self.request.warn(format!("{rows} are taken as {what}, and skipped"));
            }
        }
        self.columns.flush()?;
        let Self { header, columns, mut part, errors, .. } = self;
        part.style.flaws.extend(errors.into_values());
        for (name, column) in header.into_iter().zip(columns.columns).filter(|x| !x.0.is_empty()) {
            part.columns.push((name, Box::new(move || column.read())));
        }
        Ok(part)
    }
}
