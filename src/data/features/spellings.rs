//! The ways in which tables spell one number or one truth value.

use crate::input::plain_spelling;
use crate::input::text::{flag_words, parse_flag};

/// No code is padded with leading zeros to more digits than this.
const MAX_PADDED_DIGITS: usize = 14;
/// A fraction may have this many zeros after its last digit.
const MAX_TRAILING_ZEROS: usize = 3;

/// Every spelling of an unsigned number that differs only in zeros, such as `1`, `01` and `001`.
/// Any other text has none.
pub(super) fn number_spellings(text: &str) -> Vec<String> {
    let text = plain_spelling(text);
    let (whole, fraction) = text.split_once('.').unwrap_or((text, ""));
    if whole.is_empty() || !whole.bytes().chain(fraction.bytes()).all(|x| x.is_ascii_digit()) {
        return Vec::new();
    }
    let (whole, fraction) = (whole.trim_start_matches('0'), fraction.trim_end_matches('0'));
    let widths = whole.len().max(1)..=whole.len().max(MAX_PADDED_DIGITS);
    let wholes = widths.map(|width| format!("{whole:0>width$}"));
    if fraction.is_empty() {
        return wholes.collect();
    }
    let with_fractions = |whole: String| {
        let widths = fraction.len()..=fraction.len() + MAX_TRAILING_ZEROS;
        widths.map(move |width| format!("{whole}.{fraction:0<width$}"))
    };
    wholes.flat_map(with_fractions).collect()
}

/// The truth value of a word such as `yes`, or of 0 or 1.
pub(super) fn truth_of(text: &str) -> Option<bool> {
    match plain_spelling(text) {
        "0" => Some(false),
        "1" => Some(true),
        word => parse_flag(word),
    }
}

pub(super) fn truth_spellings(value: bool) -> impl Iterator<Item = &'static str> {
    flag_words(value).iter().copied().chain([if value { "1" } else { "0" }])
}

/// Whether the values of a column are all truth values. `F` beside `N` is a code, and so is `T`
/// beside `Y`.
pub fn are_truth_values<'a>(values: impl Iterator<Item = &'a str> + Clone) -> bool {
    let has = |letters: [&str; 2]| {
        values.clone().any(|value| letters.iter().any(|x| x.eq_ignore_ascii_case(value.trim())))
    };
    values.clone().all(|value| truth_of(value).is_some()) && !(has(["t", "f"]) && has(["y", "n"]))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_spelled_with_any_zeros_and_a_word_has_no_other_spelling() {
        for (text, other) in
            [("1", "01"), ("007", "7"), ("0", "00"), ("1.1", "01.10"), ("2.0", "02")]
        {
            assert!(number_spellings(text).iter().any(|x| x == other), "{text}");
        }
        assert!(!number_spellings("10").iter().any(|x| x == "1" || x == "100"));
        assert!(["0A", "", ".", "1.2.3"].iter().all(|text| number_spellings(text).is_empty()));
    }
}
