//! `ingest`: checks the tables, fits the encoders, and writes the students in shards.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::shards::{Encoded, write_colleges, write_shard};
use crate::cohort::{Cohort, Profiles, Source, Split};
use crate::error::{Error, Result};
use crate::features::{Encoder, Side};
use crate::model::Encoders;
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Settings;
use crate::store::Fingerprint;

const TABLES: [&str; 3] = ["students", "colleges", "preferences"];
/// Training holds about six copies of W: 5 GB at this size.
const MOST_WEIGHTS: usize = 200_000_000;

/// The three tables, read but not yet parsed.
pub struct Inputs([Source; 3]);

impl Inputs {
    pub fn read(settings: &Settings) -> Result<Self> {
        Ok(Self([
            Source::read(&settings.students.path, "students.path")?,
            Source::read(&settings.colleges.path, "colleges.path")?,
            Source::read(&settings.preferences.path, "preferences.path")?,
        ]))
    }

    pub fn fingerprints(&self) -> BTreeMap<&'static str, Fingerprint> {
        let fingerprints = self.0.iter().map(|source| Fingerprint::of_bytes(&source.bytes));
        TABLES.into_iter().zip(fingerprints).collect()
    }
}

/// The settings that this stage depends on. A table's content counts, not its path.
pub fn settings_key(settings: &Settings) -> impl Serialize + use<> {
    let mut key = serde_json::json!({"roles": settings.roles(), "features": settings.features});
    for table in TABLES {
        key["roles"][table]["path"].take();
    }
    key
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct SplitSize {
    pub students: usize,
    /// These are scored, but neither taught from nor evaluated.
    pub without_list: usize,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Sizes {
    pub students: usize,
    pub colleges: usize,
    pub choices: usize,
    pub splits: BTreeMap<Split, SplitSize>,
    pub student_features: usize,
    pub college_features: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Layout {
    /// The split of each shard.
    pub splits: Vec<Split>,
    pub sizes: Sizes,
}

pub fn run(job: &mut Job, inputs: Inputs, settings: &Settings) -> Result<Layout> {
    let cohort = Cohort::read(inputs.0, settings.roles(), &mut job.warnings)?;
    let mut fit = |side, profiles, rows: &[u32]| {
        Encoder::fit(side, profiles, rows, settings.features.raw, &mut job.warnings)
    };
    let encoders = Encoders {
        students: fit(Side::Students, &cohort.students, &cohort.teachers())?,
        colleges: fit(Side::Colleges, &cohort.colleges, &cohort.college_rows)?,
    };
    let sizes = sizes(&cohort, &encoders);
    if sizes.student_features * sizes.college_features > MOST_WEIGHTS {
        return Err(Error::input(format!(
            "the model would have {} × {} weights, past the limit of {MOST_WEIGHTS}; put columns \
             with many categories in `students.ignore` or `colleges.ignore`",
            sizes.student_features, sizes.college_features
        )));
    }

    let encoded = |encoder: &Encoder, profiles: &Profiles, rows: &[u32]| Encoded {
        ids: profiles.ids.column(rows),
        rows: encoder.encode(profiles, rows),
    };
    let colleges = encoded(&encoders.colleges, &cohort.colleges, &cohort.college_rows);
    write_colleges(job.folder, &encoders, colleges)?;
    let splits = job.each((0..cohort.shards.len()).collect(), |index| {
        let shard = &cohort.shards[index];
        let students = encoded(&encoders.students, &cohort.students, &shard.rows);
        let lists: Vec<_> = shard.rows.iter().map(|&row| &cohort.lists[row as usize]).collect();
        write_shard(job.folder, (index, shard.split), students, &lists)?;
        Ok(shard.split)
    })?;
    Ok(Layout { splits, sizes })
}

fn sizes(cohort: &Cohort, encoders: &Encoders) -> Sizes {
    let mut splits = BTreeMap::from(Split::ALL.map(|split| (split, SplitSize::default())));
    for shard in &cohort.shards {
        let size = splits.entry(shard.split).or_default();
        size.students += shard.rows.len();
        let lists = shard.rows.iter().map(|&row| &cohort.lists[row as usize]);
        size.without_list += lists.filter(|list| list.is_empty()).count();
    }
    Sizes {
        students: cohort.students.rows.len(),
        colleges: cohort.college_rows.len(),
        choices: cohort.lists.items().len(),
        splits,
        student_features: encoders.students.width(),
        college_features: encoders.colleges.width(),
    }
}
