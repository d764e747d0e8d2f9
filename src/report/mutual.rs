//! One-sided, product and mutual rankings, side by side.

use minijinja::{Value, context, value::Serde};

use super::charts::{Bar, GREY, PALETTE, bars};
use crate::market::{MutualSummary, RankingEffect};

pub fn mutual_section(MutualSummary { rankings, .. }: &MutualSummary, k: u32) -> Value {
    let chart = |value: fn(&RankingEffect) -> f64, axis| {
        let rows = rankings.iter().zip([GREY, GREY, PALETTE[0]]);
        bars(rows.map(|(x, colour)| Bar::new(vec![x.name.clone()], value(x), colour)), axis)
    };
    context! {
        k,
        rankings => Serde(rankings),
        matches => chart(|x| x.matches, "Expected matches"),
        spread => chart(|x| x.gini[0], "Gini coefficient"),
    }
}
