//! Fills the page's template, which escapes all that it is given but the charts.

use minijinja::{Environment, Value, context, value::Serde};
use serde::Serialize;

use super::charts::{self, Curve, PALETTE, rounded};
use super::seats::{demand_section, placements_section};
use super::{baselines::baselines_section, interactions::strongest_interactions, map::college_map};
use super::{brief::brief_section, drivers::drivers_section, nouns::Nouns, rules::rules_in_words};
use super::{mutual::mutual_section, naming::Naming, simulation::simulation_section};
use crate::cohort::{Cohort, MIN_SLICE, SeatRules, View};
use crate::evaluate::EvaluateOptions;
use crate::format::{CohortRecord, Manifest};
use crate::graph::Findings;
use crate::train::{Epoch, FactorSummary};
use crate::{error::Result, history::HALF_LIVES, model::RankingModel, monitor::Monitor};

const MAX_SINGULAR_VALUES: u32 = 64;
const MACROS: &str = concat!(
    include_str!("head.html"),
    include_str!("macros.html"),
    include_str!("simulation.html"),
    include_str!("brief.html"),
    include_str!("seats.html"),
    include_str!("mutual.html"),
    include_str!("log.html"),
);

/// What the stages found.
#[derive(Serialize)]
pub struct ReportData<'a> {
    pub options: &'a EvaluateOptions,
    pub found: &'a Findings,
    /// How many mutual recommendations each member gets, if there are any.
    pub top_k: Option<u32>,
    /// The names of the columns of latitude and longitude, on both sides.
    pub coordinates: Vec<&'a String>,
    /// The rules of the assignment, if there is one.
    pub rules: Option<SeatRules>,
    pub has_least_scores: bool,
    pub nouns: &'a [String; 2],
    pub notes: Notes,
}

/// The page of a run that has seats, and no model.
pub fn render_seats_page(data: &ReportData) -> String {
    render(data, r#"{{ head("The seats") }}{{ seats_alone() }}</body></html>"#, context! {})
}

/// Fills `body` from `context`, and from what every page has.
fn render(data: &ReportData, body: &str, context: Value) -> String {
    let (mut environment, nouns) = (Environment::new(), &Nouns::of(data.nouns));
    environment.add_filter("fixed", |value: f64, digits: usize| {
        // A small loss would otherwise be shown as -0.0.
        let is_nil = value.abs() < 0.5 / 10f64.powi(digits as i32);
        format!("{:.digits$}", if is_nil { 0.0 } else { value })
    });
    environment.add_filter("rounded", |value: f64| rounded(value, 2));
    environment.add_filter("count", |count: u64| indicatif::HumanCount(count).to_string());
    let rules = data.rules.as_ref().map(|x| rules_in_words(x, data.has_least_scores, nouns));
    let placements = data.found.placements.as_ref().map(|x| placements_section(x, nouns));
    let context =
        context! { n => Serde(nouns), notes => Serde(&data.notes), rules, placements, ..context };
    let page = environment.render_named_str("page.html", &format!("{MACROS}{body}"), context);
    page.expect("a fixed template").trim_start().to_owned()
}

/// `id` is the digest of the model's description, as in the manifest.
pub fn render_page(
    data: &ReportData,
    cohort: &Cohort,
    model: &RankingModel,
    id: &str,
    monitor: &Monitor,
) -> Result<String> {
    let (labels, found, nouns) = (cohort.labels()?, data.found, &Nouns::of(data.nouns));
    let training = View::training(cohort).shards;
    let (_, sample) = cohort.students(training.first().copied().unwrap_or(0))?;
    let naming = &Naming::of(cohort, &labels);
    let interactions =
        strongest_interactions(model, &sample.rows, (naming, nouns), &data.coordinates);
    let map = college_map(model, &found.factors.popularity, naming)?;
    let demand = found.forecast.as_ref().map(|x| demand_section(cohort, x, &labels));
    let FactorSummary { dimensions, spectrum, by_width, .. } = &found.factors;
    let curve = |value: fn(&Epoch) -> Option<f64>| {
        Vec::from_iter(found.history.iter().filter_map(|x| Some((x.number.into(), value(x)?))))
    };
    let (losses, ratings) = (&curve(|epoch| epoch.loss), &curve(|epoch| epoch.validation_ndcg));
    let best = ratings.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map(|point| point.0);
    let counted =
        |points, axes, chosen| Curve { points, axes, chosen, is_count: true, ..Curve::default() };
    let spectrum: Vec<_> = (1..=MAX_SINGULAR_VALUES).map(f64::from).zip(spectrum.clone()).collect();
    let by_width: Vec<_> = by_width.iter().map(|&(width, ndcg)| (width as f64, ndcg)).collect();
    let (width, calibration) = (Some(*dimensions as f64), found.evaluation.calibration.points());
    let colours = PALETTE.map(|colour| format!("rgb({} {} {})", colour.0, colour.1, colour.2));
    let charts = context! {
        rating => counted(ratings, ["Epoch", "Validation NDCG@10"], best).draw(),
        loss => counted(losses, ["Epoch", "Training loss"], best).draw(),
        calibration => Curve { points: &calibration, axes: ["Chance that the model gave", "Share that came true"], has_diagonal: true, ..Curve::default() }.draw(),
        spectrum => counted(&spectrum, ["Dimension", "Singular value"], width).draw(),
        widths => Curve { doubles: true, ..counted(&by_width, ["Dimensions kept", "Validation NDCG@10"], width) }.draw(),
        interactions => charts::bars(interactions, "Added to the score"),
        map => (!map.dots.is_empty()).then(|| charts::dots(&map)),
    };
    let context = context! {
        charts,
        baselines => baselines_section(&found.evaluation.rows, data.options, nouns),
        mutual => found.mutual.as_ref().zip(data.top_k).map(|(summary, k)| mutual_section(summary, k)),
        demand => demand.transpose()?,
        simulation => found.simulation.as_ref().map(|x| simulation_section(x, nouns)),
        summary => found.simulation.as_ref().map(|x| brief_section(x, nouns)),
        drivers => drivers_section(model, cohort, (data.options, nouns), monitor)?,
        is_forecast => found.simulation.is_some()
            || found.forecast.as_ref().is_some_and(|x| x.waiting > 0)
            || found.placements.as_ref().is_some_and(|x| x.predicted > 0),
        options => Serde(data.options),
        half_life => found.factors.trend.map(|at| HALF_LIVES[at]).filter(|x| x.is_finite()).map(|x| x.to_string()),
        validation => found.factors.validation.map_or(context! {}, |x| Serde(x).into()),
        dimensions => *dimensions,
        rank => found.factors.spectrum.len(),
        named => Serde(map.named.iter().map(|named| &named.1).collect::<Vec<_>>()),
        groups => Serde(map.groups.iter().zip(colours).collect::<Vec<_>>()),
        least_slice => MIN_SLICE,
        digest => &id[..12],
    };
    Ok(render(data, include_str!("page.html"), context))
}

#[derive(Serialize)]
pub struct Notes {
    sizes: Option<CohortRecord>,
    /// Each table whose length has changed since the published run.
    rows: Vec<(String, [usize; 2])>,
    nulls: Vec<(String, f64)>,
    warnings: Vec<String>,
    is_refitted: bool,
    /// Whether the model is an earlier run's.
    is_pretrained: bool,
}

impl Notes {
    pub fn of(manifest: &Manifest) -> Self {
        let rows = manifest.drift.iter().flat_map(|drift| drift.rows.clone());
        let nulls = manifest.table_stats.columns.iter().map(|x| (x.0.clone(), x.1.null_share));
        let mut nulls: Vec<_> = nulls.filter(|column| column.1 > 0.0).collect();
        nulls.sort_by(|a, b| b.1.total_cmp(&a.1));
        Self {
            sizes: manifest.cohort.clone(),
            rows: rows.filter(|(_, [then, now])| then != now).collect(),
            nulls,
            warnings: manifest.warnings.clone(),
            is_refitted: manifest.settings.refits(),
            is_pretrained: manifest.settings.model.is_some(),
        }
    }
}
