//! Finds the ids of one table among the rows of a profile table.

use std::hash::Hash;
use std::sync::OnceLock;

use arrow::array::Array;
use foldhash::HashMap;

use super::ids::{Ids, Spelling, whole_number};
use super::table::Table;

pub(super) struct Lookup<'a> {
    ids: &'a Ids,
    pub rows: &'a [u32],
    /// The first is for integer ids, and the second for all others.
    exact: (HashMap<i64, u32>, HashMap<&'a str, u32>),
    /// By loose spelling, as text and by value; `None` where two ids share one.
    loose: [OnceLock<HashMap<Spelling<'a>, Option<u32>>>; 2],
}

/// Each key's first position, and the rows that repeat one.
fn index<K: Hash + Eq>(rows: &[u32], key: impl Fn(u32) -> K) -> (HashMap<K, u32>, Vec<u32>) {
    let mut first = HashMap::with_capacity_and_hasher(rows.len(), Default::default());
    let repeats = (0..).zip(rows).filter(|&(at, &row)| *first.entry(key(row)).or_insert(at) != at);
    let repeats = repeats.map(|(_, &row)| row).collect();
    (first, repeats)
}

impl<'a> Lookup<'a> {
    /// Indexes `rows` of `table`, and notes any whose id is not their own.
    pub fn new(table: &Table, ids: &'a Ids, rows: &'a [u32]) -> Self {
        let mut lookup = Self { ids, rows, exact: Default::default(), loose: Default::default() };
        let repeats;
        match &ids.integers {
            Some(all) => (lookup.exact.0, repeats) = index(rows, |row| all.value(row as usize)),
            None => (lookup.exact.1, repeats) = index(rows, |row| ids.key(row)),
        }
        let repeats = repeats.into_iter().map(|row| (row as usize, ids.key(row)));
        table.note(ids.field, repeats, ("repeat an id", "keep one row for each id"));
        lookup
    }

    /// The position among `rows`. Spaces around an id mean nothing. Where either table holds
    /// numbers, `007`, `7` and `7.0` are one id; between two columns of text, they are three.
    #[inline]
    pub fn find(&self, from: &Ids, cell: usize) -> Option<u32> {
        match (&self.ids.integers, &from.integers) {
            (Some(_), Some(all)) => {
                self.exact.0.get(&all.value(cell)).copied().filter(|_| all.is_valid(cell))
            }
            (Some(_), None) => {
                self.exact.0.get(&whole_number(&from.get(cell)?)?.try_into().ok()?).copied()
            }
            (None, _) => {
                self.find_spelled(&from.get(cell)?, self.ids.is_numeric() || from.is_numeric())
            }
        }
    }

    fn find_spelled(&self, key: &str, by_value: bool) -> Option<u32> {
        fn loosely(key: &str, by_value: bool) -> Spelling<'_> {
            match whole_number(key).filter(|_| by_value) {
                None => (None, key.trim()),
                number => (number, ""),
            }
        }
        if let Some(&position) = self.exact.1.get(key) {
            return Some(position);
        }
        let loose = self.loose[usize::from(by_value)].get_or_init(|| {
            let mut loose = HashMap::default();
            for (&key, &position) in &self.exact.1 {
                let entry = loose.entry(loosely(key, by_value));
                entry.and_modify(|x| *x = None).or_insert(Some(position));
            }
            loose
        });
        *loose.get(&loosely(key, by_value))?
    }
}
