//! The checked tables, and the encoded cohort that they become: periods, splits and shards.

mod capacities;
mod choice;
mod eligibility;
mod encoding;
#[cfg(feature = "cli")]
pub mod infer;
mod ingest;
mod labels;
mod layout;
mod links;
mod lookup;
mod marks;
mod periods;
mod preferences;
mod priority_columns;
mod profiles;
mod raw_columns;
mod roles;
mod scenario;
mod scores;
mod scores_by_id;
mod sharded;
mod slices;
mod split;
mod stats;
mod tables;
mod view;

#[cfg(test)]
pub use choice::list_of;
pub use choice::{Choice, Lists, break_ties, carried, retain_choices, split_first_place};
pub use encoding::{Colleges, Fitted, pair_rules, shared_terms};
pub use ingest::{IngestSummary, ShardCounts, ingest};
pub use layout::{
    CAPACITIES, FEATURES, HELD_OUT_LISTS, LABELS, LISTS, PRIORITIES, PRIORITY_COLUMNS, PROFILES,
    SLICES, encoded_columns, lists_table, part_of, published_tables, read_colleges, read_encoded,
    read_lists, read_scores, score_columns,
};
pub use priority_columns::is_distance;
pub use profiles::{read_ids, read_keys, read_location};
pub use roles::{
    CollegeKey, CollegeRoles, DeclaredColumns, EligibilityRoles, Mark, PreferenceRoles, Roles,
    Seats, SplitRule, StudentRoles,
};
pub use scenario::{
    BASELINE, PlannedColleges, Scenario, ScenarioKeys, ScenarioReader, ScenarioSources,
};
pub use scores::GivenScores;
pub use scores_by_id::{id_sources, scores_by_id};
pub use sharded::Cohort;
pub use slices::{MIN_SLICE, OTHER_SLICE, Slices};
pub use split::{ShardRows, Split};
pub use stats::{ColumnStats, QUANTILE_PARTS, TableStats};
pub use tables::{Sources, Tables};
pub use view::{Fold, Members, Shard, View};
