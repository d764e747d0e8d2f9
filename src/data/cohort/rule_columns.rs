//! The students' columns that the rules for seats read, checked and stored shard by shard.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, LargeStringArray};
use arrow::datatypes::{UInt32Type, UInt64Type};
use foldhash::{HashMap, HashSet};

use super::college_columns::{CollegeColumns, SEPARATORS};
use super::labels::{Labels, plain_labels};
use super::priority_column::{PriorityColumn, numbers_or_ticks, read_column};
use super::seat_rules::RuleRoles;
use crate::error::{Result, first_few};
use crate::features::KnownKeys;
use crate::input::{IdIndex, NO_KEY, Table, folded, match_key, text::is_gap, text::is_null};
use crate::store::columns::{concatenated, flags, numbers, optional_numbers, take};
use crate::store::{Artifacts, Store, part_name};
use crate::{index::CollegeIndex, ragged::Ragged};

/// The columns that the rules for seats read: the students' by shard, and the colleges'.
pub const RULE_COLUMNS: &str = "rule_columns/";
pub(super) const COLLEGE_COLUMNS: &str = "rule_columns/colleges.parquet";

/// A value that more students share than this is a placeholder, and no family.
const LARGEST_FAMILY: usize = 30;

fn shard_name(shard: usize) -> String {
    format!("{RULE_COLUMNS}{}", part_name(shard))
}

/// What a column is read as. One column may be read in several ways.
#[derive(Clone, Copy, Debug)]
enum RuleUse {
    Order,
    Compared,
    Group,
    Family,
    Guarantee,
}

impl RuleUse {
    fn stored_name(self, name: &str) -> String {
        format!("{self:?} {}", folded(name))
    }
}

/// The colleges of the students' period.
pub(super) struct NamedColleges<'a> {
    pub ids: &'a IdIndex,
    pub labels: &'a [String],
    pub columns: &'a CollegeColumns,
}

/// Each column's stored name, and its value in each row of the student table.
#[derive(Default)]
pub struct RuleColumns(Vec<(String, ArrayRef)>);

impl RuleColumns {
    /// Reads the columns that `roles` name, and notes any problem in `rows`.
    pub(super) fn read(
        table: &Table,
        roles: &RuleRoles,
        rows: &[u32],
        colleges: &NamedColleges,
    ) -> Self {
        let mut all = Self::default();
        let mut keep = |kind: RuleUse, name: &str, column: Result<ArrayRef>| {
            let name = kind.stored_name(name);
            let is_new = all.0.iter().all(|known| known.0 != name);
            all.0.extend(table.diagnostics.keep(column).filter(|_| is_new).map(|x| (name, x)));
        };
        for (name, sign) in &roles.orders {
            keep(RuleUse::Order, name, read_column(table, name, *sign, rows));
        }
        for names in &roles.pairs {
            keep(RuleUse::Compared, &names[0], read_compared(table, names, rows, colleges.columns));
        }
        roles.groups.iter().for_each(|x| keep(RuleUse::Group, x, read_group(table, x, rows)));
        roles.families.iter().for_each(|x| keep(RuleUse::Family, x, read_family(table, x, rows)));
        for name in &roles.guarantees {
            keep(RuleUse::Guarantee, name, read_guarantee(table, name, rows, colleges));
        }
        all
    }

    pub(super) fn write(&self, store: &Store, shard: usize, rows: &[u32]) -> Result<()> {
        let columns =
            Vec::from_iter(self.0.iter().map(|x| (x.0.as_str(), take(&x.1, rows.to_vec()))));
        if columns.is_empty() { Ok(()) } else { store.write(&shard_name(shard), columns) }
    }
}

/// The keys of the `colleges` that each cell matches. A cell that is no college's value may hold
/// several, as when a child has siblings at two schools.
fn matched_keys(cells: &LargeStringArray, colleges: &[u64]) -> Ragged<u64> {
    let (known, all) = (KnownKeys::new(colleges.iter().copied()), HashSet::from_iter(colleges));
    let is_match = |key: &u64| *key != NO_KEY && all.contains(key);
    let whole = known.keys_of(cells);
    let parts = cells.iter().zip(&whole).map(|(cell, key)| {
        cell.filter(|_| !is_match(key))
            .into_iter()
            .flat_map(|cell| cell.split(SEPARATORS).map(str::trim))
    });
    let parts: Ragged<&str> = parts.collect();
    let parts = parts.with_items(known.keys_of(parts.items().iter().copied().map(Some)));
    whole
        .iter()
        .zip(parts.iter())
        .map(|(key, parts)| parts.iter().chain([key]).copied().filter(is_match))
        .collect()
}

fn read_compared(
    table: &Table,
    [ours, theirs]: &[String; 2],
    rows: &[u32],
    colleges: &CollegeColumns,
) -> Result<ArrayRef> {
    let (cells, known) =
        (table.texts(table.find(ours, "priority_by")?)?, colleges.match_keys(theirs));
    let (matched, cell) =
        (matched_keys(&cells, known.items()), |row: &u32| cells.value(*row as usize).trim());
    let unmatched = rows
        .iter()
        .filter(|&&row| cells.is_valid(row as usize) && matched[row as usize].is_empty());
    let unmatched = Vec::from_iter(unmatched.map(cell).filter(|cell| !is_gap(cell)));
    let examples =
        first_few(BTreeSet::from_iter(&unmatched).into_iter().map(|cell| format!("`{cell:.40}`")));
    // Where the colleges' column could not be read, that fault is told already.
    if !rows.is_empty()
        && !known.is_empty()
        && rows.iter().all(|&row| matched[row as usize].is_empty())
    {
        let values = if unmatched.is_empty() {
            "it is empty".to_owned()
        } else {
            format!("it holds {examples}")
        };
        return Err(table.fault(format!(
            "no value of column `{ours}` is in the colleges' `{theirs}` ({values}), so that pair of \
             `priority_by` would put nobody first; spell them alike, or take the pair out"
        )));
    }
    let problem = format!(
        "student(s) have a `{ours}` that is no college's `{theirs}`, and get no priority by it: {examples}"
    );
    table.warn_of(unmatched.len(), &problem);
    Ok(Arc::new(cells))
}

fn read_group(table: &Table, name: &str, rows: &[u32]) -> Result<ArrayRef> {
    let (field, advice) = (table.find(name, "reserve.students")?, "a reserve takes true or false");
    let values = numbers_or_ticks(table, field).map_err(|cause| cause.advise(advice))?;
    let cells = rows.iter().map(|&row| (row as usize, values[row as usize]));
    let wrong = cells.filter(|(_, x)| !x.is_nan() && ![0.0, 1.0].contains(x));
    table.check(
        field,
        wrong.map(|(row, x)| (row, x.to_string())),
        "are neither true nor false",
        advice,
    )?;
    if !rows.is_empty() && rows.iter().all(|&row| values[row as usize] != 1.0) {
        table.warn(format!("column `{name}` is true for no student, so its reserve holds no seat"));
    }
    Ok(flags(values.iter().map(|&value| value == 1.0)))
}

fn read_family(table: &Table, name: &str, rows: &[u32]) -> Result<ArrayRef> {
    let field = table.find(name, "family")?;
    let (cells, mut sizes) = (table.texts(field)?, HashMap::<u64, usize>::default());
    let key = |cell: Option<&str>| cell.filter(|x| !is_gap(x.trim())).map_or(NO_KEY, match_key);
    let keys = Vec::from_iter(cells.iter().map(key));
    let members = || rows.iter().map(|&row| row as usize).filter(|&row| keys[row] != NO_KEY);
    members().for_each(|row| *sizes.entry(keys[row]).or_default() += 1);
    let crowded = members().filter(|&row| sizes[&keys[row]] > LARGEST_FAMILY);
    let problem = format!("put over {LARGEST_FAMILY} students in one family");
    let advice = "leave the cell empty for a student who applies alone";
    table.check(field, crowded.map(|row| (row, cells.value(row))), &problem, advice)?;
    Ok(numbers::<UInt64Type>(keys))
}

/// A cell names a college by its id, or else by its label.
fn read_guarantee(
    table: &Table,
    name: &str,
    rows: &[u32],
    colleges: &NamedColleges,
) -> Result<ArrayRef> {
    let field = table.find(name, "guarantee")?;
    let (cells, mut known) = (table.texts(field)?, HashMap::default());
    let labels = Labels::new(plain_labels(colleges.labels, &colleges.ids.texts));
    let find = |cell: &str| {
        let by_label = || Some(labels.matches(cell)).filter(|x| x.len() == 1).map(|x| x[0]);
        let by_id = colleges.ids.find::<u32>(cell).or_else(|| colleges.ids.find_typed(cell, true));
        by_id.or_else(by_label)
    };
    let found = cells.iter().map(|cell| {
        let cell = cell.map(str::trim).filter(|cell| !is_null(cell))?;
        *known.entry(cell).or_insert_with(|| find(cell))
    });
    let found = Vec::from_iter(found);
    let given = rows.iter().map(|&row| row as usize).filter(|&row| cells.is_valid(row));
    let unknown = given.filter(|&row| found[row].is_none() && !is_gap(cells.value(row).trim()));
    let advice = "give the college's id, or leave the cell empty for a student with no guarantee";
    table.check(field, unknown.map(|row| (row, cells.value(row))), "name no college", advice)?;
    Ok(optional_numbers::<UInt32Type>(found))
}

/// The stored columns of some shards' students.
pub struct StoredRuleColumns<'a> {
    pub(super) store: &'a Artifacts,
    pub(super) shards: &'a [usize],
}

impl StoredRuleColumns<'_> {
    fn parts(&self, kind: RuleUse, name: &str) -> Result<Vec<ArrayRef>> {
        let name = &*kind.stored_name(name);
        let read = |&shard: &usize| {
            self.store.read(&shard_name(shard), Some(&[name]))?.column(name).cloned()
        };
        self.shards.iter().map(read).collect()
    }

    fn whole(&self, kind: RuleUse, name: &str) -> Result<ArrayRef> {
        concatenated(&self.parts(kind, name)?)
    }

    pub fn order(&self, name: &str) -> Result<PriorityColumn> {
        PriorityColumn::of_parts(name, &self.parts(RuleUse::Order, name)?)
    }

    /// The match keys of the colleges' column that each student has, and each college's own.
    pub fn compared(
        &self,
        [ours, theirs]: &[String; 2],
        colleges: &CollegeColumns,
    ) -> Result<(Ragged<u64>, Ragged<u64>)> {
        let (cells, theirs) = (self.whole(RuleUse::Compared, ours)?, colleges.match_keys(theirs));
        Ok((matched_keys(cells.as_string(), theirs.items()), theirs))
    }

    pub fn group(&self, name: &str) -> Result<Vec<bool>> {
        Ok(self.whole(RuleUse::Group, name)?.as_boolean().values().iter().collect())
    }

    /// A key for each student's family, if they have one.
    pub fn families(&self, name: &str) -> Result<Vec<Option<u64>>> {
        let keys = self.whole(RuleUse::Family, name)?;
        Ok(keys.as_primitive::<UInt64Type>().iter().map(|x| x.filter(|&x| x != NO_KEY)).collect())
    }

    pub fn guarantees(&self, name: &str) -> Result<Vec<Option<CollegeIndex>>> {
        let colleges = self.whole(RuleUse::Guarantee, name)?;
        Ok(colleges.as_primitive::<UInt32Type>().iter().map(|x| x.map(CollegeIndex)).collect())
    }
}
