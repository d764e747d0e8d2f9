//! Runs the draws. Memory holds the lists of a few draws and the chances of a few scenarios at a
//! time, and no result depends on how many those are.

use std::sync::Arc;

use rayon::prelude::*;
use serde::Serialize;

use super::chances::{Chances, ShardChances};
use super::market::{Market, Population};
use super::outcome::Outcome;
use super::results::{DrawTotals, ScenarioResult};
use crate::applicants::{Applicants, ListSource};
use crate::applications::{Applications, Draw, PartLists, ticket};
use crate::cohort::{Choice, Cohort, Scenario, View};
use crate::lists::{Appeals, Drawer, Entrants};
use crate::random::{derived, named};
use crate::seats::{Admissions, Assignment, SwappedRun};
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
    /// scenario takes its table of priorities from any run beside it. `keep` is called on
    /// any thread with a scenario's number and market, and a shard's number and chances.
    pub fn simulate(
        &self,
        cohort: &'a Cohort,
        scenarios: &[(&'a Scenario, Option<&'a SwappedRun>)],
        keep: impl Fn(usize, &Market, usize, ShardChances) -> Result<()> + Sync,
    ) -> Result<Vec<ScenarioResult>> {
        let SimulateOptions { lists, seed, top_k, draws } = self.options;
        let seats = cohort.capacities()?;
        let (applicants, usual) = (
            |blank| Applicants::of(View::latest(cohort), lists, blank, seed),
            scenarios[0].0.rules.blank,
        );
        let everyone = Arc::new(Population::new(applicants(usual)?)?);
        let baseline = &everyone.applicants;
        let market = |&(scenario, run): &(&'a Scenario, Option<&'a SwappedRun>)| {
            let own = (scenario.rules.blank != usual)
                .then(|| applicants(scenario.rules.blank))
                .transpose()?;
            let students = match (&scenario.students, own) {
                (Some((cohort, twins)), own) => Arc::new(Population::new(
                    own.as_ref().unwrap_or(baseline).replaced_by(cohort, twins, seed)?,
                )?),
                (None, Some(own)) => Arc::new(Population::new(own)?),
                (None, None) => everyone.clone(),
            };
            let entrants = scenario.planned.as_ref().map(|x| Entrants::new(self.drawer, x, &seats));
            let admissions = Admissions::new(scenario, run, &students.applicants, baseline)?;
            Ok(Market { scenario, students, admissions, entrants: entrants.transpose()? })
        };
        let rows = baseline.stated.items().len() + baseline.len() * (2 + top_k.min(seats.len()));
        let (group, mut results) = ((ROOM / (10 * rows)).max(1), Vec::new());
        let total = draws * (scenarios.len() - 1).div_ceil(group).max(1);
        // Each group is drawn beside the baseline, whose own results are kept only once.
        while results.len() < scenarios.len() {
            let (first, done) = (results.len().max(1), usize::from(!results.is_empty()));
            let numbers =
                Vec::from_iter([0].into_iter().chain(first..scenarios.len().min(first + group)));
            let mut markets =
                numbers.iter().map(|&at| market(&scenarios[at])).collect::<Result<Vec<_>>>()?;
            // A least score means nothing on the scale of another priority score.
            let unit = markets[0].admissions.priorities.unit().cloned();
            let others =
                markets.iter_mut().filter(|x| x.admissions.priorities.unit() != unit.as_ref());
            others.for_each(|market| market.admissions.least_scores = &[]);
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
                let (mut outcomes, mut before) = (Vec::new(), None);
                for (at, market) in markets.iter().enumerate() {
                    self.monitor.check_cancelled()?;
                    let earlier = (0..=at)
                        .filter(|&x| leaders[x] == leaders[at] && markets[x].entrants.is_some());
                    let set = if market.entrants.is_some() { earlier.count() } else { 0 };
                    let lists = lists[leaders[at]].iter().flat_map(|part| part[set][slot].iter());
                    let assignment = self.assign(market, lists, number)?;
                    let compared = before.as_ref().filter(|_| market.scenario.students.is_none());
                    let outcome =
                        Outcome::of(market, &assignment, compared.map(|x| (&markets[0], x)));
                    chances[at].iter().for_each(|x| x.add(market, &assignment));
                    before.get_or_insert(assignment);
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

    fn assign<'b>(
        &self,
        market: &Market,
        lists: impl Iterator<Item = &'b [Choice]> + Clone,
        draw: usize,
    ) -> Result<Assignment> {
        let (students, admissions) = (&market.students.applicants, &market.admissions);
        let seed = |(student, &own)| admissions.lottery_seed(student, own, self.options.seed);
        let tickets = students.seeds.iter().enumerate().map(|x| ticket(draw, seed(x))).collect();
        let assignment = Assignment::new(admissions, lists, tickets, &students.is_blank);
        if draw == 0 {
            admissions.check(students, &assignment.lists)?;
        }
        Ok(assignment)
    }
}
