//! The Plackett-Luce likelihood: each choice is drawn from itself and all that it beats.

use super::input::{LossInput, LossSum};
use super::lambdarank::ideal_dcg;
use crate::kernels::{ABSENT, softmax};

/// log(eᵃ + eᵇ)
fn log_add(a: f32, b: f32) -> f32 {
    if a.min(b) == ABSENT { a.max(b) } else { a.max(b) + (-(a - b).abs()).exp().ln_1p() }
}

/// L = Σₐ wₐ · (log(e^rₐ + Σ e^r_b) − rₐ) over the listed colleges a, where b runs over those of a
/// lower level, and wₐ = lₐ / ideal DCG is what the choice is worth to the student's NDCG.
pub fn loss_and_gradient(input: LossInput) -> LossSum {
    let LossInput { listed, winners, losers, unlisted, tail, .. } = input;
    let ideal = ideal_dcg(listed);
    let tiers: Vec<_> = listed.chunk_by(|a, b| a.level == b.level).collect();
    let mut sum = LossSum::default();

    // Upwards: each winner against the sum of all below its tier.
    let lift = tail.weight.ln();
    losers[tail.from..].iter_mut().for_each(|score| *score += lift);
    let log_unlisted = softmax(losers);
    let (mut below, mut end) = (log_unlisted, listed.len());
    let mut pulls = Vec::with_capacity(tiers.len());
    for tier in tiers.iter().rev() {
        let weight = tier[0].level as f32 / ideal;
        let untrained = f64::from((unlisted + (1 + listed.len() - end) as f32).ln());
        // The log of Σ wₐ / (e^rₐ + Σ e^r_b), which times e^r_b is this tier's gradient at b.
        let (mut pull, mut with_tier) = (ABSENT, below);
        for winner in &mut winners[end - tier.len()..end] {
            let log_sum = log_add(winner.score, below);
            winner.gradient = weight * (winner.score - log_sum).exp_m1();
            pull = log_add(pull, weight.ln() - log_sum);
            with_tier = log_add(with_tier, winner.score);
            let (loss, weight) = (f64::from(log_sum - winner.score), f64::from(weight));
            sum += LossSum { loss: weight * loss, untrained: weight * untrained, weight };
        }
        pulls.push(pull);
        (below, end) = (with_tier, end - tier.len());
    }

    // Downwards: each college is pushed down by every tier above it.
    let (mut above, mut winners) = (ABSENT, winners.iter_mut());
    for (tier, &pull) in tiers.iter().zip(pulls.iter().rev()) {
        winners.by_ref().take(tier.len()).for_each(|w| w.gradient += (w.score + above).exp());
        above = log_add(above, pull);
    }
    let push = (log_unlisted + above).exp();
    losers.iter_mut().for_each(|share| *share *= push);
    sum
}
