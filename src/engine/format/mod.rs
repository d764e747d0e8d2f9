//! What is stored: the manifest, the model's files and the output tables.
//!
//! Each format has its own types and column names, so renaming a working type's field alters none.
//! The settings, and the names of stages and splits, are stored as users write them.

mod chance;
mod encoders;
mod fit;
mod history;
mod identity;
mod list_model;
mod manifest;
mod market;
mod metrics;
mod model;
mod mutual;
mod pair_table;
mod record;
mod run;
mod scores;
mod scoring_rules;
mod seats;
mod simulation;
mod summaries;
mod weights;

pub use chance::{CHOOSINESS, read_choosiness, write_choosiness};
pub use fit::{FIT_INDEX, SavedFit};
pub use history::{write_history, write_trials};
pub use identity::Identity;
pub use list_model::{LIST_INDEX, keep_list_model, read_list_model};
pub use manifest::{MANIFEST, Manifest, Status};
pub use market::{write_demand, write_prospects};
pub use metrics::{
    METRICS, STUDENT_METRICS, comparison_columns, metric_columns, read_student_metrics,
    write_student_metrics,
};
pub use model::{
    DESCRIPTION, MODEL, keep_model, model_files, read_model, read_model_files, scoring_files,
};
pub use mutual::{
    MUTUAL_STORED, OTHER_RUN_FILES, OtherRecord, keep_other_run, keep_other_table,
    read_equilibrium, read_factors, read_other_lists, read_other_side, write_equilibrium,
    write_mutual_colleges, write_mutual_students,
};
pub use pair_table::{PAIRS, read_pairs, write_pairs};
pub use run::{
    EVALUATED, HeldOutShard, StoredRun, find_table, read_shard, read_student_ids, read_students,
    read_swapped, shards_of,
};
pub use scores::{
    ScoreTable, ScoreWriter, ranked_columns, write_college_embeddings, write_student_embeddings,
};
pub use seats::write_assignment;
pub use simulation::SimulationWriter;
pub use summaries::{
    CohortRecord, ColumnDrift, ColumnStatsRecord, Drift, FactorsRecord, GateRecord, ScoringRecord,
    StageRecord, TableStatsRecord, TrainingRecord, ValidationRecord,
};
pub use weights::{WEIGHT_FILES, keep_weights, read_weights};
