//! The rows of a text file or a sheet, less titles, comments and totals, as a part of a table.

use csv::StringRecord;

use super::header::{filled, find_header, has_row_names, is_quantity, survey_rows};
use super::remarks::{Remark, RowPattern};
use super::{request::FileRequest, text_columns::TextColumns};
use crate::error::{Result, first_few};
use crate::input::cells::spelled;
use crate::input::origin::Lines;
use crate::input::source::{Part, Style, check_width, folded};
use crate::input::text::parse_number;

/// The rows that show what data looks like.
pub const SAMPLE_ROWS: usize = 200;
/// Rows may end early, but not leave out more cells than this and ten times those that they hold.
const MAX_ABSENT_CELLS: usize = 100_000_000;
/// More remarks than this in a row are no footer.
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

pub struct RowReader<'a> {
    request: &'a FileRequest<'a>,
    /// Up to its last name.
    pub header: Vec<String>,
    /// Everything up to this line is a title or belongs to the header.
    pub header_end: u32,
    has_row_names: bool,
    pattern: RowPattern,
    columns: TextColumns<'a>,
    height: usize,
    lines: Lines,
    style: Style,
    /// Rows that are a footer, unless more data follows.
    footer: Vec<(u32, StringRecord, Remark)>,
    comments: Occurrences,
    long: Occurrences,
    short: Occurrences,
    absent_cells: usize,
}

fn is_blank(row: &StringRecord) -> bool {
    let is_rule = |cell: &str| cell.trim().trim_matches(['-', '+', '\u{1a}']).is_empty();
    row.iter().all(is_rule) || row.len() == 1 && row[0].starts_with("```")
}

impl<'a> RowReader<'a> {
    /// `top` holds the first rows, each after its line. They are then to be added like the rest.
    pub fn new(
        request: &'a FileRequest,
        mut top: Vec<(u32, StringRecord)>,
        may_name_rows: bool,
        is_text: bool,
    ) -> Result<Self> {
        top.retain(|row| !is_blank(&row.1));
        let (mut style, mut comments, mut lines) =
            (Style::default(), Occurrences::default(), Lines::default());
        lines.are_text = is_text;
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
            style.questions =
                questions.map(|(name, x)| (name.trim().into(), x.trim().into())).collect();
            (header_end, below) = (below[count - 1].0, &below[count..]);
        }
        let has_row_names = may_name_rows && has_row_names(&header, below);
        if has_row_names {
            request.warn("each row starts with a cell that the header lacks, which is skipped as R's row name".into());
        }
        let mut names = Vec::from_iter(header.iter().map(|name| name.trim().to_owned()));
        while names.pop_if(|name| name.is_empty()).is_some() {}
        if has_row_names {
            names.insert(0, String::new());
        }
        let id = names.iter().position(|name| folded(name) == folded(&request.expected.id));
        let plain = below
            .iter()
            .map(|row| &row.1)
            .filter(|x| Remark::of(x, names.len()).is_none() && *x != &header);
        let pattern =
            RowPattern::new(&Vec::from_iter(plain.take(SAMPLE_ROWS)), names.len(), id.unwrap_or(0));
        style.may_lack_header =
            id.is_none() && pattern.fits(&header) && header.iter().any(is_quantity)
                || id.is_none()
                    && below
                        .iter()
                        .any(|row| row.1.iter().zip(&header).any(|(a, b)| a == b && !a.is_empty()));
        Ok(Self {
            request,
            columns: TextColumns::new(names.len(), request.spill),
            header: names,
            header_end,
            has_row_names,
            pattern,
            height: 0,
            lines,
            style,
            footer: Vec::new(),
            comments,
            long: Occurrences::default(),
            short: Occurrences::default(),
            absent_cells: 0,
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
        match Remark::of(row, self.header.len()) {
            Some(Remark::Comment) if !self.pattern.is_data(row, Remark::Comment) => {
                self.comments.add(line)
            }
            Some(remark @ (Remark::Total | Remark::Sentence))
                if self.footer.len() < MAX_FOOTER_ROWS =>
            {
                self.footer.push((line, row.clone(), remark));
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
        let width = self.header.len();
        if row.len() < width {
            self.short.add(line);
            self.absent_cells += width - row.len();
            let held = (self.height + 1) * width - self.absent_cells;
            if self.absent_cells > MAX_ABSENT_CELLS.max(10 * held) {
                return Err(self.request.fault(format!(
                    "its rows are so much shorter than the header's {width} columns that they leave out \
                     more than the limit of {MAX_ABSENT_CELLS} cells; take the empty columns out"
                )));
            }
        } else if row.len() > width && row.iter().skip(width).any(|cell| !cell.trim().is_empty()) {
            self.long.add(line);
        }
        self.lines.set(self.height, line);
        self.height += 1;
        self.columns.push(row.iter())
    }

    pub fn is_only_short_row(&self, line: u32) -> bool {
        self.short.lines == [line]
    }

    /// In a text file, a row of another width than the header may have its cells out of place.
    pub fn check_widths(&self, advice: &str) -> Result<()> {
        if let Some(rows) = self.long.describe("line") {
            let advice = match self.long.count == self.height {
                true => &format!(
                    "name every column (in R, write with `row.names = FALSE`), or {advice}"
                ),
                false => advice,
            };
            let width = self.header.len();
            return Err(self
                .request
                .fault(format!("{rows} have more cells than the header's {width}; {advice}")));
        }
        if let Some(rows) = self.short.describe("line") {
            self.request.warn(format!("{rows} end early; their last cells count as missing"));
        }
        Ok(())
    }

    /// Whether any number in the row is the sum of those above it.
    fn adds_up(&mut self, row: &StringRecord) -> Result<bool> {
        self.columns.flush()?;
        for (cell, column) in row.iter().zip(&self.columns.columns) {
            let stated = parse_number(cell.trim());
            if stated != [None; 2] {
                let texts = spelled(&column.read()?.array).expect("text or integers");
                let sum = |x: usize| {
                    texts.iter().flatten().filter_map(|text| parse_number(text)[x]).sum::<f64>()
                };
                let is_sum = |x: usize| {
                    stated[x].is_some_and(|total| {
                        total.abs() > 1.0 && (sum(x) / total - 1.0).abs() < 1e-6
                    })
                };
                if self.height > 1 && (is_sum(0) || is_sum(1)) {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub fn finish(mut self) -> Result<Part> {
        let (unit, mut footer) = (self.lines.unit(), Occurrences::default());
        for (line, row, remark) in std::mem::take(&mut self.footer) {
            match footer.count == 0
                && filled(&row) > 1
                && self.pattern.is_data(&row, remark)
                && !self.adds_up(&row)?
            {
                true => self.push(line, &row)?,
                false => footer.add(line),
            }
        }
        for (skipped, what) in [(&self.comments, "comments"), (&footer, "a footer")] {
            if let Some(rows) = skipped.describe(unit) {
                self.request.warn(format!("{rows} are taken as {what}, and skipped"));
            }
        }
        self.columns.flush()?;
        let Self { header, columns, height, lines, style, .. } = self;
        let mut part = Part { height, lines, style, ..Part::default() };
        for (name, column) in header.into_iter().zip(columns.columns).filter(|x| !x.0.is_empty()) {
            part.columns.push((name, Box::new(move || column.read())));
        }
        Ok(part)
    }
}
