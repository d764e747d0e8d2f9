//! Finds the colleges' factors b of an equilibrium, by iterative proportional fitting with
//! momentum.
//!
//! Each college's matches m and its unmatched room b² must add up to its room. Plain fitting creeps
//! where eligibility cuts a market into parts, and Nesterov's momentum, restarted whenever it
//! points uphill, takes a tenth of its steps there.

use crate::error::Result;

/// The share of its room by which a college may be out.
pub const TOLERANCE: f64 = 1e-3;

/// log x, for the x > 0 with x² + x s = 1.
pub fn log_root(log_s: f64) -> f64 {
    // Past this, the difference is lost in rounding, and s may overflow.
    if log_s > 30.0 { -log_s } else { -(log_s.exp() / 2.0).asinh() }
}

pub struct Solution {
    /// Each college's log b, which is minus infinity if it has no room.
    pub log_factors: Vec<f64>,
    pub iterations: u32,
    /// The college that is furthest from its room, and by what share of it.
    pub worst: (usize, f64),
}

/// `matches` gives each college's m under some log b. The result may not have converged.
pub fn solve(
    room: &[f64],
    max_iterations: u32,
    mut matches: impl FnMut(&[f64]) -> Result<Vec<f64>>,
) -> Result<Solution> {
    let highest = Vec::from_iter(room.iter().map(|room| room.ln() / 2.0));
    let open = Vec::from_iter((0..room.len()).filter(|&j| room[j] > 0.0));
    let (mut log_factors, mut fitted) = (highest.clone(), highest.clone());
    let (mut streak, mut iterations) = (0.0, 0);
    loop {
        let matched = matches(&log_factors)?;
        iterations += 1;
        let excess = |j: usize| matched[j] + (2.0 * log_factors[j]).exp() - room[j];
        let gaps = open.iter().map(|&j| (j, excess(j).abs() / room[j]));
        let worst = gaps.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();
        if worst.1 < TOLERANCE || iterations >= max_iterations {
            return Ok(Solution { log_factors, iterations, worst });
        }
        let before = fitted.clone();
        for &j in &open {
            fitted[j] = highest[j] + log_root(matched[j].ln() - log_factors[j] - highest[j]);
        }
        let is_uphill =
            open.iter().map(|&j| excess(j) * (fitted[j] - before[j])).sum::<f64>() > 0.0;
        streak = if is_uphill { 0.0 } else { streak + 1.0 };
        for &j in &open {
            log_factors[j] =
                highest[j].min(fitted[j] + streak / (streak + 3.0) * (fitted[j] - before[j]));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn momentum_ends_where_plain_fitting_does(
            room in vec(prop_oneof![0.2f64..9.0, Just(0.0)], 1..7), students in 1usize..12, seed: u64,
        ) {
            let odds = random_matrix(students, room.len(), seed).mapv(|x| if x < -0.4 { 0.0 } else { (4.0 * f64::from(x)).exp() });
            let root = |room: f64, s: f64| ((s * s + 4.0 * room).sqrt() - s) / 2.0;
            let sums = |b: &ndarray::Array1<f64>| odds.dot(b).mapv(|s| root(1.0, s)).dot(&odds);
            let mut plain = ndarray::Array1::ones(room.len());
            for _ in 0..3000 {
                plain = sums(&plain).iter().zip(&room).map(|(&s, &room)| root(room, s)).collect();
            }
            let matches = |logs: &[f64]| {
                let b = logs.iter().map(|x| x.exp()).collect();
                Ok((sums(&b) * b).to_vec())
            };
            let found = solve(&room, 200, matches).unwrap();
            prop_assert!(found.worst.1 < TOLERANCE);
            let each = matches(&found.log_factors).unwrap().into_iter().zip(sums(&plain) * &plain);
            prop_assert!(each.into_iter().all(|(a, b)| (a - b).abs() < 0.02));
        }
    }
}
