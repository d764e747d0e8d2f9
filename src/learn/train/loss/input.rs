//! What a loss is given, and what it returns.

use derive_more::AddAssign;
use serde::{Deserialize, Serialize};

use crate::kernels::{Buffer, Winner};
use crate::pairs::Entry;

/// Sums over the terms of a loss.
#[derive(Debug, Clone, Copy, Default, AddAssign, Serialize, Deserialize)]
pub struct LossSum {
    #[serde(deserialize_with = "diverged_if_null")]
    pub loss: f64,
    /// What the same terms would lose if all scores were equal.
    pub untrained: f64,
    /// The terms' weights, by which `loss` becomes a mean.
    pub weight: f64,
}

/// JSON writes a number that is not finite as null.
fn diverged_if_null<'a, D: serde::Deserializer<'a>>(from: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or(f64::NAN))
}

impl LossSum {
    /// The sums for RankNet pairs, each of which loses ln 2 between equal scores.
    pub fn of_pairs(loss: f64, weight: f64) -> Self {
        Self { loss, untrained: weight * std::f64::consts::LN_2, weight }
    }
}

/// The last colleges of a row, which are a sample.
#[derive(Debug, Clone, Copy)]
pub struct Tail {
    pub from: usize,
    /// How many colleges each stands for.
    pub weight: f32,
}

/// A student's query group, laid out for a loss.
pub(super) struct LossInput<'a> {
    pub listed: &'a [Entry],
    /// A winner for each of `listed`.
    pub winners: &'a mut [Winner],
    /// The scores of the unlisted colleges, among [`ABSENT`] ones. The loss replaces them with
    /// their gradients.
    pub losers: &'a mut [f32],
    /// How many colleges the losers that are not absent stand for.
    pub unlisted: f32,
    /// The sampled end of `losers`; empty without a sample.
    pub tail: Tail,
    pub scratch: &'a mut Buffer,
}
