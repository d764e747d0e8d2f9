//! Reads the columns that are compared with the other side's, spelled as that side spells them.

use super::profiles::{Profiles, compared_cells};
use super::roles::Roles;
use crate::{error::Result, features::KnownKeys, input::Table};

/// The match keys of the column that the setting `key` names, spelled as the `known` ones are.
pub fn read_keys(table: &Table, name: &str, key: &str, known: &KnownKeys) -> Result<Vec<u64>> {
    Ok(known.keys_of(&compared_cells(table, name, key)?))
}

/// The students' match keys. A column with a problem is noted and left out.
pub(super) fn read_students(table: &Table, roles: &Roles, colleges: &Profiles) -> Vec<Vec<u64>> {
    let [ours, theirs] = [roles.of_students().compared, roles.of_colleges().compared];
    if colleges.keys.len() < theirs.len() {
        return Vec::new();
    }
    let read = |column: usize| {
        let ((key, name), other) = (ours[column], theirs[column].1);
        let known = KnownKeys::new(colleges.keys[column].iter().copied());
        let cells = compared_cells(table, name, key)?;
        if let Some(value) = known.ambiguous_value(&cells) {
            return Err(colleges.origin.fault(format!(
                "column `{other}` spells the students' `{value:.40}` in several ways, such as with \
                 leading zeros and without; `{key}` needs one spelling of each value"
            )));
        }
        Ok(known.keys_of(&cells))
    };
    (0..ours.len()).filter_map(|column| table.diagnostics.keep(read(column))).collect()
}
