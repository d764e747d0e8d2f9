//! One-sided, product and mutual rankings, side by side.

use minijinja::{Value, context, value::Serde};

use super::charts;
use super::charts::{Bar, GREY, PALETTE};
use crate::market::{MutualSummary, RankingEffect};

pub fn mutual_section(MutualSummary { rankings, .. }: &MutualSummary, k: u32) -> Value {
    let chart = |value: fn(&RankingEffect) -> f64, axis| {
        let bars = rankings.iter().zip([GREY, GREY, PALETTE[0]]).map(|(ranking, colour)| Bar {
            label: vec![ranking.name.clone()],
            value: value(ranking),
            interval: None,
            mark: None,
            colour,
        });
        charts::bars(&Vec::from_iter(bars), axis)
    };
    context! {
        k,
        rankings => Serde(rankings),
        matches => chart(|x| x.matches, "Expected matches"),
        spread => chart(|x| x.gini[0], "Gini coefficient"),
    }
}
