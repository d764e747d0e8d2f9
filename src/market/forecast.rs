//! Forecasts of first choices and applicants, with their intervals.

use serde::{Deserialize, Serialize};
use statrs::distribution::{DiscreteCDF, NegativeBinomial};

use super::lists::Appeal;

const TAILS: [f64; 2] = [0.05, 0.95];
/// A chance that is within this of 1 is a certainty with errors of rounding.
const SURE: f64 = 1e-4;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CountForecast {
    pub mean: f64,
    /// The 90% interval.
    pub interval: [f64; 2],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Forecast {
    /// How many students have no list.
    pub waiting: u64,
    pub first_choices: Vec<CountForecast>,
    pub applicants: Vec<CountForecast>,
}

impl Forecast {
    /// `expected` has each college's expected number of first choices, and of later choices. Then come the
    /// sums of the students' squared chances to put it first, and to list it.
    pub fn new(waiting: u64, expected: &[[f64; 4]], appeals: &[Appeal]) -> Self {
        let count = |means: &[f64], squares: f64, appeal: &Appeal| {
            let mean: f64 = means.iter().sum();
            let parts = means.iter().zip(appeal.own_variances);
            let own = parts.map(|(part, variance)| (part / mean).powi(2) * variance.exp_m1());
            let variance = own.sum::<f64>() + appeal.shared_variance.exp_m1();
            count_forecast(mean, variance, squares, waiting as f64)
        };
        let counts = |kinds: usize| {
            expected
                .iter()
                .zip(appeals)
                .map(|(x, appeal)| count(&x[..kinds], x[1 + kinds], appeal))
                .collect()
        };
        Self { waiting, first_choices: counts(1), applicants: counts(2) }
    }
}

/// A Poisson count whose own mean is uncertain, by `variance` times its square, is negative
/// binomial. Students who are nearly sure to apply vary less than that, and the sum of the `squares`
/// of their chances says how sure they are.
fn count_forecast(mean: f64, variance: f64, squares: f64, most: f64) -> CountForecast {
    // The least that the squares can be is where all students have the same chance.
    let squares = squares.max(mean * mean / most);
    let doubt = 1.0 - (squares / mean).clamp(0.0, 1.0);
    if doubt < SURE && mean >= 0.5 {
        let mean = mean.round().min(most);
        return CountForecast { mean, interval: [mean; 2] };
    }
    let (mean, shape) = (mean.min(most), variance.recip());
    let counts = NegativeBinomial::new(shape, shape / (shape + mean)).ok().filter(|_| mean > 1e-9);
    let narrowed = |end: f64| (mean + doubt.sqrt() * (end - mean)).round();
    let [low, high] =
        TAILS.map(|tail| counts.map_or(0.0, |counts| narrowed(counts.inverse_cdf(tail) as f64)));
    CountForecast { mean, interval: [low.min(mean.floor()), high.max(mean.ceil()).min(most)] }
}
