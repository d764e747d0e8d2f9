//! Which of two rows of a table is the later, for `repeats = "last"`.

use std::sync::OnceLock;

use super::origin::PartOrigin;
use super::source::folded;
use super::table::{Field, Table};
use crate::error::Result;

/// Words for the time at which a row was written, the most telling first.
const TIME_WORDS: &str = "updated modified submitted submission completed completion recorded timestamp created time date";

pub struct RowOrder<'a> {
    table: &'a Table<'a>,
    /// The column that says when each row was written, and its values. It is read only if needed.
    times: OnceLock<Option<(Field, Vec<f64>)>>,
}

impl<'a> RowOrder<'a> {
    pub fn new(table: &'a Table<'a>) -> Self {
        Self { table, times: OnceLock::new() }
    }

    /// The column that [`later`](Self::later) reads if the order of the rows does not tell.
    pub fn time_field(&self) -> Option<Field> {
        self.times.get_or_init(|| find_times(self.table)).as_ref().map(|times| times.0)
    }

    /// The later of two rows that repeat the value of the column `key`. That is the lower one,
    /// unless their order means nothing. Then a column of times must tell them apart.
    pub fn later(&self, key: Field, a: usize, b: usize) -> Result<usize> {
        let (table, origin) = (self.table, &self.table.origin);
        if a == b || !table.style.is_unordered && are_numbered(origin.part(a), origin.part(b)) {
            return Ok(a.max(b));
        }
        let advice = match self.times.get_or_init(|| find_times(table)) {
            Some((_, times)) if times[a] < times[b] => return Ok(b),
            Some((_, times)) if times[b] < times[a] => return Ok(a),
            Some((field, _)) => format!("give them different times in `{}`", table.name(*field)),
            None => "add a column of times called `submitted_at`".to_owned(),
        };
        let kind = if table.style.is_unordered { "a Delta table's rows" } else { "these files" };
        Err(table.fault(format!(
            "column `{}`: {} and {} repeat each other, and `repeats = \"last\"` cannot tell which \
             is the later, since {kind} have no order; keep one of the two rows, or {advice}",
            table.name(key),
            origin.place(a),
            origin.place(b)
        )))
    }
}

/// Whether two parts are one, or their names differ only in their digits or in one letter. Parts
/// that are numbered, lettered or dated so are read in that order.
fn are_numbered(a: &PartOrigin, b: &PartOrigin) -> bool {
    let pairs = a.name.bytes().zip(b.name.bytes());
    let differences = Vec::from_iter(pairs.filter(|(a, b)| a != b));
    let are_digits = differences.iter().all(|(a, b)| a.is_ascii_digit() && b.is_ascii_digit());
    a.name.len() == b.name.len() && (are_digits || differences.len() == 1)
}

fn find_times(table: &Table) -> Option<(Field, Vec<f64>)> {
    let mut named = TIME_WORDS.split(' ').flat_map(|word| {
        let has_word = move |name: String| match word {
            // Within a longer name these may be any time, such as a date of birth.
            "time" | "date" => name == word,
            _ => name.contains(word),
        };
        table.data_fields().filter(move |&field| has_word(folded(table.name(field))))
    });
    named.find_map(|field| Some((field, table.dates(field)?)))
}
