//! The files of the model of lists, which are added to `model/` in a run that forecasts.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::StringArray;
use arrow::datatypes::Float32Type;
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::record::{both_ways, convert_named, record};
use crate::error::{AtPath, Result};
use crate::model::{ChoiceCounts, LastPeriod, ListModel, ListWeights, PeriodCounts};
use crate::store::columns::{texts, vectors};
use crate::store::{
    Artifacts, Fingerprint, Fingerprints, Store, read_json, read_versioned, write_json, write_table,
};

const FORMAT_VERSION: u32 = 1;
/// The index holds the format's version, and the fingerprints of the two files below.
pub const LIST_INDEX: &str = "model/lists.json";
const LIST_COLLEGES: &str = "model/list_colleges.parquet";
const LIST_NUMBERS: &str = "model/list_numbers.json";

record!(CountsRecord for ChoiceCounts { chosen: [f64; 2], expected: [f64; 2], by_profile: [f64; 2] });
record!(PeriodRecord for PeriodCounts { lists: u64, colleges: BTreeMap<String, CountsRecord> => convert_named });
record!(LastPeriodRecord for LastPeriod { name: String, students: u64, anyone_waits: bool });

#[derive(Serialize, Deserialize)]
struct ListIndex {
    format_version: u32,
    files: Fingerprints,
}

/// The weights that are not per college, and the counts. A matrix is stored as a list of its rows.
#[derive(Serialize, Deserialize)]
struct ListNumbers {
    features: Vec<Vec<f32>>,
    groups: Vec<Vec<f32>>,
    scales: Vec<f32>,
    endings: Vec<f32>,
    ending_features: Vec<f32>,
    ties: Vec<Vec<f32>>,
    counts: Vec<PeriodRecord>,
    last_period: LastPeriodRecord,
}

/// The `files` that an index in `run` lists, and that `index` itself.
pub(super) fn with_index(run: Store, index: &str, mut files: Fingerprints) -> Result<Artifacts> {
    files.insert(index.to_owned(), Fingerprint::of_file(&run.folder.join(index))?);
    Ok(Artifacts { store: run, files })
}

pub(super) fn fingerprints(run: &Path, names: &[&str]) -> Result<Fingerprints> {
    names.iter().map(|&x| Ok((x.to_owned(), Fingerprint::of_file(&run.join(x))?))).collect()
}

pub fn keep_list_model(run: &Store, model: &Arc<ListModel>) -> Result<()> {
    run.keep(LIST_INDEX, model, |folder| write_list_model(folder, model))
}

pub fn read_list_model(run: &Store) -> Result<Arc<ListModel>> {
    run.value(LIST_INDEX, |folder| Ok(read_list_files(folder.into())?.0))
}

fn write_list_model(run: &Path, model: &ListModel) -> Result<()> {
    let weights = &model.weights;
    let rows = |x: &Array2<f32>| x.outer_iter().map(|row| row.to_vec()).collect();
    let numbers = ListNumbers {
        features: rows(&weights.features),
        groups: rows(&weights.groups),
        scales: weights.scales.to_vec(),
        endings: weights.endings.to_vec(),
        ending_features: weights.ending_features.to_vec(),
        ties: rows(&model.ties),
        counts: model.counts.iter().cloned().map(Into::into).collect(),
        last_period: model.last_period.clone().into(),
    };
    let colleges = vec![
        ("college_id", texts(&model.ids)),
        ("weights", vectors::<Float32Type>(weights.colleges.view())),
    ];
    write_table(&run.join(LIST_COLLEGES), colleges)?;
    write_json(&run.join(LIST_NUMBERS), &numbers)?;
    let files = fingerprints(run, &[LIST_COLLEGES, LIST_NUMBERS])?;
    write_json(&run.join(LIST_INDEX), &ListIndex { format_version: FORMAT_VERSION, files })
}

pub(super) fn read_list_files(run: Store) -> Result<(ListModel, Artifacts)> {
    let index: ListIndex = read_versioned(&run.folder.join(LIST_INDEX), FORMAT_VERSION)?;
    let (path, files) = (run.folder.join(LIST_NUMBERS), with_index(run, LIST_INDEX, index.files)?);
    files.verify()?;
    let colleges = files.read(LIST_COLLEGES, None)?;
    let numbers: ListNumbers = read_json(&path)?;
    let matrix = |rows: Vec<Vec<f32>>| {
        Array2::from_shape_vec((rows.len(), rows.first().map_or(0, Vec::len)), rows.concat())
            .or_cannot("read", &path)
    };
    let weights = ListWeights {
        colleges: colleges.vectors::<Float32Type>("weights")?,
        features: matrix(numbers.features)?,
        groups: matrix(numbers.groups)?,
        scales: numbers.scales.into(),
        endings: numbers.endings.into(),
        ending_features: numbers.ending_features.into(),
    };
    let ids = colleges.typed::<StringArray>("college_id")?;
    let model = ListModel {
        ids: ids.iter().flatten().map(str::to_owned).collect(),
        weights,
        ties: matrix(numbers.ties)?,
        counts: numbers.counts.into_iter().map(Into::into).collect(),
        last_period: numbers.last_period.into(),
    };
    Ok((model, files))
}
