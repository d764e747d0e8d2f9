//! What a model takes from its cohort, beside the encoders, to answer as that cohort's run does.

use serde::{Deserialize, Serialize};

use crate::features::{ProfileReader, Rule};
use crate::input::folded;
use crate::input::text::{ColumnSpellings, Spelling};
use crate::{index::CollegeIndex, kernels::ABSENT};

/// The name under which the spelling of a log's times stands among those of the profile's columns.
pub const EVENT_TIME: &str = "(time of an event)";

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ScoringRules {
    /// The colleges whose capacity is 0. They have scores, but are not recommended.
    pub without_seats: Vec<CollegeIndex>,
    /// Whether `eligibility.table` was set, so that a student needs a list of open colleges.
    pub has_eligibility_table: bool,
    /// Whether a student's choices are all one tie, as with `preferences.ranked = false`.
    pub are_lists_ties: bool,
    /// How to read a number or a date that a student's profile gives as text.
    pub spellings: ColumnSpellings,
}

impl ScoringRules {
    /// Takes the colleges without seats out of one student's scores.
    pub fn drop_full_colleges(&self, scores: &mut [f32]) {
        self.without_seats.iter().for_each(|&college| scores[college] = ABSENT);
    }
}

/// The spelling of each of one side's numbers and dates: as their table `settled` it, or else as
/// `[input]` has `stated`.
pub fn profile_spellings(
    reader: &ProfileReader,
    settled: &ColumnSpellings,
    stated: Spelling,
) -> ColumnSpellings {
    let of_numbers = Spelling { date_order: None, ..stated };
    let of_dates = Spelling { decimal: None, ..stated };
    let features = reader.encoder.columns.iter().filter_map(|column| match &column.rule {
        Rule::Number(rule) if rule.is_date => Some((&column.name, of_dates)),
        Rule::Number(_) | Rule::Raw => Some((&column.name, of_numbers)),
        _ => None,
    });
    let location = reader.location.into_iter().flatten().map(|name| (name, of_numbers));
    let each = features.chain(location).map(|(name, stated)| {
        let name = folded(name);
        let spelling = settled.get(&name).copied().unwrap_or(stated);
        (name, spelling)
    });
    each.filter(|(_, x)| x.decimal.is_some() || x.date_order.is_some()).collect()
}
