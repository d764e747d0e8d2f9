//! Shares the colleges out by lot, where the students' own tastes do not.
//!
//! The equilibrium says how many students should be shown each college, and not which. If all have
//! nearly the same log μ, all would get the same few. With Gumbel noise of scale 1 added, a college
//! comes first for its share μ of them. Tastes that differ do that work better, so the scale is the
//! one from which the models expect the most matches.

use rayon::prelude::*;

use super::effect::{Approach, READ, expected_matches};
use super::{equilibrium::Equilibrium, two_sides::TwoSides};
use crate::kernels::{ABSENT, gumbel, top_k};
use crate::{error::Result, monitor::Monitor, random::named};

const SCALES: [f32; 5] = [0.0, 0.125, 0.25, 0.5, 1.0];
/// A scale that is expected to give this share of the most matches is as good as the best.
const AS_GOOD: f64 = 0.995;
/// On how many parts of the students the scales are tried.
const SAMPLE_PARTS: usize = 32;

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

    /// The scale of the lot. `keys` are the students' and the colleges'.
    pub(super) fn choose_lot(
        &self,
        sides: &TwoSides,
        (keys, seats): (&[Vec<u64>; 2], &[f64]),
        list_lengths: [f32; 2],
        monitor: &Monitor,
    ) -> Result<f32> {
        let sample = &sides.parts[..sides.parts.len().min(SAMPLE_PARTS)];
        let parts = sample.par_iter().map(|part| {
            monitor.check_cancelled()?;
            let (mut approaches, mut best) = (SCALES.map(|_| Vec::<Approach>::new()), Vec::new());
            let [mut logits, mut lots, mut scores] = [(); 3].map(|()| Vec::new());
            sides.for_each_student(part, |row, both| {
                self.logits(both, 0.0, &mut logits);
                lots.clear();
                lots.extend(
                    keys[1]
                        .iter()
                        .map(|&college| gumbel(college as u32, keys[0][part.start + row])),
                );
                for (approaches, scale) in approaches.iter_mut().zip(SCALES) {
                    scores.clear();
                    scores.extend(logits.iter().zip(&lots).map(|(logit, lot)| logit + scale * lot));
                    top_k(&scores, READ.min(scores.len()), &mut best);
                    approaches.extend(sides.approaches(
                        part.normalisers[row],
                        both,
                        &best,
                        list_lengths,
                    ));
                }
            })?;
            Ok(approaches)
        });
        let parts = parts.collect::<Result<Vec<_>>>()?;
        let students: usize = sample.iter().map(|part| part.normalisers.len()).sum();
        let seats =
            Vec::from_iter(seats.iter().map(|x| x * students as f64 / keys[0].len() as f64));
        let of_scale = |at: usize| Vec::from_iter(parts.iter().flat_map(|part| &part[at]).copied());
        let matches =
            Vec::from_iter((0..SCALES.len()).map(|at| expected_matches(of_scale(at), &seats)));
        let least = AS_GOOD * matches.iter().copied().fold(0.0, f64::max);
        // A lot is drawn only where it helps, and is then the widest that does as well.
        let widest = matches.iter().rposition(|&matches| matches >= least);
        Ok(widest.filter(|_| matches[0] < least).map_or(0.0, |at| SCALES[at]))
    }
}
