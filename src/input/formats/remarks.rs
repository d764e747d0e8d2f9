//! Tells comments, totals and footnotes from rows of data that only start like them.

use csv::StringRecord;
use foldhash::HashSet;

use super::header::is_quantity;
use crate::input::text::is_gap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Remark {
    Comment,
    Total,
    /// Words on a line of their own.
    Sentence,
}

impl Remark {
    /// What a row may be, by its first cell. `width` is the header's.
    pub fn of(row: &StringRecord, width: usize) -> Option<Self> {
        let first = row.get(0).filter(|_| width > 1)?.trim();
        let is_alone = || row.iter().skip(1).all(|cell| cell.trim().is_empty());
        let totals = ["total", "totals", "grand total", "sum"];
        if totals.iter().any(|word| word.eq_ignore_ascii_case(first.trim_end_matches(':'))) {
            Some(Self::Total)
        } else if first.starts_with('#') {
            (first.starts_with("# ") || row.len() < width || is_alone()).then_some(Self::Comment)
        } else {
            let is_short = row.len() < width || first.contains(':');
            (is_short && first.contains(' ') && is_alone()).then_some(Self::Sentence)
        }
    }
}

/// What a table's plain rows have in common.
pub struct RowPattern {
    /// For each column, whether all its cells are numbers or dates, and whether none is empty.
    pub quantities: Vec<bool>,
    required: Vec<bool>,
    id: usize,
    id_shapes: HashSet<String>,
}

/// `C101` and `AB7` are both `a9`.
fn shape(cell: &str) -> Vec<char> {
    let class = |c: char| {
        if c.is_numeric() {
            '9'
        } else if c.is_alphabetic() {
            'a'
        } else {
            c
        }
    };
    let mut shape = Vec::from_iter(cell.chars().map(class));
    shape.dedup();
    shape
}

fn cell(row: &StringRecord, at: usize) -> &str {
    row.get(at).unwrap_or_default().trim()
}

impl RowPattern {
    pub fn new(rows: &[&StringRecord], width: usize, id: usize) -> Self {
        let present = |at| rows.iter().map(move |row| cell(row, at)).filter(|x| !is_gap(x));
        let is_numeric = |at| present(at).next().is_some() && present(at).all(is_quantity);
        Self {
            quantities: (0..width).map(is_numeric).collect(),
            required: (0..width).map(|at| present(at).count() == rows.len()).collect(),
            id,
            id_shapes: present(id).map(|id| String::from_iter(shape(id))).collect(),
        }
    }

    /// Whether each column of numbers or dates has one in this row, or nothing.
    pub fn fits(&self, row: &StringRecord) -> bool {
        let mut cells = self.quantities.iter().zip(row).filter(|x| *x.0).map(|x| x.1.trim());
        cells.all(|cell| is_gap(cell) || is_quantity(cell))
    }

    pub fn is_data(&self, row: &StringRecord, remark: Remark) -> bool {
        let id = cell(row, self.id);
        let is_usual = |id: &str| self.id_shapes.contains(&String::from_iter(shape(id)));
        let is_complete =
            self.required.iter().enumerate().all(|(at, &x)| !x || !cell(row, at).is_empty());
        let is_commented_out =
            !is_usual(id) && id.strip_prefix('#').is_some_and(|x| is_usual(x.trim()));
        let is_whole = match remark {
            Remark::Comment => {
                is_usual(id) || is_complete && !is_commented_out && row.len() >= self.required.len()
            }
            Remark::Total => is_complete,
            Remark::Sentence => false,
        };
        is_whole && !id.is_empty() && self.fits(row)
    }
}
