//! LambdaRank (Burges et al., 2006): RankNet, with each pair weighted by its effect on NDCG.

use super::input::{LossInput, LossSum};
use super::ranknet::{against_losers, among_listed};
use crate::kernels::{ABSENT, ranknet_pair, top_k};
use crate::{index::CollegeIndex, pairs::Entry};

/// Positions past this one share its discount, so a student's scores need no full sort.
pub const DEPTH: usize = 30;

/// 1 / log₂(position + 1), for positions from 0.
pub fn discount(position: usize) -> f32 {
    1.0 / (position as f32 + 2.0).log2()
}

pub fn ideal_dcg(listed: &[Entry]) -> f32 {
    (0..).zip(listed).map(|(at, entry)| entry.level as f32 * discount(at)).sum()
}

/// L = Σ λ · (log(1 + eᵒ) − p*·o), with λ = |lₐ − l_b| · |Dₐ − D_b| / ideal DCG held constant,
/// where D is the discount of a college's position under the present scores.
pub fn loss_and_gradient(mut input: LossInput) -> LossSum {
    let listed = input.listed;
    let ideal = ideal_dcg(listed);
    let mut top_unlisted: Vec<(CollegeIndex, f32)> = Vec::new();
    top_k(input.losers, DEPTH, &mut top_unlisted);

    // Discounts above the floor: the listed colleges', then the top unlisted ones', which win ties.
    let scores = input.winners.iter().map(|winner| winner.score);
    let mut order: Vec<_> =
        scores.chain(top_unlisted.iter().map(|top| top.1)).enumerate().collect();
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

    let mut sum = among_listed(&mut input, weight);
    // Every other loser is at the floor, so a winner has one weight against them all.
    top_unlisted.iter().for_each(|&(college, _)| input.losers[college] = ABSENT);
    let tail = input.tail;
    let stands_for =
        |college: CollegeIndex| if usize::from(college) >= tail.from { tail.weight } else { 1.0 };
    input.unlisted -= top_unlisted.iter().map(|top| stands_for(top.0)).sum::<f32>();
    for ((winner, entry), height) in input.winners.iter_mut().zip(listed).zip(&heights) {
        winner.weight = entry.level as f32 * height / ideal;
    }
    sum += against_losers(&mut input);
    for (b, &(college, score)) in (listed.len()..).zip(&top_unlisted) {
        for (a, winner) in input.winners.iter_mut().enumerate() {
            let (loss, gradient) = ranknet_pair(winner.score - score, winner.complement);
            let weight = weight(a, b) * stands_for(college);
            sum += LossSum::of_pairs((weight * loss).into(), weight.into());
            winner.gradient += weight * gradient;
            input.losers[college] -= weight * gradient;
        }
    }
    sum
}
