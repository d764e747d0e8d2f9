//! The part of a table of colleges that a saved model needs in order to simulate.

use std::collections::BTreeMap;

use super::roles::Roles;
use crate::error::Result;
use crate::features::{Encoders, Rule};
use crate::input::Table;

/// What stands for a value that the model has pooled as rare.
const RARE: &str = "(other)";

/// The names of the columns to keep. A column that has cells beside its name is kept as those cells.
pub type UsedColumns = BTreeMap<String, Option<Vec<Option<String>>>>;

/// The colleges may be people, so their other columns are left out, and so are the rare values of a
/// category, which may be names.
pub fn used_college_columns(
    table: &Table,
    roles: &Roles,
    encoders: &Encoders,
) -> Result<UsedColumns> {
    let side = roles.of_colleges();
    let others = [side.id].into_iter().chain(side.overlap.iter().copied());
    let others = others.chain(side.reserved.iter().chain(&side.compared).map(|role| role.1));
    let others = others.chain(side.location.unwrap_or_default().iter().map(String::as_str));
    let mut used = UsedColumns::new();
    for field in others.filter_map(|name| table.find(name, "").ok()) {
        used.insert(table.name(field).to_owned(), None);
    }
    for column in &encoders.colleges.columns {
        let field = table.find(&column.name, "colleges.columns")?;
        let name = table.name(field);
        if used.contains_key(name) {
            continue;
        }
        let cells = match &column.rule {
            Rule::Category(rule) if rule.other => {
                let kept =
                    |cell: &str| if rule.lacks(cell.trim()) { RARE } else { cell }.to_owned();
                Some(table.feature_texts(field)?.iter().map(|cell| cell.map(kept)).collect())
            }
            _ => None,
        };
        used.insert(name.to_owned(), cells);
    }
    Ok(used)
}
