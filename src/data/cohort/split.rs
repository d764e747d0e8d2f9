//! Puts each student in a split, and cuts each split into shards.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::{choice::Lists, periods::Period, profiles::Profiles, roles::SplitRule};
use crate::input::category_key;
use crate::{error::Result, index::PeriodIndex, index::indexes, input::Table};

pub(super) const SHARD_STUDENTS: usize = 8192;
/// Three periods show two changes from one to the next. Older ones say little of the next change.
const EARLIER_PERIODS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    Train,
    Validation,
    Test,
}

impl Split {
    pub const ALL: [Self; 3] = [Self::Train, Self::Validation, Self::Test];

    pub fn name(self) -> &'static str {
        ["train", "validation", "test"][self as usize]
    }

    pub fn parse(text: &str) -> Option<Self> {
        match category_key(text.trim()).as_str() {
            "train" | "training" => Some(Self::Train),
            "validation" | "valid" | "val" | "dev" => Some(Self::Validation),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }

    /// The split that a hash of the id gives. This must never change, since a student must stay in
    /// one split from run to run. Test and validation grow from opposite ends, so changing one
    /// share does not affect the other.
    fn by_hash(hash: u64, rule: &SplitRule) -> Self {
        let draw = (hash >> 11) as f64 / (1u64 << 53) as f64;
        match draw {
            _ if draw < rule.test => Self::Test,
            _ if draw >= 1.0 - rule.validation => Self::Validation,
            _ => Self::Train,
        }
    }
}

/// Students of one split of one period, as rows of the student table.
pub struct ShardRows {
    pub period: PeriodIndex,
    pub split: Split,
    pub rows: Vec<u32>,
}

/// Cuts every split of every period into shards. If `shuffled`, each shard is a random sample in
/// order of id. Otherwise the shards follow the table, which is quicker where nothing is trained.
pub(super) fn shards(
    table: &Table,
    rule: &SplitRule,
    students: &Profiles,
    periods: &[Period],
    lists: &Lists,
    shuffled: bool,
) -> Result<Vec<ShardRows>> {
    let read =
        |name: &String| table.find(name, "split.column").and_then(|f| Ok((f, table.texts(f)?)));
    let column = rule.column.as_ref().map(read).transpose()?;
    if rule.by_period && periods.len() < 2 {
        return Err(table
            .fault("it holds one period, and `split.by_period` needs an earlier one to train on"));
    }
    let has_list = |row: u32| !lists[row as usize].is_empty();
    if let Some((field, texts)) = &column {
        let cells = students.rows.iter().map(|&row| (row as usize, texts.value(row as usize)));
        // A student with no list is only scored, so their side may be blank.
        let wrong = cells.filter(|&(row, text)| {
            Split::parse(text).is_none() && (!text.is_empty() || has_list(row as u32))
        });
        table.check(*field, wrong, "are not train, validation or test", "correct them")?;
    }
    let split_of = |row: u32, hash| match &column {
        None => Split::by_hash(hash, rule),
        Some((_, texts)) => Split::parse(texts.value(row as usize)).unwrap_or(Split::Train),
    };

    // Earlier periods are only trained on, unless no later one has anyone to validate on.
    let (mut groups, mut validating) = (vec![Vec::new(); Split::ALL.len() * periods.len()], None);
    let mut validates = |period| *validating.get_or_insert(period) == period;
    for (period, Period { students: rows, .. }) in periods.iter().enumerate() {
        for &row in rows {
            let hash = students.ids.hash(row);
            let split = match split_of(row, hash) {
                _ if rule.by_period && period == 0 => Split::Test,
                Split::Test if rule.by_period && has_list(row) => Split::Train,
                split if period > 0 && (split == Split::Test || !has_list(row)) => continue,
                Split::Validation if has_list(row) && !validates(period) => Split::Train,
                split => split,
            };
            groups[Split::ALL.len() * period + split as usize].push((hash, row));
        }
    }

    let mut shards = Vec::new();
    for (at, mut members) in groups.into_iter().enumerate().filter(|group| !group.1.is_empty()) {
        if shuffled {
            members.par_sort_unstable();
        }
        let period = PeriodIndex((at / Split::ALL.len()) as u32);
        let split = Split::ALL[at % Split::ALL.len()];
        let size = members.len().div_ceil(members.len().div_ceil(SHARD_STUDENTS));
        shards.par_extend(members.par_chunks(size).map(|members| {
            let mut rows: Vec<_> = members.iter().map(|member| member.1).collect();
            if shuffled {
                students.ids.sort(&mut rows);
            }
            ShardRows { period, split, rows }
        }));
    }
    Ok(shards)
}

/// All the students of the last few periods before the latest, as far back as there are lists.
pub(super) fn earlier_shards(periods: &[Period], lists: &Lists) -> Vec<ShardRows> {
    let has_lists =
        |period: &Period| period.students.iter().any(|&x| !lists[x as usize].is_empty());
    let earlier = indexes(periods.len()).zip(periods).skip(1).take(EARLIER_PERIODS);
    let mut shards = Vec::new();
    for (period, Period { students, .. }) in earlier.take_while(|x| has_lists(x.1)) {
        let parts = students.chunks(SHARD_STUDENTS);
        shards.extend(parts.map(|rows| ShardRows {
            period,
            split: Split::Test,
            rows: rows.into(),
        }));
    }
    shards
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_split_never_changes() {
        let rule = SplitRule::default();
        let side = |split| -> Vec<u32> {
            let hash = |id: u32| xxhash_rust::xxh3::xxh3_64(id.to_string().as_bytes());
            (1..=40).filter(|&id| Split::by_hash(hash(id), &rule) == split).collect()
        };
        // Worked out with the reference XXH3 implementation.
        assert_eq!(side(Split::Test), [7, 14, 25, 29, 37]);
        assert_eq!(side(Split::Validation), [2, 16, 24, 27, 28]);
    }
}
