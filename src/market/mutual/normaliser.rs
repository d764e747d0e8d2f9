//! What turns one chooser's scores into chances.

use crate::kernels::{ABSENT, softmax, vectorized};

#[derive(Clone, Copy, Default)]
pub struct Normaliser {
    /// The log of the mean of e^(scale · score), over the options that are open to the chooser.
    pub log_mean: f32,
    pub open: u32,
}

impl Normaliser {
    /// `scratch` is working space.
    pub fn of(scores: &[f32], scale: f32, scratch: &mut Vec<f32>) -> Self {
        scratch.resize(scores.len(), 0.0);
        let cells = scratch.iter_mut().zip(scores);
        let open = vectorized(
            #[inline(always)]
            || {
                let mut open = 0;
                for (logit, &score) in cells {
                    *logit = scale * score;
                    open += u32::from(score != ABSENT);
                }
                open
            },
        );
        Self { log_mean: if open > 0 { softmax(scratch) - (open as f32).ln() } else { 0.0 }, open }
    }

    /// The normaliser of scores that are the logs of chances already.
    pub fn of_chances(scores: &[f32]) -> Self {
        Self { log_mean: 0.0, open: scores.iter().filter(|&&score| score != ABSENT).count() as u32 }
    }

    /// The chance that an option with this `logit` is among the chooser's `draws` choices.
    pub fn liking(self, logit: f32, draws: f32) -> f32 {
        -(-draws * (logit - self.log_mean).exp() / self.open as f32).exp_m1()
    }
}
