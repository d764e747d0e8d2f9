//! The terms of a whole column of sets or of text, and how many cells hold each.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::{column::loose_key, column::strict_key, ids::plain_spelling};
use crate::input::text::{SetCell, TermKind, comma_parts, each_word, has_comma};

/// This many cells are sampled to tell what a column holds.
const SAMPLE_CELLS: usize = 5000;
/// On average, a set's item has at most so many words, and a cell of prose at least so many.
const MAX_ITEM_WORDS: usize = 3;
const MIN_PROSE_WORDS: usize = 5;
/// A form's options may be whole sentences, but there are few of them.
const MAX_OPTIONS: usize = 50;

/// The key that all spellings of one term share. Beyond a [`strict_key`], it ignores a bullet,
/// quotes around the term, Arabic vowel signs, and the dot that a Turkish İ leaves in lower case.
fn term_key(text: &str) -> String {
    let text = text.trim();
    let text = ["- ", "* ", "•", "– "].iter().find_map(|x| text.strip_prefix(x)).unwrap_or(text);
    let text = text.trim_matches(|c: char| c.is_whitespace() || "\"'“”‘’".contains(c));
    let mut key = strict_key(plain_spelling(text));
    key.retain(|c| !matches!(c, '\u{307}' | '\u{64b}'..='\u{652}'));
    match key.contains(char::is_whitespace) {
        true => Vec::from_iter(key.split_whitespace()).join(" "),
        false => key,
    }
}

/// A cell's terms, with any repeats. A comma separates, unless it is within a list's item or a name
/// that `is_whole`. The terms are spelled as stored models have them; terms with one [`loose_key`]
/// are one.
pub fn read_terms(kind: TermKind, cell: &str, is_whole: impl Fn(&str) -> bool) -> Vec<String> {
    let mut terms = Vec::new();
    if kind == TermKind::Words {
        each_word(cell, |word| terms.extend(Some(term_key(word)).filter(|key| !key.is_empty())));
        return terms;
    }
    let SetCell { pieces, is_list } = SetCell::read(cell);
    for piece in pieces {
        match term_key(&piece) {
            key if is_list || !has_comma(&piece) || is_whole(&key) => terms.push(key),
            _ => terms.extend(comma_parts(&piece).map(term_key)),
        }
    }
    terms.retain(|term| !term.is_empty());
    terms
}

/// The names with a comma in them: those that another mark sets apart somewhere, unless all of
/// their parts are items elsewhere, as in a column that many hands have typed.
fn names_with_commas(cells: &[&str]) -> HashSet<String> {
    let (mut listed, mut apart, mut alone) = <[HashSet<String>; 3]>::default().into();
    for SetCell { pieces, is_list } in cells.iter().map(|cell| SetCell::read(cell)) {
        for piece in &pieces {
            match has_comma(piece) {
                true if is_list => listed.insert(term_key(piece)),
                true if pieces.len() > 1 => apart.insert(term_key(piece)),
                _ => alone.insert(term_key(piece)),
            };
        }
    }
    let parts = alone.difference(&apart).flat_map(|piece| comma_parts(piece).map(term_key));
    let items = HashSet::from_iter(parts);
    apart.retain(|piece| !comma_parts(piece).all(|part| items.contains(&term_key(part))));
    listed.extend(apart);
    listed
}

#[derive(Default)]
pub struct TermCounts {
    /// How many cells hold each term.
    pub holders: HashMap<String, usize>,
    /// How many cells hold any.
    pub filled: usize,
}

impl TermCounts {
    pub fn of(kind: TermKind, cells: &[&str]) -> Self {
        let whole = names_with_commas(if kind == TermKind::Set { cells } else { &[] });
        let add = |mut counts: Self, cell: &&str| {
            let terms = read_terms(kind, cell, |name| whole.contains(name)).into_iter();
            let terms = HashSet::from_iter(terms.map(loose_key).filter(|term| !term.is_empty()));
            counts.filled += usize::from(!terms.is_empty());
            terms.into_iter().for_each(|term| *counts.holders.entry(term).or_default() += 1);
            counts
        };
        let parts = cells.par_iter().with_min_len(1 << 10).fold(Self::default, add);
        parts.reduce(Self::default, |mut all, part| {
            part.holders.into_iter().for_each(|x| *all.holders.entry(x.0).or_default() += x.1);
            Self { filled: all.filled + part.filled, ..all }
        })
    }

    /// The sum over the cells of their distinct terms.
    pub fn total(&self) -> usize {
        self.holders.values().sum()
    }

    /// The terms that at least so many cells hold, the most common first.
    pub fn common(&self, least: usize) -> Vec<(&str, usize)> {
        let held = self.holders.iter().filter(|term| *term.1 >= least);
        let mut common = Vec::from_iter(held.map(|(term, &count)| (term.as_str(), count)));
        common.sort_unstable_by_key(|&(term, count)| (std::cmp::Reverse(count), term));
        common
    }
}

/// Which kind of terms a column of text seems to hold, if it is not one category a cell.
pub fn prose_or_set(cells: &[&str]) -> Option<TermKind> {
    let sample = cells.iter().copied().step_by(cells.len().div_ceil(SAMPLE_CELLS).max(1));
    let mut cells = Vec::from_iter(sample.filter(|cell| !cell.trim().is_empty()));
    let filled = cells.len();
    cells.sort_unstable();
    cells.dedup();
    let [items, words] = [TermKind::Set, TermKind::Words].map(|kind| TermCounts::of(kind, &cells));
    let marked =
        cells.iter().filter(|cell| cell.contains([';', '|', '；']) || SetCell::read(cell).is_list);
    let is_separated = 10 * marked.count() > cells.len() || parts_move(&cells);
    let (total, distinct) = (items.total(), items.holders.len());
    let are_options = distinct <= MAX_OPTIONS && total >= 3 * distinct;
    let are_names = 2 * total >= 3 * distinct && words.total() <= MAX_ITEM_WORDS * total;
    if is_separated && (are_options || are_names) {
        return Some(TermKind::Set);
    }
    // Ids, paths and addresses have many parts too, but with digits or with no spaces.
    let coded = words.holders.iter().filter(|word| word.0.contains(char::is_numeric));
    let is_spaced = |cell: &&&str| cell.contains(' ') || !cell.is_ascii();
    let is_prose = words.total() >= MIN_PROSE_WORDS * cells.len()
        && 8 * coded.map(|word| word.1).sum::<usize>() < words.total()
        && 2 * cells.iter().filter(is_spaced).count() > cells.len();
    (is_prose && 4 * cells.len() > filled).then_some(TermKind::Words)
}

/// Whether many parts of `cells` stand now here and now there, as a set's items do. In
/// `Porto, Portugal` each keeps its place, from the start or from the end.
fn parts_move(cells: &[&str]) -> bool {
    let mut places: HashMap<String, Vec<[usize; 2]>> = HashMap::default();
    for cell in cells {
        let parts = Vec::from_iter(cell.lines().flat_map(comma_parts));
        for (at, part) in parts.iter().enumerate() {
            places.entry(term_key(part)).or_default().push([at, parts.len() - at]);
        }
    }
    places.retain(|_, all| all.len() > 1);
    let moves =
        |all: &&Vec<[usize; 2]>| (0..2).all(|end| all.iter().any(|x| x[end] != all[0][end]));
    4 * places.values().filter(moves).count() > places.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn counted(cells: &[&str]) -> String {
        let counts = TermCounts::of(TermKind::Set, cells);
        Vec::from_iter(counts.common(1).iter().map(|x| format!("{} {}", x.0, x.1))).join("/")
    }

    #[test]
    fn sets_and_prose_are_told_from_categories() {
        let sets = [
            ["a|b", "b|c", "a|c", "a"],
            ["a, b", "b, c", "c, a", "a"],
            ["['a']", "['a', 'b']", "['b']", ""],
        ];
        assert!(sets.iter().all(|cells| prose_or_set(cells) == Some(TermKind::Set)));
        let prose = ["I nurse, and I like the nights.", "I like to cook for a crowd, and to bake."];
        assert_eq!(prose_or_set(&prose), Some(TermKind::Words));
        let places = ["Porto, PT", "Faro, PT", "Braga, PT", "Porto, BR", "Faro, BR"];
        let options = [
            "I want to be close to home",
            "The teaching staff are well known",
            "It is cheap to live there",
        ];
        let ticked =
            Vec::from_iter(options.iter().flat_map(|a| options.map(|b| format!("{a}; {b}"))));
        assert_eq!(prose_or_set(&Vec::from_iter(ticked.iter().map(|x| &**x))), Some(TermKind::Set));
        let deep = ["Austin, Texas, US", "Dallas, Texas, US", "Texas, US", "US"];
        let ids = ["ae-fb-cd-dc-ee", "ab-fa-cf-da-ef"];
        let streets = ["12 Old Mill Lane, Leeds", "7 New Bridge Road, York"];
        for cells in [&places[..], &deep, &ids, &streets, &["a", "b", "c"], &[prose[0]; 9], &[""]] {
            assert_eq!(prose_or_set(cells), None, "{cells:?}");
        }
    }

    #[test]
    fn a_comma_separates_unless_the_column_shows_it_within_a_name() {
        assert_eq!(counted(&["SQL, python", "sql,Python , sql."]), "python 2/sql 2");
        assert_eq!(counted(&["Law,  civil; art", "law, civil"]), "law, civil 2/art 1");
        assert_eq!(counted(&["sql, r; art", "sql, art", "r, art"]), "art 3/r 2/sql 2");
        assert_eq!(counted(&["- \"r\", 'sql'", "• r\n• sql", "r / sql"]), "r 3/sql 3");
        assert_eq!(counted(&["office (word, excel), İzmir"]), "izmir 1/office (word, excel) 1");
        assert_eq!(counted(&["['sql, r']", "sql", "r"]), "r 1/sql 1/sql, r 1");
        assert_eq!(counted(&["音乐、旅行", "音乐，7.0", "7"]), "7 2/音乐 2/旅行 1");
        assert_eq!(counted(&["Straße", "STRASSE", "Stra\u{ad}ße.\u{200e}; \u{200e}"]), "strasse 3");
    }
}
