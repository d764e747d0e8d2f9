//! A scenario's measures over all the draws, and their changes from the baseline, draw by draw.

use serde::{Deserialize, Serialize};

use super::market::Market;
use super::outcome::{CollegeMeasure, Outcome, StudentMeasure};
use super::spread::{Interval, Spread};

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
}

#[derive(Clone, Serialize, Deserialize)]
pub struct SliceResult {
    /// The slice's column and value, which are both blank for the slice of everyone.
    pub column: String,
    pub value: String,
    measures: [Compared; 4],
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
    pub has_cutoffs: bool,
    pub colleges: Vec<CollegeResult>,
    /// The result of each slice, starting with the slice of everyone.
    pub slices: Vec<SliceResult>,
    /// How many students are better off than in the baseline, how many are displaced, and how many
    /// of those have no seat. Missing if they are not the baseline's students.
    pub moves: Option<[Interval; 3]>,
    /// How many students' stated lists risk no seat at all.
    pub at_risk: usize,
}

/// The draws so far. They must be added in order, so that threads change no bit.
pub struct DrawTotals {
    compares_cutoffs: bool,
    draws: usize,
    /// Each measure's level, and its change.
    colleges: Vec<[[Spread; 2]; 6]>,
    slices: Vec<[[Spread; 2]; 4]>,
    /// Where each slice stands among the baseline's.
    slices_before: Vec<Option<usize>>,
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
        Self {
            draws: 0,
            compares_cutoffs: market.priorities.unit() == baseline.priorities.unit(),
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
        for ((spreads, now), at) in self.slices.iter_mut().zip(&now.slices).zip(&self.slices_before)
        {
            add_measures(spreads, now, &at.map_or([f64::NAN; 4], |at| before.slices[at]));
        }
        if let Some(&unplaced) = now.moves.displaced.last() {
            let counts = [now.moves.better_off, now.moves.displaced.iter().sum(), unplaced];
            self.moves.iter_mut().zip(counts).for_each(|(spread, count)| spread.add(count.into()));
            for (sum, &count) in self.displaced.iter_mut().zip(&now.moves.displaced) {
                *sum += u64::from(count);
            }
        }
    }

    pub fn finish(&self, market: &Market, at_risk: usize) -> ScenarioResult {
        let Market { scenario, students, .. } = market;
        let all = &scenario.colleges;
        let degrees = |x: &[f64; 3]| [x[2].asin(), x[1].atan2(x[0])].map(f64::to_degrees);
        let is_known = |location: &[f64; 2]| location.iter().all(|x| x.is_finite());
        let colleges = self.colleges.iter().enumerate().map(|(j, spreads)| CollegeResult {
            id: all.ids[j].clone(),
            label: all.labels[j].clone(),
            seats: all.seats[j],
            is_closed: all.is_closed[j],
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
        ScenarioResult {
            name: scenario.name.clone(),
            students: students.slices_of.iter().filter(|slices| !slices.is_empty()).count(),
            drawn: students.applicants.is_drawn.iter().filter(|&&is_drawn| is_drawn).count(),
            has_cutoffs: market.priorities.unit().is_some(),
            colleges: colleges.collect(),
            slices: slices.collect(),
            moves: (|| Some([better_off?, displaced?, unplaced?]))(),
            at_risk,
        }
    }
}
