//! RankNet (Burges et al., 2005).

use super::{Field, Tally};
use crate::kernels::{ranknet_pair, ranknet_row};
use crate::pairs::doubt;

/// L = Σ log(1 + eᵒ) − p*·o over all pairs, with o = rₐ − r_b and p* = σ(lₐ − l_b).
pub fn descend(mut field: Field) -> Tally {
    let mut tally = among_listed(&mut field, |_, _| 1.0);
    tally += against_losers(&mut field);
    tally
}

/// The pairs of two listed colleges, each weighted by its positions in the list.
pub fn among_listed(field: &mut Field, weight: impl Fn(usize, usize) -> f32) -> Tally {
    let (listed, winners) = (field.listed, &mut *field.winners);
    let (mut total, mut weights) = (0.0, 0.0);
    for (a, winner) in listed.iter().enumerate() {
        let beaten = listed.partition_point(|other| other.level >= winner.level);
        for (b, loser) in listed.iter().enumerate().skip(beaten) {
            let (margin, weight) = (winners[a].score - winners[b].score, weight(a, b));
            let (loss, slope) = ranknet_pair(margin, doubt(winner.level, loser.level));
            total += f64::from(weight * loss);
            weights += f64::from(weight);
            winners[a].slope += weight * slope;
            winners[b].slope -= weight * slope;
        }
    }
    Tally::of_pairs(total, weights)
}

/// The pairs of a listed and an unlisted college, each with its winner's weight.
pub fn against_losers(field: &mut Field) -> Tally {
    let weights: f32 = field.winners.iter().map(|winner| winner.weight).sum();
    let (head, tail) = field.losers.split_at_mut(field.tail.from);
    let mut loss = ranknet_row(head, field.winners, field.scratch);
    if !tail.is_empty() {
        field.winners.iter_mut().for_each(|winner| winner.weight *= field.tail.weight);
        loss += ranknet_row(tail, field.winners, field.scratch);
    }
    Tally::of_pairs(loss.into(), f64::from(weights) * f64::from(field.unlisted))
}
