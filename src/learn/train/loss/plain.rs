//! The losses as defined, term by term and in double precision: the twins of the fast ones.

use super::gradient::Loss;
use super::lambdarank::{DEPTH, discount};

/// `levels` is `None` for a college that takes no part. LambdaRank's weights come from `held`,
/// the scores at which its gradient is taken.
pub fn plain_loss(loss: Loss, levels: &[Option<f64>], r: &[f64], held: &[f64]) -> f64 {
    let mut present: Vec<_> = (0..r.len()).filter_map(|j| Some((j, levels[j]?))).collect();
    present.sort_by(|a, b| b.1.total_cmp(&a.1));
    let ideal: f64 = (0..).zip(&present).map(|(at, x)| x.1 * f64::from(discount(at))).sum();
    // Unlisted colleges come first among equal scores.
    present.sort_by(|a, b| held[b.0].total_cmp(&held[a.0]).then((a.1 > 0.0).cmp(&(b.1 > 0.0))));
    let height = |position: usize| f64::from(discount(position.min(DEPTH)));

    let mut total = 0.0;
    for (at_a, &(a, la)) in present.iter().enumerate() {
        let beaten = present.iter().enumerate().filter(|x| x.1.1 < la);
        let pairs = beaten.clone().map(|(at_b, &(b, lb))| {
            let (o, target) = (r[a] - r[b], 1.0 / (1.0 + (lb - la).exp()));
            (o.exp().ln_1p() - target * o, (la - lb) * (height(at_a) - height(at_b)).abs() / ideal)
        });
        total += match loss {
            Loss::Ranknet => pairs.map(|(loss, _)| loss).sum(),
            Loss::Lambdarank => pairs.map(|(loss, weight)| loss * weight).sum(),
            Loss::PlackettLuce if la == 0.0 => 0.0,
            Loss::PlackettLuce => {
                let sum = r[a].exp() + beaten.map(|(_, &(b, _))| r[b].exp()).sum::<f64>();
                la / ideal * (sum.ln() - r[a])
            }
        };
    }
    total
}
