//! A scenario's measures over all the draws, and their changes from the baseline, draw by draw.

use serde::{Deserialize, Serialize};

use super::market::Market;
use super::outcome::{CollegeMeasure, Outcome, STUDENT_MEASURES, StudentMeasure};
use super::spread::{Interval, Spread};
use crate::cohort::{MIN_SLICE, SeatRules};
use crate::seats::ScoreUnit;

/// A measure, and its change from the baseline. Either is missing if no draw gave it a value.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Compared {
    pub level: Option<Interval>,
    pub change: Option<Interval>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct CollegeResult {
    pub id: String,
    pub label: String,
    pub seats: u64,
    pub is_closed: bool,
    /// Whether the scenario opens it, or gives it another profile.
    pub is_planned: bool,
    pub least_score: Option<f64>,
    /// A digest of its zone, its reserved seats and whatever else the rules read of it.
    pub rule_cells: u64,
    /// Latitude and longitude.
    pub location: Option<[f64; 2]>,
    measures: [Compared; 6],
    /// How many of the displaced students it takes.
    pub takes_displaced: f64,
}

impl CollegeResult {
    pub fn measure(&self, measure: CollegeMeasure) -> Compared {
        self.measures[measure as usize]
    }

    pub(super) fn cutoff_mut(&mut self) -> &mut Compared {
        &mut self.measures[CollegeMeasure::Cutoff as usize]
    }
}

/// A group's share of the students who are placed at a college.
#[derive(Clone, Serialize, Deserialize)]
pub struct MakeUp {
    /// Positions among the scenario's colleges, and among its slices.
    pub college: usize,
    pub slice: usize,
    pub share: Compared,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SliceResult {
    /// The slice's column and value, which are both blank for the slice of everyone.
    pub column: String,
    pub value: String,
    measures: [Compared; STUDENT_MEASURES],
}

impl SliceResult {
    pub fn measure(&self, measure: StudentMeasure) -> Compared {
        self.measures[measure as usize]
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct ScenarioResult {
    pub name: String,
    pub students: usize,
    /// How many of the students have their lists drawn.
    pub drawn: usize,
    /// How many have no list at all.
    pub blank: usize,
    pub rules: SeatRules,
    pub has_least_scores: bool,
    /// Whether the scenario names a table of priorities, or a run in its place.
    pub has_own_table: bool,
    /// What the cut-offs measure, if there are any.
    pub unit: Option<ScoreUnit>,
    /// Whether any two draws gave anyone different seats.
    pub varies: bool,
    pub colleges: Vec<CollegeResult>,
    /// The result of each slice, starting with the slice of everyone.
    pub slices: Vec<SliceResult>,
    /// It leaves out the colleges that are so small that a share would tell of single students.
    pub make_up: Vec<MakeUp>,
    /// How many students are better off than in the baseline, how many are displaced, and how many
    /// of those have no seat. Missing if they are not the baseline's students.
    pub moves: Option<[Interval; 3]>,
    /// How many students' stated lists risk no seat at all.
    pub at_risk: usize,
}

impl ScenarioResult {
    /// Each college whose seats are not those of the `baseline`, with its seats there if it had any.
    pub fn changed_seats<'a>(
        &'a self,
        baseline: &'a Self,
    ) -> impl Iterator<Item = (&'a CollegeResult, Option<u64>)> {
        let before = baseline.colleges.iter().map(|x| Some(x.seats)).chain(std::iter::repeat(None));
        self.colleges.iter().zip(before).filter(|(now, before)| Some(now.seats) != *before)
    }
}

/// The draws so far. They must be added in order, so that threads change no bit.
pub struct DrawTotals {
    compares_cutoffs: bool,
    draws: usize,
    /// Each measure's level, and its change.
    colleges: Vec<[[Spread; 2]; 6]>,
    slices: Vec<[[Spread; 2]; STUDENT_MEASURES]>,
    /// Where each slice stands among the baseline's.
    slices_before: Vec<Option<usize>>,
    /// Each college and row of a group whose share is followed, with the group's row in the baseline.
    make_up: Vec<([usize; 2], Option<usize>, [Spread; 2])>,
    digests: foldhash::HashSet<u64>,
    moves: [Spread; 3],
    displaced: Vec<u64>,
}

fn add_measures(spreads: &mut [[Spread; 2]], now: &[f64], before: &[f64]) {
    for (([level, change], now), before) in spreads.iter_mut().zip(now).zip(before) {
        level.add(*now);
        change.add(if now.is_infinite() { *now } else { now - before });
    }
}

fn compared([level, change]: &[Spread; 2]) -> Compared {
    Compared { level: level.interval(), change: change.interval() }
}

impl DrawTotals {
    pub fn new(market: &Market, baseline: &Market) -> Self {
        let (colleges, slices) = (market.scenario.colleges.ids.len(), &market.students.slices);
        let position_before = |slice| baseline.students.slices.binary_search(slice).ok();
        let row_before = |slice| {
            baseline.students.groups.iter().position(|&x| Some(x) == position_before(slice))
        };
        let groups = Vec::from_iter(
            market.students.groups.iter().map(|&x| row_before(&slices[x])).enumerate().skip(1),
        );
        let large =
            (0..colleges).filter(|&j| market.scenario.colleges.seats[j] >= MIN_SLICE as u64);
        let make_up =
            large.flat_map(|j| groups.iter().map(move |x| ([j, x.0], x.1, Default::default())));
        Self {
            make_up: make_up.collect(),
            digests: Default::default(),
            draws: 0,
            compares_cutoffs: market.admissions.cutoff_unit() == baseline.admissions.cutoff_unit(),
            colleges: vec![Default::default(); colleges],
            slices: vec![Default::default(); slices.len()],
            slices_before: slices.iter().map(position_before).collect(),
            moves: Default::default(),
            displaced: vec![0; colleges],
        }
    }

    pub fn add(&mut self, now: &Outcome, before: &Outcome) {
        self.draws += 1;
        for (college, spreads) in self.colleges.iter_mut().enumerate() {
            let mut before = *before.colleges.get(college).unwrap_or(&CollegeMeasure::ABSENT);
            if !self.compares_cutoffs {
                before[CollegeMeasure::Cutoff as usize] = f64::NAN;
            }
            add_measures(spreads, &now.colleges[college], &before);
        }
        for (slice, (spreads, at)) in self.slices.iter_mut().zip(&self.slices_before).enumerate() {
            let level = &now.slices[slice];
            let mut before = at.map_or([f64::NAN; STUDENT_MEASURES], |at| before.slices[at]);
            before[StudentMeasure::BetterOff as usize..=StudentMeasure::WorseOff as usize]
                .fill(0.0);
            if let Some(longer) = now.moves.km.get(slice) {
                before[StudentMeasure::Km as usize] = level[StudentMeasure::Km as usize] - longer;
            }
            add_measures(spreads, level, &before);
        }
        for ([college, row], row_before, spreads) in &mut self.make_up {
            let share = |x: &Outcome, row| {
                Some(
                    f64::from(*x.placed.get([row, *college])?) / f64::from(x.placed[[0, *college]]),
                )
            };
            let shares = [share(now, *row), row_before.and_then(|row| share(before, row))];
            let [now, before] = shares.map(|share| [share.unwrap_or(f64::NAN)]);
            add_measures(std::slice::from_mut(spreads), &now, &before);
        }
        self.digests.extend((self.digests.len() < 2).then_some(now.digest));
        if let Some(&unplaced) = now.moves.displaced.last() {
            let counts = [now.moves.better_off, now.moves.displaced.iter().sum(), unplaced];
            self.moves.iter_mut().zip(counts).for_each(|(spread, count)| spread.add(count.into()));
            for (sum, &count) in self.displaced.iter_mut().zip(&now.moves.displaced) {
                *sum += u64::from(count);
            }
        }
    }

    pub fn finish(&self, market: &Market, at_risk: usize) -> ScenarioResult {
        let Market { scenario, students, admissions, .. } = market;
        let all = &scenario.colleges;
        let degrees = |x: &[f64; 3]| [x[2].asin(), x[1].atan2(x[0])].map(f64::to_degrees);
        let is_known = |location: &[f64; 2]| location.iter().all(|x| x.is_finite());
        let colleges = self.colleges.iter().enumerate().map(|(j, spreads)| CollegeResult {
            id: all.ids[j].clone(),
            label: all.labels[j].clone(),
            seats: all.seats[j],
            is_closed: all.is_closed[j],
            least_score: admissions.least_scores.get(j).copied().flatten(),
            rule_cells: all.columns.digest(j),
            is_planned: scenario
                .planned
                .as_ref()
                .is_some_and(|x| x.places.binary_search(&(j as u32).into()).is_ok()),
            location: scenario.sites.get(j).map(degrees).filter(is_known),
            measures: spreads.each_ref().map(compared),
            takes_displaced: self.displaced[j] as f64 / self.draws as f64,
        });
        let slices = students.slices.iter().cloned().zip(&self.slices);
        let slices = slices.map(|((column, value), x)| SliceResult {
            column,
            value,
            measures: x.each_ref().map(compared),
        });
        let [better_off, displaced, unplaced] = self.moves.each_ref().map(Spread::interval);
        let make_up = |&([college, row], _, ref spreads): &([usize; 2], _, _)| MakeUp {
            college,
            slice: students.groups[row],
            share: compared(spreads),
        };
        ScenarioResult {
            name: scenario.name.clone(),
            students: students.slices_of.iter().filter(|slices| !slices.is_empty()).count(),
            drawn: students.applicants.is_drawn.iter().filter(|&&is_drawn| is_drawn).count(),
            blank: students.applicants.is_blank.iter().filter(|&&is_blank| is_blank).count(),
            rules: scenario.rules.clone(),
            has_least_scores: admissions.least_scores.iter().any(Option::is_some),
            has_own_table: scenario.names_priorities,
            unit: admissions.cutoff_unit().cloned(),
            varies: self.digests.len() > 1,
            make_up: self.make_up.iter().map(make_up).collect(),
            colleges: colleges.collect(),
            slices: slices.collect(),
            moves: (|| Some([better_off?, displaced?, unplaced?]))(),
            at_risk,
        }
    }
}
