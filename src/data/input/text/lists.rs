//! A list in one cell of text.

use std::{slice, sync::LazyLock, sync::OnceLock};

use foldhash::HashSet;
use regex::Regex;
use serde_json::Value;

/// The most pieces that one name is put together from.
const MAX_NAME_PIECES: usize = 32;

/// A bracket that neither starts nor ends the cell, beside a separator.
static INNER_BRACKET: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[,;|]\s*[{\[]|[}\]]\s*[,;|]").expect("a fixed pattern"));

/// Whether a column's braces enclose ties, as in PrefLib, and not whole lists, as in PostgreSQL.
pub fn has_ties<'a>(mut cells: impl Iterator<Item = &'a str>) -> bool {
    cells.any(|cell| INNER_BRACKET.is_match(cell))
}

/// Cuts cells into the names of colleges.
pub struct ListReader {
    /// The names that there are, by which a comma or a space within one is told from one between
    /// two.
    names: HashSet<String>,
    most_pieces: usize,
    /// A name that is also a list of others, such as `Law, Arts`.
    pub ambiguous: OnceLock<String>,
}

const QUOTES: [char; 2] = ['\'', '"'];

/// An item of a JSON list as text, without the quotes around a string.
pub(super) fn json_text(item: &Value) -> String {
    item.as_str().map_or_else(|| item.to_string(), str::to_owned)
}

fn key(name: &str) -> String {
    Vec::from_iter(name.split_whitespace()).join(" ").to_lowercase()
}

impl ListReader {
    pub fn new(names: &[&str]) -> Self {
        let pieces = names.iter().map(|name| name.trim().split([',', ' ', ';', '|']).count());
        let most_pieces = pieces.max().unwrap_or(1).min(MAX_NAME_PIECES);
        let names = names.iter().map(|x| key(x)).collect();
        Self { names, most_pieces, ambiguous: OnceLock::new() }
    }

    /// The items of `[1, 2]`, `{1,2}`, `['a' 'b']`, `a; b`, `1 2`, `1,{2,3}` and the like, each
    /// with whether it ties with the one before.
    pub fn items(&self, text: &str, has_ties: bool) -> Vec<(String, bool)> {
        if let Ok(items) = serde_json::from_str::<Vec<Value>>(text) {
            let ties = items.iter().map(|x| x.as_array().map_or(slice::from_ref(x), Vec::as_slice));
            let named = |tie| Iterator::enumerate(<[Value]>::iter(tie).filter(|x| !x.is_null()));
            return ties.flat_map(named).map(|(at, item)| (json_text(item), at > 0)).collect();
        }
        let starts_tie = has_ties && text.trim().starts_with('{');
        let starts_name = || text.split([';', '|']).next().is_some_and(|first| self.is_name(first));
        let inner = bracketed(text).filter(|_| !starts_tie && !starts_name());
        let text = inner.unwrap_or(text).trim();
        let pieces = match [';', '|', ',', '\n'].into_iter().find(|&mark| text.contains(mark)) {
            Some(mark) if mark != '\n' || inner.is_none() => self.cut(text, |c| c == mark),
            _ => self.cut_at_spaces(text, inner.is_some()),
        };
        let mut is_open = false;
        let items = pieces.into_iter().map(|mut piece| {
            let is_tied = is_open;
            if piece.contains(['{', '[', '\'', '"']) && self.names.contains(&key(piece)) {
                return (piece.to_owned(), is_tied);
            }
            if let Some(rest) = piece.strip_prefix(['{', '[']).filter(|_| has_ties) {
                (piece, is_open) = (rest, true);
            }
            if let Some(rest) = piece.strip_suffix(['}', ']']).filter(|_| is_open) {
                (piece, is_open) = (rest, false);
            }
            (piece.trim().trim_matches(QUOTES).to_owned(), is_tied)
        });
        items.filter(|item| !item.0.is_empty()).collect()
    }

    /// Cuts the text at every mark that is not within a name.
    fn cut<'a>(&self, text: &'a str, is_mark: impl Fn(char) -> bool) -> Vec<&'a str> {
        let marks = text.match_indices(&is_mark).map(|(at, mark)| (at, at + mark.len()));
        let ends = Vec::from_iter(marks.chain([(text.len(), text.len())]));
        let (mut pieces, mut start, mut next) = (Vec::new(), 0, 0);
        while next < ends.len() {
            let mut longer = (next + 1..ends.len().min(next + self.most_pieces)).rev();
            let mut last =
                longer.find(|&at| self.is_name(&text[start..ends[at].0])).unwrap_or(next);
            let name = &text[start..ends[last].0];
            if last > next && !is_mark(' ') && name.split(&is_mark).all(|piece| self.is_name(piece))
            {
                self.ambiguous.get_or_init(|| name.trim().to_owned());
                last = next;
            }
            pieces.push(text[start..ends[last].0].trim());
            (start, next) = (ends[last].1, last + 1);
        }
        pieces.retain(|piece| !piece.is_empty());
        pieces
    }

    /// Cuts the text at spaces if it was in brackets, or if the pieces are names or numbers.
    fn cut_at_spaces<'a>(&self, text: &'a str, is_bracketed: bool) -> Vec<&'a str> {
        let pieces = self.cut(text, char::is_whitespace);
        let are_all = |holds: &dyn Fn(&str) -> bool| pieces.iter().all(|piece| holds(piece));
        let is_numbers = are_all(&|piece| piece.bytes().all(|byte| byte.is_ascii_digit()));
        let has_name = self.most_pieces == 1 && pieces.iter().any(|piece| self.is_name(piece));
        // `1 234` may be one id, with its thousands set apart.
        let is_list = is_bracketed
            || are_all(&|piece| self.is_name(piece))
            || (is_numbers || has_name) && !self.is_name(&pieces.concat());
        if is_list { pieces } else { vec![text] }
    }

    pub fn is_name(&self, text: &str) -> bool {
        [text, text.trim().trim_matches(QUOTES)].iter().any(|text| self.names.contains(&key(text)))
    }
}

fn bracketed(text: &str) -> Option<&str> {
    text.trim().strip_prefix(['[', '{'])?.strip_suffix([']', '}'])
}

/// A bracketed list of numbers.
pub fn parse_vector(text: &str) -> Option<Vec<f64>> {
    let numbers = bracketed(text)?.split([',', ' ', '\n']).filter(|item| !item.is_empty());
    numbers.map(|item| item.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The items, with `=` between those that tie.
    fn read(names: &[&str], cells: &[&str]) -> String {
        let items = ListReader::new(names).items(cells[0], has_ties(cells.iter().copied()));
        let items = items
            .iter()
            .map(|(name, is_tied)| format!("{}{name}", if *is_tied { '=' } else { '>' }));
        items.collect::<String>()[1..].to_owned()
    }

    #[test]
    fn a_list_is_cut_at_its_own_mark() {
        for text in [r#"["a", null, "7"]"#, "{a,7}", "['a' '7']", "a; 7;", "a|7", "a 7", "a\n7"] {
            assert_eq!(read(&["a", "7"], &[text]), "a>7", "{text}");
        }
        let names = ["Law, Porto", "Law", "Arts", "North College", "[EN] Law", "Brno \"A\""];
        assert_eq!(read(&names, &["Brno \"A\";[EN] Law;"]), "Brno \"A\">[EN] Law");
        assert_eq!(read(&["Law", "Arts", "Law, Arts"], &["Law, Arts"]), "Law>Arts");
        for text in ["Law, Porto; Arts", "Law, Porto, Arts"] {
            assert_eq!(read(&names, &[text]), "Law, Porto>Arts");
        }
        for text in ["North College", "Law School"] {
            assert_eq!(read(&names, &[text]), text);
        }
        assert_eq!(read(&["1234"], &["1 234"]), "1 234");
        assert_eq!(read(&["1", "2", "12"], &["1 2"]), "1>2");
    }

    #[test]
    fn inner_brackets_are_ties() {
        for text in ["1,{2,3},4", "[1, [2, 3], 4]", "{1},{2, 3},{4}"] {
            assert_eq!(read(&[], &[text]), "1>2=3>4", "{text}");
        }
        assert_eq!(read(&[], &["{1,2}", "1,{2,3}"]), "1=2");
        assert_eq!(read(&[], &["{1,2}", "{3}"]), "1>2");
    }
}
