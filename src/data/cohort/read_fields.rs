//! The columns that a run reads of a table that names students. A cluster copies no others.

use super::preferences::{grid, wide};
use super::reading::{Choices, PreferenceRoles, Repeats};
use super::{eligibility, roles::Roles};
use crate::input::{Field, RowOrder, Table};

impl Roles {
    /// The columns that a run reads of `table`, which is one part of the table that a manifest
    /// calls `section`.
    pub fn read_fields(&self, table: &Table, section: &str, has_other_parts: bool) -> Vec<Field> {
        let keys = match section {
            "eligibility" => self.eligibility_keys.with_defaults(&self.preferences),
            "features" => return table.data_fields().collect(),
            _ => self.preferences.clone(),
        };
        let mut fields = table.get_all(&self.period);
        // The order of the rows says which is the last, unless they are in several files or have
        // none.
        if keys.repeats == Repeats::Last && (has_other_parts || table.style.is_unordered) {
            fields.extend(RowOrder::new(table).time_field());
        }
        match section {
            "students" => fields.extend(self.student_fields(table)),
            "preferences" => fields.extend(pair_fields(table, &keys)),
            _ => {
                let ranked = !keys.is_long() && keys.ranked;
                fields.extend(pair_fields(table, &PreferenceRoles { ranked, ..keys.clone() }));
                fields.extend(table.get_all(self.open.as_ref().and_then(|open| open.column())));
            }
        }
        if self.open.is_none() && section != "students" {
            fields.extend(eligibility::suspect_fields(table, &keys, section == "eligibility"));
        }
        fields
    }

    fn student_fields(&self, table: &Table) -> Vec<Field> {
        let side = self.of_students();
        let names = side.with_a_role().chain(self.slices.iter().map(String::as_str));
        let names = names.chain(self.student_rules.of_students());
        let ignored = table.get_all(side.ignore);
        let features =
            side.columns.map_or_else(|| table.data_fields().collect(), |x| table.get_all(x));
        let features = features.into_iter().filter(|field| !ignored.contains(field));
        features.chain(table.get_all(names)).collect()
    }
}

/// The columns of the ids and the ranks, in any layout.
fn pair_fields(table: &Table, keys: &PreferenceRoles) -> Vec<Field> {
    let colleges = match (&keys.options, &keys.choices) {
        (Some(pattern), _) => grid::columns(table, pattern).into_iter().map(|x| x.0).collect(),
        // One part of a table may lack some of the named columns.
        (_, Some(Choices::Many(names))) => table.get_all(names),
        (_, Some(glob)) => wide::fields(table, glob, "").unwrap_or_default(),
        (None, None) => {
            table.get_all([&keys.college].into_iter().chain(keys.ranked.then_some(&keys.rank)))
        }
    };
    [table.get_all([&keys.student]), colleges].concat()
}
