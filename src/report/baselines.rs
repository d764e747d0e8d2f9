//! How the model stands against the baselines, and among the slices: the page's first half.

use minijinja::{Value, context, value::Serde};

use super::charts::{Bar, GREY, PALETTE, bars};
use super::nouns::Nouns;
use crate::evaluate::{EvaluateOptions, Measure, MetricRow, OURS, TREND, best_split};

/// How many of one column's slices are shown.
const WORST_SLICES: usize = 12;
/// The slices that a log adds, in the order in which they are shown.
const LOG_SLICES: [&str; 2] = ["history_length", "new_college"];

/// Returns `None` if nothing was measured.
pub fn baselines_section(
    metrics: &[MetricRow],
    options: &EvaluateOptions,
    nouns: &Nouns,
) -> Option<Value> {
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
        recall => Serde(pair("recall")),
        hit_rate => Serde(pair("hit_rate")),
        coverage => Serde(pair("coverage")[0]),
        chart => bars(headline.iter().map(bar), &format!("NDCG@{k}")),
        rows => own.map(row).collect::<Vec<_>>(),
        slices => slices(&metrics, k, nouns),
    })
}

fn slices(metrics: &[&MetricRow], k: u32, nouns: &Nouns) -> Vec<Value> {
    let measure = Measure::new("ndcg", Some(k));
    let sliced = metrics.iter().filter(|x| x.measure == measure);
    let sliced: Vec<_> = sliced.filter_map(|&x| Some((x.slice.as_ref()?, x))).collect();
    let is_log = metrics.iter().any(|x| x.model == TREND);
    let mut columns = Vec::new();
    for column in sliced.chunk_by(|a, b| a.0[0] == b.0[0]) {
        let name = &column[0].0[0];
        let of_log = LOG_SLICES.iter().position(|x| is_log && x == name);
        let slices = column.chunk_by(|a, b| a.0 == b.0).map(|models| {
            let ([_, value], ours) = models[0];
            let rival = models.iter().find(|x| x.1.model == TREND).unwrap_or(&models[1]).1;
            let students = indicatif::HumanCount(ours.estimate.students);
            let label = format!(
                "{value}: {:.3}, over {students} {}",
                ours.estimate.value, nouns.student.many
            );
            let (interval, mark) = (ours.estimate.interval, Some(rival.estimate.value));
            let bar =
                Bar { interval, mark, ..Bar::new(vec![label], ours.estimate.value, PALETTE[0]) };
            (of_log.map_or(bar.value, |_| natural_place(value)), bar)
        });
        let mut rows: Vec<_> = slices.collect();
        rows.sort_by(|a, b| a.0.total_cmp(&b.0));
        let hidden = rows.len().saturating_sub(WORST_SLICES);
        let order = (of_log.unwrap_or(LOG_SLICES.len()), rows[0].0);
        let chart =
            bars(rows.into_iter().take(WORST_SLICES).map(|row| row.1), &format!("NDCG@{k}"));
        columns.push((order, context! { name, hidden, chart }));
    }
    columns.sort_by(|(a, _), (b, _)| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)));
    columns.into_iter().map(|column| column.1).collect()
}

/// Orders a log's slices: lengths by their first number, and new colleges from none to all. The
/// pooled slice comes last.
fn natural_place(value: &str) -> f64 {
    let length = value.split(' ').find_map(|word| word.parse::<usize>().ok());
    let share = ["none", "some", "all"].iter().position(|&share| share == value);
    length.or(share).map_or(f64::INFINITY, |place| place as f64)
}

#[cfg(test)]
mod tests {
    use super::natural_place;
    use crate::cohort::OTHER_SLICE;

    #[test]
    fn the_slices_of_a_log_are_in_their_natural_order() {
        let lengths = ["0", "1", "2 to < 5", "5 to < 20", ">= 20", OTHER_SLICE];
        assert!(lengths.map(natural_place).is_sorted_by(|a, b| a < b));
        assert!(["none", "some", "all"].map(natural_place).is_sorted_by(|a, b| a < b));
    }
}
