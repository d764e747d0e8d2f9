//! Fills the page's template, which escapes all that it is given but the charts.

use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use super::charts::{self, Curve, PALETTE, Row};
use super::interactions::Interaction;
use super::map::Map;
use super::standing;
use crate::cohort::LEAST_SLICE;
use crate::evaluate::{Calibration, Figure, Protocol};

const MOST_SINGULAR_VALUES: usize = 64;

pub struct Findings<'a> {
    pub protocol: &'a Protocol,
    pub figures: &'a [Figure],
    pub calibration: &'a Calibration,
    /// The loss, and the validation NDCG, by epoch.
    pub history: [Vec<(f64, f64)>; 2],
    pub spectrum: &'a [f64],
    pub by_width: &'a [(usize, f64)],
    pub dimensions: usize,
    pub interactions: Vec<Interaction>,
    pub map: Map,
    pub demand: Option<Value>,
    pub placements: Option<Value>,
    /// Of the model's description, as in the manifest.
    pub digest: String,
    pub notes: Value,
}

pub fn page(found: &Findings) -> String {
    let [losses, ratings] = &found.history;
    let best = ratings.iter().rev().max_by(|a, b| a.1.total_cmp(&b.1)).map(|point| point.0);
    let counted =
        |points, axes, chosen| Curve { points, axes, chosen, is_count: true, ..Curve::default() };
    let spectrum: Vec<_> = (1..)
        .map(f64::from)
        .zip(found.spectrum.iter().copied())
        .take(MOST_SINGULAR_VALUES)
        .collect();
    let by_width: Vec<_> =
        found.by_width.iter().map(|&(width, ndcg)| (width as f64, ndcg)).collect();
    let (width, calibration) = (Some(found.dimensions as f64), found.calibration.points());
    let interactions = found.interactions.iter().map(|x| Row {
        label: vec![format!("Students: {}", x.student), format!("Colleges: {}", x.college)],
        value: x.weight,
        interval: None,
        mark: None,
        colour: PALETTE[usize::from(x.weight < 0.0)],
    });
    let colours = PALETTE.map(|colour| format!("rgb({} {} {})", colour.0, colour.1, colour.2));
    let charts = context! {
        rating => counted(ratings, ["Epoch", "Validation NDCG@10"], best).draw(),
        loss => counted(losses, ["Epoch", "Training loss"], best).draw(),
        calibration => Curve { points: &calibration, axes: ["Chance that the model gave", "Share that came true"], has_diagonal: true, ..Curve::default() }.draw(),
        spectrum => counted(&spectrum, ["Dimension", "Singular value"], width).draw(),
        widths => Curve { doubles: true, ..counted(&by_width, ["Dimensions kept", "Validation NDCG@10"], width) }.draw(),
        interactions => charts::bars(&interactions.collect::<Vec<_>>(), "Added to the score"),
        map => charts::dots(&found.map),
    };
    let mut environment = Environment::new();
    environment.add_filter("fixed", |value: f64, digits: usize| format!("{value:.digits$}"));
    environment.add_filter("count", |count: u64| indicatif::HumanCount(count).to_string());
    let context = context! {
        charts,
        standing => standing::context(found.figures, found.protocol),
        demand => found.demand.clone(),
        placements => found.placements.clone(),
        protocol => Serde(found.protocol),
        dimensions => found.dimensions,
        rank => found.spectrum.len(),
        named => Serde(found.map.named.iter().map(|named| &named.1).collect::<Vec<_>>()),
        groups => Serde(found.map.groups.iter().zip(colours).collect::<Vec<_>>()),
        least_slice => LEAST_SLICE,
        digest => &found.digest[..12],
        notes => found.notes.clone(),
    };
    environment
        .render_named_str("page.html", include_str!("page.html"), context)
        .expect("a fixed template")
        .trim_start()
        .to_owned()
}
