//! `pairs`: expands the training students' lists into the pair table.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Shards;
use crate::cohort::Split;
use crate::error::{Error, Result};
use crate::pairs::{Contests, Unlisted, write_pairs};
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Settings;
use crate::random::stream;

pub const TABLE: &str = "pairs";
const MOST_ROWS: u64 = 5_000_000_000;

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    pub rows: u64,
    /// What the rows stand for.
    pub pairs: u64,
}

impl Counts {
    pub fn plus(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, pairs: self.pairs + other.pairs }
    }
}

pub fn run(job: &mut Job, shards: &Shards, settings: &Settings) -> Result<Counts> {
    let (levels, unlisted) = (settings.pairs.levels.get(), settings.pairs.unlisted);
    let training = shards.of(Split::Train);

    let counts = training.par_iter().map(|&shard| count(shards, shard, levels, unlisted));
    let counts = counts.try_reduce(Counts::default, |a, b| Ok(a.plus(b)))?;
    if counts.rows > MOST_ROWS {
        return Err(Error::input(format!(
            "the pair table would have {} rows, past the limit of {MOST_ROWS}; set \
             `pairs.unlisted = \"implied\"`, or lower `pairs.levels`",
            counts.rows
        )));
    }

    job.each(training, |shard| {
        let stream = &mut stream(settings.seed, "unlisted", shard);
        let lists = shards.lists(shard)?;
        let ((ids, students), market) = (shards.students(shard)?, shards.places[shard].market);
        let contests = lists.iter().enumerate().map(|(student, list)| {
            let open = shards.markets[market].open(&students, student);
            let mut contests = Contests::default();
            contests.push_list(list, &open, (levels, unlisted), stream);
            contests
        });
        write_pairs(&job.part(TABLE, shard), contests, &ids, &shards.college_ids[market])
    })?;
    Ok(counts)
}

/// The size of a shard's table, without expanding it.
fn count(shards: &Shards, shard: usize, levels: u32, unlisted: Unlisted) -> Result<Counts> {
    let mut counts = Counts::default();
    let (students, market) =
        (shards.students(shard)?.1, &shards.markets[shards.places[shard].market]);
    for (student, list) in shards.lists(shard)?.iter().enumerate() {
        let (rows, pairs) = unlisted.size(list, market.open(&students, student).len(), levels);
        counts.rows += rows;
        counts.pairs += pairs;
    }
    Ok(counts)
}
