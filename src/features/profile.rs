//! One student's profile, given by a program rather than read from a table.

use std::collections::BTreeMap;

use crate::input::folded;

/// What is known of a student: columns, by name in any letter case, and any choices so far.
///
/// A column that is not given counts as missing; one that the model does not use is ignored.
///
/// ```
/// let profile = matchrank::Profile::new()
///     .with("gpa", 3.4)
///     .with("region", "North")
///     .with("first_generation", true)
///     .with("born", "2007-03-14")
///     .with_choices([104, 117]);
/// ```
#[derive(Debug, Clone, Default)]
pub struct Profile {
    /// By lower-case name.
    values: BTreeMap<String, String>,
    pub(crate) choices: Vec<String>,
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
        self.values.insert(folded(column), value.to_string());
        self
    }

    /// Sets the ids of the colleges that the student has already chosen, best first.
    #[must_use]
    pub fn with_choices(mut self, ids: impl IntoIterator<Item = impl ToString>) -> Self {
        self.choices = ids.into_iter().map(|id| id.to_string()).collect();
        self
    }

    pub(super) fn get(&self, column: &str) -> Option<&str> {
        let value = self.values.get(&folded(column))?.trim();
        (!value.is_empty()).then_some(value)
    }
}
