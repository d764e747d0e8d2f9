//! What a pipeline file names: its tables, and any runs that it builds on.

use std::collections::BTreeMap;
use std::path::Path;

use crate::cohort::{FEATURES, NamedTable, ScenarioSources, Sources};
use crate::error::{Result, bail, one_line};
use crate::format::{
    DESCRIPTION, LIST_INDEX, MANIFEST, MODEL, OTHER_RUN_FILES, OtherRecord, StoredRun, open_model,
};
use crate::input::{Selection, Source, TablePath};
use crate::store::{Artifacts, Fingerprint, latest};
use crate::{market::Unranked, model::Model, settings::Config};

/// By the names that [`Sources::named`] gives them.
pub type TablePaths = BTreeMap<String, TablePath>;

/// The three main tables, each with its name, its path and its keys.
fn main_tables(config: &Config) -> impl Iterator<Item = (&'static str, &Path, Selection)> {
    let paths = [&config.students.path, &config.colleges.path, &config.preferences.path];
    let all =
        ["students", "colleges", "preferences"].into_iter().zip(paths).zip(config.selections());
    all.map(|((name, path), selection)| (name, path.as_path(), selection))
}

/// The sheets that any table names in the file at `path`.
fn named_sheets(config: &Config, path: &Path) -> Vec<String> {
    let others = config.named_tables().map(|(key, table)| (key, &*table.path, table.selection()));
    main_tables(config).chain(others).filter(|x| x.1 == path).filter_map(|x| x.2.sheet).collect()
}

/// A table beside the main ones. In a workbook that they share, it leaves them their sheets.
fn further_table(config: &Config, key: &str, table: &NamedTable) -> TablePath {
    let (roles, path) = (config.roles(), &*table.path);
    let earlier = main_tables(config).filter(|x| x.1 == path && x.2.sheet.is_none());
    let selection = Selection {
        taken: named_sheets(config, path),
        earlier: earlier.map(|x| roles.expected(x.0)).collect(),
        ..table.selection()
    };
    TablePath { selection, ..TablePath::among(&config.frames, path, &format!("check `{key}`")) }
}

/// The tables, but for that of the priorities.
pub fn table_paths(config: &Config) -> TablePaths {
    let given = main_tables(config).filter(|x| x.0 != "preferences" || x.1 != Path::new(""));
    let main = given.map(|(name, path, selection)| {
        let selection = Selection { taken: named_sheets(config, path), ..selection };
        let path = TablePath::among(&config.frames, path, &format!("check `{name}.path`"));
        (name.to_owned(), TablePath { selection, ..path })
    });
    let further =
        [("features", &config.features.table), ("eligibility", &config.eligibility.table)];
    let further = further.into_iter().filter_map(|(name, table)| {
        Some((name.to_owned(), further_table(config, &format!("{name}.table"), table.as_ref()?)))
    });
    main.chain(further).collect()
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

/// Where a stage keeps its copy of a swapped run, and the files of it that are needed.
pub const SWAPPED: &str = "swapped/";
const SWAPPED_FILES: [&str; 2] = [MODEL, FEATURES];

impl Inputs {
    pub fn open(config: &Config, paths: &TablePaths) -> Result<Self> {
        let (swapped, table) = config
            .priorities()
            .map(|x| open_other_side(config, x, "assign.priorities", &SWAPPED_FILES))
            .transpose()?
            .unzip();
        let sources = open_sources(paths, table.flatten())?;
        let each = sources.named().map(|(name, x)| Ok((name.to_owned(), x.fingerprint()?)));
        let mut fingerprints: BTreeMap<_, _> = each.collect::<Result<_>>()?;
        let (model, swapped) =
            (config.model.as_deref().map(open_model).transpose()?, swapped.flatten());
        let refuses = config.assign.as_ref().is_some_and(|x| x.unranked == Unranked::Unacceptable);
        if refuses && swapped.is_some() {
            bail!(
                "`assign.unranked = \"unacceptable\"` has no effect with a run as `assign.priorities`, \
             whose model scores every student in place of the colleges' stated lists; give the \
             table of those lists as `assign.priorities`, or remove `assign.unranked`"
            );
        }
        if let Some((_, files)) = &model {
            fingerprints.insert("model".to_owned(), files.files[DESCRIPTION].clone());
            fingerprints.extend(
                files.files.get(LIST_INDEX).map(|x| ("model of lists".to_owned(), x.clone())),
            );
        }
        fingerprints.extend(
            swapped.as_ref().map(|run| ("priorities".to_owned(), swapped_fingerprint(run))),
        );
        Ok(Self { sources, model, swapped, fingerprints })
    }
}

pub fn is_run(path: &Path) -> bool {
    latest::resolve(path, &[MANIFEST]).is_ok_and(|run| run.join(MANIFEST).exists())
}

/// What the setting `key` names: a run with the sides swapped, of which the folders `wanted` will be
/// read, or else a table.
fn open_other_side(
    config: &Config,
    table: &NamedTable,
    key: &str,
    wanted: &[&str],
) -> Result<(Option<StoredRun>, Option<TablePath>)> {
    let path = &table.path;
    if path.join(latest::POINTER).exists() {
        bail!(
            "`{key}` names an output folder; give its run, {}",
            path.join(latest::LINK).display()
        );
    }
    Ok(match is_run(path) {
        true if table.given().len() > 1 => {
            bail!("`{key}` names a run, and takes no keys but its path")
        }
        true => (Some(StoredRun::named(path, wanted)?), None),
        false => (None, Some(further_table(config, key, table))),
    })
}

fn swapped_fingerprint(run: &StoredRun) -> Fingerprint {
    Fingerprint::of_json(&Vec::from_iter(run.files().select(&SWAPPED_FILES).files))
}

/// What the names of the scenarios' inputs start with, in a manifest.
pub const SCENARIO: &str = "scenario ";

/// The scenarios' inputs, found but not yet parsed.
#[derive(Default)]
pub struct ScenarioInputs {
    /// For each scenario, its tables, and any run that gives its priorities.
    pub each: Vec<(ScenarioSources, Option<StoredRun>)>,
    pub fingerprints: BTreeMap<String, Fingerprint>,
}

impl ScenarioInputs {
    pub fn open(config: &Config) -> Result<Self> {
        let mut inputs = Self::default();
        for (number, keys) in (1..).zip(config.scenarios()) {
            let (swapped, table) = keys
                .priorities
                .as_ref()
                .map(|x| open_other_side(config, x, "priorities", &SWAPPED_FILES))
                .transpose()?
                .unzip();
            let mut open = |key: &str, path: Option<TablePath>| -> Result<_> {
                let advice = format!("check `{key}` in scenario `{}`", one_line(&keys.name));
                let Some(path) = path else { return Ok(None) };
                let source = TablePath { advice, ..path }.open()?;
                inputs
                    .fingerprints
                    .insert(format!("{SCENARIO}{number} {key}"), source.fingerprint()?);
                Ok(Some(source))
            };
            let [colleges, students] = [&keys.colleges, &keys.students]
                .map(|x| x.as_ref().map(|x| further_table(config, "", x)));
            let sources = ScenarioSources {
                colleges: open("colleges", colleges)?,
                students: open("students", students)?,
                priorities: open("priorities", table.flatten())?,
            };
            let swapped = swapped.flatten();
            inputs.fingerprints.extend(
                swapped
                    .as_ref()
                    .map(|x| (format!("{SCENARIO}{number} priorities"), swapped_fingerprint(x))),
            );
            inputs.each.push((sources, swapped));
        }
        Ok(inputs)
    }
}

/// The name of `mutual.other` among a manifest's inputs.
pub const OTHER_SIDE: &str = "other side";

/// What `mutual.other` names, found but not yet parsed.
pub enum OtherInput {
    Run(Box<StoredRun>),
    Table(Box<dyn Source>),
}

impl OtherInput {
    pub fn open(config: &Config, other: &NamedTable) -> Result<Self> {
        let (run, table) = open_other_side(config, other, "mutual.other", &OTHER_RUN_FILES)?;
        match run {
            Some(run) => Ok(Self::Run(run.into())),
            None => table.expect("one or the other").open().map(Self::Table),
        }
    }

    pub fn fingerprints(&self) -> Result<BTreeMap<String, Fingerprint>> {
        let fingerprint = match self {
            Self::Run(run) => {
                Fingerprint::of_json(&(run.files().select(&OTHER_RUN_FILES), OtherRecord::of(run)))
            }
            Self::Table(source) => source.fingerprint()?,
        };
        Ok([(OTHER_SIDE.to_owned(), fingerprint)].into())
    }
}

/// A begun run goes on only with the inputs that it began with.
pub fn check_same(
    now: &BTreeMap<String, Fingerprint>,
    then: &BTreeMap<String, Fingerprint>,
) -> Result<()> {
    if now != then {
        bail!(
            "the inputs have changed since this run began, and the cache no longer holds what it \
             saw; start again with a new --run-id"
        );
    }
    Ok(())
}

/// Keeps a copy of what is needed of a run with the sides swapped.
pub fn keep_swapped(run: &StoredRun, folder: &Path) -> Result<()> {
    let files = run.files().select(&SWAPPED_FILES);
    files.verify().and_then(|()| files.link_into(&folder.join(SWAPPED)))
}
