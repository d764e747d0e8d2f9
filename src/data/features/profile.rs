//! One student's profile, given by a program rather than read from a table.

use std::collections::BTreeMap;

use crate::error::{Result, bail};
use crate::{input::folded, random::named};

/// Values as text, by the folded names of their columns.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct NamedCells(BTreeMap<String, String>);

/// A student's rows of `features.table`, by college id.
pub type PairRows = BTreeMap<String, NamedCells>;

/// What a request says of an event, besides its college.
#[derive(Debug, Clone, Default)]
pub struct EventDetails {
    pub time: Option<String>,
    pub kind: Option<String>,
}

impl NamedCells {
    pub fn set(&mut self, column: &str, value: String) {
        self.0.insert(folded(column), value);
    }

    /// The folded names of the columns that were given.
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    /// These cells, with those of `later` in place of any of the same name.
    pub fn with(mut self, later: &Self) -> Self {
        self.0.extend(later.0.clone());
        self
    }

    /// A number that follows from all the cells.
    pub fn digest(&self) -> u64 {
        self.0.iter().fold(0, |digest, (name, value)| named(named(digest, name), value))
    }

    /// Whether the column was given, even with an empty value.
    pub fn has(&self, column: &str) -> bool {
        self.0.contains_key(&folded(column))
    }

    pub fn get(&self, column: &str) -> Option<&str> {
        let value = self.0.get(&folded(column))?.trim();
        (!value.is_empty()).then_some(value)
    }

    /// Refuses a column that is not `used`, where one that is spelled almost alike is absent.
    pub fn check_spelling<'a>(
        &self,
        place: &str,
        used: impl Iterator<Item = &'a String>,
    ) -> Result<()> {
        let used = BTreeMap::from_iter(used.map(|name| (folded(name), name)));
        for given in self.0.keys().filter(|name| !used.contains_key(*name)) {
            let mut absent = used.iter().filter(|(name, _)| !self.0.contains_key(*name));
            if let Some((_, name)) = absent.find(|(name, _)| is_misspelling(given, name)) {
                bail!(
                    "{place} has `{given:.100}`, which the model does not use, and lacks `{name}`; \
                     correct the name, or give `{name}` an empty value"
                );
            }
        }
        Ok(())
    }
}

/// Whether `given` is a misspelling of `name`. A short name may have one slip and a long name two.
/// Names that differ only in their digits are different columns.
fn is_misspelling(given: &str, name: &str) -> bool {
    let [given, name] = [given, name].map(|x| x.replace('_', ""));
    let letters = |text: &str| text.replace(|c: char| c.is_ascii_digit(), "");
    let slips = match name.chars().count() {
        ..3 => 0,
        3..8 => 1,
        _ => 2,
    };
    given == name
        || given.len().abs_diff(name.len()) <= 4 * slips
            && letters(&given) != letters(&name)
            && strsim::osa_distance(&given, &name) <= slips
}

/// What is known of a student: columns, by name in any letter case, and any choices so far.
///
/// A column that is not given counts as missing, unless a rule of eligibility needs it. One that
/// the model does not use is ignored, unless it looks like a misspelling of one that is not given.
#[derive(Debug, Clone, Default)]
pub struct Profile {
    #[doc(hidden)]
    pub cells: NamedCells,
    #[doc(hidden)]
    pub choices: Vec<String>,
    /// The time and the kind of each of `choices`, for a log. It may be shorter than they are.
    #[doc(hidden)]
    pub details: Vec<EventDetails>,
    #[doc(hidden)]
    pub only: Option<Vec<String>>,
    #[doc(hidden)]
    pub pairs: Option<PairRows>,
}

impl Profile {
    /// A profile with nothing known.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a column to a number, a boolean, a category, a date or time, a text, a set such as
    /// `python; sql`, or a list of numbers such as `[0.1, 0.2]`.
    #[must_use]
    pub fn with(mut self, column: &str, value: impl ToString) -> Self {
        self.cells.set(column, value.to_string());
        self
    }

    /// Sets the ids of the colleges that the student has already chosen, best first. For the model
    /// of a log they come oldest first, and count as usual choices that were made just now.
    #[must_use]
    pub fn with_choices(mut self, ids: impl IntoIterator<Item = impl ToString>) -> Self {
        self.choices = ids.into_iter().map(|id| id.to_string()).collect();
        self.details.clear();
        self
    }

    /// Adds an event after the choices so far, for the model of a log. With no `time` it has just
    /// happened, and with no `kind` it is a usual choice.
    #[must_use]
    pub fn with_event(
        mut self,
        college_id: impl ToString,
        time: Option<&str>,
        kind: Option<&str>,
    ) -> Self {
        self.details.resize(self.choices.len(), EventDetails::default());
        self.details.push(EventDetails { time: time.map(Into::into), kind: kind.map(Into::into) });
        self.choices.push(college_id.to_string());
        self
    }

    /// Sets the ids of the colleges that are open to the student. A model that was trained with
    /// `eligibility.table` needs them.
    #[must_use]
    pub fn with_only(mut self, ids: impl IntoIterator<Item = impl ToString>) -> Self {
        self.only = Some(ids.into_iter().map(|id| id.to_string()).collect());
        self
    }

    /// Sets the student's cells of `features.table`, each as a college's id, a column and a value.
    /// A model that was trained with that table needs them, even if there are none.
    #[must_use]
    pub fn with_pairs<'a>(
        mut self,
        cells: impl IntoIterator<Item = (&'a str, &'a str, f64)>,
    ) -> Self {
        let rows = self.pairs.insert(PairRows::new());
        for (college, column, value) in cells {
            rows.entry(college.to_owned()).or_default().set(column, value.to_string());
        }
        self
    }
}
