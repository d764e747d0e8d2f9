//! Finds what the settings name: the tables, and any runs that they build on.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Serialize;

use crate::cohort::{FEATURES, Sources};
use crate::connect::{TablePath, latest, s3::Session};
use crate::error::{Error, Result, bail};
use crate::format::{
    DESCRIPTION, EVALUATED, FIT_INDEX, LIST_INDEX, MANIFEST, MODEL, OTHER_RUN_FILES, OtherRecord,
    StoredRun,
};
use crate::input::{Location, MemorySource, Selection, Source};
use crate::settings::{Config, OTHER_SIDE, TableSetting};
use crate::store::{Fingerprint, Fingerprints, Store};
use crate::trained::{Given, Model, Setup};

/// The folder in which a stage keeps its copy of a run with the sides swapped.
pub(super) const SWAPPED: &str = "swapped/";
const SWAPPED_FILES: [&str; 2] = [MODEL, FEATURES];

/// The tables that are in files, by their names in a manifest.
pub type TablePaths = BTreeMap<String, TablePath>;

pub fn table_paths(config: &Config) -> TablePaths {
    let (tables, roles) = (config.tables(), config.roles());
    let path_of = |table: &TableSetting| {
        let path = TablePath::new(table.keys.path.path()?, &format!("check {}", table.place));
        // Tables may share a workbook. None takes a sheet that another names, and the main tables
        // choose before the further ones.
        let sharing = tables.iter().filter(|other| other.keys.path == table.keys.path);
        let taken = sharing.clone().filter_map(|other| other.keys.sheet.clone()).collect();
        let earlier = sharing.filter(|x| !table.is_main() && x.is_main() && x.keys.sheet.is_none());
        let earlier = earlier.map(|other| roles.expected(&other.name)).collect();
        let selection = Selection { taken, earlier, ..table.keys.selection() };
        Some((table.name.clone(), TablePath { selection, ..path }))
    };
    tables.iter().filter_map(path_of).collect()
}

pub fn is_run(path: &Path, session: &Session) -> bool {
    latest::resolve(path, &[MANIFEST], session).is_ok_and(|run| run.join(MANIFEST).exists())
}

/// Tables and runs that are found but not yet parsed, by their names in a manifest.
#[derive(Default)]
pub struct Inputs {
    pub tables: BTreeMap<String, Box<dyn Source>>,
    /// Runs with the sides swapped, which give priorities or `mutual.other`.
    pub runs: BTreeMap<String, StoredRun>,
    /// The trained model that is to score the cohort.
    pub model: Option<Model>,
}

impl Inputs {
    /// Opens the inputs whose names are `wanted`. `paths` say where the files are.
    pub fn open(setup: &Setup, paths: &TablePaths, wanted: impl Fn(&str) -> bool) -> Result<Self> {
        let (mut inputs, session) = (Self::default(), &setup.session);
        for table in setup.config.tables().into_iter().filter(|table| wanted(&table.name)) {
            let TableSetting { name, place, keys, .. } = &table;
            let may_be_run = name.ends_with("priorities") || name == OTHER_SIDE;
            let run = match &keys.path {
                Location::Unset
                    if name == if setup.config.is_log() { "students" } else { "preferences" } =>
                {
                    continue;
                }
                Location::Unset => bail!("{place} is missing; give it a table"),
                Location::Path(path) if may_be_run && path.join(latest::POINTER).exists() => {
                    let run = path.join(latest::LINK);
                    bail!("{place} names an output folder; give its run, {}", run.display())
                }
                Location::Path(path) if may_be_run && is_run(path, session) => {
                    let files =
                        if name == OTHER_SIDE { &OTHER_RUN_FILES[..] } else { &SWAPPED_FILES };
                    StoredRun::named_in(path, files, session)?
                }
                Location::Path(_) => {
                    inputs.tables.insert(name.clone(), paths[name].open_in(session)?);
                    continue;
                }
                Location::Memory(given) => match setup.given.get(given) {
                    Some(Given::Table(batches)) => {
                        let source =
                            MemorySource { name: given.clone(), batches: batches.to_vec() };
                        inputs.tables.insert(name.clone(), Box::new(source));
                        continue;
                    }
                    Some(Given::Run(run)) if may_be_run => run.0.clone(),
                    Some(Given::Run(_)) => bail!("{place} takes a table, and not a model"),
                    None => {
                        let problem = "it was a data frame, which is not kept; give it again";
                        return Err(Error::in_table(given, problem));
                    }
                },
            };
            if keys.given().len() > 1 {
                bail!("{place} names a run, and takes no keys but its path");
            }
            inputs.runs.insert(name.clone(), run);
        }
        if wanted("model") {
            inputs.model =
                setup.config.model.as_ref().map(|run| Model::load_in(run, session)).transpose()?;
        }
        Ok(inputs)
    }

    pub fn fingerprints(&self) -> Result<Fingerprints> {
        let tables = self.tables.iter().map(|(name, x)| Ok((name.clone(), x.fingerprint()?)));
        let mut all: Fingerprints = tables.collect::<Result<_>>()?;
        for (name, run) in &self.runs {
            if run.store.is_in_memory() {
                bail!(
                    "a published run cannot build on a fit in memory; publish the {name} too, and give that run"
                );
            }
            let fingerprint = if name == OTHER_SIDE {
                Fingerprint::of_json(&(run.files().select(&OTHER_RUN_FILES), OtherRecord::of(run)))
            } else {
                Fingerprint::of_json(&Vec::from_iter(run.files().select(&SWAPPED_FILES).files))
            };
            all.insert(name.clone(), fingerprint);
        }
        let indexes = [
            ("model", DESCRIPTION),
            ("model of lists", LIST_INDEX),
            ("model's fit", FIT_INDEX),
            ("model before its refit", &format!("{EVALUATED}{DESCRIPTION}")),
        ];
        for (name, file) in indexes {
            let file = self.model.as_ref().and_then(|model| model.files.files.get(file));
            all.extend(file.map(|file| (name.to_owned(), file.clone())));
        }
        Ok(all)
    }

    /// Takes the tables of the cohort, which must have been opened.
    pub fn sources(&mut self) -> Sources {
        let mut take = |name: &str| self.tables.remove(name);
        let (students, colleges) = (take("students"), take("colleges").expect("it was opened"));
        Sources {
            preferences: take("preferences"),
            pair_features: take("features"),
            eligibility: take("eligibility"),
            scores: take("priorities"),
            ..Sources::new(students, colleges)
        }
    }

    /// If `name` is a run that gives priorities, keeps what is needed of it in `store`.
    pub(super) fn keep_swapped(&self, name: &str, store: &Store) -> Result<()> {
        let Some(run) = self.runs.get(name) else { return Ok(()) };
        run.verified(&SWAPPED_FILES)?.link_into(&store.within(SWAPPED))
    }
}

/// A step's inputs. Only their fingerprints are in its cache key.
#[derive(Serialize)]
pub struct PinnedInputs<'a> {
    pub(super) fingerprints: Fingerprints,
    /// Opens the inputs. It is called only if the step is not skipped.
    #[serde(skip)]
    pub(super) open: Box<dyn FnOnce() -> Result<Inputs> + 'a>,
}
