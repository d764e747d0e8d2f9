//! RankNet (Burges et al., 2005).

use super::input::{LossInput, LossSum};
use crate::kernels::{ranknet_pair, ranknet_row};
use crate::pairs::target_complement;

/// L = Σ log(1 + eᵒ) − p*·o over all pairs, with o = rₐ − r_b and p* = σ(lₐ − l_b).
pub fn loss_and_gradient(mut input: LossInput) -> LossSum {
    let mut sum = among_listed(&mut input, |_, _| 1.0);
    sum += against_losers(&mut input);
    sum
}

/// The pairs of two listed colleges, each weighted by its positions in the list.
pub fn among_listed(input: &mut LossInput, weight: impl Fn(usize, usize) -> f32) -> LossSum {
    let (listed, winners) = (input.listed, &mut *input.winners);
    let (mut total, mut weights) = (0.0, 0.0);
    for (a, winner) in listed.iter().enumerate() {
        let beaten = listed.partition_point(|other| other.level >= winner.level);
        for (b, loser) in listed.iter().enumerate().skip(beaten) {
            let (margin, weight) = (winners[a].score - winners[b].score, weight(a, b));
            let (loss, gradient) =
                ranknet_pair(margin, target_complement(winner.level, loser.level));
            total += f64::from(weight * loss);
            weights += f64::from(weight);
            winners[a].gradient += weight * gradient;
            winners[b].gradient -= weight * gradient;
        }
    }
    LossSum::of_pairs(total, weights)
}

/// The pairs of a listed and an unlisted college, each with its winner's weight.
pub fn against_losers(input: &mut LossInput) -> LossSum {
    let weights: f32 = input.winners.iter().map(|winner| winner.weight).sum();
    let (head, tail) = input.losers.split_at_mut(input.tail.from);
    let mut loss = ranknet_row(head, input.winners, input.scratch);
    if !tail.is_empty() {
        input.winners.iter_mut().for_each(|winner| winner.weight *= input.tail.weight);
        loss += ranknet_row(tail, input.winners, input.scratch);
    }
    LossSum::of_pairs(loss.into(), f64::from(weights) * f64::from(input.unlisted))
}
