//! The checked tables, and the encoded cohort that they become: periods, splits and shards.

mod capacities;
mod choice;
mod college_columns;
mod compared;
mod earlier_markets;
mod eligibility;
mod encoding;
mod horizon_shards;
pub mod infer;
mod ingest;
mod joiner;
mod labels;
mod layout;
mod links;
mod log;
mod lookup;
mod marks;
mod period_order;
mod periods;
mod preferences;
mod priorities;
mod priority_column;
mod profiles;
mod raw_columns;
mod read_fields;
mod reading;
mod resubmissions;
mod roles;
mod rule_columns;
mod scenario;
mod scores;
mod scores_by_id;
mod scoring_rules;
mod seat_rules;
mod sharded;
mod slices;
mod split;
mod stats;
mod table_keys;
mod tables;
mod used_columns;
mod view;

pub use choice::{
    Choice, Lists, Verdict, break_ties, carried, lists_among, retain_choices, split_first_place,
    verdicts_of_events, verdicts_of_list,
};
pub use compared::read_keys;
pub use encoding::{Colleges, Fitted, pair_rules, shared_terms};
pub use ingest::{IngestSummary, MAX_WEIGHTS, ShardCounts, ingest};
pub use joiner::OtherRows;
pub use layout::{
    CAPACITIES, DECLINED_PAIRS, EARLIER, EARLIER_MARKETS, FEATURES, HELD_OUT_LISTS, LABELS, LISTS,
    PRIORITIES, PROFILES, SCORING_RULES, SLICES, encoded_columns, lists_table, part_of,
    published_tables, read_colleges, read_encoded, read_lists, read_scores, score_columns,
};
pub use log::{Everyone, TEST_PERIOD, VALIDATION_PERIOD, read_snapshot, snapshot_columns};
pub use priority_column::PriorityColumn;
pub use profiles::{read_ids, read_location};
pub use reading::{Mark, PreferenceRoles};
pub use roles::{
    CollegeRoles, DeclaredColumns, EligibilityRoles, OpenPairs, PriorityRoles, Roles, Seats, Seen,
    SplitRule, StudentRoles,
};
pub use rule_columns::RULE_COLUMNS;
pub use scenario::{
    BASELINE, PlannedColleges, Scenario, ScenarioColleges, ScenarioKeys, ScenarioReader,
    ScenarioSources,
};
pub use scores::GivenScores;
pub use scores_by_id::{KnownMarket, scores_by_id};
pub use scoring_rules::{EVENT_TIME, ScoringRules, profile_spellings};
pub use seat_rules::{
    Blank, Fallback, Lottery, Mechanism, PriorityEntry, PriorityKey, Reserve, RuleRoles, SeatRules,
    Unranked,
};
pub use sharded::Cohort;
pub use slices::{MIN_SLICE, OTHER_SLICE, Slices, pooled};
pub use split::{ShardRows, Split};
pub use stats::{ColumnStats, QUANTILE_PARTS, TableStats};
pub use table_keys::{NamedTable, TableKeys};
pub use tables::{Sources, Tables};
pub use used_columns::used_college_columns;
pub use view::{Fold, Members, Shard, View};
