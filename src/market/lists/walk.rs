//! The logits of the next choice, kept up as a list grows: the scaled score, the college's offset,
//! the mean of the earlier choices' rows of context, and the last choice's.

use ndarray::ArrayView2;

use crate::kernels::{ABSENT, noisy_best, vectorized};
use crate::model::ListWeights;

/// Working space for one list at a time.
#[derive(Default)]
pub struct Walk {
    /// How many choices have been made.
    pub position: usize,
    sum: Vec<f32>,
    context: Vec<f32>,
    pub logits: Vec<f32>,
    bounds: Vec<f32>,
}

impl Walk {
    pub fn start(&mut self, colleges: usize) {
        self.position = 0;
        for row in [&mut self.sum, &mut self.context] {
            row.clear();
            row.resize(colleges, 0.0);
        }
        self.logits.resize(colleges, 0.0);
    }

    /// Keeps a college from being chosen from now on.
    pub fn exclude(&mut self, college: usize) {
        (self.sum[college], self.context[college]) = (ABSENT, ABSENT);
    }

    /// Moves to the next position. `rows` are the two rows of context of the choice just made.
    pub fn advance(&mut self, rows: ArrayView2<f32>) {
        self.position += 1;
        let share = 1.0 / self.position as f32;
        let (of_mean, of_last) = rows.to_slice().expect("row-major").split_at(self.sum.len());
        let cells = self.sum.iter_mut().zip(&mut self.context).zip(of_mean).zip(of_last);
        vectorized(
            #[inline(always)]
            || {
                for (((sum, context), of_mean), of_last) in cells {
                    *sum += of_mean;
                    *context = share * *sum + of_last;
                }
            },
        );
    }

    /// `offsets` are for a first choice, and for a later one.
    pub fn set_logits(&mut self, weights: &ListWeights, scores: &[f32], offsets: &[Vec<f32>; 2]) {
        let (scale, offsets) = (weights.score_scale(self.position), &offsets[self.position.min(1)]);
        let cells = self.logits.iter_mut().zip(scores).zip(offsets).zip(&self.context);
        vectorized(
            #[inline(always)]
            || {
                for (((logit, score), offset), context) in cells {
                    *logit = scale * score + offset + context;
                }
            },
        );
    }

    /// The college whose logit is the largest under the noise of `seed`, and that noisy logit.
    pub fn best(&mut self, keys: &[u32], seed: u64) -> Option<(usize, f32)> {
        noisy_best(&self.logits, keys, seed, &mut self.bounds)
    }
}
