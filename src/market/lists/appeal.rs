//! Each college's appeal in the period that is forecast, beyond what the scores say, and how
//! uncertain it is.

use std::borrow::Cow;

use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use super::drift::{AppealDrift, follow};
use super::{colleges::ListColleges, gradient::learned_offsets, newcomers::Newcomers};
use crate::features::Open;
use crate::model::{ListWeights, PeriodCounts};
use crate::random::{Stream, derived};

/// What each college's logit gains as a first choice, and as a later one.
pub type Offsets = [Vec<f32>; 2];

/// The offsets of the `open` colleges alone.
pub fn offsets_among<'a>(offsets: &'a Offsets, open: &Open) -> Cow<'a, Offsets> {
    match open {
        Open::All(_) => Cow::Borrowed(offsets),
        _ => Cow::Owned(offsets.each_ref().map(|all| open.gather(all).into())),
    }
}

/// One college's appeal. The variances are on the scale of logarithms.
#[derive(Clone, Copy)]
pub struct Appeal {
    offsets: [f64; 2],
    /// The variance that affects only first choices, and the one that affects only later choices.
    pub own_variances: [f64; 2],
    pub shared_variance: f64,
    key: u32,
}

pub struct Appeals {
    pub colleges: Vec<Appeal>,
    /// The standard deviation of a college's log appeal from one period to the next.
    pub drift: f64,
    /// The variance that a later cohort adds: none if this period is itself a later one.
    later_variance: f64,
}

impl Appeals {
    /// The appeals of `colleges`, which have these ids and seats, in the last period of `counts`. A
    /// college with no history is judged by the colleges of the market.
    pub(super) fn of(
        weights: &ListWeights,
        (counts, drift): (&[PeriodCounts], AppealDrift),
        colleges: &ListColleges,
        (ids, seats): (&[String], &[f64]),
        (market_ids, market_seats): (&[String], &[f64]),
    ) -> Self {
        let AppealDrift { likeliest, for_intervals: drift } = drift;
        let (factors, learned) = (follow(counts, drift).0, learned_offsets(weights, colleges));
        let fullest = counts.iter().max_by_key(|period| period.lists);
        let market = market_ids.iter().zip(market_seats);
        let known = market.filter_map(|(id, &seats)| Some((*fullest?.colleges.get(id)?, seats)));
        let newcomers = Newcomers::fit(&Vec::from_iter(known));
        let appeal = |j: usize| {
            let (offsets, own_variances, shared_variance) = match factors.get(&*ids[j]) {
                Some(factors) => {
                    let shared = factors[0].drifted.min(factors[1].drifted);
                    let own = factors.map(|x| (x.variance - shared).ln_1p());
                    (factors.map(|x| x.mean.ln()), own, shared)
                }
                None => {
                    let (offsets, variance) = newcomers.forecast(seats[j]);
                    (offsets, [0.0; 2], variance)
                }
            };
            let offsets = [0, 1].map(|kind| offsets[kind] + f64::from(learned[kind][j]));
            Appeal { offsets, own_variances, shared_variance, key: colleges.keys[j] }
        };
        let is_known = counts.last().is_some_and(|period| period.lists > 0);
        let later_variance = if is_known { drift * drift } else { 0.0 };
        Self {
            colleges: (0..colleges.len()).map(appeal).collect(),
            drift: likeliest,
            later_variance,
        }
    }

    /// These appeals, as if they were known for sure.
    pub fn taken_as_true(mut self) -> Self {
        self.colleges
            .iter_mut()
            .for_each(|x| (x.own_variances, x.shared_variance) = ([0.0; 2], 0.0));
        self
    }

    /// The best guess at each college's offsets.
    pub fn offsets(&self) -> Offsets {
        [0, 1].map(|kind| self.colleges.iter().map(|x| x.offsets[kind] as f32).collect())
    }

    /// One draw of the true offsets, for this period's students and for a later cohort.
    pub fn draw(&self, seed: u64) -> [Offsets; 2] {
        let mut drawn = [self.offsets(), self.offsets()];
        for (j, appeal) in self.colleges.iter().enumerate() {
            let mut draws = Stream::seed_from_u64(derived(seed, appeal.key as usize));
            // The noise leaves the mean of the odds as it is.
            let mut noise = |variance: f64| {
                (variance.sqrt() * draws.sample::<f64, _>(StandardNormal) - variance / 2.0) as f32
            };
            let (shared, later) = (noise(appeal.shared_variance), noise(self.later_variance));
            for (kind, own) in appeal.own_variances.map(noise).into_iter().enumerate() {
                drawn[0][kind][j] += shared + own;
                drawn[1][kind][j] += shared + own + later;
            }
        }
        drawn
    }
}
