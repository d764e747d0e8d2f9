//! Forecasts of first choices and applicants: summed choice probabilities, corrected for each
//! college by how the students with lists did choose.

use serde::{Deserialize, Serialize};
use statrs::distribution::{DiscreteCDF, NegativeBinomial};
use statrs::function::gamma::ln_gamma;

use crate::cohort::{Choice, split_first_place};
use crate::index::CollegeIndex;

/// The Gamma shape for a college that no student with a list could choose: its profile alone may be out by a
/// factor of two or more.
const NEW_COLLEGE_SHAPE: f64 = 2.0;
const TAILS: [f64; 2] = [0.05, 0.95];

/// Sums for each college.
#[derive(Clone, Default)]
pub struct DemandCounts {
    /// The summed chances of students with a list, and of those without.
    expected: [Vec<f64>; 2],
    /// First choices, a tie sharing one; and applicants.
    stated: [Vec<f64>; 2],
    /// How many lists have each length; at 0, the students without.
    lengths: Vec<u64>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct CountForecast {
    pub mean: f64,
    /// At 90%.
    pub interval: [f64; 2],
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Forecast {
    /// The factor on scores before their softmax.
    pub inverse_temperature: f32,
    /// The factor on each college's chance to be a first choice.
    pub corrections: Vec<f32>,
    /// The length of a list where nobody has stated one.
    pub usual_length: usize,
    /// How many lists have each length; at 0, the students who are forecast.
    pub lengths: Vec<u64>,
    pub first_choices: Vec<CountForecast>,
    pub applicants: Vec<CountForecast>,
}

impl DemandCounts {
    pub fn new(colleges: usize) -> Self {
        let zeros = [(); 2].map(|()| vec![0.0; colleges]);
        Self { expected: zeros.clone(), stated: zeros, lengths: vec![0] }
    }

    pub fn add(&mut self, chances: &[f32], list: &[Choice]) {
        let expected = &mut self.expected[usize::from(list.is_empty())];
        expected.iter_mut().zip(chances).for_each(|(sum, &chance)| *sum += f64::from(chance));
        let firsts = split_first_place(list).0;
        firsts.iter().for_each(|x| self.stated[0][x.college] += 1.0 / firsts.len() as f64);
        list.iter().for_each(|x| self.stated[1][x.college] += 1.0);
        self.lengths.resize(self.lengths.len().max(list.len() + 1), 0);
        self.lengths[list.len()] += 1;
    }

    /// `positions` gives each of the other's colleges among these, if it is one.
    pub fn merge(
        &mut self,
        other: &Self,
        positions: impl Iterator<Item = Option<CollegeIndex>> + Clone,
    ) {
        let ours = self.expected.iter_mut().chain(&mut self.stated);
        for (ours, theirs) in ours.zip(other.expected.iter().chain(&other.stated)) {
            let terms = positions.clone().zip(theirs).filter_map(|(at, term)| Some((at?, term)));
            terms.for_each(|(at, term)| ours[at] += term);
        }
        self.lengths.resize(self.lengths.len().max(other.lengths.len()), 0);
        self.lengths.iter_mut().zip(&other.lengths).for_each(|(sum, count)| *sum += count);
    }

    /// `usual_length` stands in where nobody has a list.
    pub fn forecast(self, inverse_temperature: f32, usual_length: usize) -> Forecast {
        let ([known, unknown], students) = (&self.expected, self.lengths[0] as f64);
        let lists = self.lengths[1..].iter().sum::<u64>() as f64;
        let choices =
            self.lengths.iter().zip(0..).map(|(count, length)| count * length).sum::<u64>() as f64;
        let length = if lists > 0.0 { choices / lists } else { usual_length as f64 };
        let scaled = |stated: &[f64], each: f64| {
            let known: Vec<_> = known.iter().map(|expected| expected * each).collect();
            let mut posteriors = corrections(stated, &known);
            // Each student still makes as many choices.
            let counts = posteriors.iter().zip(unknown).map(|(x, sum)| x.0 * sum).collect();
            let scale =
                scale_to(each * unknown.iter().sum::<f64>(), counts, students).unwrap_or(each);
            posteriors.iter_mut().for_each(|x| x.0 *= scale);
            posteriors
        };
        let first_choices = scaled(&self.stated[0], 1.0);
        let mut applicants = scaled(&self.stated[1], length);
        applicants.iter_mut().zip(&first_choices).for_each(|(all, x)| all.0 = all.0.max(x.0));
        let count = |(x, sum): (&(f64, f64), &f64)| count_forecast(x.0 * sum, x.1, students);
        let forecasts = |all: &[_]| all.iter().zip(unknown).map(count).collect();
        Forecast {
            inverse_temperature,
            corrections: first_choices.iter().map(|x| x.0 as f32).collect(),
            first_choices: forecasts(&first_choices),
            applicants: forecasts(&applicants),
            usual_length,
            lengths: self.lengths,
        }
    }
}

/// The factor by which `counts` add up to `total` when each is cut off at `most`; none if all are 0.
fn scale_to(total: f64, mut counts: Vec<f64>, most: f64) -> Option<f64> {
    counts.retain(|&count| count > 0.0);
    counts.sort_unstable_by(|a, b| b.total_cmp(a));
    // Cutting off the largest raises the factor for the rest, for as long as it is over the limit.
    let factor = |cut: usize| (total - cut as f64 * most) / counts[cut..].iter().sum::<f64>();
    let last = counts.len().checked_sub(1)?;
    Some(factor((0..last).find(|&cut| factor(cut) * counts[cut] <= most).unwrap_or(last)))
}

/// A college's count o is Poisson around its expected e times a factor, which is Gamma with mean 1
/// and the shape a that fits all colleges best. Returns each factor's posterior mean,
/// (o + a) / (e + a), and its shape, o + a.
fn corrections(observed: &[f64], expected: &[f64]) -> Vec<(f64, f64)> {
    let counts = || observed.iter().zip(expected);
    let fit = |a: f64| -> f64 {
        let term =
            |o: f64, e: f64| ln_gamma(o + a) - ln_gamma(a) + a * a.ln() - (o + a) * (e + a).ln();
        counts().map(|(&o, &e)| term(o, e)).sum()
    };
    let shapes = (-2..=14).map(|step| (f64::from(step) / 2.0).exp2()).map(|a| (fit(a), a));
    let shape = shapes.max_by(|a, b| a.0.total_cmp(&b.0)).expect("a fixed grid").1;
    let posterior = |(&o, &e): (&f64, &f64)| match e > 0.0 {
        true => ((o + shape) / (e + shape), o + shape),
        false => (1.0, NEW_COLLEGE_SHAPE),
    };
    counts().map(posterior).collect()
}

/// A Poisson count whose own mean is uncertain is negative binomial.
fn count_forecast(mean: f64, shape: f64, most: f64) -> CountForecast {
    let mean = mean.min(most);
    let counts = NegativeBinomial::new(shape, shape / (shape + mean)).ok().filter(|_| mean > 1e-9);
    let [low, high] =
        TAILS.map(|tail| counts.map_or(0.0, |counts| counts.inverse_cdf(tail) as f64));
    CountForecast { mean, interval: [low.min(mean.floor()), high.max(mean.ceil()).min(most)] }
}
