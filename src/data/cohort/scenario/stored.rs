//! The tables that hold a scenario, and the scenario that is opened from them.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::keys::BASELINE;
use crate::cohort::encoding::Colleges;
use crate::cohort::layout::{LAYOUT, ShardInfo, read_colleges, read_json_table, read_scores};
use crate::cohort::{
    college_columns::CollegeColumns, scores::GivenScores, seat_rules::SeatRules, sharded::Cohort,
};
use crate::{error::Result, features::Site, index::CollegeIndex, store::Artifacts};
use arrow::array::UInt32Array;

pub(super) const PLANNED: &str = "planned.parquet";
pub(super) const TWINS: &str = "twins.parquet";
pub(super) const GIVEN_PRIORITIES: &str = "priorities.parquet";

/// A scenario's colleges are the baseline's, in their order, and then the new ones.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ScenarioColleges {
    pub ids: Vec<String>,
    pub labels: Vec<String>,
    pub seats: Vec<u64>,
    pub is_closed: Vec<bool>,
    pub columns: CollegeColumns,
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct ScenarioLayout {
    pub name: String,
    pub colleges: ScenarioColleges,
    /// Each planned college's index, in order, and the seats in its row.
    pub planned: Vec<(CollegeIndex, Option<f64>)>,
    pub shards: Option<Vec<ShardInfo>>,
    pub has_priorities: bool,
    pub names_priorities: bool,
    pub rules: SeatRules,
}

/// The colleges that a scenario opens, or gives another profile.
pub struct PlannedColleges {
    pub colleges: Arc<Colleges>,
    /// Each one's index in the scenario, in order.
    pub places: Vec<CollegeIndex>,
    /// The seats in their rows, NaN where there are none.
    pub sizes: Vec<f64>,
}

#[derive(Default)]
pub struct Scenario {
    pub name: String,
    pub colleges: ScenarioColleges,
    /// Where the colleges are; none without locations.
    pub sites: Vec<Site>,
    pub planned: Option<PlannedColleges>,
    /// Other students, each with the position of the baseline's student of the same id and profile.
    pub students: Option<(Cohort, Vec<Option<u32>>)>,
    pub priorities: Option<GivenScores>,
    /// Whether it has priorities of its own, be they a table or a run.
    pub names_priorities: bool,
    pub rules: SeatRules,
}

impl Scenario {
    /// The latest period's market, unchanged. Every college's seats must be known.
    pub fn baseline(cohort: &Cohort, rules: SeatRules) -> Result<Self> {
        let seats = cohort.capacities()?.into_iter().map(|seats| seats as u64).collect();
        let mut scenario = Self { rules, ..Self::by_lot(cohort.latest_colleges(), seats) };
        (scenario.colleges.labels, scenario.colleges.columns) =
            (cohort.labels()?, cohort.college_columns()?);
        Ok(scenario)
    }

    /// A market with no rule but a lottery.
    pub fn by_lot(colleges: &Colleges, seats: Vec<u64>) -> Self {
        let (ids, sites) = (colleges.ids.texts.clone(), colleges.set.encoded.sites());
        let (labels, is_closed) = (ids.clone(), vec![false; ids.len()]);
        let colleges =
            ScenarioColleges { ids, labels, seats, is_closed, columns: CollegeColumns::default() };
        Self { name: BASELINE.to_owned(), colleges, sites, ..Self::default() }
    }

    pub fn open(store: Artifacts, cohort: &Cohort) -> Result<Self> {
        let ScenarioLayout {
            name,
            colleges,
            planned,
            shards,
            has_priorities,
            names_priorities,
            rules,
        } = read_json_table(&store, LAYOUT)?;
        let sites = cohort.latest_colleges().set.encoded.sites();
        let mut scenario =
            Self { name, colleges, sites, rules, names_priorities, ..Self::default() };
        if !planned.is_empty() {
            let (places, sizes): (Vec<_>, _) =
                planned.into_iter().map(|x| (x.0, x.1.unwrap_or(f64::NAN))).unzip();
            let read = read_colleges(&store.read(PLANNED, None)?, &cohort.encoders)?;
            let Colleges { ids, set } = Arc::into_inner(read).expect("just read");
            for (&place, site) in places.iter().zip(set.encoded.sites()) {
                match scenario.sites.get_mut(usize::from(place)) {
                    Some(old) => *old = site,
                    None => scenario.sites.push(site),
                }
            }
            let set = set.in_place_of(&places, scenario.colleges.ids.len());
            scenario.planned =
                Some(PlannedColleges { colleges: Colleges { ids, set }.into(), places, sizes });
        }
        if has_priorities {
            scenario.priorities = Some(read_scores(&store.read(GIVEN_PRIORITIES, None)?)?);
        }
        if let Some(shards) = shards {
            let twins = store.read(TWINS, None)?.typed::<UInt32Array>("twin")?.iter().collect();
            scenario.students = Some((cohort.with_students(store, shards), twins));
        }
        Ok(scenario)
    }
}
