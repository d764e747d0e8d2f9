//! `ingest`: checks the tables, fits the encoders, and writes the students in shards.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::shards::{ENCODERS, Place, SLICES, STORED, write_encoders, write_market, write_shard};
use super::{held, priorities};
use crate::cohort::{
    Cohort, Lists, Portrait, Roles, Shard, SliceRule, Slices, Source, Sources, Split,
};
use crate::error::{Error, Result};
use crate::features::{Encoded, Encoders, Market, check_raw};
use crate::model::StoredModel;
use crate::pipeline::cache::Job;
use crate::pipeline::manifest::StoredRun;
use crate::pipeline::settings::Settings;
use crate::store::{Fingerprint, link_or_copy, read_json};

/// Training holds about six copies of W: 5 GB at this size.
const MOST_WEIGHTS: usize = 200_000_000;

/// The tables, read but not yet parsed, and any stored model.
pub struct Inputs {
    sources: Sources,
    model: Option<StoredModel>,
    /// A run that gives the priorities.
    swapped: Option<StoredRun>,
    pub fingerprints: BTreeMap<String, Fingerprint>,
    /// Set where the tables hold one shard of a larger cohort.
    pub fitted: Option<Fitted>,
}

/// What this stage takes from the students, and every shard of a cohort must share.
#[derive(Serialize, Deserialize)]
pub struct Fitted {
    encoders: Encoders,
    slice_rules: Vec<SliceRule>,
}

impl Fitted {
    pub fn of(folder: &Path, layout: &Layout) -> Result<Self> {
        Ok(Self {
            encoders: read_json(&folder.join(ENCODERS))?,
            slice_rules: layout.slice_rules.clone(),
        })
    }

    fn read(
        self,
        job: &mut Job,
        sources: Sources,
        mut settings: Settings,
    ) -> Result<(Cohort, Encoders)> {
        let ([_, ours], [_, theirs]) =
            (self.encoders.students.column_names(), self.encoders.colleges.column_names());
        settings.students.categorical.extend(ours);
        settings.colleges.categorical.extend(theirs);
        let roles = Roles { slice_rules: &self.slice_rules, ..settings.roles() };
        let mut cohort = Cohort::read(sources, roles, Some(job.folder), &mut job.warnings)?;
        let encoders = self.encoders.adopt(&mut cohort, roles)?;
        Ok((cohort, encoders))
    }
}

impl Inputs {
    pub fn sources(settings: &Settings) -> Result<Sources> {
        let read = |key: &str, path: &PathBuf| Source::read(path, &format!("check `{key}`"));
        let optional = |key, path: Option<&PathBuf>| path.map(|path| read(key, path)).transpose();
        let lists = Some(&settings.preferences.path).filter(|path| *path != Path::new(""));
        Ok(Sources {
            students: read("students.path", &settings.students.path)?,
            colleges: read("colleges.path", &settings.colleges.path)?,
            preferences: optional("preferences.path", lists)?,
            pair_features: optional("features.table", settings.features.table.as_ref())?,
            eligibility: optional("eligibility.table", settings.eligibility.table.as_ref())?,
            scores: None,
        })
    }

    pub fn read(settings: &Settings) -> Result<Self> {
        let mut sources = Self::sources(settings)?;
        let given = settings.assign.as_ref().and_then(|assign| assign.priorities.as_deref());
        let swapped = given.map(priorities::as_run).transpose()?.flatten();
        let table = given.filter(|_| swapped.is_none());
        sources.scores =
            table.map(|path| Source::read(path, "check `assign.priorities`")).transpose()?;
        let named = [
            ("students", Some(&sources.students)),
            ("colleges", Some(&sources.colleges)),
            ("preferences", sources.preferences.as_ref()),
            ("features", sources.pair_features.as_ref()),
            ("eligibility", sources.eligibility.as_ref()),
            ("priorities", sources.scores.as_ref()),
        ];
        let named = named
            .into_iter()
            .filter_map(|(name, x)| Some(x?.fingerprint().map(|found| (name.to_owned(), found))));
        let mut fingerprints: BTreeMap<_, _> = named.collect::<Result<_>>()?;
        let model = settings.model.as_deref().map(StoredModel::of_run).transpose()?;
        if let Some(model) = &model {
            fingerprints.insert("model".to_owned(), model.fingerprint()?);
        }
        fingerprints.extend(
            swapped.as_ref().map(|run| ("priorities".to_owned(), priorities::fingerprint(run))),
        );
        Ok(Self { sources, model, swapped, fingerprints, fitted: None })
    }
}

/// The settings that this stage depends on. A table's content counts, not its path.
pub fn settings_key(settings: &Settings) -> impl Serialize + use<> {
    let mut roles = serde_json::json!(settings.roles());
    for table in ["students", "colleges", "preferences"] {
        roles[table]["path"].take();
    }
    (roles, settings.features.raw)
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct SplitSize {
    pub students: usize,
    /// These are scored, but neither taught from nor evaluated.
    pub without_list: usize,
}

/// Of the last period, but for `earlier_students`.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Sizes {
    pub period: Option<String>,
    pub students: usize,
    pub earlier_students: usize,
    pub colleges: usize,
    pub choices: usize,
    /// Under `preferences.unknown_ids`, in any period.
    pub dropped_choices: usize,
    pub splits: BTreeMap<Split, SplitSize>,
    pub student_features: usize,
    pub college_features: usize,
    pub pair_features: usize,
    /// The split of each shard of the run's tables.
    pub shards: Vec<Split>,
}

impl Sizes {
    /// The same colleges and features, with no students.
    pub fn none_like(other: &Self) -> Self {
        let Self { colleges, student_features, college_features, pair_features, .. } = *other;
        let period = other.period.clone();
        Self {
            period,
            colleges,
            student_features,
            college_features,
            pair_features,
            ..Self::default()
        }
    }

    /// Adds the students of another part of the cohort.
    pub fn add(&mut self, other: &Self) {
        self.students += other.students;
        self.earlier_students += other.earlier_students;
        self.choices += other.choices;
        self.dropped_choices += other.dropped_choices;
        self.shards.extend(&other.shards);
        for (&split, theirs) in &other.splits {
            let ours = self.splits.entry(split).or_default();
            ours.students += theirs.students;
            ours.without_list += theirs.without_list;
        }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub markets: usize,
    /// For each shard.
    pub places: Vec<Place>,
    pub has_validation: bool,
    pub sizes: Sizes,
    pub portrait: Portrait,
    slice_rules: Vec<SliceRule>,
}

/// What one shard holds.
#[derive(Default)]
struct Count {
    choices: usize,
    without_list: usize,
    closed_choices: usize,
    shut_out: usize,
}

/// Reads the columns that a stored model was trained on, whatever the pipeline file names.
fn read_for(
    job: &mut Job,
    model: StoredModel,
    sources: Sources,
    settings: &Settings,
) -> Result<(Cohort, Encoders)> {
    for (name, path) in model.files() {
        link_or_copy(&path, &job.folder.join(STORED).join(name))?;
    }
    model.weights().map_err(|damage| Error::input(damage.to_string()))?;
    let mut settings = settings.clone();
    let ([students, _], [colleges, _]) =
        (model.encoders.students.column_names(), model.encoders.colleges.column_names());
    (settings.students.columns, settings.students.categorical) = (Some(students), Vec::new());
    (settings.colleges.columns, settings.colleges.categorical) = (Some(colleges), Vec::new());
    Fitted { encoders: model.encoders, slice_rules: Vec::new() }.read(job, sources, settings)
}

pub fn run(job: &mut Job, inputs: Inputs, settings: &Settings) -> Result<Layout> {
    let is_fitted_elsewhere = inputs.fitted.is_some() || inputs.model.is_some();
    let (cohort, encoders) = match (inputs.fitted, inputs.model) {
        (Some(fitted), _) => fitted.read(job, inputs.sources, settings.clone())?,
        (_, Some(model)) => read_for(job, model, inputs.sources, settings)?,
        _ => {
            let cohort = Cohort::read(
                inputs.sources,
                settings.roles(),
                Some(job.folder),
                &mut job.warnings,
            )?;
            let encoders =
                Encoders::fit(&cohort, settings.roles(), settings.features.raw, &mut job.warnings)?;
            (cohort, encoders)
        }
    };
    let (rows, columns) =
        (encoders.students.width(), encoders.colleges.width() + encoders.pairs.width());
    if rows * columns > MOST_WEIGHTS {
        return Err(Error::input(format!(
            "the model would have {rows} × {columns} weights, past the limit of {MOST_WEIGHTS}; put \
             columns with many categories in `students.ignore` or `colleges.ignore`"
        )));
    }
    write_encoders(job.folder, &encoders)?;

    held::write_labels(job.folder, &cohort)?;
    inputs.swapped.iter().try_for_each(|run| priorities::keep_run(job.folder, run))?;
    let mut markets = Vec::new();
    for (index, intake) in cohort.intakes.iter().enumerate() {
        let ids = cohort.colleges.ids.column(&intake.colleges);
        held::write(
            &held::colleges_path(job.folder, index),
            &ids,
            &cohort.college_columns,
            &intake.colleges,
        )?;
        markets.push(encoders.encode_market(&cohort, &intake.colleges));
        write_market(job.folder, index, &ids, &markets[index])?;
    }
    let place = |shard: &Shard| Place { market: shard.intake, split: shard.split };
    let counts = job.each((0..cohort.shards.len()).collect(), |index| {
        let shard = &cohort.shards[index];
        let mut columns = cohort.student_columns(Some(index))?;
        if is_fitted_elsewhere {
            columns = encoders.students.conform_all(&cohort.students, columns, shard.rows.len())?;
        }
        if settings.features.raw && settings.model.is_none() {
            check_raw(&cohort.students, &columns, shard.rows.iter().copied().enumerate())?;
        }
        let students = encoders.encode_students(&cohort, &shard.rows, &columns);
        let (lists, count) = open_lists(&cohort, shard, &students, &markets[shard.intake]);
        let ids = cohort.students.ids.column(&shard.rows);
        write_shard(job.folder, (index, place(shard)), (&ids, &students), &lists)?;
        if shard.intake == 0 {
            cohort
                .scores
                .iter()
                .try_for_each(|all| priorities::keep_rows(job.folder, index, all, &shard.rows))?;
            Slices::new(&cohort.groupings, &shard.rows).write(&job.part(SLICES, index), &ids)?;
        }
        if shard.split == Split::Validation {
            held::write(
                &held::students_path(job.folder, index),
                &ids,
                &columns,
                &Vec::from_iter(0..ids.len() as u32),
            )?;
        }
        Ok(count)
    })?;

    if let closed @ 1.. = counts.iter().map(|count| count.closed_choices).sum::<usize>() {
        job.warnings.push(format!(
            "{closed} choice(s) are of a college that is not open to the student, and are skipped"
        ));
    }
    if let shut_out @ 1.. = counts.iter().map(|count| count.shut_out).sum::<usize>() {
        job.warnings
            .push(format!("no college is open to {shut_out} student(s); check [eligibility]"));
    }
    let places = cohort.shards.iter().map(place).collect();
    let mut counted = cohort.shards.iter().zip(&counts);
    let has_validation =
        counted.any(|(shard, count)| shard.split == Split::Validation && count.choices > 0);
    let (sizes, portrait) = (sizes(&cohort, &encoders, &counts), Portrait::of(&cohort));
    let slice_rules = cohort.groupings.into_iter().map(|grouping| grouping.rule).collect();
    Ok(Layout { markets: markets.len(), places, has_validation, sizes, portrait, slice_rules })
}

fn open_lists(
    cohort: &Cohort,
    shard: &Shard,
    students: &Encoded,
    market: &Market,
) -> (Lists, Count) {
    let given = shard.rows.iter().map(|&row| &cohort.lists[row as usize]);
    let lists = market.open_lists(students, given.clone());
    let count = Count {
        choices: lists.items().len(),
        without_list: lists.iter().filter(|list| list.is_empty()).count(),
        closed_choices: given.map(<[_]>::len).sum::<usize>() - lists.items().len(),
        shut_out: (0..students.len()).filter(|&row| market.open(students, row).len() == 0).count(),
    };
    (lists, count)
}

fn sizes(cohort: &Cohort, encoders: &Encoders, counts: &[Count]) -> Sizes {
    let last = &cohort.intakes[0];
    let mut sizes = Sizes {
        period: Some(last.period.clone()).filter(|period| !period.is_empty()),
        students: last.students.len(),
        colleges: last.colleges.len(),
        dropped_choices: cohort.dropped_choices,
        splits: Split::ALL.map(|split| (split, SplitSize::default())).into(),
        student_features: encoders.students.width(),
        college_features: encoders.colleges.width(),
        pair_features: encoders.pairs.width(),
        ..Sizes::default()
    };
    for (shard, count) in cohort.shards.iter().zip(counts) {
        if shard.intake > 0 {
            sizes.earlier_students += shard.rows.len();
            continue;
        }
        sizes.shards.push(shard.split);
        let size = sizes.splits.entry(shard.split).or_default();
        size.students += shard.rows.len();
        size.without_list += count.without_list;
        sizes.choices += count.choices;
    }
    sizes
}
