//! `report`: puts what the other stages found on one page.

use std::path::Path;

use arrow::array::Float64Array;
use arrow::datatypes::Int32Type;
use serde::Serialize;

use super::ingest::Sizes;
use super::{Shards, evaluate, factorize};
use crate::cohort::Split;
use crate::error::Result;
use crate::market::{Forecast, Placements};
use crate::model::StoredModel;
use crate::pipeline::cache::{Done, Job};
use crate::pipeline::manifest::Manifest;
use crate::pipeline::settings::Settings;
use crate::report::{self, Findings};
use crate::store::{read_whole, replace_file};

/// What the page says of the data. A second run on the same input has the same notes.
#[derive(Serialize)]
pub struct Notes {
    sizes: Option<Sizes>,
    /// Each table whose length has changed since the published run.
    rows: Vec<(String, [usize; 2])>,
    nulls: Vec<(String, f64)>,
    warnings: Vec<String>,
    is_refitted: bool,
}

impl Notes {
    pub fn of(manifest: &Manifest) -> Self {
        let rows = manifest.drift.iter().flat_map(|drift| drift.rows.clone());
        let nulls = manifest.portrait.columns.iter().map(|(name, x)| (name.clone(), x.null_share));
        let mut nulls: Vec<_> = nulls.filter(|column| column.1 > 0.0).collect();
        nulls.sort_by(|a, b| b.1.total_cmp(&a.1));
        Self {
            sizes: manifest.cohort.clone(),
            rows: rows.filter(|(_, [then, now])| then != now).collect(),
            nulls,
            warnings: manifest.warnings.clone(),
            is_refitted: manifest.settings.train.refit,
        }
    }
}

pub struct Sources<'a> {
    pub history: Option<&'a Path>,
    pub factorized: &'a Done<factorize::Found>,
    pub evaluated: &'a evaluate::Found,
    pub notes: &'a Notes,
    pub market: &'a (Option<Forecast>, Option<Placements>),
}

pub fn run(job: &Job, shards: &Shards, sources: Sources, settings: &Settings) -> Result<()> {
    let (model, factors) =
        (&StoredModel::read(&sources.factorized.path)?, &sources.factorized.facts.found);
    let (protocol, located) =
        (&settings.evaluate, [&settings.students.location, &settings.colleges.location]);
    let coordinates: Vec<_> = located.into_iter().flatten().flatten().collect();
    let sample = shards.students(shards.of(Split::Train).first().copied().unwrap_or(0))?.1;
    let (labels, popularity) = (shards.labels()?, shards.popularity(0, protocol.levels)?);
    let page = report::page(&Findings {
        protocol,
        figures: &sources.evaluated.figures,
        calibration: &sources.evaluated.calibration,
        history: sources.history.map(read_history).transpose()?.unwrap_or_default(),
        spectrum: &factors.spectrum,
        by_width: &factors.by_width,
        dimensions: factors.widths.dimensions,
        interactions: report::interactions(model, &sample.rows, &labels, &coordinates),
        map: report::map(model, &popularity, &labels)?,
        demand: sources
            .market
            .0
            .as_ref()
            .map(|forecast| demand(shards, forecast, &labels))
            .transpose()?,
        placements: sources.market.1.as_ref().map(report::placements),
        digest: model.fingerprint()?.blake3,
        notes: minijinja::value::Serde(sources.notes).into(),
    });
    replace_file(&job.folder.join("report.html"), page.as_bytes())
}

fn demand(shards: &Shards, forecast: &Forecast, labels: &[String]) -> Result<minijinja::Value> {
    let mut stated = vec![0.0; labels.len()];
    for shard in shards.scored() {
        shards
            .lists(shard)?
            .items()
            .iter()
            .for_each(|choice| stated[choice.college as usize] += 1.0);
    }
    Ok(report::demand(forecast, &stated, &shards.capacities()?, labels))
}

/// The loss, and the validation NDCG, by epoch.
fn read_history(path: &Path) -> Result<[Vec<(f64, f64)>; 2]> {
    let table = read_whole(path)?;
    let curve = |name| -> Result<_> {
        let points =
            table.numbers::<Int32Type>("epoch")?.iter().zip(table.typed::<Float64Array>(name)?);
        Ok(points.filter_map(|(&epoch, value)| Some((epoch.into(), value?))).collect())
    };
    Ok([curve("loss")?, curve("validation_ndcg")?])
}
