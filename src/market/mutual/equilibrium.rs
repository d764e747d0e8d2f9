//! The matching equilibrium with transferable utility (Choo and Siow, 2006).
//!
//! Let p and q be the logs of how many times likelier than at random each side is to choose the
//! other, or else the logs of their chances of a yes. The student's share of a match with the college
//! is then μᵢⱼ = aᵢ bⱼ exp((pᵢⱼ + qᵢⱼ) / 2β). A student is unmatched with the share aᵢ², and bⱼ² of
//! a college's room stays empty.

use ndarray::aview1;
use rayon::prelude::*;

use super::solver::{TOLERANCE, log_root, solve};
use super::{normaliser::Normaliser, two_sides::StudentPart, two_sides::TwoSides};
use crate::error::{Result, bail};
use crate::kernels::{ABSENT, softmax, vectorized};
use crate::monitor::Monitor;

/// 1 / 2β. On simulated markets of several shapes, matches rise until β falls to about a third.
const SHARPNESS: f32 = 1.5;
/// How many parts' sums are held at once.
const WINDOW: usize = 64;

#[derive(Clone, Default)]
pub struct Equilibrium {
    /// The factors that turn the students' scores, and the colleges' scores, into logits.
    pub scales: [f32; 2],
    pub sharpness: f32,
    /// Each college's log b, less its own part of q / 2β. It is minus infinity if it has no room.
    pub offsets: Vec<f32>,
    /// Where p and q are the logs of chances of a yes, the level of each college's chances.
    pub levels: Option<Vec<f32>>,
    /// The scale of the lot that is added to log μ.
    pub lot: f32,
    /// The room of a college whose capacity is not given.
    pub usual_room: f64,
}

/// What one student brings to log μ with any college.
#[derive(Clone, Copy, Default)]
pub struct StudentFactor {
    /// log a, less the student's own part of p / 2β.
    pub offset: f32,
    /// The level of their chances of a yes, where the equilibrium rests on those.
    pub level: f32,
}

impl Equilibrium {
    /// Returns the equilibrium, and the number of iterations that it took.
    pub(super) fn find(
        sides: &TwoSides,
        room: &[f64],
        max_iterations: u32,
        monitor: &Monitor,
    ) -> Result<(Self, u32)> {
        let under = |log_factors: &[f64]| {
            let each = log_factors.iter().zip(&sides.college_normalisers);
            let offsets =
                each.map(|(&x, college)| x as f32 - SHARPNESS * college.log_mean).collect();
            let levels = sides.college_levels.clone();
            Self { scales: sides.scales, sharpness: SHARPNESS, offsets, levels, ..Self::default() }
        };
        let solution = solve(room, max_iterations, |log_factors| {
            let (equilibrium, mut totals) = (under(log_factors), vec![0.0; room.len()]);
            for window in sides.parts.chunks(WINDOW) {
                let sums = window.par_iter().with_max_len(1).map(|part| {
                    monitor.check_cancelled().and_then(|()| equilibrium.matches(sides, part))
                });
                // Summed in the parts' order, so that threads change no bit.
                for sums in sums.collect::<Result<Vec<_>>>()? {
                    totals.iter_mut().zip(sums).for_each(|(total, sum)| *total += f64::from(sum));
                }
            }
            monitor.advance(max_iterations as usize);
            Ok(totals)
        })?;
        let (college, gap) = solution.worst;
        if gap.is_nan() || gap >= TOLERANCE {
            let (id, percent) = (&sides.cohort.latest_colleges().ids.texts[college], 100.0 * gap);
            bail!(
                "the equilibrium of [mutual] did not converge in {max_iterations} iteration(s): the \
                 matches of college `{id:.80}` are still {percent:.1}% from its room. It is slow where \
                 few pairs are open or the scores are very sharp; raise `mutual.max_iterations`"
            );
        }
        Ok((under(&solution.log_factors), solution.iterations))
    }

    /// Fills `out` with log (μ / a). `log_mean` is that of the student's [`Normaliser`].
    pub(super) fn logits(&self, [own, theirs]: [&[f32]; 2], log_mean: f32, out: &mut Vec<f32>) {
        let [first, second] = self.scales.map(|x| x * self.sharpness);
        let shift = self.sharpness * log_mean;
        out.resize(own.len(), 0.0);
        let cells = out.iter_mut().zip(own).zip(theirs).zip(&self.offsets);
        vectorized(
            #[inline(always)]
            || {
                for (((out, own), theirs), offset) in cells {
                    *out = (first * own - shift) + (second * theirs + offset);
                }
            },
        );
    }

    /// Σ μ over a part's students, for each college.
    fn matches(&self, sides: &TwoSides, part: &StudentPart) -> Result<Vec<f32>> {
        let (mut sums, row) = (ndarray::Array1::zeros(self.offsets.len()), &mut Vec::new());
        sides.for_each_student(part, |student, scores| {
            self.logits(scores, part.normalisers[student].log_mean, row);
            let log_sum = f64::from(softmax(row));
            sums.scaled_add((log_sum + log_root(log_sum)).exp() as f32, &aview1(row));
        })?;
        Ok(sums.to_vec())
    }

    /// Fills `out` with one student's log μ, from their scores of the colleges and the colleges'
    /// scores of them, and returns their [offset](StudentFactor::offset). A new student changes no
    /// college's factor. `scratch` is working space.
    pub fn scores(&self, scores: [&[f32]; 2], out: &mut Vec<f32>, scratch: &mut Vec<f32>) -> f32 {
        let log_mean = self.log_mean(scores[0], 0, scratch);
        self.logits(scores, log_mean, out);
        scratch.clone_from(out);
        let log_sum = softmax(scratch);
        let log_factor = if log_sum == ABSENT { 0.0 } else { log_root(log_sum.into()) as f32 };
        out.iter_mut().for_each(|score| *score += log_factor);
        log_factor - self.sharpness * log_mean
    }

    /// What is taken off a chooser's logits, on `side` 0 or 1, to give p or q.
    fn log_mean(&self, scores: &[f32], side: usize, scratch: &mut Vec<f32>) -> f32 {
        match self.levels {
            Some(_) => 0.0,
            None => Normaliser::of(scores, self.scales[side], scratch).log_mean,
        }
    }

    /// log μ of each of `students` with one college, less the college's offset, from their scores
    /// of it and its scores of them.
    pub fn of_college(&self, [own, theirs]: [&[f32]; 2], students: &[StudentFactor]) -> Vec<f32> {
        let [first, second] = self.scales.map(|x| x * self.sharpness);
        let cells = own.iter().zip(theirs).zip(students);
        cells
            .map(|((own, theirs), student)| student.offset + first * own + second * theirs)
            .collect()
    }

    /// The chance of a yes from both that lies behind a pair's log μ, if the equilibrium rests on that.
    pub fn chance_behind(&self, score: f32, student: StudentFactor, college: usize) -> Option<f32> {
        let logs = (score - student.offset - self.offsets[college]) / self.sharpness;
        self.levels.as_ref().map(|_| logs.exp().min(1.0))
    }

    /// The offset at which a college fills its `room`, while no student's factor moves. `logits` are
    /// those of [`of_college`](Self::of_college), and `theirs` the college's scores of everyone.
    pub fn offset_of(&self, mut logits: Vec<f32>, theirs: &[f32], room: f64) -> f32 {
        let own_part = self.sharpness * self.log_mean(theirs, 1, &mut Vec::new());
        let (log_sum, highest) = (f64::from(softmax(&mut logits) - own_part), room.ln() / 2.0);
        (highest + log_root(log_sum - highest)) as f32 - own_part
    }
}
