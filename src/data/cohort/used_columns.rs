//! The part of a table of colleges that a saved model needs in order to simulate.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, RecordBatch, StringArray};
use arrow::compute::{cast, concat_batches};
use arrow::datatypes::{DataType, Field, Schema};

use super::roles::Roles;
use crate::error::{Error, Result};
use crate::features::{Encoders, Rule};
use crate::input::{Diagnostics, MemorySource, Table, arrays::opened};
use crate::store::Spill;

/// What stands for a value that the model has pooled as rare.
const RARE: &str = "(other)";

/// The columns of a table of colleges that the model reads. The colleges may be people, so the
/// other columns are left out, and so are the rare values of a category, which may be names.
pub fn used_college_columns(
    batches: &[RecordBatch],
    roles: &Roles,
    encoders: &Encoders,
) -> Result<RecordBatch> {
    let source = MemorySource { name: "colleges".to_owned(), batches: batches.to_vec() };
    let (expected, diagnostics) = (roles.expected("colleges"), Diagnostics::default());
    let table = Table::parse(&source, &expected, roles.spelling, &Spill::Memory, &diagnostics)?;
    let table = table.with_times(encoders.colleges.time_reading());
    // The columns to keep, by name, each with the cells that replace its own, if any do.
    let mut used = foldhash::HashMap::<_, Option<StringArray>>::default();
    for field in
        table.get_all(roles.of_colleges().with_a_role().chain(roles.college_rules.of_colleges()))
    {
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
    let unjoined = |cause| Error::in_table("colleges", format!("it cannot be saved ({cause})"));
    let whole = concat_batches(batches[0].schema_ref(), batches).map_err(unjoined)?;
    let (mut fields, mut columns) = (Vec::new(), Vec::new());
    for (field, column) in whole.schema_ref().fields().iter().zip(whole.columns()) {
        for (name, column) in opened(field.name(), column.clone()) {
            // A table's names are read without the spaces around them.
            let Some(cells) = used.remove(&name).or_else(|| used.remove(name.trim())) else {
                continue;
            };
            let (kept, metadata): (ArrayRef, _) = match (cells, column.data_type()) {
                (Some(cells), _) => (Arc::new(cells), Default::default()),
                // A category's levels may hold the values of rows that were dropped before the fit.
                (None, DataType::Dictionary(_, kind)) => {
                    (cast(&column, kind).map_err(unjoined)?, Default::default())
                }
                (None, _) => (column, field.metadata().clone()),
            };
            fields.push(Field::new(name, kept.data_type().clone(), true).with_metadata(metadata));
            columns.push(kept);
        }
    }
    RecordBatch::try_new(Schema::new(fields).into(), columns).map_err(unjoined)
}
