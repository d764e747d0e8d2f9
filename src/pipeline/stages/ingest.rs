//! `ingest`: checks the tables, fits the encoders, and writes the students in shards.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::shards::{Place, write_encoders, write_market, write_shard};
use crate::cohort::{Cohort, Lists, Shard, Source, Sources, Split, without};
use crate::error::{Error, Result};
use crate::features::{Encoded, Encoders, Market};
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Settings;
use crate::store::Fingerprint;

/// Training holds about six copies of W: 5 GB at this size.
const MOST_WEIGHTS: usize = 200_000_000;

/// The tables, read but not yet parsed, and their fingerprints.
pub fn read_sources(settings: &Settings) -> Result<(Sources, BTreeMap<&'static str, Fingerprint>)> {
    let mut fingerprints = BTreeMap::new();
    let mut read = |section, key, path: &PathBuf| -> Result<Source> {
        let source = Source::read(path, &format!("{section}.{key}"))?;
        fingerprints.insert(section, Fingerprint::of_bytes(&source.bytes));
        Ok(source)
    };
    let sources = Sources {
        students: read("students", "path", &settings.students.path)?,
        colleges: read("colleges", "path", &settings.colleges.path)?,
        preferences: read("preferences", "path", &settings.preferences.path)?,
        pair_features: settings
            .features
            .table
            .as_ref()
            .map(|x| read("features", "table", x))
            .transpose()?,
        eligibility: settings
            .eligibility
            .table
            .as_ref()
            .map(|x| read("eligibility", "table", x))
            .transpose()?,
    };
    Ok((sources, fingerprints))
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
    pub splits: BTreeMap<Split, SplitSize>,
    pub student_features: usize,
    pub college_features: usize,
    pub pair_features: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Layout {
    pub markets: usize,
    /// For each shard.
    pub places: Vec<Place>,
    pub sizes: Sizes,
}

/// What one shard holds.
#[derive(Default)]
struct Count {
    choices: usize,
    without_list: usize,
    closed_choices: usize,
    shut_out: usize,
}

pub fn run(job: &mut Job, sources: Sources, settings: &Settings) -> Result<Layout> {
    let cohort = Cohort::read(sources, settings.roles(), &mut job.warnings)?;
    let encoders =
        Encoders::fit(&cohort, settings.roles(), settings.features.raw, &mut job.warnings)?;
    let (rows, columns) =
        (encoders.students.width(), encoders.colleges.width() + encoders.pairs.width());
    if rows * columns > MOST_WEIGHTS {
        return Err(Error::input(format!(
            "the model would have {rows} × {columns} weights, past the limit of {MOST_WEIGHTS}; put \
             columns with many categories in `students.ignore` or `colleges.ignore`"
        )));
    }
    write_encoders(job.folder, &encoders)?;

    let mut markets = Vec::new();
    for (index, intake) in cohort.intakes.iter().enumerate() {
        markets.push(encoders.encode_market(&cohort, &intake.colleges));
        write_market(
            job.folder,
            index,
            &cohort.colleges.ids.column(&intake.colleges),
            &markets[index],
        )?;
    }
    let place = |shard: &Shard| Place { market: shard.intake, split: shard.split };
    let counts = job.each((0..cohort.shards.len()).collect(), |index| {
        let shard = &cohort.shards[index];
        let students = encoders.encode_students(&cohort, &shard.rows);
        let (lists, count) = open_lists(&cohort, shard, &students, &markets[shard.intake]);
        let ids = cohort.students.ids.column(&shard.rows);
        write_shard(job.folder, (index, place(shard)), (&ids, &students), &lists)?;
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
    Ok(Layout { markets: markets.len(), places, sizes: sizes(&cohort, &encoders, &counts) })
}

/// A shard's lists, less closed colleges. A list never opens a college: a test student's would
/// then show in their scores.
fn open_lists(
    cohort: &Cohort,
    shard: &Shard,
    students: &Encoded,
    market: &Market,
) -> (Lists, Count) {
    let (mut lists, mut count) = (Lists::default(), Count::default());
    for (student, &row) in shard.rows.iter().enumerate() {
        let (list, open) = (&cohort.lists[row as usize], market.open(students, student));
        if list.iter().all(|choice| open.contains(choice.college)) {
            lists.push(list.iter().copied());
        } else {
            lists.push(without(list, |college| !open.contains(college)));
        }
        count.choices += lists[student].len();
        count.without_list += usize::from(lists[student].is_empty());
        count.closed_choices += list.len() - lists[student].len();
        count.shut_out += usize::from(open.len() == 0);
    }
    (lists, count)
}

fn sizes(cohort: &Cohort, encoders: &Encoders, counts: &[Count]) -> Sizes {
    let last = &cohort.intakes[0];
    let mut sizes = Sizes {
        period: Some(last.period.clone()).filter(|period| !period.is_empty()),
        students: last.students.len(),
        colleges: last.colleges.len(),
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
        let size = sizes.splits.entry(shard.split).or_default();
        size.students += shard.rows.len();
        size.without_list += count.without_list;
        sizes.choices += count.choices;
    }
    sizes
}
