//! The losses that can be chosen, and the way from a student's scores to one's value and gradient.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::input::{LossInput, LossSum, Tail};
use super::{lambdarank, plackett_luce, ranknet};
use crate::kernels::{ABSENT, Buffer, Winner};
use crate::pairs::{QueryGroup, target_complement};

/// Working space for a loss.
#[derive(Default)]
pub struct LossScratch {
    winners: Vec<Winner>,
    losers: Vec<f32>,
    scratch: Buffer,
}

impl LossScratch {
    /// `row` comes in as the scores r, [`ABSENT`] for all but the `open` colleges, and goes out
    /// as ∂L/∂r.
    pub fn loss_and_gradient(
        &mut self,
        loss: Loss,
        group: QueryGroup,
        row: &mut [f32],
        open: usize,
        tail: Option<Tail>,
    ) -> LossSum {
        let (listed, sampled) = group.parts();
        self.winners.clear();
        self.winners.extend(listed.iter().map(|entry| Winner {
            score: std::mem::replace(&mut row[entry.college], ABSENT),
            complement: target_complement(entry.level, 0),
            weight: 1.0,
            gradient: 0.0,
        }));
        self.losers.clear();
        self.losers.extend(sampled.iter().map(|entry| row[entry.college]));
        let (losers, unlisted) = match group.implied {
            true => (&mut *row, open - listed.len()),
            false => (&mut self.losers[..], sampled.len()),
        };
        let (winners, scratch) = (&mut self.winners[..], &mut self.scratch);
        let tail =
            tail.filter(|_| group.implied).unwrap_or(Tail { from: losers.len(), weight: 1.0 });
        let in_tail = losers[tail.from..].iter().filter(|&&score| score != ABSENT).count();
        let unlisted = unlisted as f32 + (tail.weight - 1.0) * in_tail as f32;
        let input = LossInput { listed, winners, losers, unlisted, tail, scratch };
        let sum = match loss {
            Loss::Ranknet => ranknet::loss_and_gradient(input),
            Loss::Lambdarank => lambdarank::loss_and_gradient(input),
            Loss::PlackettLuce => plackett_luce::loss_and_gradient(input),
        };
        if !group.implied {
            row.fill(0.0);
        }
        let gradients = self.winners.iter().map(|winner| &winner.gradient).chain(&self.losers);
        for (entry, &gradient) in group.entries.iter().zip(gradients) {
            row[entry.college] = gradient;
        }
        sum
    }
}

/// What training minimises. `docs/model.md` defines each.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Loss {
    /// The cross-entropy of every pair of colleges.
    #[default]
    Ranknet,
    /// RankNet, with each pair weighted by its effect on NDCG.
    Lambdarank,
    /// The likelihood of drawing each choice from those that are left.
    PlackettLuce,
}

impl Loss {
    pub(crate) const ALL: [Self; 3] = [Self::Ranknet, Self::Lambdarank, Self::PlackettLuce];

    #[doc(hidden)]
    pub fn name(self) -> &'static str {
        ["ranknet", "lambdarank", "plackett-luce"][self as usize]
    }
}
