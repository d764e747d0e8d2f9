//! Puts each student in a split, and cuts each split into shards.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::intakes::Intake;
use super::lists::Lists;
use super::profiles::Profiles;
use super::roles::SplitRule;
use super::table::Table;
use crate::error::Result;

const SHARD_STUDENTS: usize = 8192;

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
        match self {
            Self::Train => "train",
            Self::Validation => "validation",
            Self::Test => "test",
        }
    }

    pub(super) fn parse(text: &str) -> Option<Self> {
        match text.trim().to_lowercase().as_str() {
            "train" | "training" => Some(Self::Train),
            "validation" | "valid" | "val" | "dev" => Some(Self::Validation),
            "test" | "testing" => Some(Self::Test),
            _ => None,
        }
    }

    /// Fixed for good: a student must stay on one side from night to night.
    /// Test and validation grow from opposite ends, so changing one share leaves the other be.
    fn by_hash(id: &str, rule: &SplitRule) -> Self {
        let draw = (xxh3_64(id.as_bytes()) >> 11) as f64 / (1u64 << 53) as f64;
        if draw < rule.test {
            Self::Test
        } else if draw >= 1.0 - rule.validation {
            Self::Validation
        } else {
            Self::Train
        }
    }
}

/// A random sample of one split of one intake, as rows of the student table in order of id.
pub struct Shard {
    pub intake: usize,
    pub split: Split,
    pub rows: Vec<u32>,
}

pub(super) fn shards(
    table: &Table,
    rule: &SplitRule,
    students: &Profiles,
    intakes: &[Intake],
    lists: &Lists,
) -> Result<Vec<Shard>> {
    let read =
        |name: &String| table.find(name, "split.column").and_then(|f| Ok((f, table.texts(f)?)));
    let column = rule.column.as_ref().map(read).transpose()?;
    if rule.by_period && intakes.len() < 2 {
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
        table.check(*field, wrong, ("are not train, validation or test", "correct them"))?;
    }
    let split_of = |row: u32| match &column {
        None => Split::by_hash(students.ids.key(row), rule),
        Some((_, texts)) => Split::parse(texts.value(row as usize)).unwrap_or(Split::Train),
    };

    // Earlier periods only teach, unless no later one has anyone to validate on.
    let (mut members, mut validating) = (Vec::with_capacity(students.rows.len()), None);
    for (intake, Intake { students: rows, .. }) in intakes.iter().enumerate() {
        for &row in rows {
            let split = match split_of(row) {
                _ if rule.by_period && intake == 0 => Split::Test,
                Split::Test if rule.by_period && has_list(row) => Split::Train,
                split if intake > 0 && (split == Split::Test || !has_list(row)) => continue,
                Split::Validation
                    if has_list(row) && *validating.get_or_insert(intake) != intake =>
                {
                    Split::Train
                }
                split => split,
            };
            members.push(((intake, split), xxh3_64(students.ids.key(row).as_bytes()), row));
        }
    }
    members.par_sort_unstable();

    let groups = members.chunk_by(|a, b| a.0 == b.0);
    let shards = groups.flat_map(|group| {
        let count = group.len().div_ceil(SHARD_STUDENTS);
        group.chunks(group.len().div_ceil(count))
    });
    let shards = shards.collect::<Vec<_>>().into_par_iter().map(|shard| {
        let mut rows: Vec<_> = shard.iter().map(|member| member.2).collect();
        students.ids.sort(&mut rows);
        let (intake, split) = shard[0].0;
        Shard { intake, split, rows }
    });
    Ok(shards.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hash_split_never_changes() {
        let rule = SplitRule::default();
        let side = |split| -> Vec<u32> {
            let in_split = |id: &u32| Split::by_hash(&id.to_string(), &rule) == split;
            (1..=40).filter(in_split).collect()
        };
        // Worked out with the reference XXH3 implementation.
        assert_eq!(side(Split::Test), [7, 14, 25, 29, 37]);
        assert_eq!(side(Split::Validation), [2, 16, 24, 27, 28]);
    }
}
