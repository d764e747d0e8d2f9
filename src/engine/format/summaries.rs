//! The sections of the manifest in which the stages say what they found.

use std::collections::BTreeMap;
use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::record::{both_ways, convert_named, record};
use crate::cohort::{ColumnStats, IngestSummary, ShardCounts, Split, TableStats};
use crate::evaluate::ValidationScore;
use crate::features::Encoders;
use crate::history::LogRules;
use crate::index::PeriodIndex;
use crate::market::{MutualSummary, RankingEffect};
use crate::train::{Method, RaceTrial, Shortcuts, TrainingSummary};
use crate::{market::Placements, monitor::Stage, pairs::PairCounts, train::loss::Loss};

record!(PairsRecord for PairCounts { rows: u64, pairs: u64 });
record!(RaceRecord for RaceTrial {
    loss: Loss,
    l2: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    id_dimensions: Option<NonZeroU32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    sampled_colleges: Option<NonZeroU32>,
    validation_ndcg: Option<f64>,
});
record!(ValidationRecord for ValidationScore {
    ndcg: f64,
    popularity: f64,
    standard_error: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    embeddings_alone: Option<f64>,
});
record!(PlacementsRecord for Placements {
    by_rank: Vec<u64>,
    #[serde(default)]
    unlisted: u64,
    unplaced: u64,
    predicted: u64,
});
record!(TableStatsRecord for TableStats {
    rows: BTreeMap<String, usize>,
    columns: BTreeMap<String, ColumnStatsRecord> => convert_named,
});
record!(ColumnStatsRecord for ColumnStats {
    null_share: f64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    quantiles: Vec<f64>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    shares: BTreeMap<String, f64>,
});

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct StageRecord {
    pub name: Stage,
    pub seconds: f64,
    pub cached: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct FitRecord {
    pub epochs: u32,
    pub best_epoch: u32,
    pub loss: Loss,
    pub learning_rate: f64,
    pub l2: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id_dimensions: Option<NonZeroU32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sampled_colleges: Option<NonZeroU32>,
}

impl From<TrainingSummary> for FitRecord {
    fn from(summary: TrainingSummary) -> Self {
        let TrainingSummary { epochs, best_epoch, method, learning_rate, shortcuts } = summary;
        let Shortcuts { id_dimensions, sampled_colleges } = shortcuts;
        let (loss, l2) = method.settings();
        Self { epochs, best_epoch, loss, learning_rate, l2, id_dimensions, sampled_colleges }
    }
}

impl FitRecord {
    pub fn shortcuts(&self) -> Shortcuts {
        Shortcuts { id_dimensions: self.id_dimensions, sampled_colleges: self.sampled_colleges }
    }

    pub fn method(&self) -> Method {
        Method::of_settings(self.loss, self.l2)
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TrainingRecord {
    #[serde(flatten)]
    pub fit: FitRecord,
    /// The run whose model a warm start began from.
    pub started_from: Option<String>,
    /// The trials of `train.loss = "auto"`. `None` in a run of a release that had no such choice.
    pub race: Option<Vec<RaceRecord>>,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct FactorsRecord {
    pub dimensions: usize,
    /// The rank of W.
    pub rank: usize,
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ScoringRecord {
    pub colleges_recommended: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct GateRecord {
    /// The published model's NDCG@10 on this run's validation students.
    pub published_ndcg: Option<f64>,
    /// Why the run should not be published; none if it passed.
    pub reasons: Vec<String>,
    /// Whether the run was published in spite of `reasons`.
    pub accepted: bool,
    /// Checks that could not be made.
    pub skipped: Vec<String>,
}

/// Changes in the input. Each pair of numbers is the published run's, then this run's.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Drift {
    pub since: String,
    pub rows: BTreeMap<String, [usize; 2]>,
    pub columns: BTreeMap<String, ColumnDrift>,
    /// A sentence for each large change.
    pub large: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnDrift {
    pub null_share: [f64; 2],
    pub new_categories: Vec<String>,
    /// A distance from 0 to 1: Kolmogorov's for numbers, and the total variation for categories.
    pub shift: f64,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct SplitRecord {
    pub students: usize,
    /// The students with no list, who are scored, but neither trained on nor evaluated.
    pub without_list: usize,
}

/// The cohort's sizes. They count the latest period alone, unless a field says otherwise.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CohortRecord {
    pub period: Option<String>,
    pub students: usize,
    pub earlier_students: usize,
    pub colleges: usize,
    pub choices: usize,
    /// The choices that `preferences.unknown_ids` dropped, in any period.
    pub dropped_choices: usize,
    pub splits: BTreeMap<Split, SplitRecord>,
    pub student_features: usize,
    pub college_features: usize,
    pub pair_features: usize,
    /// The split of each shard of the run's tables.
    pub shards: Vec<Split>,
    /// For a log, `splits` count the students of each horizon, and `choices` counts the events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log: Option<LogRecord>,
}

/// Where a log was cut. Each time is spelled as `preferences.as_of` takes it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LogRecord {
    pub as_of: String,
    pub horizon: String,
    pub test_cut: String,
    pub validation_cut: String,
    /// The number and the split of each held-out shard.
    pub held_out: Vec<(usize, Split)>,
}

impl LogRecord {
    fn new(log: &LogRules, shards: &[ShardCounts]) -> Self {
        let [as_of, test_cut, validation_cut] = [0, 1, 2].map(|x| log.scale.spell(log.cuts[x]));
        let held_out = shards
            .iter()
            .enumerate()
            .filter(|x| x.1.info.split != Split::Train && !x.1.info.is_within);
        let held_out = held_out.map(|(number, shard)| (number, shard.info.split)).collect();
        Self {
            as_of,
            horizon: log.scale.spell_span(log.horizon),
            test_cut,
            validation_cut,
            held_out,
        }
    }
}

impl From<&IngestSummary> for CohortRecord {
    fn from(summary: &IngestSummary) -> Self {
        let (latest, earlier): (Vec<&ShardCounts>, _) =
            summary.shards.iter().partition(|shard| shard.info.period == PeriodIndex::LATEST);
        let mut splits = BTreeMap::from(Split::ALL.map(|split| (split, SplitRecord::default())));
        let Encoders { students, colleges, pairs } = &summary.fitted.encoders;
        let (split, earlier) =
            if pairs.log.is_some() { (&earlier, &[][..]) } else { (&latest, &earlier[..]) };
        for shard in split.iter().filter(|shard| !shard.info.is_within) {
            let size = splits.entry(shard.info.split).or_default();
            size.students += shard.info.students;
            size.without_list += shard.without_list;
        }
        Self {
            period: Some(summary.period.clone()).filter(|period| !period.is_empty()),
            students: latest.iter().map(|shard| shard.info.students).sum(),
            earlier_students: earlier.iter().map(|shard| shard.info.students).sum(),
            colleges: summary.colleges,
            choices: match pairs.log {
                Some(_) => summary.stats.rows["preferences"],
                None => latest.iter().map(|shard| shard.choices).sum(),
            },
            log: pairs.log.as_ref().map(|log| LogRecord::new(log, &summary.shards)),
            dropped_choices: summary.dropped_choices,
            splits,
            student_features: students.width(),
            college_features: colleges.width(),
            pair_features: pairs.width(),
            shards: latest.iter().map(|shard| shard.info.split).collect(),
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SimulationRecord {
    pub draws: usize,
    /// The standard deviation of a college's log appeal from one period to the next.
    pub drift: f64,
    /// Every scenario, with the baseline first.
    pub scenarios: Vec<ScenarioRecord>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ScenarioRecord {
    pub name: String,
    pub students: usize,
    /// How many students had their lists drawn.
    pub predicted: usize,
    /// The share of the students who get no seat, averaged over the draws.
    pub unplaced: f64,
    /// How many stated lists risk no seat at all.
    pub at_risk: usize,
    /// The id of each college whose seats the scenario changes, with its seats before and after.
    #[serde(default)]
    pub seats: Vec<(String, [u64; 2])>,
}

record!(RankingRecord for RankingEffect { name: String, matches: f64, coverage: [f64; 2], gini: [f64; 2], ndcg: [Option<f64>; 2] });
record!(MutualRecord for MutualSummary {
    iterations: u32,
    rankings: Vec<RankingRecord> => |all: Vec<_>| all.into_iter().map(Into::into).collect(),
});

impl CohortRecord {
    /// The mean length of the lists, if there are any.
    pub fn list_length(&self) -> Option<f32> {
        let listed: usize = self.splits.values().map(|x| x.students - x.without_list).sum();
        (listed > 0).then(|| self.choices as f32 / listed as f32)
    }
}
