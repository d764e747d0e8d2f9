//! A profile table: its ids, and the columns that are features.

use rayon::prelude::*;

use super::column::{Column, match_key};
use super::ids::Ids;
use super::roles::SideRoles;
use super::table::{Field, Table};
use crate::error::Result;

pub struct Profiles {
    /// The file, for messages.
    pub origin: String,
    pub ids: Ids,
    pub id_name: String,
    /// The table's rows, less the blank ones.
    pub rows: Vec<u32>,
    /// In order of name, so that their order in the file changes nothing.
    pub columns: Vec<Column>,
    /// Latitudes and longitudes, or nothing.
    pub location: Vec<Vec<f64>>,
    /// The match keys of each column that is compared with the other side.
    pub keys: Vec<Vec<u64>>,
}

impl Profiles {
    pub(super) fn read(
        table: &Table,
        roles: &SideRoles,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let section = roles.section;
        let id = table.find(roles.id, &format!("{section}.id"))?;
        let ids = Ids::read(table, id)?;
        let mut rows = Vec::with_capacity(table.height());
        for row in 0..table.height() {
            if ids.get(row).is_some() {
                rows.push(row as u32);
            } else if !table.is_blank(row) {
                return Err(table.fault_at(
                    id,
                    row,
                    "the id is missing; fill it in or drop the row",
                ));
            }
        }
        if rows.is_empty() {
            return Err(table.fault("the table is empty but for blank rows; check the export"));
        }

        let categorical = find_all(table, roles.categorical, &format!("{section}.categorical"))?;
        let fields = feature_fields(table, roles, id)?;
        let values =
            fields.par_iter().map(|field| table.values(*field, categorical.contains(field)));
        let mut columns = Vec::new();
        for (&field, values) in fields.iter().zip(values.collect::<Vec<_>>()) {
            let name = table.name(field).to_owned();
            match values? {
                Some(values) => columns.push(Column { name, values }),
                None => warnings.push(format!(
                    "{section}: column `{name}` is left out: its type, {}, cannot be a feature",
                    table.type_name(field)
                )),
            }
        }
        Ok(Self {
            origin: table.path.display().to_string(),
            id_name: table.name(id).to_owned(),
            ids,
            rows,
            columns,
            location: location(table, roles)?,
            keys: roles.compared.iter().map(|x| keys(table, x)).collect::<Result<_>>()?,
        })
    }
}

fn keys(table: &Table, &(key, name): &(&str, &str)) -> Result<Vec<u64>> {
    let texts = table.texts(table.find(name, key)?)?;
    Ok(texts.iter().map(|text| match_key(text.unwrap_or(""))).collect())
}

fn location(table: &Table, roles: &SideRoles) -> Result<Vec<Vec<f64>>> {
    let key = format!("{}.location", roles.section);
    let fields = find_all(table, roles.location.unwrap_or_default(), &key)?;
    let read = |(axis, field)| {
        let degrees = table.parsed_numbers(field)?;
        for (row, &degrees) in degrees.iter().enumerate() {
            let advice = |problem| format!("{problem}; `{key}` is [latitude, longitude]");
            check_location(axis, degrees).map_err(|x| table.fault_at(field, row, advice(x)))?;
        }
        Ok(degrees)
    };
    fields.into_iter().enumerate().map(read).collect()
}

/// Axis 0 is latitude and 1 longitude. A value that is not finite is missing.
pub fn check_location(axis: usize, degrees: f64) -> std::result::Result<(), String> {
    let (name, limit) = [("latitude", 90.0), ("longitude", 360.0)][axis];
    if degrees.is_finite() && degrees.abs() > limit {
        return Err(format!("{degrees} is not a {name} in degrees"));
    }
    Ok(())
}

fn find_all(table: &Table, names: &[String], key: &str) -> Result<Vec<Field>> {
    names.iter().map(|name| table.find(name, key)).collect()
}

fn feature_fields(table: &Table, roles: &SideRoles, id: Field) -> Result<Vec<Field>> {
    let key = |name| format!("{}.{name}", roles.section);
    let mut taken = vec![(key("id"), id)];
    for &(role, name) in &roles.reserved {
        taken.push((role.to_owned(), table.find(name, role)?));
    }
    let mut fields = match roles.columns {
        Some(names) => {
            let fields = find_all(table, names, &key("columns"))?;
            if let Some((role, field)) = taken.iter().find(|(_, field)| fields.contains(field)) {
                return Err(table.fault(format!(
                    "column `{}` is `{role}`, so it cannot be a feature; take it out of `{}`",
                    table.name(*field),
                    key("columns")
                )));
            }
            fields
        }
        None => {
            let is_free = |field: &Field| taken.iter().all(|(_, other)| other != field);
            table.data_fields().filter(is_free).collect()
        }
    };
    let ignored = find_all(table, roles.ignore, &key("ignore"))?;
    fields.retain(|field| !ignored.contains(field));
    fields.sort_by_cached_key(|&field| (table.name(field).to_lowercase(), table.name(field)));
    fields.dedup();
    Ok(fields)
}
