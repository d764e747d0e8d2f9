//! A profile column, reduced from the many stored types to the five that matter.

use arrow::array::{Array, LargeStringArray};
use chrono::DateTime;
use foldhash::HashMap;
use unicode_normalization::UnicodeNormalization;
use xxhash_rust::xxh3::xxh3_64;

use super::ids::plain_spelling;
use super::text::{TermKind, is_null};

/// The code of a missing category.
pub const MISSING: u32 = u32::MAX;

/// The match key of a missing value.
pub const NO_KEY: u64 = 0;

/// The key that all spellings of one category share: the [`loose_key`] of the [`strict_key`].
pub fn category_key(text: &str) -> String {
    loose_key(strict_key(text))
}

/// Loosens a key further. It ignores characters that are not shown, `ß` against `ss`, and the zeros
/// that a time has only because of its unit.
pub fn loose_key(key: String) -> String {
    if key.is_ascii() {
        return plain_time(&key).unwrap_or(key);
    }
    let shown = String::from_iter(key.chars().filter(|&sign| !is_invisible(sign)).nfc());
    let bare = if shown.len() < key.len() { shown.trim().trim_end_matches('.') } else { &shown };
    bare.replace('ß', "ss")
}

/// A soft hyphen, a mark of direction, a joiner, a space of no width, or a variation selector.
fn is_invisible(sign: char) -> bool {
    matches!(sign, '\u{ad}' | '\u{34f}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}')
        || matches!(sign, '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}')
        || matches!(sign, '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}

/// One spelling for an ISO date and time, however many digits it has. A time with an offset is put
/// in UTC, as a stored one is, and midnight is its date.
fn plain_time(key: &str) -> Option<String> {
    let [_, _, _, _, b'-', _, _, b'-', _, _, b' ' | b't', _, _, b':', ..] = key.as_bytes() else {
        return None;
    };
    let time = DateTime::parse_from_rfc3339(key)
        .or_else(|_| DateTime::parse_from_rfc3339(&format!("{key}z")));
    Some(time.ok()?.naive_utc().to_string().trim_end_matches(" 00:00:00").to_owned())
}

/// A key that ignores letter case, the forms of accents, quotes and dashes, and a full stop at the
/// end. Stored models tell their values apart by this, so it must not change.
pub fn strict_key(text: &str) -> String {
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

/// A digest of a cell's [`strict_key`] that also ignores surrounding spaces, and `9.0` against `9`.
pub fn match_key(text: &str) -> u64 {
    match plain_spelling(text) {
        text if is_null(text) => NO_KEY,
        text => xxh3_64(strict_key(text).as_bytes()).max(1),
    }
}

#[derive(Clone)]
pub struct Column {
    pub name: String,
    pub values: Values,
}

#[derive(Clone)]
pub enum Values {
    /// Each row's number; NaN where missing.
    Numbers(Vec<f64>),
    /// Days since 1970; NaN where missing.
    Dates(Vec<f64>),
    /// Each row's position in `names`, or [`MISSING`].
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

/// How often each of `names` occurs among `codes`, which may be [`MISSING`].
pub fn code_counts(codes: impl Iterator<Item = u32>, names: &[String]) -> Vec<usize> {
    let mut counts = vec![0; names.len()];
    codes.filter(|&code| code != MISSING).for_each(|code| counts[code as usize] += 1);
    counts
}

/// Some rows of a column of text, with a blank for null.
pub fn cells_of<'a>(cells: &'a LargeStringArray, rows: &[u32]) -> Vec<&'a str> {
    let cell =
        |&row: &u32| if cells.is_null(row as usize) { "" } else { cells.value(row as usize) };
    rows.iter().map(cell).collect()
}

/// Each text's position among the distinct texts, and the distinct texts. Spaces around a value
/// mean nothing, and a blank one is missing.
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
