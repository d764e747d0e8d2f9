//! Ends a long training once it has stopped paying. Progress is counted in students seen, so a large
//! cohort can stop within its first epoch.

use super::stats::TrainingStats;

/// Training has stopped paying once doubling it gains less than this share of the validation NDCG.
pub const MIN_GAIN: f64 = 0.01;
/// A training has cost too little to be worth ending until it has seen so many students and scores.
const MIN_STUDENTS: usize = 50_000;
const MIN_SCORES: u64 = 50_000_000;
/// Parts of an epoch differ in size, so "twice as many" is taken this loosely.
const DOUBLE: f64 = 1.9;

pub struct GainChecks {
    /// The number of students seen at each check, and the validation NDCG there.
    checks: Vec<(usize, f64)>,
    /// The fewest students after whom training may end.
    least: usize,
}

impl GainChecks {
    pub fn new(stats: &TrainingStats) -> Self {
        let students = MIN_SCORES * stats.students as u64 / stats.open.max(1);
        Self { checks: Vec::new(), least: MIN_STUDENTS.max(students as usize) }
    }

    pub fn add(&mut self, seen: usize, ndcg: Option<f64>) {
        self.checks.extend(ndcg.map(|ndcg| (seen, ndcg)));
    }

    /// Whether a check is due within an epoch of so many `students`.
    pub fn is_due(&self, seen: usize, students: usize) -> bool {
        let last = self.checks.last().map_or(self.least / 2, |check| check.0);
        seen as f64 >= DOUBLE * last as f64 && 4 * seen <= 3 * students
    }

    pub fn have_ended(&self) -> bool {
        let Some(&(seen, _)) = self.checks.last().filter(|check| check.0 >= self.least) else {
            return false;
        };
        let best = |most: f64| {
            self.checks.iter().filter(|x| x.0 as f64 <= most).map(|x| x.1).reduce(f64::max)
        };
        let bar = best(seen as f64 / DOUBLE).map(|earlier| earlier * (1.0 + MIN_GAIN));
        best(seen as f64) < bar
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// How many students are seen of an epoch of a million, where the NDCG follows `curve`.
    fn seen(colleges: u64, curve: impl Fn(f64) -> f64) -> usize {
        let mut gains =
            GainChecks::new(&TrainingStats { students: 1, open: colleges, ..Default::default() });
        let stop = (1..=100).map(|part| part * 10_000).find(|&seen| {
            gains.add(seen, gains.is_due(seen, 1_000_000).then(|| curve(seen as f64)));
            gains.have_ended()
        });
        stop.unwrap_or(1_000_000)
    }

    #[test]
    fn training_ends_at_the_first_doubling_that_gains_little() {
        assert_eq!(seen(2000, |_| 0.2), 100_000);
        assert_eq!(seen(2000, |seen| 0.2 - 300.0 / seen), 190_000);
        assert_eq!(seen(200, |_| 0.2), 460_000);
        assert_eq!(seen(2000, f64::ln), 1_000_000);
    }
}
