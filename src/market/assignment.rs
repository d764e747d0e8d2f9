//! Gives out the seats of a cohort's latest period.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::seats::{Application, deferred_acceptance};
use super::{applications::Applications, priorities::Priorities};
use crate::{cohort::Cohort, error::Result};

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

/// How many students got which choice.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Placements {
    /// From the first choice down.
    pub by_rank: Vec<u64>,
    pub unplaced: u64,
    /// How many students, placed or not, had a list drawn from the model.
    pub predicted: u64,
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
        let places = || self.seats.iter().flatten().map(|seat| seat.place as usize);
        let mut by_rank = vec![0; places().max().map_or(0, |last| last + 1)];
        places().for_each(|place| by_rank[place] += 1);
        let predicted = self.applications.predicted.iter().copied().map(u64::from).sum();
        Placements { by_rank, unplaced: (self.seats.len() - places().count()) as u64, predicted }
    }
}
