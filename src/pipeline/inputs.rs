//! What a pipeline file names: its tables, and any runs that it builds on.

use std::collections::BTreeMap;
use std::path::Path;

use crate::cohort::{FEATURES, Sources};
use crate::format::{DESCRIPTION, MANIFEST, MODEL, StoredRun, open_model};
use crate::input::{Selection, TablePath};
use crate::store::{Artifacts, Fingerprint, latest};
use crate::{error::Result, model::Model, settings::Config};

/// By the names that [`Sources::named`] gives them.
pub type TablePaths = BTreeMap<String, TablePath>;

/// The tables, but for that of the priorities.
pub fn table_paths(config: &Config) -> TablePaths {
    let lists = Some(&config.preferences.path).filter(|path| *path != Path::new(""));
    let all = [
        ("students", "path", Some(&config.students.path)),
        ("colleges", "path", Some(&config.colleges.path)),
        ("preferences", "path", lists),
        ("features", "table", config.features.table.as_ref()),
        ("eligibility", "table", config.eligibility.table.as_ref()),
    ];
    let selections = config.selections().into_iter().chain(std::iter::repeat(Selection::default()));
    let named = all.into_iter().zip(selections).filter_map(|((name, key, path), selection)| {
        let path = TablePath::new(path?, &format!("check `{name}.{key}`"));
        Some((name.to_owned(), TablePath { selection, ..path }))
    });
    named.collect()
}

/// `scores` is a further table, of priorities or of another model's scores.
pub fn open_sources(paths: &TablePaths, scores: Option<TablePath>) -> Result<Sources> {
    let open = TablePath::open;
    Ok(Sources {
        students: open(&paths["students"])?,
        colleges: open(&paths["colleges"])?,
        preferences: paths.get("preferences").map(open).transpose()?,
        pair_features: paths.get("features").map(open).transpose()?,
        eligibility: paths.get("eligibility").map(open).transpose()?,
        scores: scores.as_ref().map(open).transpose()?,
    })
}

/// The inputs, found but not yet parsed.
pub struct Inputs {
    pub sources: Sources,
    /// The model that `model` names, and its files.
    pub model: Option<(Model, Artifacts)>,
    /// A run with the sides swapped, which gives the priorities.
    pub swapped: Option<StoredRun>,
    pub fingerprints: BTreeMap<String, Fingerprint>,
}

/// The files of a swapped run that are needed.
pub const SWAPPED_FILES: [&str; 2] = [MODEL, FEATURES];

impl Inputs {
    pub fn open(config: &Config, paths: &TablePaths) -> Result<Self> {
        let priorities = config.assign.as_ref().and_then(|assign| assign.priorities.as_deref());
        let is_run =
            |x: &&Path| latest::resolve(x, &[MANIFEST]).is_ok_and(|x| x.join(MANIFEST).exists());
        let swapped = priorities.filter(is_run).map(|run| StoredRun::named(run, &SWAPPED_FILES));
        let table = priorities.filter(|_| swapped.is_none());
        let sources =
            open_sources(paths, table.map(|x| TablePath::new(x, "check `assign.priorities`")))?;
        let each = sources.named().map(|(name, x)| Ok((name.to_owned(), x.fingerprint()?)));
        let mut fingerprints: BTreeMap<_, _> = each.collect::<Result<_>>()?;
        let (model, swapped) =
            (config.model.as_deref().map(open_model).transpose()?, swapped.transpose()?);
        if let Some((_, files)) = &model {
            fingerprints.insert("model".to_owned(), files.files[DESCRIPTION].clone());
        }
        if let Some(run) = &swapped {
            let files = Vec::from_iter(run.files().select(&SWAPPED_FILES).files);
            fingerprints.insert("priorities".to_owned(), Fingerprint::of_json(&files));
        }
        Ok(Self { sources, model, swapped, fingerprints })
    }
}
