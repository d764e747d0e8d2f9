//! A scenario's table of students or of colleges, read as the model's own were.

use arrow::array::LargeStringArray;

use crate::cohort::raw_columns::{raw_column, raw_rows};
use crate::cohort::roles::{Roles, SideRoles};
use crate::cohort::{compared::read_keys, encoding::shared_terms, sharded::Cohort, view::View};
use crate::cohort::{lookup::Lookup, periods::PeriodColumn, profiles::Profiles};
use crate::error::{Result, first_few};
use crate::features::{
    Encoded, Encoder, Encoders, KnownKeys, StudentScope, UnknownValues, check_raw,
};
use crate::input::{Column, Table};

pub(super) struct ScenarioProfiles<'a> {
    pub profiles: Profiles,
    /// The rows in order of id. If the table has the column of periods, only the last period's.
    pub rows: Vec<u32>,
    encoder: &'a Encoder,
    columns: Vec<Column>,
    overlaps: Vec<LargeStringArray>,
}

impl<'a> ScenarioProfiles<'a> {
    /// Reads one side's table, whose `roles` are part of `all`. A problem is only noted if the rest
    /// can still be checked.
    pub fn read(table: &Table, roles: SideRoles, all: &Roles, cohort: &'a Cohort) -> Result<Self> {
        let (encoders, of_students) = (&cohort.encoders, roles.section == "students");
        let encoder = if of_students { &encoders.students } else { &encoders.colleges };
        let absent = encoder.columns.iter().filter(|x| !table.has(&x.name));
        let absent = first_few(absent.map(|x| format!("`{}`", x.name)));
        if !absent.is_empty() {
            return Err(table.fault(format!(
                "there is no column {absent}; a scenario's table needs every feature of the model"
            )));
        }
        let names = table.data_fields().map(|field| table.name(field));
        let ignore = Vec::from_iter(names.filter(|name| !encoder.uses(name)).map(str::to_owned));
        let mut roles = SideRoles { ignore: &ignore, ..roles };
        roles.reserved.retain(|role| table.has(role.1));
        let mut profiles = Profiles::read(table, &roles, true)?;
        let keys = roles.compared.iter().zip(baseline_keys(cohort)?);
        let keys = keys.map(|(&(key, name), known)| read_keys(table, name, key, &known));
        profiles.keys = keys.collect::<Result<_>>()?;
        let period = all.period.as_deref().filter(|name| table.has(name));
        let periods = PeriodColumn::read(table, period, &profiles.rows)?;
        let mut rows = profiles.rows.clone();
        let last = periods.in_order(table, &rows, all.spelling)?.pop();
        rows.retain(|&row| Some(periods.of(row as usize)) == last);
        Lookup::new(table, &profiles.ids, &rows);
        profiles.ids.sort(&mut rows);
        let overlaps = profiles.overlap_fields.iter().map(|&field| table.term_cells(field));
        let overlaps = overlaps.collect::<Result<_>>()?;
        let (columns, _) = profiles.read_columns(table, roles.section, Ok);
        let (conformed, problems) = encoder.conform(columns.clone(), table.height());
        let is_empty = |x: &&Column| rows.iter().all(|&row| x.values.is_missing(row as usize));
        for column in columns.iter().filter(is_empty) {
            table.warn(format!("column `{}` is empty", column.name));
        }
        let mut checks = Vec::new();
        if problems.is_empty() {
            // A college's row that changes nothing holds only values that the model was given.
            let (known, ids) = (cohort.latest_colleges(), &profiles.ids);
            let encoded =
                (!of_students).then(|| encoder.encode_columns(&conformed, &rows, |x| ids.key(x)));
            let is_unchanged = |at: usize| {
                let college = known.ids.find_typed::<u32>(ids.key(rows[at]), ids.is_numeric())?;
                Some(encoded.as_ref()?.entries(at).eq(known.set.rows().entries(college as usize)))
            };
            let changed = (0..rows.len()).filter(|&at| is_unchanged(at) != Some(true));
            let changed = Vec::from_iter(changed.map(|at| rows[at]));
            checks.push(UnknownValues::count(encoder, &conformed, &changed).check());
        }
        if of_students {
            let colleges = KnownKeys::of_members(&[&cohort.latest_colleges().set.encoded]);
            let keys =
                |at: usize| rows.iter().map(|&row| profiles.keys[at][row as usize]).collect();
            checks.push(encoders.pairs.check_shared_values(keys, &colleges, StudentScope::Part));
        }
        for check in checks {
            check.map_err(|problem| table.fault(problem))?.into_iter().for_each(|x| table.warn(x));
        }
        Ok(Self { profiles, rows, encoder, columns, overlaps })
    }

    /// Encodes some `rows`. No problem may have been noted while the table was read.
    pub fn encode(&self, encoders: &Encoders, rows: &[u32]) -> Result<Encoded> {
        let Profiles { origin, ids, location, keys, .. } = &self.profiles;
        let arrays = self.columns.iter().map(|column| raw_rows(column)(rows));
        let columns = arrays.map(|(name, array)| raw_column(&name, &array));
        let columns = self.encoder.conform_all(origin, columns.collect(), rows.len())?;
        if encoders.is_raw() {
            check_raw(origin, &columns, rows.iter().copied().enumerate())?;
        }
        let all = Vec::from_iter(0..rows.len() as u32);
        let features = self.encoder.encode_columns(&columns, &all, |at| ids.key(rows[at as usize]));
        let shared = shared_terms(encoders, &self.overlaps, rows);
        Ok(Encoded { shared, ..features.into() }.with_pair_columns(location, keys, rows))
    }
}

/// The keys of both sides in each compared column, since a scenario may open the first college for
/// some students' value.
fn baseline_keys(cohort: &Cohort) -> Result<Vec<KnownKeys>> {
    let colleges = &cohort.latest_colleges().set.encoded;
    let mut students = Vec::new();
    for shard in View::latest(cohort).shards.into_iter().filter(|_| !colleges.keys.is_empty()) {
        students.push(Encoded { keys: cohort.students(shard)?.1.keys, ..Encoded::default() });
    }
    Ok(KnownKeys::of_members(&Vec::from_iter([colleges].into_iter().chain(&students))))
}
