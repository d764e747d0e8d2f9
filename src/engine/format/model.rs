//! The `model/` folder, which holds all that is needed to score a new student.

use std::path::Path;
use std::sync::Arc;

use arrow::datatypes::{Float32Type, Float64Type, Int32Type, UInt32Type};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::chance::ChanceRecord;
use super::encoders::EncodersRecord;
use super::list_model::{LIST_INDEX, fingerprints, read_list_files, with_index};
use super::record::{both_ways, record};
use super::scoring_rules::ScoringRulesRecord;
use super::weights::{WEIGHT_FILES, holds_w, read_pair_weights, read_weights};
use crate::cohort::{encoded_columns, read_colleges, read_snapshot, snapshot_columns};
use crate::error::{AtPath, Result};
use crate::features::{Encoder, Encoders};
use crate::model::{Factors, Parameters, Personal, PersonalParams, RankingModel, Similarity};
use crate::store::columns::{list_column, numbers, texts, vectors};
use crate::store::{Artifacts, Fingerprints, Store, read_versioned, write_json, write_table};

/// Version 2 adds sets, text, overlaps, `pairs.different` and a vector's `farthest`. Version 3 adds
/// `rules`, `has_time_units`, each column's `unknown_share`, logs, `chance`, and maps for the ids.
const FORMAT_VERSION: u32 = 3;
pub const MODEL: &str = "model/";
pub const DESCRIPTION: &str = "model/model.json";
const STUDENT_MAP: &str = "model/student_map.parquet";
const COLLEGE_MAP: &str = "model/college_map.parquet";
const SINGULAR_VALUES: &str = "model/singular_values.parquet";
const COLLEGES: &str = "model/colleges.parquet";
const PERSONAL: &str = "model/personal.parquet";

/// Only the model of a log has these.
const SNAPSHOT: [&str; 2] = ["model/log_colleges.parquet", "model/log_peers.parquet"];

record!(PersonalRecord for PersonalParams { profile: f32, prior: f32 });

#[derive(Serialize, Deserialize)]
struct Description {
    format_version: u32,
    similarity: Similarity,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    scale: Option<f32>,
    #[serde(rename = "balance")]
    personal: PersonalRecord,
    /// The fingerprints of the model's tables, so that a damaged or swapped one is noticed.
    files: Fingerprints,
    encoders: EncodersRecord,
    rules: Option<ScoringRulesRecord>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    chance: Option<ChanceRecord>,
}

/// Stores a model, and returns the files that scoring needs. A folder must hold the weights first.
pub fn keep_model(run: &Store, model: &Arc<RankingModel>) -> Result<Artifacts> {
    let mut files = Fingerprints::from([(DESCRIPTION.to_owned(), Default::default())]);
    run.keep(DESCRIPTION, model, |folder| write_model(folder, model).map(|x| files = x.files))?;
    Ok(scoring_files(&Artifacts { store: run.clone(), files }))
}

fn write_model(run: &Path, model: &RankingModel) -> Result<Artifacts> {
    let (Parameters { encoders, factors, similarity, .. }, ids) =
        (&model.parameters, &model.colleges.ids.array);
    let map = |encoder: &Encoder, map: &Array2<f32>| {
        vec![("feature", texts(encoder.names())), ("vector", vectors::<Float32Type>(map.view()))]
    };
    let spectrum = vec![
        ("dimension", numbers::<Int32Type>(1..=factors.singular_values.len() as i32)),
        ("value", numbers::<Float64Type>(factors.singular_values.iter().copied())),
    ];
    let personal = vec![
        ("college_id", ids.clone()),
        ("typical_score", numbers::<Float32Type>(model.personal.typical.iter().copied())),
        ("companions", list_column::<UInt32Type, _>(&model.personal.companions, |x| x.0.0)),
        ("counts", list_column::<Float32Type, _>(&model.personal.companions, |x| x.1)),
    ];
    let mut names = Vec::from_iter(WEIGHT_FILES.into_iter().filter(|x| run.join(x).exists()));
    let snapshot = model.colleges.set.snapshot.iter().flat_map(|x| snapshot_columns(&x.tables));
    let tables = [
        (STUDENT_MAP, map(&encoders.students, &factors.student_map)),
        (COLLEGE_MAP, map(&encoders.colleges, &factors.college_map)),
        (SINGULAR_VALUES, spectrum),
        (COLLEGES, encoded_columns(ids, &model.colleges.set.encoded)),
        (PERSONAL, personal),
    ];
    for (name, columns) in tables.into_iter().chain(SNAPSHOT.into_iter().zip(snapshot)) {
        write_table(&run.join(name), columns)?;
        names.push(name);
    }
    let description = Description {
        format_version: FORMAT_VERSION,
        similarity: *similarity,
        scale: model.parameters.scale,
        personal: model.personal.params.into(),
        files: fingerprints(run, &names)?,
        encoders: Encoders::clone(encoders).into(),
        rules: Some(ScoringRulesRecord::new(&model.rules, &model.colleges.ids)),
        chance: model.chance.as_deref().map(ChanceRecord::of),
    };
    write_json(&run.join(DESCRIPTION), &description)?;
    with_index(run.into(), DESCRIPTION, description.files)
}

/// The files of a model that scoring needs.
pub fn scoring_files(files: &Artifacts) -> Artifacts {
    files.filter(|name| name.starts_with(MODEL) && !holds_w(name))
}

pub fn read_model(run: &Store) -> Result<Arc<RankingModel>> {
    run.value(DESCRIPTION, |folder| Ok(read_model_files(folder.into())?.0))
}

/// The files that a folder's `model.json` lists, and that file itself.
pub fn model_files(store: Store) -> Result<Artifacts> {
    let description: Description = read_versioned(&store.folder.join(DESCRIPTION), FORMAT_VERSION)?;
    with_index(store, DESCRIPTION, description.files)
}

/// The model in a folder, and its files.
pub fn read_model_files(store: Store) -> Result<(RankingModel, Artifacts)> {
    let run = store.folder.clone();
    let description: Description = read_versioned(&run.join(DESCRIPTION), FORMAT_VERSION)?;
    let mut files = with_index(store.clone(), DESCRIPTION, description.files)?;
    scoring_files(&files).verify()?;
    let (lists, list_files) =
        store.has(LIST_INDEX).then(|| read_list_files(store)).transpose()?.unzip();
    files.files.extend(list_files.into_iter().flat_map(|x| x.files));
    let (encoders, table) =
        (Arc::new(Encoders::from(description.encoders)), |name| files.read(name, None));
    let factors = Factors {
        student_map: table(STUDENT_MAP)?.vectors::<Float32Type>("vector")?,
        college_map: table(COLLEGE_MAP)?.vectors::<Float32Type>("vector")?,
        singular_values: table(SINGULAR_VALUES)?.numbers::<Float64Type>("value")?.to_vec(),
    };
    let widths = [encoders.students.width(), encoders.colleges.width()];
    if widths != [factors.student_map.nrows(), factors.college_map.nrows()] {
        return Err("it does not fit the model's other files")
            .or_cannot("read", &run.join(DESCRIPTION));
    }
    let (personal, mut colleges) = (table(PERSONAL)?, read_colleges(&table(COLLEGES)?, &encoders)?);
    if encoders.pairs.log.is_some() {
        colleges =
            colleges.with_snapshot(read_snapshot([table(SNAPSHOT[0])?, table(SNAPSHOT[1])?])?);
    }
    let personal = Personal {
        companions: personal.by_college::<Float32Type, _>("companions", "counts", |j, n| (j, n))?,
        typical: personal.numbers::<Float32Type>("typical_score")?.to_vec(),
        params: description.personal.into(),
    };
    let rules =
        description.rules.unwrap_or_else(|| ScoringRulesRecord::of_earlier_format(&run, &encoders));
    let rules = rules.into_rules(&colleges.ids);
    let (large, of_weights) = (files.select(&WEIGHT_FILES), encoders.clone());
    let parameters = Parameters {
        pair_weights: read_pair_weights(&run, &encoders)?,
        encoders,
        factors: factors.into(),
        similarity: description.similarity,
        scale: description.scale,
        weights: Arc::new(move || {
            large.verify().and_then(|()| read_weights(&large.store, &of_weights))
        }),
    };
    let model = parameters.for_colleges(&colleges)?;
    let chance = description.chance.map(|x| x.into_chance(colleges.set.rows()).into());
    Ok((RankingModel { personal, rules, chance, lists: lists.map(Arc::new), ..model }, files))
}
