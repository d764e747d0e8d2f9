//! Checks a table of students, and encodes it as a trained model's own students were.

use arrow::array::ArrayRef;

use crate::cohort::{Roles, read_ids, read_keys, read_location, shared_terms};
use crate::features::{ColumnRule, Encoded, StudentScope, UnknownValues};
use crate::input::{Column, Diagnostics, Source, Table};
use crate::store::{Spill, columns::texts};
use crate::{error::Result, model::RankingModel, monitor::Monitor};

/// Whether a table of students must have its column of ids.
#[derive(Clone, Copy, PartialEq)]
pub enum IdNeed {
    Unread,
    Optional,
    Required,
}

/// The students of a table.
#[derive(Default)]
pub struct EncodedTable {
    /// The students' ids, if those were read.
    pub ids: Option<ArrayRef>,
    pub encoded: Encoded,
    /// Each student's row. Where ids are read, a blank row is no student.
    pub rows: Vec<u32>,
    pub height: usize,
}

/// Reads the column that a trained model's `rule` encodes.
pub fn read_feature(table: &Table, ColumnRule { name, rule }: &ColumnRule) -> Result<Column> {
    let field = table.find(name, "students.columns");
    let field = field.map_err(|x| x.advise("the model was trained with it"))?;
    let Some(values) = table.values(field, rule.declared())? else {
        let kind = table.type_name(field);
        let problem = format!("column `{name}` has the type {kind}, which is no feature's");
        return Err(table.fault(problem));
    };
    Ok(Column { name: name.clone(), values })
}

pub(super) fn encode_table(
    model: &RankingModel,
    source: &dyn Source,
    roles: &Roles,
    need: IdNeed,
    monitor: &Monitor,
) -> Result<EncodedTable> {
    let (encoders, diagnostics) = (model.encoders(), Diagnostics::default());
    let expected = &roles.expected("students");
    let mut table = Table::parse(source, expected, roles.spelling, &Spill::Memory, &diagnostics)?;
    if table.height() == 0 {
        return Ok(EncodedTable { ids: Some(texts([""; 0])), ..EncodedTable::default() });
    }
    table.excerpt = true;
    let table = table.with_times(encoders.students.time_reading());
    let id = Some(table.find(&roles.students.id, "students.id"));
    let id = id.filter(|id| need == IdNeed::Required || need == IdNeed::Optional && id.is_ok());
    let ids = id.and_then(|id| diagnostics.keep(id.and_then(|id| read_ids(&table, id))));
    let (height, (ids, rows)) = (table.height(), ids.map(|x| (x.0.column(&x.1), x.1)).unzip());
    let rows = rows.unwrap_or_else(|| Vec::from_iter(0..height as u32));
    let columns = encoders.students.columns.iter().map(|rule| read_feature(&table, rule));
    let columns = columns.filter_map(|column| diagnostics.keep(column)).collect();
    let location =
        read_location(&table, encoders.pairs.location.as_slice().as_flattened(), "students");
    let known = model.college_keys();
    let keys = encoders.pairs.comparisons().zip(&known);
    let keys = keys.map(|((key, [name, _]), known)| read_keys(&table, name, key, known));
    let keys: Vec<_> = keys.filter_map(|keys| diagnostics.keep(keys)).collect();
    let read = |name: &String| table.term_cells(table.find(name, "features.overlap")?);
    let overlaps =
        Vec::from_iter(encoders.pairs.overlapping(0).filter_map(|x| diagnostics.keep(read(x))));
    let origin = table.origin.clone();
    drop(table);
    source.check_unchanged()?;
    let columns = diagnostics.finish(Some(columns), monitor)?;
    let columns = encoders.students.conform_all(&origin, columns, height)?;
    origin.report(UnknownValues::count(&encoders.students, &columns, &rows).check(), monitor)?;
    let keys_of = |at: usize| rows.iter().map(|&row| keys[at][row as usize]).collect();
    let warnings = encoders.pairs.check_shared_values(keys_of, &known, StudentScope::Part);
    for warning in warnings.map_err(|problem| origin.fault(problem))? {
        monitor.warn(format!("{}: {warning}", origin.name));
    }
    let features = encoders.students.encode_columns(&columns, &rows, |_| "");
    let shared = shared_terms(encoders, &overlaps, &rows);
    let encoded = Encoded { shared, ..features.into() }.with_pair_columns(&location, &keys, &rows);
    Ok(EncodedTable { ids, encoded, rows, height })
}
