//! A profile column, reduced from the many stored types to the five that matter.

use arrow::array::{Array, LargeStringArray};
use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::ids::plain_spelling;
use super::text::{TermKind, is_null};

/// The code of a missing category.
pub const MISSING: u32 = u32::MAX;

/// The match key of a missing value.
pub const NO_KEY: u64 = 0;

/// What the ways of typing one category share: letter case, the forms of accents, quotes and
/// dashes, and a full stop at the end mean nothing.
pub fn category_key(text: &str) -> String {
    let plain = |letter| match letter {
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '–' | '—' => '-',
        other => other,
    };
    let text = text.strip_suffix('.').unwrap_or(text);
    if text.is_ascii() {
        text.to_lowercase()
    } else {
        text.nfkc().map(plain).collect::<String>().to_lowercase()
    }
}

/// What two cells share if they are one category but for spaces or `9.0` against `9`.
pub fn match_key(text: &str) -> u64 {
    match plain_spelling(text) {
        text if is_null(text) => NO_KEY,
        text => xxh3_64(category_key(text).as_bytes()).max(1),
    }
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub values: Values,
}

#[derive(Clone)]
pub enum Values {
    /// NaN where missing.
    Numbers(Vec<f64>),
    /// Days since 1970; NaN where missing.
    Dates(Vec<f64>),
    /// Positions in `names`.
    Categories { codes: Vec<u32>, names: Vec<String> },
    /// `width` numbers a row, end to end; NaN where missing.
    Vectors { width: usize, values: Vec<f32> },
    /// Sets or free text, not yet cut into terms.
    Terms { kind: TermKind, cells: LargeStringArray },
}

impl Values {
    pub fn categories<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> Self {
        let (codes, names) = coded(texts);
        Self::Categories { codes, names }
    }

    #[inline]
    pub fn is_missing(&self, row: usize) -> bool {
        match self {
            Self::Numbers(all) | Self::Dates(all) => !all[row].is_finite(),
            Self::Categories { codes, .. } => codes[row] == MISSING,
            Self::Terms { cells, .. } => cells.is_null(row) || is_null(cells.value(row).trim()),
            Self::Vectors { width, values } => {
                *width == 0 || !values[row * width..][..*width].iter().all(|x| x.is_finite())
            }
        }
    }
}

/// Some rows of a column of text, with a blank for null.
pub fn cells_of<'a>(cells: &'a LargeStringArray, rows: &[u32]) -> Vec<&'a str> {
    let cell =
        |&row: &u32| if cells.is_null(row as usize) { "" } else { cells.value(row as usize) };
    rows.iter().map(cell).collect()
}

/// Each text's position among the distinct ones, and those. Spaces around a value mean nothing,
/// and a blank one is missing.
pub fn coded<'a>(texts: impl IntoIterator<Item = Option<&'a str>>) -> (Vec<u32>, Vec<String>) {
    let mut seen = HashMap::default();
    let mut names = Vec::new();
    let mut code_of = |text: &'a str| {
        *seen.entry(text).or_insert_with(|| {
            names.push(text.to_owned());
            names.len() as u32 - 1
        })
    };
    let texts = texts.into_iter().map(|text| text.unwrap_or("").trim());
    let codes = texts.map(|text| if text.is_empty() { MISSING } else { code_of(text) }).collect();
    (codes, names)
}
