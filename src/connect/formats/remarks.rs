//! Tells comments, totals and footnotes from rows of data that only start like them.

use csv::StringRecord;
use foldhash::HashSet;

use super::error_cells::is_error;
use super::header::{filled, is_quantity};
use crate::input::text::is_gap;

const TOTALS: [&str; 5] = ["total", "totals", "subtotal", "sub-total", "sum"];
/// These words may be names too, so they count only where the row has no proper id.
const STATISTICS: [&str; 9] =
    ["average", "avg", "mean", "median", "min", "minimum", "max", "maximum", "count"];

/// What a row may be, by its first filled cell.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remark {
    Comment,
    Total,
    Statistic,
    /// Several words on a line of their own.
    Sentence,
    /// Any other text that stands alone on its line.
    Word,
}

/// The position and the text of the first filled cell.
fn label(row: &StringRecord) -> Option<(usize, &str)> {
    row.iter().map(str::trim).enumerate().find(|cell| !cell.1.is_empty())
}

impl Remark {
    /// `header` has an empty name for each column of a margin.
    pub fn of(row: &StringRecord, header: &[String]) -> Option<Self> {
        let margin = header.iter().take_while(|name| name.is_empty()).count();
        let (at, first) = label(row).filter(|_| header.len() > margin + 1)?;
        let last_word = first.trim_end_matches(':').rsplit(' ').next().unwrap_or_default();
        let is_among =
            |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(last_word));
        let is_alone =
            || at <= margin && row.iter().skip(at + 1).all(|cell| cell.trim().is_empty());
        match () {
            () if is_error(first) => None,
            () if first.starts_with('#') && at <= margin => Some(Self::Comment),
            () if is_among(&TOTALS) => Some(Self::Total),
            () if is_among(&STATISTICS) => Some(Self::Statistic),
            () if !is_alone() || is_quantity(first) => None,
            () if first.contains(' ') && (row.len() < header.len() || first.contains(':')) => {
                Some(Self::Sentence)
            }
            () => Some(Self::Word),
        }
    }
}

#[derive(PartialEq, Eq)]
pub enum RowKind {
    Data,
    Skipped,
    /// The row is data if more data follows it, and otherwise a footer.
    Footer,
    /// The row is data, unless no data follows it and its numbers are those of a total.
    LikelyData,
}

/// What a table's plain rows have in common.
pub struct RowPattern {
    /// Whether each column holds only numbers or dates.
    quantities: Vec<bool>,
    /// Whether each column is filled in every row.
    required: Vec<bool>,
    /// The shapes of each column's cells.
    shapes: Vec<HashSet<String>>,
    /// The columns that name a student or a college, the table's own id first.
    keys: Vec<usize>,
}

/// A cell's pattern of letters and digits: `C101` and `AB7` are both `a9`.
fn shape(cell: &str) -> String {
    let class = |c: char| match c {
        _ if c.is_numeric() => '9',
        _ if c.is_alphabetic() => 'a',
        _ => c,
    };
    let mut shape = Vec::from_iter(cell.chars().map(class));
    shape.dedup();
    shape.into_iter().collect()
}

fn cell(row: &StringRecord, at: usize) -> &str {
    row.get(at).map(str::trim).filter(|cell| !is_error(cell)).unwrap_or_default()
}

impl RowPattern {
    pub fn new(rows: &[&StringRecord], header: &[String], keys: Vec<usize>) -> Self {
        let is_plain = |row: &&&StringRecord| Remark::of(row, header).is_none();
        let mut plain = Vec::from_iter(rows.iter().filter(is_plain));
        // Ids may all start with `#`.
        let is_numbered = |row: &&&StringRecord| {
            let first = cell(row, 0);
            first.starts_with('#') && !first.contains(' ') && row.len() >= header.len()
        };
        if rows.iter().filter(is_numbered).count() > plain.len() {
            plain.extend(rows.iter().filter(is_numbered));
        }
        let present = |at| plain.iter().map(move |row| cell(row, at)).filter(|x| !is_gap(x));
        let is_numeric = |at| present(at).next().is_some() && present(at).all(is_quantity);
        let is_required = |at: usize| !header[at].is_empty() && present(at).count() == plain.len();
        let columns = || 0..header.len();
        Self {
            quantities: columns().map(is_numeric).collect(),
            required: columns().map(is_required).collect(),
            shapes: columns().map(|at| present(at).map(shape).collect()).collect(),
            keys,
        }
    }

    /// Whether each column of numbers or dates has one in this row, or nothing.
    pub fn fits(&self, row: &StringRecord) -> bool {
        let mut cells = self.quantities.iter().zip(row).filter(|x| *x.0).map(|x| x.1.trim());
        cells.all(|cell| is_gap(cell) || is_error(cell) || is_quantity(cell))
    }

    pub fn id_column(&self) -> usize {
        self.keys[0]
    }

    fn is_usual(&self, at: usize, cell: &str) -> bool {
        self.shapes.get(at).is_some_and(|shapes| shapes.contains(&shape(cell)))
    }

    /// The columns of text, other than those of the id and of `label`.
    fn other_texts(&self, label: usize) -> impl Iterator<Item = usize> {
        let is_text = |&at: &usize| !self.quantities[at] && !self.shapes[at].is_empty();
        (0..self.shapes.len()).filter(is_text).filter(move |&at| at != label && at != self.keys[0])
    }

    /// Whether the table has any text by which a total could be told from a row of data.
    pub fn has_texts(&self) -> bool {
        self.other_texts(self.keys[0]).next().is_some()
    }

    pub fn judge(&self, row: &StringRecord, remark: Remark) -> RowKind {
        let ((at, first), id) = (label(row).unwrap_or_default(), cell(row, self.keys[0]));
        let has_id = !id.is_empty() && (!self.quantities[self.keys[0]] || is_quantity(id));
        let is_lacking = |&at: &usize| self.required[at] && cell(row, at).is_empty();
        let lacking = (0..self.required.len()).filter(is_lacking).count();
        let has_more = || row.iter().skip(at + 1).any(|cell| !cell.trim().is_empty());
        match remark {
            Remark::Comment if has_id && self.fits(row) && self.is_row(row, at, first, lacking) => {
                RowKind::Data
            }
            Remark::Comment => RowKind::Skipped,
            Remark::Total | Remark::Statistic if !has_id && has_more() => RowKind::Skipped,
            Remark::Total if at == self.keys[0] && lacking > 1 && first.contains(' ') => {
                RowKind::Skipped
            }
            Remark::Total if at != self.keys[0] && has_id && self.is_usual(self.keys[0], id) => {
                RowKind::Data
            }
            Remark::Total => {
                let mut texts = self.other_texts(at).peekable();
                let is_typical =
                    texts.peek().is_none() || texts.any(|at| self.is_usual(at, cell(row, at)));
                // `Grand total` is a total, but `Academy of the Sum` may lack a value like any row.
                let is_name = first.contains(' ') && self.is_usual(at, first);
                match has_id && is_typical && self.fits(row) {
                    true if lacking == 0 => RowKind::LikelyData,
                    true if is_name => RowKind::Data,
                    _ => RowKind::Footer,
                }
            }
            Remark::Statistic | Remark::Word if has_id => RowKind::Data,
            Remark::Statistic | Remark::Word | Remark::Sentence => RowKind::Footer,
        }
    }

    /// Whether a row is data although its cell `at` starts with `#`. Its numbers are known to fit.
    fn is_row(&self, row: &StringRecord, at: usize, first: &str, lacking: usize) -> bool {
        let is_whole = row.len() >= self.required.len() && filled(row) > 1;
        let is_commented_out = self.keys.contains(&at)
            && !self.is_usual(at, first)
            && self.is_usual(at, first[1..].trim());
        let has_numbers =
            self.quantities.contains(&true) || self.shapes.iter().all(HashSet::is_empty);
        is_whole && !first.starts_with("# ")
            || !is_commented_out
                && (self.is_usual(self.keys[0], cell(row, self.keys[0])) && filled(row) > 1
                    || is_whole && lacking == 0 && has_numbers)
    }
}
