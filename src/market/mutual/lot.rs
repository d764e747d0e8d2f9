//! Shares the colleges out by lot, where the students' own tastes do not.
//!
//! The equilibrium says how many students should be shown each college, and not which. If all have
//! nearly the same log μ, all would get the same few. With Gumbel noise added, a college comes first
//! for its share μ of them. Tastes that differ do that work already, so the lot makes up only the
//! variance that they lack.

use rayon::prelude::*;

use super::{equilibrium::Equilibrium, two_sides::TwoSides};
use crate::kernels::{ABSENT, gumbel};
use crate::{error::Result, model::mean_score, random::named};

/// π² / 6
const GUMBEL_VARIANCE: f64 = 1.645;
/// On how many parts of the students the variance is measured.
const SAMPLE_PARTS: usize = 4;

/// The key of a student's lots, or of a college's.
pub fn lot_key(id: &str) -> u64 {
    named(0, id)
}

impl Equilibrium {
    /// What the lot adds to log μ of a student and a college, by their keys.
    pub fn lot_of(&self, student: u64, college: u64) -> f32 {
        if self.lot == 0.0 { 0.0 } else { self.lot * gumbel(college as u32, student) }
    }

    /// Adds the lot to one student's log μ.
    pub fn add_lots(&self, student: u64, colleges: &[u64], scores: &mut [f32]) {
        let open = scores.iter_mut().zip(colleges).filter(|x| self.lot > 0.0 && *x.0 != ABSENT);
        open.for_each(|(score, &college)| *score += self.lot_of(student, college));
    }

    /// The scale of the lot, from how far log μ differs between the students of a college, once each
    /// student's mean is taken off.
    pub(super) fn choose_lot(&self, sides: &TwoSides) -> Result<f32> {
        let parts = sides.parts.par_iter().take(SAMPLE_PARTS).map(|part| {
            let (mut sums, row) = (vec![[0f64; 3]; self.offsets.len()], &mut Vec::new());
            sides.for_each_student(part, |_, scores| {
                self.logits(scores, 0.0, row);
                let mean = mean_score(row);
                for (sums, logit) in sums.iter_mut().zip(&*row).filter(|x| *x.1 != ABSENT) {
                    let gap = f64::from(logit - mean);
                    *sums = [sums[0] + 1.0, sums[1] + gap, sums[2] + gap * gap];
                }
            })?;
            Ok(sums)
        });
        let (parts, mut squares, mut freedom) = (parts.collect::<Result<Vec<_>>>()?, 0.0, 0.0);
        for college in 0..self.offsets.len() {
            let [count, sum, square] =
                [0, 1, 2].map(|at| parts.iter().map(|x| x[college][at]).sum::<f64>());
            if count > 0.0 {
                (squares, freedom) = (squares + square - sum * sum / count, freedom + count - 1.0);
            }
        }
        let variance = if freedom > 0.0 { squares / freedom } else { GUMBEL_VARIANCE };
        Ok((1.0 - variance / GUMBEL_VARIANCE).max(0.0).sqrt() as f32)
    }
}
