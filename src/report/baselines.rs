//! How the model stands against the baselines, and among the slices: the page's first half.

use minijinja::{Value, context, value::Serde};

use super::charts::{Bar, GREY, PALETTE, bars};
use crate::evaluate::{EvaluateOptions, Measure, MetricRow, OURS, best_split};

/// How many of one column's slices are shown.
const WORST_SLICES: usize = 12;

/// Returns `None` if no student has a list.
pub fn baselines_section(metrics: &[MetricRow], options: &EvaluateOptions) -> Option<Value> {
    let (split, k) = (best_split(metrics)?, options.headline());
    let metrics: Vec<_> = metrics.iter().filter(|metric| metric.split == split).collect();
    let overall = |metric: &str, k| -> Vec<&MetricRow> {
        let measure = Measure::new(metric, k);
        metrics.iter().copied().filter(|x| x.slice.is_none() && x.measure == measure).collect()
    };
    let headline = overall("ndcg", Some(k));
    let best_baseline =
        headline[1..].iter().max_by(|a, b| a.estimate.value.total_cmp(&b.estimate.value))?;
    let models: Vec<_> = headline.iter().map(|metric| &metric.model).collect();

    let is_clear =
        |x: &MetricRow| x.paired.as_ref().and_then(|x| x.p_value).is_some_and(|p| p < 0.05);
    let is_ahead = |x: &MetricRow| x.estimate.value < headline[0].estimate.value;
    let verdict = match () {
        () if headline[1..].iter().all(|x| is_clear(x) && is_ahead(x)) => "better",
        () if is_clear(best_baseline) && !is_ahead(best_baseline) => "worse",
        () => "unclear",
    };
    let row = |x: &&MetricRow| {
        let cells = overall(&x.measure.metric, x.measure.k);
        let cells = models.iter().map(|&model| cells.iter().find(|x| x.model == *model));
        context! { measure => Serde(&x.measure), cells => Serde(cells.collect::<Vec<_>>()) }
    };
    let is_own = |x: &&&MetricRow| x.slice.is_none() && x.model == OURS;
    let own = metrics.iter().filter(is_own).filter(|x| x.measure.k.is_none_or(|x| x == k));
    let bar = |x: &&MetricRow| {
        let colour = if x.model == OURS { PALETTE[0] } else { GREY };
        let label = vec![format!("{}: {:.3}", x.model, x.estimate.value)];
        Bar { interval: x.estimate.interval, ..Bar::new(label, x.estimate.value, colour) }
    };
    let pair = |metric| {
        let rows = overall(metric, Some(k));
        [OURS, &best_baseline.model].map(|model| rows.iter().copied().find(|x| x.model == model))
    };
    Some(context! {
        split, k, verdict,
        best_baseline => Serde(best_baseline),
        models => Serde(&models),
        ours => Serde(headline[0]),
        baselines => Serde(&headline[1..]),
        first_choice => Serde(pair("first_choice")),
        hit_rate => Serde(pair("hit_rate")),
        coverage => Serde(pair("coverage")[0]),
        chart => bars(headline.iter().map(bar), &format!("NDCG@{k}")),
        rows => own.map(row).collect::<Vec<_>>(),
        slices => slices(&metrics, k),
    })
}

fn slices(metrics: &[&MetricRow], k: u32) -> Vec<Value> {
    let measure = Measure::new("ndcg", Some(k));
    let sliced = metrics.iter().filter(|x| x.measure == measure);
    let sliced: Vec<_> = sliced.filter_map(|&x| Some((x.slice.as_ref()?, x))).collect();
    let mut columns = Vec::new();
    for column in sliced.chunk_by(|a, b| a.0[0] == b.0[0]) {
        let slices = column.chunk_by(|a, b| a.0 == b.0).map(|models| {
            let (([_, value], ours), popularity) = (models[0], models[1].1);
            let students = indicatif::HumanCount(ours.estimate.students);
            let label = format!("{value}: {:.3}, over {students} students", ours.estimate.value);
            let (interval, mark) = (ours.estimate.interval, Some(popularity.estimate.value));
            Bar { interval, mark, ..Bar::new(vec![label], ours.estimate.value, PALETTE[0]) }
        });
        let mut rows: Vec<_> = slices.collect();
        rows.sort_by(|a, b| a.value.total_cmp(&b.value));
        let (name, hidden) = (&column[0].0[0], rows.len().saturating_sub(WORST_SLICES));
        let worst = rows[0].value;
        let chart = bars(rows.into_iter().take(WORST_SLICES), &format!("NDCG@{k}"));
        columns.push((worst, context! { name, hidden, chart }));
    }
    columns.sort_by(|a, b| a.0.total_cmp(&b.0));
    columns.into_iter().map(|column| column.1).collect()
}
