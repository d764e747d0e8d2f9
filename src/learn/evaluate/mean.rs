//! A mean over students, with its uncertainty.

use serde::{Deserialize, Serialize};
use statrs::distribution::{ContinuousCDF, StudentsT};

/// Past this many degrees of freedom, t is normal to three digits, and slow to work out.
const MAX_FREEDOM: u64 = 5000;

#[derive(Debug, Clone, Copy, Default, derive_more::AddAssign, Serialize, Deserialize)]
pub struct Mean {
    pub count: u64,
    sum: f64,
    squares: f64,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    /// The 95% confidence interval. A single student gives none.
    pub interval: Option<(f64, f64)>,
    pub students: u64,
}

impl FromIterator<f64> for Mean {
    fn from_iter<I: IntoIterator<Item = f64>>(values: I) -> Self {
        let mut mean = Self::default();
        values.into_iter().for_each(|value| mean.add(value));
        mean
    }
}

impl Mean {
    /// The mean of `ours` less `theirs`, student by student.
    pub fn lead(ours: &[f64], theirs: &[f64]) -> Self {
        ours.iter().zip(theirs).map(|(ours, theirs)| ours - theirs).collect()
    }

    /// NaN stands for a student who has no value.
    pub fn add(&mut self, value: f64) {
        if !value.is_nan() {
            *self += Self { count: 1, sum: value, squares: value * value };
        }
    }

    pub fn value(&self) -> f64 {
        self.sum / self.count as f64
    }

    /// s / √n, or 0 for a single student.
    pub fn standard_error(&self) -> f64 {
        self.error().map_or(0.0, |error| error.0)
    }

    /// The mean in standard deviations, m / s, which does not depend on the values' unit.
    pub fn size(&self) -> f64 {
        self.value() / (self.standard_error() * (self.count as f64).sqrt())
    }

    /// s / √n, and the distribution of the mean's error in that unit.
    fn error(&self) -> Option<(f64, StudentsT)> {
        let freedom = self.count.saturating_sub(1);
        let t = StudentsT::new(0.0, 1.0, freedom.min(MAX_FREEDOM) as f64).ok()?;
        let variance = (self.squares - self.sum * self.value()).max(0.0) / freedom as f64;
        Some(((variance / self.count as f64).sqrt(), t))
    }

    /// The mean, less this many standard errors. Differences that are only rounding give 0.
    pub fn lower_bound(&self, standard_errors: f64) -> f64 {
        let value = self.value() - standard_errors * self.standard_error();
        if value.abs() < 1e-6 { 0.0 } else { value }
    }

    /// m ± t · s / √n
    pub fn estimate(&self) -> Estimate {
        let value = self.value();
        let margin = self.error().map(|(error, t)| t.inverse_cdf(0.975) * error);
        Estimate { value, interval: margin.map(|x| (value - x, value + x)), students: self.count }
    }

    /// Wilson's interval, for the n' coin tosses that would give the same error: m (1 − m) / n' =
    /// s² / n. Most students score 0 and a few score much, and a symmetric interval then misses too
    /// often.
    pub fn estimate_of_share(&self) -> Estimate {
        let m = self.value().clamp(0.0, 1.0);
        let interval = self.error().map(|(error, t)| {
            let spread = m * (1.0 - m);
            let per_toss =
                if spread < 1e-12 { 1.0 / self.count as f64 } else { error * error / spread };
            let q = t.inverse_cdf(0.975).powi(2) * per_toss;
            let (centre, margin) = (m + q / 2.0, (q * spread + q * q / 4.0).sqrt());
            let [low, high] = [centre - margin, centre + margin].map(|end| end / (1.0 + q));
            (low.clamp(0.0, m), high.clamp(m, 1.0))
        });
        Estimate { value: m, interval, students: self.count }
    }

    /// The two-sided t-test of a true mean of 0.
    pub fn p_value(&self) -> Option<f64> {
        self.error().map(|(error, t)| match self.value().abs() {
            // A mean this small is the rounding error in differences of equal values.
            ..1e-12 => 1.0,
            size => 2.0 * t.cdf(-size / error),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(values: &[f64]) -> Mean {
        values.iter().copied().collect()
    }

    #[test]
    fn the_test_and_its_interval_are_students() {
        // The extra hours of sleep in Student (1908): t = 4.0621 on 9 degrees of freedom.
        let mean = of(&[1.2, 2.4, 1.3, 1.3, 0.0, f64::NAN, 1.0, 1.8, 0.8, 4.6, 1.4]);
        let (low, high) = mean.estimate().interval.unwrap();
        assert!((low - 0.70011).abs() < 1e-5 && (high - 2.45989).abs() < 1e-5);
        assert!((mean.p_value().unwrap() - 0.002833).abs() < 1e-6);
    }

    #[test]
    fn no_success_still_leaves_room_and_one_student_has_no_interval() {
        let (low, high) = of(&[0.0; 30]).estimate_of_share().interval.unwrap();
        assert!(low == 0.0 && (0.1..0.13).contains(&high));
        assert!(of(&[0.3]).estimate_of_share().interval.is_none());
        assert_eq!([[0.0; 3], [1.0; 3]].map(|x| of(&x).p_value()), [Some(1.0), Some(0.0)]);
    }
}
