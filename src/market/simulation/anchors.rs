//! Starts each forecast cut-off from the last known one, and adds a share of the simulated change.
//!
//! A model that draws lists misses much of what sets a college's cut-off, and so does a market of which
//! the data hold only a part. Those errors last from one period to the next, so they cancel in the
//! difference of two simulations.

use foldhash::HashMap;

use super::outcome::CollegeMeasure;
use super::results::{Compared, ScenarioResult};
use super::spread::Interval;

/// Half of a 90% interval, in standard deviations.
const HALF_RANGE: f64 = 1.645;
/// The share of a simulated change that is expected to come true, if lists are drawn and no earlier
/// change tells; and how far that share may be out.
const USUAL_WEIGHT: f64 = 0.7;
const WEIGHT_DEVIATION: f64 = 0.3;
/// A period's own lists have set its appeals, so they stray from its typical cut-offs by about this
/// share of the variance of fresh lists.
const OWN_NOISE: f64 = 0.8;
/// The share of the variance between published and replayed cut-offs that widens every interval.
const NEW_MISMATCH: f64 = 0.1;
/// If no earlier period tells, that mismatch is taken to hold luck of this share of a simulated
/// cut-off's variance, and at most this share of it is taken for luck.
const MISMATCH_LUCK: f64 = 0.5;
/// How many colleges that assumption counts as, against an earlier period's mismatches.
const LUCK_EVIDENCE: f64 = 5.0;
/// How many colleges the simulated width of an interval counts as, against the earlier errors.
const WIDTH_EVIDENCE: f64 = 5.0;
/// An error of more standard deviations than this widens the intervals no further.
const LARGEST_ERROR: f64 = 3.0;

type Cutoffs = HashMap<String, Interval>;

pub fn cutoffs_of(result: &ScenarioResult) -> Cutoffs {
    let colleges = result.colleges.iter().filter(|_| result.unit.is_some());
    colleges
        .filter_map(|x| Some((x.id.clone(), x.measure(CollegeMeasure::Cutoff).level?)))
        .collect()
}

fn variance(interval: &Interval) -> f64 {
    ((interval.high - interval.low) / 2.0 / HALF_RANGE).powi(2)
}

/// The mean and the variance of some values, which are 0 if there are none.
fn moments(values: impl Iterator<Item = f64> + Clone) -> (f64, f64) {
    let count = values.clone().count().max(1) as f64;
    let mean = values.clone().sum::<f64>() / count;
    (mean, values.map(|x| (x - mean).powi(2)).sum::<f64>() / count)
}

/// The median variance of some cut-offs, which is 0 if there are none.
fn usual_variance(cutoffs: &Cutoffs) -> f64 {
    let mut variances = Vec::from_iter(cutoffs.values().map(variance));
    variances.sort_unstable_by(f64::total_cmp);
    variances.get(variances.len() / 2).copied().unwrap_or(0.0)
}

/// The entries of `cutoffs` in order of id, so that sums do not depend on a hash.
fn in_order<T>(cutoffs: &HashMap<String, T>) -> Vec<(&String, &T)> {
    let mut entries = Vec::from_iter(cutoffs);
    entries.sort_unstable_by_key(|entry| entry.0);
    entries
}

/// What is known of one period's cut-offs, by college id.
pub struct KnownCutoffs {
    pub published: HashMap<String, f64>,
    /// What the period's stated lists give.
    pub replayed: Cutoffs,
    /// What it gives when it is simulated as the next period is.
    pub typical: Cutoffs,
}

/// What is expected of one college's cut-off.
#[derive(Clone, Copy)]
struct CutoffStep {
    start: f64,
    change: f64,
    variance: f64,
    /// The college's seats in the period that is forecast.
    seats: u64,
}

/// The steps from a known period to the next, by college id.
pub struct CutoffSteps {
    steps: HashMap<String, CutoffStep>,
    /// How far the published cut-offs lie above the replayed ones, on average.
    gap: f64,
    /// The variance of the new luck that takes the place of the mismatch that passes. It counts only
    /// until earlier errors, which hold that luck, set the width.
    new_luck: f64,
}

impl KnownCutoffs {
    /// The published cut-offs if there are any, and else the replayed ones.
    pub fn actual(&self) -> HashMap<String, f64> {
        match self.published.is_empty() {
            true => self.replayed.iter().map(|(id, x)| (id.clone(), x.value)).collect(),
            false => self.published.clone(),
        }
    }

    /// How far a college's published cut-off lies above its replayed one.
    fn mismatch(&self, id: &String) -> Option<f64> {
        Some(self.published.get(id)? - self.replayed.get(id)?.value)
    }

    /// The mean and the variance of the colleges' mismatches.
    fn mismatch_moments(&self) -> (f64, f64) {
        moments(in_order(&self.published).iter().filter_map(|x| self.mismatch(x.0)))
    }

    /// The share of a college's own mismatch that comes again. The rest is luck in the part of the
    /// market that the data leave out. `before` is the period before this one.
    fn lasting_share(&self, before: Option<&Self>) -> f64 {
        let ids = in_order(&self.published).into_iter().map(|x| x.0);
        let (_, spread) = self.mismatch_moments();
        let luck = (MISMATCH_LUCK * usual_variance(&self.typical) / spread).min(MISMATCH_LUCK);
        let both = ids.filter_map(|id| Some([before?.mismatch(id)?, self.mismatch(id)?]));
        let [then, now] = [0, 1].map(|at| moments(both.clone().map(|x| x[at])).1);
        let (_, of_change) = moments(both.clone().map(|x| x[1] - x[0]));
        // If the two periods' mismatches are unrelated, their variances add up to that of the change.
        let (measured, count) = ((of_change / (then + now)).min(1.0), both.count() as f64);
        1.0 - (count * measured + LUCK_EVIDENCE * luck) / (count + LUCK_EVIDENCE)
    }

    /// `next` is the simulation of the next period, and `before` is the period before this one.
    pub fn steps_to(&self, next: &ScenarioResult, before: Option<&Self>) -> CutoffSteps {
        let (replayed, simulated) = (in_order(&self.replayed), cutoffs_of(next));
        let (gap, mismatch) = self.mismatch_moments();
        let (lasting, usual) = (self.lasting_share(before), usual_variance(&simulated));
        // The replayed cut-offs stray from the typical ones by luck, which will not come again, and by
        // the model's lasting error. The share of luck follows from how far they stray (James and Stein).
        let both = || replayed.iter().filter_map(|(id, x)| Some((self.typical.get(*id)?, x.value)));
        let (usual_error, _) = moments(both().map(|(typical, value)| typical.value - value));
        let strays = both().filter(|x| variance(x.0) > 0.0);
        let strays = strays.map(|(x, value)| (x.value - value - usual_error).powi(2) / variance(x));
        let luck = (OWN_NOISE / moments(strays).0).min(1.0);

        let step = |id: &String, seats: u64| {
            let (replayed, published) =
                (self.replayed.get(id).map(|x| x.value), self.published.get(id).copied());
            let passing = self.mismatch(id).map_or(0.0, |own| (1.0 - lasting) * (own - gap));
            let start = published.or(replayed.map(|x| x + gap))? - passing;
            let (change, variance) = match (simulated.get(id), self.typical.get(id)) {
                (Some(now), Some(then)) => {
                    let stray = replayed.map_or(0.0, |value| then.value - value - usual_error);
                    (
                        now.value - then.value + luck * stray,
                        variance(now) + (1.0 - luck) * variance(then),
                    )
                }
                (Some(now), None) => (0.0, variance(now).max(usual)),
                // The college fills in fact, and never in the part of the market that is simulated.
                (None, None) if published.is_some() => (0.0, usual),
                (None, _) => return None,
            };
            Some(CutoffStep {
                start,
                change,
                variance: variance.max(usual / 4.0) + NEW_MISMATCH * mismatch,
                seats,
            })
        };
        let open = next.colleges.iter().filter(|college| college.seats > 0);
        CutoffSteps {
            steps: open.filter_map(|x| Some((x.id.clone(), step(&x.id, x.seats)?))).collect(),
            gap,
            new_luck: (1.0 - lasting.powi(2)) * mismatch,
        }
    }
}

/// How well earlier changes were foreseen.
pub struct Foresight {
    /// The share of a simulated change that comes true, and the variance of that estimate.
    pub weight: f64,
    doubt: f64,
    /// The factor on an interval's width.
    width: f64,
    pub is_tested: bool,
}

impl Foresight {
    /// From earlier steps, each with the cut-offs that came of it.
    pub fn of(earlier: &[(CutoffSteps, HashMap<String, f64>)], are_drawn: bool) -> Self {
        // Each college's simulated change and its true one, in standard deviations.
        let mut changes = Vec::new();
        for (CutoffSteps { steps, .. }, actual) in earlier {
            for (id, step) in in_order(steps).into_iter().filter(|x| x.1.variance > 0.0) {
                let scaled = |change: f64| change / step.variance.sqrt();
                changes.extend(actual.get(id).map(|x| [step.change, x - step.start].map(scaled)));
            }
        }
        let sum =
            |term: &dyn Fn(f64, f64) -> f64| changes.iter().map(|x| term(x[0], x[1])).sum::<f64>();
        let spread = |weight: f64| {
            let squares = sum(&|x, y| (y - weight * x).abs().min(LARGEST_ERROR).powi(2));
            (squares + WIDTH_EVIDENCE) / (changes.len() as f64 + WIDTH_EVIDENCE)
        };
        let (usual, prior) =
            (if are_drawn { USUAL_WEIGHT } else { 1.0 }, WEIGHT_DEVIATION.powi(-2));
        let noise = spread(usual);
        let precision = sum(&|x, _| x * x) / noise + prior;
        let weight = ((sum(&|x, y| x * y) / noise + usual * prior) / precision).clamp(0.0, 1.0);
        // With stated lists, what the simulation misses is in each step's variance already.
        let doubt = if are_drawn { precision.recip() } else { 0.0 };
        Self { weight, doubt, width: spread(weight).sqrt(), is_tested: !changes.is_empty() }
    }

    /// Moves the cut-offs of `result`, which is the `baseline` or a scenario of it.
    pub fn apply(
        &self,
        CutoffSteps { steps, gap, new_luck }: &CutoffSteps,
        baseline: &Cutoffs,
        result: &mut ScenarioResult,
    ) {
        let is_low_first = result.unit.as_ref().is_some_and(|unit| unit.is_low_first);
        let new_luck = if self.is_tested { 0.0 } else { *new_luck };
        for college in &mut result.colleges {
            let (step, usual) = (steps.get(&college.id), baseline.get(&college.id));
            let (seats, least) = (college.seats, college.least_score);
            let allowed = |x: f64| {
                least.map_or(x, |least| if is_low_first { x.min(least) } else { x.max(least) })
            };
            let Compared { level, change } = college.cutoff_mut();
            let Some(step) = step else {
                *level = level.map(|x| Interval {
                    value: allowed(x.value + gap),
                    low: allowed(x.low + gap),
                    high: allowed(x.high + gap),
                });
                continue;
            };
            let (shift, added) = match (level.as_ref(), usual) {
                (Some(own), Some(usual)) => {
                    (own.value - usual.value, (variance(own) - variance(usual)).max(0.0))
                }
                (None, None) if seats == step.seats => {
                    *change = Some(Interval { value: 0.0, low: 0.0, high: 0.0 });
                    (0.0, 0.0)
                }
                // The simulation has not shown by how much this scenario moves the cut-off.
                _ => {
                    *level = None;
                    continue;
                }
            };
            let value = step.start + self.weight * step.change + shift;
            let variance = self.width.powi(2) * (step.variance + added + new_luck)
                + self.doubt * step.change.powi(2);
            let half = HALF_RANGE * variance.sqrt();
            // Numbers near the largest that there are cannot be squared, and stay as they were simulated.
            if (value + half).is_finite() {
                let [value, low, high] = [value, value - half, value + half].map(allowed);
                *level = Some(Interval { value, low, high });
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A period in which college j's published cut-off is its replayed one plus `mismatch(j)`.
    fn period(mismatch: impl Fn(usize) -> f64, half_range: f64) -> KnownCutoffs {
        let interval = Interval { value: 60.0, low: 60.0 - half_range, high: 60.0 + half_range };
        let replayed = Cutoffs::from_iter((0..40).map(|j| (j.to_string(), interval)));
        let published = (0..40).map(|j| (j.to_string(), 60.0 + mismatch(j))).collect();
        KnownCutoffs { published, typical: replayed.clone(), replayed }
    }

    #[test]
    fn a_mismatch_lasts_as_far_as_it_has_lasted_before() {
        let (odd, pairs) = (|j| 2.0 * (j % 2) as f64, |j| 2.0 * (j / 2 % 2) as f64);
        let share = |now: &KnownCutoffs, before| (1000.0 * now.lasting_share(before)).round();
        let now = period(odd, 2.0 * HALF_RANGE);
        let [shifted, unrelated] = [period(|j| odd(j) - 7.0, 0.0), period(pairs, 0.0)];
        assert_eq!(share(&now, None), 500.0);
        assert_eq!([share(&now, Some(&shifted)), share(&now, Some(&unrelated))], [944.0, 56.0]);
        // Luck cannot explain a mismatch that is far wider than the draws' own spread.
        assert_eq!(share(&period(|j| 10.0 * odd(j), 2.0 * HALF_RANGE), None), 980.0);
        assert_eq!(share(&period(odd, 0.0), None), 1000.0);
        assert!(period(|_| 3.0, 0.0).lasting_share(Some(&period(|_| 3.0, 0.0))).is_finite());
    }
}
