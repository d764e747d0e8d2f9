//! The terms of one cell: the items of a set, or the words of a text.

use std::{borrow::Cow, sync::LazyLock};

use icu_segmenter::{WordSegmenter, WordSegmenterBorrowed};
use regex::Regex;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use unicode_normalization::{UnicodeNormalization, is_nfc};

use super::{lists::json_text, quantity::is_null};

/// A longer run of letters is an address or encoded data.
const MAX_WORD_BYTES: usize = 100;
/// The dictionaries take time by the square of a run with no space in it, so one is cut here.
const MAX_RUN_BYTES: usize = 4096;
const COMMAS: [char; 4] = [',', '，', '、', '،'];
/// A slash, like a comma, may stand between two items or within one.
const SLASH: &str = " / ";
const APOSTROPHES: [char; 2] = ['\'', '’'];
/// The marks that always separate items, since unlike a comma they are seldom within a name.
const SEPARATORS: [char; 7] = [';', '|', '\n', '\r', '\t', '；', '؛'];

static SEGMENTER: LazyLock<WordSegmenterBorrowed> =
    LazyLock::new(|| WordSegmenter::new_dictionary(Default::default()));
/// An item between brackets: in either kind of quotes, or bare.
static LIST_ITEM: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^,;|\s][^,;|]*)"#)
        .expect("a fixed pattern")
});

/// What the terms of a column are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum TermKind {
    #[default]
    Set,
    Words,
}

/// Visits the words of a text in any script, as they are spelled.
pub fn each_word(text: &str, mut visit: impl FnMut(&str)) {
    if is_null(text.trim()) {
        return;
    }
    // In a list that is spelled as JSON, a line break would lend its `n` to the next word.
    let listed =
        text.starts_with('[').then(|| serde_json::from_str::<Vec<Option<String>>>(text).ok());
    let listed =
        listed.flatten().map(|items| Vec::from_iter(items.into_iter().flatten()).join(" "));
    // The dictionaries know the composed forms only.
    let text = listed.as_deref().unwrap_or(text);
    let text = if is_nfc(text) { Cow::from(text) } else { text.nfc().collect() };
    // An apostrophe would hide the word in `l'informatique` and in `nurse's`.
    for mut rest in text.split(|c: char| c.is_whitespace() || APOSTROPHES.contains(&c)) {
        while !rest.is_empty() {
            let run;
            (run, rest) = rest.split_at(rest.floor_char_boundary(MAX_RUN_BYTES));
            let mut start = 0;
            for end in SEGMENTER.segment_str(run) {
                let word = &run[start..end];
                if word.len() <= MAX_WORD_BYTES && word.contains(char::is_alphanumeric) {
                    visit(&run[start..end + suffix_length(&run[end..])]);
                }
                start = end;
            }
        }
    }
}

/// The length of a `++` or `#` that ends a word, since C, C++ and C# are three skills.
fn suffix_length(after: &str) -> usize {
    let ends_with = |mark: &&str| {
        let rest = after.strip_prefix(mark);
        rest.is_some_and(|rest| *mark == "++" || !rest.starts_with(char::is_alphanumeric))
    };
    ["++", "#"].into_iter().find(ends_with).map_or(0, str::len)
}

/// A cell of a set, cut at all but its commas.
pub struct SetCell {
    pub pieces: Vec<String>,
    /// Whether it is a list in brackets, whose pieces are whole items.
    pub is_list: bool,
}

impl SetCell {
    /// Reads `a; b`, `a|b`, one item a line, or a list as JSON, Python, R or PostgreSQL prints it.
    pub fn read(text: &str) -> Self {
        let listed = listed_items(text.trim());
        let is_list = listed.is_some();
        let mut pieces =
            listed.unwrap_or_else(|| text.split(SEPARATORS).map(str::to_owned).collect());
        pieces.retain(|piece| !is_null(piece.trim()));
        Self { pieces, is_list }
    }
}

/// What lies between those commas of a piece that are not in parentheses.
pub fn comma_parts(piece: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0u32;
    let parts = piece.split(move |c| {
        depth = (depth + u32::from(c == '(')).saturating_sub(u32::from(c == ')'));
        depth == 0 && COMMAS.contains(&c)
    });
    parts.flat_map(|part| part.split(SLASH)).filter(|part| !is_null(part.trim()))
}

pub fn has_comma(piece: &str) -> bool {
    piece.contains(COMMAS) || piece.contains(SLASH)
}

fn listed_items(text: &str) -> Option<Vec<String>> {
    let brackets = [("[", "]"), ("{", "}"), ("c(", ")"), ("('", ")")];
    let (open, close) = brackets.iter().find(|x| text.starts_with(x.0) && text.ends_with(x.1))?;
    if let Ok(items) = serde_json::from_str::<Vec<Value>>(text) {
        return Some(items.iter().map(json_text).collect());
    }
    let inner = &text[open.trim_end_matches('\'').len()..text.len() - close.len()];
    // As in `[EN] Law; Arts [evening]`, the brackets belong to the names.
    if inner.contains(close) && !inner.contains(['"', '\'']) {
        return None;
    }
    // numpy sets numbers apart by spaces.
    if inner.chars().all(|c| c.is_ascii_digit() || c.is_whitespace() || c == '.') {
        return Some(inner.split_whitespace().map(str::to_owned).collect());
    }
    let items = LIST_ITEM.captures_iter(inner).map(|found| found.extract::<1>());
    let named = items.filter(|(whole, _)| whole.trim() != "None");
    Some(named.map(|(_, [item])| item.replace('\\', "")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(text: &str) -> String {
        let mut all = Vec::new();
        each_word(text, |word| all.push(word.to_owned()));
        all.join("/")
    }

    #[test]
    fn words_are_found_in_any_script() {
        for (text, expected) in [
            ("I'm a nurse,  (night-shift)!", "I/m/a/nurse/night/shift"),
            (r#"["l’informatique\nnights", null, "tax"]"#, "l/informatique/nights/tax"),
            ("C++, C#/C and node.js #1", "C++/C#/C/and/node.js/1"),
            ("Опытный бухгалтер.", "Опытный/бухгалтер"),
            ("مهندس برمجيات", "مهندس/برمجيات"),
            ("我喜欢音乐和旅行。", "我/喜欢/音乐/和/旅行"),
            ("ทำงานโรงแรม", "ทำงาน/โรงแรม"),
            ("cafe\u{301}", "café"),
            ("N/A", ""),
        ] {
            assert_eq!(words(text), expected);
        }
        assert_eq!(words(&format!("{} x", "a".repeat(200))), "x");
        assert_eq!(words(&"音乐".repeat(100_000)).replace('/', "").chars().count(), 200_000);
    }

    #[test]
    fn a_set_is_cut_as_programs_and_people_write_it() {
        for text in [
            "law, civil;7;",
            " law, civil | 7 | N/A",
            "law, civil\r\n7",
            r#"["law, civil", null, 7]"#,
            "['law, civil', None, '7']",
            "['law, civil' '7']",
            "('law, civil', '7')",
            r#"{"law, civil",7}"#,
            r#"c("law, civil", "7")"#,
        ] {
            let pieces = SetCell::read(text).pieces;
            let pieces = Vec::from_iter(pieces.iter().map(|piece| piece.trim()));
            assert_eq!(pieces, ["law, civil", "7"], "{text}");
        }
        assert_eq!(SetCell::read("[1 2]").pieces, ["1", "2"]);
        assert_eq!(SetCell::read("[EN] a;b [x]").pieces, ["[EN] a", "b [x]"]);
        assert!(["[]", "{}", "", "NULL"].iter().all(|x| SetCell::read(x).pieces.is_empty()));
    }
}
