//! A student's history as a few weighted sets of colleges, and what it says of the student.

use ndarray::{ArrayViewMut1, aview_mut1};

use super::event::{LogEvent, outcomes};
use super::layout::{BAGS, CONTEXT, EMBEDDED_BAGS};
use super::snapshot::{Snapshot, age};
use super::trend;
use crate::index::CollegeIndex;

/// How many of a student's latest choices are in the bags, and how many of their latest refusals.
const LATEST: usize = 50;
/// The half-lives of the recent choices and of all choices, in choices.
const HALF_LIVES: [f32; 2] = [2.0, 20.0];
/// How many usual choices one of a higher level counts for.
const STRONG: f32 = 3.0;

/// A student for whom the colleges are ranked.
#[derive(Clone)]
pub struct Asker<'a> {
    pub events: &'a [LogEvent],
    /// The time for which they are ranked, which is not before their last event.
    pub now: f64,
    /// Their profile's features that are not numbers.
    pub profile: Vec<(u32, f32)>,
}

/// The outcome of one college, with its weight in each of the [`BAGS`].
pub(super) type Weighted = (LogEvent, [f32; BAGS.len()]);

impl Snapshot {
    /// The latest colleges of a history. A choice fades with each later choice, and with the time
    /// from it to the last one. Each bag is divided by the root of its total weight.
    pub(super) fn bags(&self, events: &[LogEvent]) -> Vec<Weighted> {
        let all = outcomes(events);
        let latest = |is_choice| all.iter().rev().filter(move |x| x.is_choice() == is_choice);
        let last = latest(true).next().map_or(0.0, |event| event.time);
        let chosen = latest(true).take(LATEST).enumerate().map(|(later, &event)| {
            let [recent, lasting] = HALF_LIVES.map(|x| (-(later as f32) / x).exp2());
            let freshness = (1.0 + age(event.time, last, self.horizon)).sqrt().recip();
            let strength = if event.level > self.tables.typical.level { STRONG } else { 1.0 };
            let faded = [recent * freshness, lasting * freshness.sqrt()].map(|x| x * strength);
            (event, [f32::from(later == 0), faded[0], faded[1], 0.0])
        });
        let declined = latest(false).take(LATEST).enumerate().map(|(later, &event)| {
            (event, [0.0, 0.0, 0.0, (-(later as f32) / HALF_LIVES[1]).exp2()])
        });
        let mut bags = Vec::from_iter(chosen.chain(declined));
        for bag in 0..BAGS.len() {
            let scale = inverse_root(bags.iter().map(|x| x.1[bag]).sum());
            bags.iter_mut().for_each(|x| x.1[bag] *= scale);
        }
        bags
    }

    /// Fills `out` with the direction of a bag's embeddings, and returns the length of their sum.
    pub(super) fn embed(&self, bags: &[Weighted], bag: usize, mut out: ArrayViewMut1<f32>) -> f32 {
        out.fill(0.0);
        for (event, weights) in bags {
            out.scaled_add(weights[bag], &self.tables.embeddings.row(event.college.into()));
        }
        let square = out.dot(&out);
        out *= inverse_root(square);
        square.sqrt()
    }

    /// The student's [`CONTEXT`] features.
    pub fn context(&self, events: &[LogEvent], now: f64) -> [f32; CONTEXT.len()] {
        let (bags, typical) = (self.bags(events), self.tables.typical);
        let is_live = f32::from(events.last().is_some_and(|last| last.time > self.tables.time));
        let Some((last, _)) = bags.first().filter(|x| x.0.is_choice()) else {
            return [1.0, is_live, 0.0, 0.0, 0.0, 0.0];
        };
        let bag = EMBEDDED_BAGS[1];
        let total: f32 = bags.iter().map(|x| x.1[bag]).sum();
        let popularity = |x: &Weighted| x.1[bag] * self.trend[[x.0.college.into(), trend::TOTAL]];
        let direction = &mut vec![0.0; self.tables.embeddings.ncols()];
        let choices = outcomes(events).iter().filter(|event| event.is_choice()).count();
        [
            0.0,
            is_live,
            ((choices as f32).ln() - typical.length) / 3.0,
            (4.0 * age(last.time, now, self.horizon).min(100.0)).ln_1p() / 3.0,
            bags.iter().map(popularity).sum::<f32>() / total - typical.popularity,
            2.0 * (self.embed(&bags, bag, aview_mut1(direction)) / total - 0.7),
        ]
    }

    /// The features of each college that the student has met, in order of college: how lately they
    /// chose it, how often, and whether they declined it.
    pub(super) fn seen(&self, asker: &Asker) -> Vec<(CollegeIndex, [f32; 3])> {
        let mut events = asker.events.to_vec();
        events.sort_by_key(|event| event.college);
        let each = events.chunk_by(|a, b| a.college == b.college).map(|same| {
            let last = same[same.len() - 1];
            let lately = same.iter().map(|x| (1.0 + age(x.time, asker.now, self.horizon)).recip());
            let chosen = [lately.sum::<f32>().ln_1p(), (same.len() as f32).ln_1p(), 0.0];
            (last.college, if last.is_choice() { chosen } else { [0.0, 0.0, 1.0] })
        });
        each.collect()
    }
}

/// 1 / √x, or 0 for an empty sum.
pub(super) fn inverse_root(x: f32) -> f32 {
    if x > 1e-20 { x.sqrt().recip() } else { 0.0 }
}
