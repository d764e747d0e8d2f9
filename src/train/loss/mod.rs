//! One student's loss, and its slope at every college. The unit of each loss is a listed college
//! and all that it beats.

mod lambdarank;
mod plackett_luce;
mod ranknet;

use std::ops::AddAssign;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

use crate::kernels::{ABSENT, Buffer, Winner};
use crate::pairs::{Contest, Entry, doubt};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    #[default]
    Ranknet,
    Lambdarank,
    PlackettLuce,
}

impl Loss {
    pub const ALL: [Self; 3] = [Self::Ranknet, Self::Lambdarank, Self::PlackettLuce];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ranknet => "ranknet",
            Self::Lambdarank => "lambdarank",
            Self::PlackettLuce => "plackett-luce",
        }
    }
}

/// Sums over the terms of a loss.
#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Tally {
    #[serde(deserialize_with = "diverged_if_null")]
    pub loss: f64,
    /// What the same terms would lose if all scores were equal.
    pub untrained: f64,
    /// The terms' weights, by which `loss` becomes a mean.
    pub weight: f64,
}

/// JSON writes a number that is not finite as null.
fn diverged_if_null<'a, D: Deserializer<'a>>(from: D) -> Result<f64, D::Error> {
    Ok(Option::deserialize(from)?.unwrap_or(f64::NAN))
}

impl Tally {
    /// Of RankNet pairs, each of which loses ln 2 between equal scores.
    pub fn of_pairs(loss: f64, weight: f64) -> Self {
        Self { loss, untrained: weight * std::f64::consts::LN_2, weight }
    }
}

impl AddAssign for Tally {
    fn add_assign(&mut self, other: Self) {
        self.loss += other.loss;
        self.untrained += other.untrained;
        self.weight += other.weight;
    }
}

/// The last colleges of a row, which are a sample.
#[derive(Debug, Clone, Copy)]
pub struct Tail {
    pub from: usize,
    /// How many colleges each stands for.
    pub weight: f32,
}

/// A student's contest, laid out for a loss.
struct Field<'a> {
    listed: &'a [Entry],
    /// One for each of `listed`.
    winners: &'a mut [Winner],
    /// The scores of the unlisted colleges, among [`ABSENT`] ones. The loss leaves their slopes.
    losers: &'a mut [f32],
    /// How many colleges the losers that are not absent stand for.
    unlisted: f32,
    /// Of `losers`; empty without a sample.
    tail: Tail,
    scratch: &'a mut Buffer,
}

/// Working space for a loss.
#[derive(Default)]
pub struct Descent {
    winners: Vec<Winner>,
    losers: Vec<f32>,
    scratch: Buffer,
}

impl Descent {
    /// `row` comes in as the scores r, [`ABSENT`] for all but the `open` colleges, and goes out
    /// as ∂L/∂r.
    pub fn descend(
        &mut self,
        loss: Loss,
        contest: Contest,
        row: &mut [f32],
        (open, tail): (usize, Option<Tail>),
    ) -> Tally {
        let (listed, sampled) = contest.parts();
        self.winners.clear();
        self.winners.extend(listed.iter().map(|entry| Winner {
            score: std::mem::replace(&mut row[entry.college as usize], ABSENT),
            doubt: doubt(entry.level, 0),
            weight: 1.0,
            slope: 0.0,
        }));
        self.losers.clear();
        self.losers.extend(sampled.iter().map(|entry| row[entry.college as usize]));
        let (losers, unlisted) = match contest.implied {
            true => (&mut *row, open - listed.len()),
            false => (&mut self.losers[..], sampled.len()),
        };
        let (winners, scratch) = (&mut self.winners[..], &mut self.scratch);
        let tail =
            tail.filter(|_| contest.implied).unwrap_or(Tail { from: losers.len(), weight: 1.0 });
        let in_tail = losers[tail.from..].iter().filter(|&&score| score != ABSENT).count();
        let unlisted = unlisted as f32 + (tail.weight - 1.0) * in_tail as f32;
        let field = Field { listed, winners, losers, unlisted, tail, scratch };
        let tally = match loss {
            Loss::Ranknet => ranknet::descend(field),
            Loss::Lambdarank => lambdarank::descend(field),
            Loss::PlackettLuce => plackett_luce::descend(field),
        };
        if !contest.implied {
            row.fill(0.0);
        }
        let slopes = self.winners.iter().map(|winner| &winner.slope).chain(&self.losers);
        for (entry, &slope) in contest.entries.iter().zip(slopes) {
            row[entry.college as usize] = slope;
        }
        tally
    }
}

#[cfg(test)]
pub(super) mod plain;
