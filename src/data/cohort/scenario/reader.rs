//! Checks one scenario against the cohort, and writes what [`Scenario`] opens.

use super::colleges::{plan, set_seats};
use super::stored::{GIVEN_PRIORITIES, Scenario, ScenarioLayout};
use super::{keys::ScenarioKeys, profiles::ScenarioProfiles, students::OtherStudents};
use crate::cohort::layout::{LAYOUT, json_table, score_columns};
use crate::cohort::roles::{PriorityRoles, Roles, Seats};
use crate::cohort::rule_columns::{NamedColleges, RuleColumns};
use crate::cohort::scores_by_id::{KnownMarket, scores_by_id};
use crate::cohort::seat_rules::{RuleRoles, SeatRules, Unranked};
use crate::cohort::{capacities, choice::Lists, encoding::Fitted, sharded::Cohort};
use crate::cohort::{college_columns::CollegeColumns, slices, slices::SliceRule};
use crate::error::{Error, Result, one_line};
use crate::input::{Diagnostics, IdIndex, Source, Table, text::has_word, typed_like};
use crate::monitor::Monitor;
use crate::store::{Artifacts, Spill, Store};

/// A column with one of these words in its name is likely meant for the seats.
const SEAT_WORDS: &str = "seats seat capacity cap places spaces quota max";

/// The tables that a scenario names.
#[derive(Default)]
pub struct ScenarioSources {
    pub colleges: Option<Box<dyn Source>>,
    pub students: Option<Box<dyn Source>>,
    pub priorities: Option<Box<dyn Source>>,
}

pub struct ScenarioReader<'a> {
    cohort: &'a Cohort,
    roles: Roles,
    slice_rules: &'a [SliceRule],
    /// The baseline's rules, and whether its priorities are a table and not a run.
    baseline: (&'a SeatRules, bool),
}

impl<'a> ScenarioReader<'a> {
    pub fn new(
        cohort: &'a Cohort,
        mut roles: Roles,
        fitted: &'a Fitted,
        baseline: (&'a SeatRules, bool),
    ) -> Self {
        let roles = Fitted::pretrained(&cohort.encoders, &mut roles)
            .roles(Roles { seats: Seats::Optional, ..roles });
        Self { cohort, roles, slice_rules: &fitted.slice_rules, baseline }
    }

    /// Checks a scenario and writes it to `store`. Errors and warnings name the scenario.
    pub fn read(
        &self,
        keys: &ScenarioKeys,
        sources: ScenarioSources,
        store: &Store,
        monitor: &Monitor,
    ) -> Result<()> {
        let (read, warnings) = monitor.with_warnings(|x| self.encode(keys, sources, store, x));
        let name = one_line(&keys.name);
        warnings.iter().for_each(|warning| monitor.warn(format!("scenario `{name}`: {warning}")));
        read.map_err(|cause| Error::new(cause.kind(), format!("scenario `{name}`: {cause}")))
    }

    fn encode(
        &self,
        keys: &ScenarioKeys,
        sources: ScenarioSources,
        store: &Store,
        monitor: &Monitor,
    ) -> Result<()> {
        let Self { cohort, roles, .. } = self;
        let (name, rules) = (keys.name.clone(), &keys.rules(self.baseline.0));
        let colleges = Scenario::baseline(cohort, rules.clone())?.colleges;
        let mut layout =
            ScenarioLayout { name, rules: rules.clone(), colleges, ..Default::default() };
        layout.names_priorities = keys.priorities.is_some();
        if let Some(source) = &sources.colleges {
            let (table, seats) = self.checked(&**source, "colleges", monitor, |table| {
                let read = ScenarioProfiles::read(table, roles.of_colleges(), roles, cohort)?;
                let seats = self.seats(table, &read.rows)?;
                let columns = CollegeColumns::read(table, roles, &read.rows, false);
                Ok((read, (seats, columns)))
            })?;
            plan(cohort, &table, seats, &mut layout, store)?;
        }
        set_seats(cohort, keys, &mut layout.colleges)?;
        let mut ids = None;
        if let Some(source) = &sources.students {
            let known = &IdIndex::new(typed_like(
                &layout.colleges.ids,
                &cohort.latest_colleges().ids.array,
            ));
            let colleges = &NamedColleges {
                ids: known,
                labels: &layout.colleges.labels,
                columns: &layout.colleges.columns,
            };
            let students = self.checked(&**source, "students", monitor, |table| {
                let read = ScenarioProfiles::read(table, roles.of_students(), roles, cohort)?;
                let lists = Lists::from_iter((0..table.height()).map(|_| []));
                let groupings =
                    slices::read(table, &roles.slices, self.slice_rules, &read.rows, &lists);
                let rule_columns =
                    RuleColumns::read(table, &RuleRoles::of([rules]), &read.rows, colleges);
                Ok(OtherStudents { table: read, groupings, rule_columns })
            })?;
            let has_priorities = self.baseline.1 && rules.has_table() && keys.priorities.is_none();
            layout.shards = Some(students.write(cohort, has_priorities, store, monitor)?);
            ids = Some(students.table.profiles.ids.column(&students.table.rows));
        }
        if let Some(source) = sources.priorities {
            let colleges = typed_like(&layout.colleges.ids, &cohort.latest_colleges().ids.array);
            let mut market = KnownMarket::of(cohort)?;
            market.sides[1] = ("the scenario's colleges", colleges);
            market.labels = Some(layout.colleges.labels.clone());
            if let Some(ids) = ids {
                let known = IdIndex::new(market.sides[0].1.clone());
                let lists = market.lists.unwrap_or_default();
                let list =
                    |at: Option<u32>| at.into_iter().flat_map(|at| &lists[at as usize]).copied();
                market.lists = Some(known.positions_of(&ids).into_iter().map(list).collect());
                market.sides[0] = ("the scenario's students", ids);
            }
            let priorities = PriorityRoles {
                key: "simulate.scenario.priorities".to_owned(),
                keys: keys.priorities.clone().unwrap_or_default().0,
                refuses_unranked: rules.unranked == Unranked::Unacceptable,
            };
            let scores = scores_by_id(source, market, (roles, Some(priorities)), monitor)?;
            store.write(GIVEN_PRIORITIES, score_columns(&scores))?;
            layout.has_priorities = true;
        }
        store.write(LAYOUT, json_table(&layout))?;
        match rules.promises_seats() {
            true => Scenario::open(Artifacts::seal(store)?, cohort)?.check_promises(cohort),
            false => Ok(()),
        }
    }

    /// The seats in each row of a scenario's table of colleges, if it has that column.
    fn seats(&self, table: &Table, rows: &[u32]) -> Result<Option<Vec<f64>>> {
        let Some(name) = self.roles.colleges.capacity.as_ref().filter(|name| !table.has(name))
        else {
            return capacities::read(table, &self.roles, rows);
        };
        let problem = format!("there is no column `{name}`, so the table sets no seats");
        let names = table.data_fields().map(|field| table.name(field));
        let mut unused = names.filter(|name| !self.cohort.encoders.colleges.uses(name));
        if let Some(other) = unused.find(|name| has_word(name, SEAT_WORDS)) {
            return Err(table.fault(format!("{problem}; call the column `{other}` so, or drop it")));
        }
        table.warn(problem);
        Ok(None)
    }

    /// What `read` makes of a table, unless it has noted any problem.
    fn checked<T>(
        &self,
        source: &dyn Source,
        section: &'static str,
        monitor: &Monitor,
        read: impl FnOnce(&Table) -> Result<T>,
    ) -> Result<T> {
        let diagnostics = Diagnostics::default();
        let mut expected = self.roles.expected(section);
        expected.section = format!("simulate.scenario.{section}");
        let table =
            Table::parse(source, &expected, self.roles.spelling, &Spill::temporary(), &diagnostics);
        let value = diagnostics
            .keep(table.and_then(|table| read(&table.with_times(self.roles.times).with_rows()?)));
        source.check_unchanged()?;
        diagnostics.finish(value, monitor)
    }
}
