//! LambdaRank (Burges et al., 2006): RankNet, with each pair weighted by its effect on NDCG.

use super::ranknet::{against_losers, among_listed};
use super::{Field, Tally};
use crate::kernels::{ABSENT, ranknet_pair, top_k};

/// Positions past this one share its discount, so a student's scores need no full sort.
pub const DEPTH: usize = 30;

/// 1 / log₂(position + 1), for positions from 0.
pub fn discount(position: usize) -> f32 {
    1.0 / (position as f32 + 2.0).log2()
}

/// L = Σ λ · (log(1 + eᵒ) − p*·o), with λ = |lₐ − l_b| · |Dₐ − D_b| / ideal DCG held constant,
/// where D is the discount of a college's position under the present scores.
pub fn descend(mut field: Field) -> Tally {
    let listed = field.listed;
    let ideal: f32 = (0..).zip(listed).map(|(at, entry)| entry.level as f32 * discount(at)).sum();
    let mut rivals = Vec::new();
    top_k(field.losers, DEPTH, &mut rivals);

    // Discounts above the floor: the listed colleges', then the rivals'. Rivals win ties.
    let scores = field.winners.iter().map(|winner| winner.score);
    let mut order: Vec<_> = scores.chain(rivals.iter().map(|rival| rival.1)).enumerate().collect();
    order.sort_by(|a, b| {
        b.1.total_cmp(&a.1).then(b.0.min(listed.len()).cmp(&a.0.min(listed.len())))
    });
    let mut heights = vec![0.0; order.len()];
    for (position, &(index, _)) in order.iter().take(DEPTH).enumerate() {
        heights[index] = discount(position) - discount(DEPTH);
    }
    let weight = |a: usize, b: usize| {
        let gain = listed[a].level - listed.get(b).map_or(0, |entry| entry.level);
        gain as f32 * (heights[a] - heights[b]).abs() / ideal
    };

    let mut tally = among_listed(&mut field, weight);
    // Every loser but the rivals is at the floor, so a winner has one weight against them all.
    rivals.iter().for_each(|&(college, _)| field.losers[college as usize] = ABSENT);
    let tail = field.tail;
    let stands_for = |college: u32| if college as usize >= tail.from { tail.weight } else { 1.0 };
    field.unlisted -= rivals.iter().map(|rival| stands_for(rival.0)).sum::<f32>();
    for ((winner, entry), height) in field.winners.iter_mut().zip(listed).zip(&heights) {
        winner.weight = entry.level as f32 * height / ideal;
    }
    tally += against_losers(&mut field);
    for (b, &(college, score)) in (listed.len()..).zip(&rivals) {
        for (a, winner) in field.winners.iter_mut().enumerate() {
            let ((loss, slope), weight) = (
                ranknet_pair(winner.score - score, winner.doubt),
                weight(a, b) * stands_for(college),
            );
            tally += Tally::of_pairs((weight * loss).into(), weight.into());
            winner.slope += weight * slope;
            field.losers[college as usize] -= weight * slope;
        }
    }
    tally
}
