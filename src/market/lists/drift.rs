//! Follows each college's appeal from period to period, and measures how fast it drifts.
//!
//! A count is Poisson around the expected one times a factor, whose distribution is Gamma. Each
//! period's counts narrow that, and each step to the next period widens it by the drift.

use foldhash::HashMap;
use statrs::function::gamma::ln_gamma;

use crate::model::PeriodCounts;

/// The standard deviation of a college's log appeal from one period to the next, where no two
/// periods show it.
const USUAL_DRIFT: f64 = 0.1;

/// What is known of the factor on one college's first choices, or on its later ones.
#[derive(Clone, Copy)]
pub struct Factor {
    pub mean: f64,
    /// The variance divided by the square of the mean.
    pub variance: f64,
    /// The part of the variance that is due to drift, which both kinds of choice share.
    pub drifted: f64,
}

impl Factor {
    /// The prior. It is wide, since the model learned each college's appeal from these same lists.
    const UNSEEN: Self = Self { mean: 1.0, variance: 0.25, drifted: 0.0 };

    fn drift(&mut self, variance: f64) {
        self.variance += variance;
        self.drifted += variance;
    }

    fn observe(&mut self, chosen: f64, expected: f64) {
        let shape = 1.0 / self.variance;
        self.mean = (shape + chosen) / (shape / self.mean + expected);
        self.variance = 1.0 / (shape + chosen);
        self.drifted *= (shape * self.variance).powi(2);
    }

    /// The log-likelihood of a negative binomial count, less the terms that do not depend on the
    /// factor.
    fn log_likelihood(&self, chosen: f64, expected: f64) -> f64 {
        let (shape, rate) = (1.0 / self.variance, 1.0 / (self.variance * self.mean));
        ln_gamma(shape + chosen) - ln_gamma(shape) + shape * rate.ln()
            - (shape + chosen) * (rate + expected).ln()
    }
}

/// Each college's factors in the last period, by id, and how likely each period's counts were when
/// forecast from those before it.
pub fn follow(periods: &[PeriodCounts], drift: f64) -> (HashMap<&str, [Factor; 2]>, f64) {
    let (mut colleges, mut likelihood) = (HashMap::<_, [Factor; 2]>::default(), 0.0);
    for period in periods {
        colleges.values_mut().flatten().for_each(|factor| factor.drift(drift * drift));
        for (id, counts) in &period.colleges {
            let was_seen = colleges.contains_key(id.as_str());
            let factors = colleges.entry(id.as_str()).or_insert([Factor::UNSEEN; 2]);
            for (kind, factor) in factors.iter_mut().enumerate() {
                let (chosen, expected) = (counts.chosen[kind], counts.expected[kind]);
                likelihood += if was_seen { factor.log_likelihood(chosen, expected) } else { 0.0 };
                factor.observe(chosen, expected);
            }
        }
    }
    (colleges, likelihood)
}

/// The standard deviation of a college's log appeal from one period to the next.
#[derive(Clone, Copy)]
pub struct AppealDrift {
    pub likeliest: f64,
    /// The drift under which 90% intervals are as wide as under all the drifts that may be true.
    pub for_intervals: f64,
}

/// The drift that best explains the periods. With few counts it stays near [`USUAL_DRIFT`].
pub fn measure_drift(periods: &[PeriodCounts]) -> AppealDrift {
    // A normal variable whose log scale has the variance v has a 90% range about e^(0.66 v) times as wide.
    let drift = |mean: f64, variance: f64| AppealDrift {
        likeliest: USUAL_DRIFT * mean.exp(),
        for_intervals: USUAL_DRIFT * (mean + 0.66 * variance).exp(),
    };
    if periods.iter().filter(|period| period.lists > 0).count() < 2 {
        return drift(0.0, 1.0);
    }
    // A grid of log (drift / usual drift), whose prior is standard normal.
    let grid = Vec::from_iter((-15..=15).map(|step| f64::from(step) / 5.0));
    let fits =
        Vec::from_iter(grid.iter().map(|x| follow(periods, USUAL_DRIFT * x.exp()).1 - x * x / 2.0));
    let best = fits.iter().copied().fold(f64::MIN, f64::max);
    let weights = || fits.iter().map(|fit| (fit - best).exp());
    let moment =
        |power| weights().zip(&grid).map(|(weight, x)| weight * x.powi(power)).sum::<f64>();
    let mean = moment(1) / moment(0);
    drift(mean, moment(2) / moment(0) - mean * mean)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::{Poisson, StandardNormal};

    use super::*;
    use crate::{model::ChoiceCounts, random::stream};

    #[test]
    fn the_drift_that_made_the_counts_is_found() {
        for drift in [0.0, 0.1, 0.3] {
            let (draws, mut appeals) = (&mut stream(0, "", 0), [1f64; 300]);
            let periods = [(); 3].map(|()| {
                let colleges = appeals.iter_mut().enumerate().map(|(id, appeal)| {
                    *appeal *= (drift * draws.sample::<f64, _>(StandardNormal)).exp();
                    let expected = [200.0, 600.0];
                    let chosen = expected.map(|x| draws.sample(Poisson::new(x * *appeal).unwrap()));
                    (id.to_string(), ChoiceCounts { chosen, expected, by_profile: expected })
                });
                PeriodCounts { lists: 1, colleges: colleges.collect() }
            });
            assert!((measure_drift(&periods).likeliest - drift).abs() < 0.025, "{drift}");
            assert_eq!(measure_drift(&periods[..1]).likeliest, USUAL_DRIFT);
        }
    }
}
