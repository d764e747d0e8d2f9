//! Runs the draws. Memory holds the lists of a few draws and the chances of a few scenarios at a
//! time, and no result depends on how many those are.

use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::chances::{Chances, ShardChances};
use super::market::{Market, Population};
use super::outcome::Outcome;
use super::results::{DrawTotals, ScenarioResult};
use crate::applicants::{Applicants, Blank, ListSource};
use crate::applications::{Applications, Draw, PartLists, ticket};
use crate::assignment::Assignment;
use crate::cohort::{BASELINE, Choice, Cohort, Scenario, View};
use crate::lists::{Appeals, Drawer, Entrants};
use crate::priorities::{Priorities, PriorityRule, Unranked};
use crate::random::{derived, named};
use crate::{error::Result, monitor::Monitor};

/// The memory in bytes for lists, and again for chances, unless one draw or scenario needs more.
const ROOM: usize = 400 << 20;
/// More draws than this at a time save little scoring.
const DRAWS_AT_ONCE: usize = 10;

#[derive(Clone, Copy, Serialize)]
pub struct SimulateOptions {
    pub draws: usize,
    pub seed: u64,
    pub lists: ListSource,
    pub blank: Option<Blank>,
    pub unranked: Unranked,
    /// How many recommended colleges each student gets chances for.
    pub top_k: usize,
}

pub struct Simulator<'a> {
    pub drawer: &'a Drawer<'a>,
    pub appeals: &'a Appeals,
    pub options: SimulateOptions,
    pub monitor: &'a Monitor,
}

impl<'a> Simulator<'a> {
    /// Simulates the latest period under each scenario, of which the first is the baseline. A
    /// scenario uses the rule beside it unless it has priorities of its own. `keep` is called on
    /// any thread with a scenario's number and market, and a shard's number and chances.
    pub fn simulate(
        &self,
        cohort: &'a Cohort,
        scenarios: &[(&'a Scenario, PriorityRule<'a>)],
        keep: impl Fn(usize, &Market, usize, ShardChances) -> Result<()> + Sync,
    ) -> Result<Vec<ScenarioResult>> {
        let SimulateOptions { lists, blank, unranked, seed, top_k, draws } = self.options;
        let seats = cohort.capacities()?;
        let everyone =
            Arc::new(Population::new(Applicants::of(View::latest(cohort), lists, blank, seed)?)?);
        let baseline = &everyone.applicants;
        let market = |&(scenario, rule): &(&'a Scenario, PriorityRule<'a>)| {
            let students = match &scenario.students {
                Some((cohort, twins)) => {
                    Arc::new(Population::new(baseline.replaced_by(cohort, twins, seed)?)?)
                }
                None => everyone.clone(),
            };
            let entrants = scenario.planned.as_ref().map(|x| Entrants::new(self.drawer, x, &seats));
            let priorities =
                Priorities::new(rule, unranked, scenario, &students.applicants, baseline)?;
            Ok(Market { scenario, students, priorities, entrants: entrants.transpose()? })
        };
        let rows = baseline.stated.items().len() + baseline.len() * (2 + top_k.min(seats.len()));
        let (group, mut results) = ((ROOM / (10 * rows)).max(1), Vec::new());
        let total = draws * (scenarios.len() - 1).div_ceil(group).max(1);
        // Each group is drawn beside the baseline, whose own results are kept only once.
        while results.len() < scenarios.len() {
            let (first, done) = (results.len().max(1), usize::from(!results.is_empty()));
            let numbers =
                Vec::from_iter([0].into_iter().chain(first..scenarios.len().min(first + group)));
            let markets =
                numbers.iter().map(|&at| market(&scenarios[at])).collect::<Result<Vec<_>>>()?;
            let chances = markets.iter().enumerate().map(|(at, x)| {
                (at >= done).then(|| Chances::new(x, self.drawer.model, top_k)).transpose()
            });
            let chances = chances.collect::<Result<Vec<_>>>()?;
            let totals = self.draw_all(&markets, &chances, total)?;
            for (at, market) in markets.iter().enumerate() {
                let Some(chances) = &chances[at] else { continue };
                let shards = market.students.applicants.shards().into_par_iter();
                let at_risk = shards.map(|(shard, positions)| {
                    let rows = chances.of_shard(market, positions, draws);
                    let at_risk = rows.risks.chunk_by(|a, b| a.0 == b.0).count();
                    keep(numbers[at], market, shard, rows).map(|()| at_risk)
                });
                results.push(totals[at].finish(market, at_risk.sum::<Result<_>>()?));
            }
        }
        Ok(results)
    }

    /// Draws the markets, and compares each with the first. `total` is the number of draws in the
    /// whole stage, for reporting progress.
    pub(super) fn draw_all<'m>(
        &self,
        markets: &[Market<'m>],
        chances: &[Option<Chances>],
        total: usize,
    ) -> Result<Vec<DrawTotals>> {
        let mut totals =
            Vec::from_iter(markets.iter().map(|market| DrawTotals::new(market, &markets[0])));
        // The markets that have the same students share their lists, but for the entrants.
        let leader =
            |x: &Market<'m>| markets.iter().position(|y| Arc::ptr_eq(&x.students, &y.students));
        let leaders = Vec::from_iter(markets.iter().map(|x| leader(x).expect("itself")));
        let length = self.drawer.lists.weights.mean_length().max(1.0) as usize + 2;
        let has_lists = |at: &usize| leaders[*at] == *at || markets[*at].entrants.is_some();
        let bytes: usize = (0..markets.len())
            .filter(has_lists)
            .map(|at| 8 * length * markets[at].students.applicants.len())
            .sum();
        let at_once = (ROOM / bytes).clamp(1, DRAWS_AT_ONCE.max(rayon::current_num_threads()));
        for numbers in Vec::from_iter(0..self.options.draws).chunks(at_once) {
            let mut lists = Vec::new();
            for leader in 0..markets.len() {
                let sharing = markets.iter().zip(&leaders).filter(|x| *x.1 == leader);
                lists.push(self.lists(&Vec::from_iter(sharing.map(|x| x.0)), numbers)?);
            }
            let of_draw = |(slot, &number): (usize, &usize)| {
                let (mut outcomes, mut before) = (Vec::new(), Vec::new());
                for (at, market) in markets.iter().enumerate() {
                    self.monitor.check_cancelled()?;
                    let earlier = (0..=at)
                        .filter(|&x| leaders[x] == leaders[at] && markets[x].entrants.is_some());
                    let set = if market.entrants.is_some() { earlier.count() } else { 0 };
                    let lists = lists[leaders[at]].iter().flat_map(|part| part[set][slot].iter());
                    let assignment = assign(market, lists, number)?;
                    let is_compared = at > 0 && leaders[at] == 0;
                    let outcome = Outcome::of(market, &assignment, is_compared.then_some(&before));
                    chances[at].iter().for_each(|x| x.add(market, &assignment, &outcome));
                    if at == 0 {
                        before.extend(assignment.seats().map(|seat| Some(seat?.college)));
                    }
                    outcomes.push(outcome);
                }
                self.monitor.advance(total);
                Ok(outcomes)
            };
            let outcomes = numbers.par_iter().enumerate().with_max_len(1).map(of_draw);
            for outcomes in outcomes.collect::<Result<Vec<_>>>()? {
                for (totals, outcome) in totals.iter_mut().zip(&outcomes) {
                    totals.add(outcome, &outcomes[0]);
                }
            }
        }
        Ok(totals)
    }

    /// The lists in the draws with these `numbers`. All `markets` must have the same students.
    fn lists(&self, markets: &[&Market], numbers: &[usize]) -> Result<Vec<PartLists>> {
        let Some(first) = markets.first() else { return Ok(Vec::new()) };
        let entrants =
            &Vec::from_iter(markets.iter().filter_map(|market| market.entrants.as_ref()));
        let appeals = || [self.appeals].into_iter().chain(entrants.iter().map(|x| &x.appeals));
        let seed = named(self.options.seed, "appeal");
        let draw = |&number: &usize| Draw {
            number,
            offsets: appeals().map(|x| x.draw(derived(seed, number))).collect(),
        };
        let draws = &Vec::from_iter(numbers.iter().map(draw));
        let (offsets, students) = (&self.appeals.offsets(), &first.students.applicants);
        Applications { drawer: self.drawer, offsets, students, entrants, draws }.lists(self.monitor)
    }
}

fn assign<'a>(
    market: &Market,
    lists: impl Iterator<Item = &'a [Choice]>,
    draw: usize,
) -> Result<Assignment> {
    let students = &market.students.applicants;
    let tickets = Vec::from_iter(students.seeds.iter().map(|&seed| ticket(draw, seed)));
    let assignment = Assignment::new(lists, &tickets, market.scenario, &market.priorities);
    if draw == 0 {
        let key = format!("`priorities` in scenario `{}`", market.scenario.name);
        let key = if market.scenario.name == BASELINE { "`assign.priorities`" } else { &key };
        assignment.check_ranked(students, &market.priorities, key)?;
    }
    Ok(assignment)
}
