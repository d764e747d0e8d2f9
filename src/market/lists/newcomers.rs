//! How a college with no history will fare against what its profile says, judged by how the known
//! colleges did against theirs, and by their seats.

use crate::model::ChoiceCounts;

/// The variance of the log of a profile's error, where no known college shows it: a profile alone
/// may be out by a factor of two or more.
const USUAL_VARIANCE: f64 = 0.5;
/// How many colleges [`USUAL_VARIANCE`] counts as. The errors on a few known colleges understate
/// the error on a new one.
const USUAL_WEIGHT: f64 = 10.0;
/// What is added to each count, since a count may be 0.
const SMOOTHING: f64 = 1.0;

/// A regression of the log of chosen over expected on the log of the seats.
#[derive(Clone, Copy)]
struct Regression {
    /// The intercepts for first choices and for later choices.
    levels: [f64; 2],
    slope: f64,
    usual_size: f64,
    largest_size: f64,
    variance: f64,
}

impl Regression {
    fn fit(colleges: &[(ChoiceCounts, f64)]) -> Self {
        let count = colleges.len() as f64;
        let ratio =
            |chosen: f64, expected: f64| ((chosen + SMOOTHING) / (expected + SMOOTHING)).ln();
        let error = |x: &ChoiceCounts| ratio(x.chosen.iter().sum(), x.by_profile.iter().sum());
        let mean = |of: &dyn Fn(&(ChoiceCounts, f64)) -> f64| {
            colleges.iter().map(of).sum::<f64>() / count.max(1.0)
        };
        let (usual_size, usual_error) = (mean(&|x| x.1), mean(&|x| error(&x.0)));
        let spread = mean(&|x| (x.1 - usual_size).powi(2)) + 1.0 / count.max(1.0);
        let slope = (mean(&|x| (x.1 - usual_size) * error(&x.0)) / spread).clamp(0.0, 1.0);
        let residual = mean(&|x| (error(&x.0) - usual_error - slope * (x.1 - usual_size)).powi(2));
        // The levels make the known colleges' totals come out right.
        let levels = [0, 1].map(|kind| {
            let expected = mean(&|x| x.0.by_profile[kind] * (slope * (x.1 - usual_size)).exp());
            ratio(count * mean(&|x| x.0.chosen[kind]), count * expected)
        });
        Self {
            levels,
            slope,
            usual_size,
            largest_size: colleges.iter().map(|x| x.1).fold(0.0, f64::max),
            variance: (count * residual + USUAL_WEIGHT * USUAL_VARIANCE) / (count + USUAL_WEIGHT),
        }
    }
}

pub struct Newcomers {
    with_seats: Option<Regression>,
    without_seats: Regression,
}

impl Newcomers {
    /// `colleges` has each known college's counts and its seats, which are NaN where unknown.
    pub fn fit(colleges: &[(ChoiceCounts, f64)]) -> Self {
        let sized =
            Vec::from_iter(colleges.iter().filter(|x| !x.1.is_nan()).map(|x| (x.0, x.1.ln_1p())));
        Self {
            with_seats: (!sized.is_empty()).then(|| Regression::fit(&sized)),
            without_seats: Regression::fit(&Vec::from_iter(colleges.iter().map(|x| (x.0, 0.0)))),
        }
    }

    /// The logs of the mean factors on first and later choices, and the variance of their logs.
    pub fn forecast(&self, seats: f64) -> ([f64; 2], f64) {
        let fit = self.with_seats.filter(|_| !seats.is_nan()).unwrap_or(self.without_seats);
        let size = seats.ln_1p().min(fit.largest_size) - fit.usual_size;
        (fit.levels.map(|level| level + fit.slope * size), fit.variance)
    }
}
