//! A profile table: its ids, and the columns that are features.

use std::sync::Arc;

use arrow::array::LargeStringArray;
use rayon::prelude::*;

use super::{roles::SideRoles, stats::ColumnStats};
use crate::error::{Result, first_few};
use crate::features::{AXES, is_in_range, own_key};
use crate::input::{Column, Declared, Field, Ids, Origin, Table, folded};

/// How many columns are read side by side. Each is whole in memory while it is read.
const COLUMNS_AT_ONCE: usize = 8;

pub struct Profiles {
    pub origin: Arc<Origin>,
    pub ids: Ids,
    pub id_name: String,
    /// The table's rows, less the blank ones.
    pub rows: Vec<u32>,
    /// The features, in order of name, so that their order in the file changes nothing.
    fields: Vec<(Field, Declared)>,
    /// The columns that overlap with the other side's, whether or not they are features.
    pub(super) overlap_fields: Vec<Field>,
    /// Latitudes and longitudes, or nothing.
    pub location: Vec<Vec<f64>>,
    /// The match keys of each column that is compared with the other side.
    pub keys: Vec<Vec<u64>>,
    labels: Option<LargeStringArray>,
}

/// One side's profiles, with the table that they were read from.
#[derive(Clone, Copy)]
pub(super) struct Side<'a, 't> {
    pub table: &'t Table<'t>,
    pub profiles: &'a Profiles,
}

impl Profiles {
    /// Reads the ids and finds the columns. A problem is only noted if the rest can still be
    /// checked.
    pub(super) fn read(table: &Table, roles: &SideRoles, has_features: bool) -> Result<Self> {
        let (section, diagnostics) = (roles.section, table.diagnostics);
        let id = table.find(roles.id, &format!("{section}.id"))?;
        let (ids, rows) = read_ids(table, id)?;
        if rows.is_empty() {
            return Err(table.fault("the table is empty but for rows with no id; check the export"));
        }

        let named = roles.declared.iter().flat_map(|&(key, kind, names)| {
            find_all(table, names, &format!("{section}.{key}")).into_iter().map(move |x| (x, kind))
        });
        let named = Vec::from_iter(named);
        let declared = |field| {
            named.iter().copied().find(|x| x.0 == field).unwrap_or((field, Declared::Nothing))
        };
        let has_terms = |field| matches!(declared(field).1, Declared::Terms(_));
        let fields =
            if has_features { feature_fields(table, roles, id, has_terms) } else { Vec::new() };
        let overlaps = roles.overlap.iter().filter(|_| has_features);
        let overlaps = overlaps.filter_map(|x| diagnostics.keep(table.find(x, "features.overlap")));
        let label = roles.reserved.iter().find(|role| role.0 == "colleges.label");
        let label = label.and_then(|role| table.get(role.1));
        let keys = roles.compared.iter().map(|&(key, name)| {
            let texts = compared_cells(table, name, key)?;
            Ok(texts.iter().map(|text| own_key(text.unwrap_or(""))).collect())
        });
        Ok(Self {
            origin: table.origin.clone(),
            id_name: table.name(id).to_owned(),
            ids,
            rows,
            fields: fields.into_iter().map(declared).collect(),
            overlap_fields: overlaps.collect(),
            location: read_location(table, roles.location.unwrap_or_default(), section),
            keys: keys.filter_map(|keys| diagnostics.keep(keys)).collect(),
            labels: label.and_then(|field| diagnostics.keep(table.feature_texts(field))),
        })
    }

    /// Reads the features a few at a time, and returns what `keep` makes of each, and its
    /// statistics.
    pub(super) fn read_columns<T: Send>(
        &self,
        table: &Table,
        section: &str,
        keep: impl Fn(Column) -> Result<T> + Sync,
    ) -> (Vec<T>, Vec<(String, ColumnStats)>) {
        let read = |&(field, declared): &(Field, Declared)| {
            let name = table.name(field).to_owned();
            let Some(values) = table.values(field, declared)? else {
                let kind = table.type_name(field);
                table.diagnostics.warn(format!(
                    "{section}: column `{name}` is left out: its type, {kind}, cannot be a feature"
                ));
                return Ok(None);
            };
            let key = format!("{section}.{}", folded(&name));
            let stats = (key, ColumnStats::of(&values, &self.rows));
            Ok(Some((keep(Column { name, values })?, stats)))
        };
        let windows = self.fields.chunks(COLUMNS_AT_ONCE);
        let read = windows.flat_map(|window| window.par_iter().map(read).collect::<Vec<_>>());
        read.filter_map(|column| table.diagnostics.keep(column)?).unzip()
    }

    /// What a reader knows each row by: its label, with its id where two share one, or else its id.
    pub fn labels(&self, rows: &[u32]) -> Vec<String> {
        let mut counts = foldhash::HashMap::<_, usize>::default();
        rows.iter().for_each(|&row| *counts.entry(self.label(row)).or_default() += 1);
        let unique = |&row: &u32| match self.label(row) {
            label if counts[label] > 1 => format!("{label} ({})", self.ids.key(row)),
            label => label.to_owned(),
        };
        rows.iter().map(unique).collect()
    }

    /// The row's label, or if it has none, its id.
    pub(super) fn label(&self, row: u32) -> &str {
        let label = self.labels.as_ref().map(|labels| labels.value(row as usize).trim());
        label.filter(|label| !label.is_empty()).unwrap_or(self.ids.key(row))
    }
}

/// A table's ids, and the rows that have one. Any other row that is not blank is a noted problem.
pub fn read_ids(table: &Table, field: Field) -> Result<(Ids, Vec<u32>)> {
    let ids = Ids::read(table, field)?;
    let (rows, others) = (0..table.height() as u32).partition(|&row| ids.has(row as usize));
    let nameless = table.filled(others).into_iter().map(|row| (row as usize, ""));
    table.note(field, nameless, "have no id", "fill it in or drop the row");
    Ok((ids, rows))
}

/// The cells of the compared column that the setting `key` names.
pub(super) fn compared_cells(table: &Table, name: &str, key: &str) -> Result<LargeStringArray> {
    let field = table.find(name, key)?;
    if key == "features.same" { table.feature_texts(field) } else { table.texts(field) }
}

/// Latitudes and longitudes. A column with a problem is noted and left out.
pub fn read_location(table: &Table, names: &[String], section: &str) -> Vec<Vec<f64>> {
    let key = format!("{section}.location");
    let read = |(axis, name): (usize, &String)| {
        let field = table.find(name, &key)?;
        let degrees = table.feature_numbers(field)?;
        let wrong = degrees.iter().enumerate().filter(|x| !is_in_range(axis, *x.1));
        let problem = format!("are not a {} in degrees", AXES[axis].0);
        let advice = format!("`{key}` is [latitude, longitude]");
        table.check(field, wrong.map(|(row, x)| (row, x.to_string())), &problem, &advice)?;
        Ok(degrees)
    };
    names.iter().enumerate().filter_map(|axis| table.diagnostics.keep(read(axis))).collect()
}

fn find_all(table: &Table, names: &[String], key: &str) -> Vec<Field> {
    names.iter().filter_map(|name| table.diagnostics.keep(table.find(name, key))).collect()
}

fn feature_fields(
    table: &Table,
    roles: &SideRoles,
    id: Field,
    has_terms: impl Fn(Field) -> bool,
) -> Vec<Field> {
    let key = |name| format!("{}.{name}", roles.section);
    let mut taken = vec![(key("id"), id)];
    for &(role, name) in &roles.reserved {
        taken.extend(table.diagnostics.keep(table.find(name, role)).map(|x| (role.to_owned(), x)));
    }
    // The words of a name may say something, though the name as a whole says nothing.
    taken.retain(|(role, field)| !(role == "colleges.label" && has_terms(*field)));
    let ignored = match roles.columns {
        // With `columns` set, a misspelt name in `ignore` lets no column in, so an ignored column
        // may be absent.
        Some(_) => table.get_all(roles.ignore),
        None => find_all(table, roles.ignore, &key("ignore")),
    };
    let is_free = |field: &Field| taken.iter().all(|(_, other)| other != field);
    let mut fields: Vec<_> = table.data_fields().filter(is_free).collect();
    if let Some(names) = roles.columns {
        let (section, columns, ignore) = (roles.section, key("columns"), key("ignore"));
        let free = std::mem::replace(&mut fields, find_all(table, names, &columns));
        for (role, field) in taken.iter().filter(|(_, field)| fields.contains(field)) {
            let problem =
                format!("column `{}` is `{role}`, so it cannot be a feature", table.name(*field));
            table.diagnostics.reject(table.fault(format!("{problem}; take it out of `{columns}`")));
        }
        let paired = table.get_all(roles.paired());
        let is_new =
            |field: &&Field| ![&fields, &ignored, &paired].iter().any(|x| x.contains(field));
        let new = first_few(free.iter().filter(is_new).map(|&x| format!("`{}`", table.name(x))));
        if !new.is_empty() {
            let problem = format!("not used, being in neither `{columns}` nor `{ignore}`");
            table.diagnostics.warn(format!("{section}: {problem}: {new}"));
        }
    }
    fields.retain(|field| !ignored.contains(field));
    fields.sort_by_cached_key(|&field| (folded(table.name(field)), table.name(field)));
    fields.dedup();
    fields
}
