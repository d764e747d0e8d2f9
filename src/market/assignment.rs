//! Gives out the seats of a cohort's latest period.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::applications::Applications;
use super::priorities::Priorities;
use super::seats::{Application, Placements, deferred_acceptance};
use crate::cohort::Cohort;
use crate::error::Result;

/// What a college makes of a student who is missing from its priorities.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unranked {
    #[default]
    Last,
    Unacceptable,
}

/// Each list has an entry for each student, in the order of [`StudentIndex`].
pub struct Assignment {
    pub applications: Applications,
    pub lottery: Vec<u32>,
    pub seats: Vec<Option<Application>>,
}

impl Assignment {
    pub fn new(
        cohort: &Cohort,
        mut applications: Applications,
        priorities: Priorities,
        unranked: Unranked,
    ) -> Result<Self> {
        priorities.fill(cohort, &mut applications.lists)?;
        let capacities = Vec::from_iter(cohort.capacities()?.iter().map(|&x| x as u64));
        let (lists, lottery) = (&applications.lists, applications.lottery());
        let positions =
            deferred_acceptance(lists, &lottery, &capacities, unranked == Unranked::Last);
        let seats =
            positions.into_iter().zip(lists.iter()).map(|(at, list)| Some(list[at? as usize]));
        Ok(Self { seats: seats.collect(), applications, lottery })
    }

    pub fn placements(&self) -> Placements {
        let mut placements = Placements::default();
        for (seat, &is_predicted) in self.seats.iter().zip(&self.applications.predicted) {
            placements.add(seat.map(|seat| seat.place), is_predicted);
        }
        placements
    }
}
