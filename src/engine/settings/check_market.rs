//! The checks of the rules for seats, and of the scenarios.

use super::{config::Config, require::require};
use crate::cohort::{BASELINE, Fallback, PriorityKey, SeatRules};
use crate::{error::one_line, input::folded};

const MAX_DRAWS: u32 = 10_000;
const MAX_SCENARIOS: usize = 100;
const MAX_RESERVES: usize = 32;
/// The values of the column `seat` that no reserve may take.
const SEAT_KINDS: [&str; 4] = ["open", "guarantee", "swap", "fallback"];

impl Config {
    /// `has_table` says whether there is a table of priorities, and `needs_it` whether it must be used.
    fn check_rules(
        &self,
        rules: &SeatRules,
        has_table: bool,
        needs_it: bool,
    ) -> Result<(), String> {
        let count = |is: fn(&PriorityKey) -> bool| rules.keys().filter(is).count();
        let distances = count(|key| matches!(key, PriorityKey::Distance { .. }));
        let (reserves, is_located) = (&rules.reserve, self.students.location.is_some());
        let shares = || reserves.iter().filter_map(|reserve| reserve.share);
        let groups = foldhash::HashSet::from_iter(reserves.iter().map(|x| folded(&x.students)));
        require! {
            !needs_it || rules.has_table(),
                "`priorities` and `priority_by` are two orders; set one, or give the table its place with \"priorities\" in `priority_by`";
            has_table || !rules.has_table(),
                "\"priorities\" in `priority_by` stands for the table `priorities`; set that, or for a column of that name write \"+priorities\"";
            count(|key| *key == PriorityKey::Table) <= 1, "`priority_by` names \"priorities\" twice; keep the first";
            distances <= 1, "`priority_by` names \"distance\" twice; keep the first";
            distances == 0 || is_located,
                "\"distance\" in `priority_by` needs `students.location` and `colleges.location`";
            rules.fallback == Fallback::None || is_located,
                "`fallback = \"nearest\"` needs `students.location` and `colleges.location`";
            reserves.len() <= MAX_RESERVES, "`reserve` takes up to {MAX_RESERVES} reserves";
            reserves.iter().all(|x| x.share.is_some() != x.seats.is_some()),
                "each `reserve` needs either a `share` of the seats, or `seats`, a column of the colleges";
            shares().all(|share| (0.0..=1.0).contains(&share)),
                "the `share` of a `reserve` is from 0 to 1, such as 0.3 for 30%";
            shares().sum::<f64>() <= 1.0 + 1e-9, "the shares of `reserve` add up to more than all the seats; lower them";
            groups.len() == reserves.len(), "two of `reserve` have the same `students`; make them one";
            SEAT_KINDS.iter().all(|&kind| !groups.contains(kind)),
                "the `students` of a `reserve` name its seats, so that column cannot be called open, guarantee, swap or fallback; rename it";
        }
        Ok(())
    }

    pub(super) fn check_market(&self) -> Result<(), String> {
        let (baseline, has_table) = (&self.seat_rules(), self.priorities().is_some());
        self.check_rules(baseline, has_table, has_table)
            .map_err(|problem| format!("[assign]: {problem}"))?;
        let gives_seats = self.assign.is_some() || self.simulate.is_some();
        require! {
            self.colleges.minimum_cutoff.is_none() || !gives_seats || !baseline.priority_by.is_empty(),
                "`colleges.minimum_cutoff` needs a priority score; set `assign.priority_by` or `assign.priorities`";
            self.colleges.cutoff.is_none() || self.simulate.is_none() || self.period.is_some(),
                "`colleges.cutoff` holds what was published for earlier periods; set `period`, or remove it";
        }
        let Some(simulate) = &self.simulate else { return Ok(()) };
        require! {
            self.colleges.capacity.is_some(), "[simulate] needs `colleges.capacity`, the column of seats";
            (1..=MAX_DRAWS).contains(&simulate.draws), "`simulate.draws` takes a number from 1 to {MAX_DRAWS}";
            simulate.scenario.len() <= MAX_SCENARIOS, "[simulate] takes up to {MAX_SCENARIOS} scenarios";
        }
        let mut names = foldhash::HashSet::default();
        for (number, scenario) in (1..).zip(&simulate.scenario) {
            let (name, key) = (one_line(&scenario.name), scenario.name.trim().to_lowercase());
            let negative =
                scenario.capacity.iter().find(|seats| *seats.1 < 0).map(|seats| one_line(seats.0));
            let college = negative.clone().unwrap_or_default();
            require! {
                !key.is_empty(), "scenario {number} has no `name`; give it one";
                key != BASELINE, "the scenario \"{BASELINE}\" is always there, and changes nothing; give yours another name";
                names.insert(key), "two scenarios have the name `{name}`; give each its own";
                negative.is_none(),
                    "scenario `{name}`: college `{college}` has a negative `capacity`; give its seats in all, from 0 up";
            }
            let has_own = scenario.priorities.is_some();
            self.check_rules(&scenario.rules(baseline), has_table || has_own, has_own)
                .map_err(|problem| format!("scenario `{name}`: {problem}"))?;
        }
        Ok(())
    }
}
