//! Finds the ids of one table among the rows of a profile table.

use std::hash::Hash;
use std::sync::OnceLock;

use arrow::array::Array;
use foldhash::HashMap;

use crate::input::{IdKey, Ids, MISSING, Table, whole_number};

pub(super) struct Lookup<'a> {
    ids: &'a Ids,
    pub rows: &'a [u32],
    index: Positions<'a>,
    /// Positions by loose spelling: one map compares ids as text, and the other by value. An entry
    /// is `None` where two ids share a spelling.
    loose: [OnceLock<HashMap<IdKey<'a>, Option<u32>>>; 2],
}

/// A map from an id to its position.
enum Positions<'a> {
    /// Integers with few gaps: the least id, and the position of each id from there on, or
    /// [`MISSING`].
    Run(i64, Vec<u32>),
    Integers(HashMap<i64, u32>),
    Texts(HashMap<&'a str, u32>),
}

/// Each key's first position, and the rows that repeat one.
fn index<K: Hash + Eq>(rows: &[u32], key: impl Fn(u32) -> K) -> (HashMap<K, u32>, Vec<u32>) {
    let mut first = HashMap::with_capacity_and_hasher(rows.len(), Default::default());
    let repeats = (0..).zip(rows).filter(|&(at, &row)| *first.entry(key(row)).or_insert(at) != at);
    let repeats = repeats.map(|(_, &row)| row).collect();
    (first, repeats)
}

/// Indexes integer ids in an array, if that is no larger than a hash map. Also returns the rows
/// that repeat an id.
fn run(rows: &[u32], id: impl Fn(u32) -> i64) -> Option<(Positions<'static>, Vec<u32>)> {
    let ids = || rows.iter().map(|&row| id(row));
    let (least, most) = (ids().min()?, ids().max()?);
    let span = Some(most.abs_diff(least)).filter(|&span| span < 4 * rows.len() as u64)?;
    let (mut first, mut repeats) = (vec![MISSING; span as usize + 1], Vec::new());
    for (at, &row) in (0..).zip(rows) {
        match &mut first[id(row).abs_diff(least) as usize] {
            free @ &mut MISSING => *free = at,
            _ => repeats.push(row),
        }
    }
    Some((Positions::Run(least, first), repeats))
}

impl<'a> Lookup<'a> {
    /// Indexes `rows` of `table`, and notes any whose id is not their own.
    pub fn new(table: &Table, ids: &'a Ids, rows: &'a [u32]) -> Self {
        let (index, repeats) = match &ids.integers {
            Some(all) => run(rows, |row| all.value(row as usize)).unwrap_or_else(|| {
                let (first, repeats) = index(rows, |row| all.value(row as usize));
                (Positions::Integers(first), repeats)
            }),
            None => {
                let (first, repeats) = index(rows, |row| ids.key(row));
                (Positions::Texts(first), repeats)
            }
        };
        let repeats = repeats.into_iter().map(|row| (row as usize, ids.key(row)));
        table.note(ids.field, repeats, "repeat an id", "keep one row for each id");
        Self { ids, rows, index, loose: Default::default() }
    }

    /// The position among `rows` of the id in one `cell` of another column. Spaces around an id
    /// mean nothing. Where either table holds numbers, `007`, `7` and `7.0` are one id; between two
    /// columns of text, they are three.
    #[inline(always)]
    pub fn find(&self, from: &Ids, cell: usize) -> Option<u32> {
        match (&self.index, &from.integers) {
            (Positions::Run(..) | Positions::Integers(_), Some(all)) => {
                self.find_integer(all.value(cell)).filter(|_| all.is_valid(cell))
            }
            _ => self.find_spelled(&from.get(cell)?, self.ids.is_numeric() || from.is_numeric()),
        }
    }

    #[inline(always)]
    fn find_integer(&self, id: i64) -> Option<u32> {
        match &self.index {
            Positions::Run(least, first) => {
                first.get(id.checked_sub(*least)? as usize).copied().filter(|&at| at != MISSING)
            }
            Positions::Integers(first) => first.get(&id).copied(),
            Positions::Texts(_) => None,
        }
    }

    pub fn find_spelled(&self, key: &str, by_value: bool) -> Option<u32> {
        let Positions::Texts(exact) = &self.index else {
            return self.find_integer(whole_number(key)?.try_into().ok()?);
        };
        fn loosely(key: &str, by_value: bool) -> IdKey<'_> {
            match whole_number(key).filter(|_| by_value) {
                None => (None, key.trim()),
                number => (number, ""),
            }
        }
        if let Some(&position) = exact.get(key) {
            return Some(position);
        }
        let loose = self.loose[usize::from(by_value)].get_or_init(|| {
            let mut loose = HashMap::default();
            for (&key, &position) in exact {
                let entry = loose.entry(loosely(key, by_value));
                entry.and_modify(|x| *x = None).or_insert(Some(position));
            }
            loose
        });
        *loose.get(&loosely(key, by_value))?
    }
}
