//! The weights, their factors, the score formula, the personal model, the chance of a yes and the
//! model of lists.

mod chance;
mod changed;
mod correction;
mod factors;
mod formula;
mod leading;
mod lists;
mod one_college;
mod personal;
mod profile;
mod score;
mod search;
mod trained;
mod transposed;
mod weights;
mod weights_scorer;
mod whitened;

pub use chance::{Chance, LONGEST_STEP, Odds, ProfileTerm, mean_score};
pub use changed::CollegeChange;
pub use correction::corrected;
pub use factors::{Factors, Similarity};
pub use lists::{
    ChoiceCounts, LIST_RANK, LastPeriod, ListModel, ListWeights, PeriodCounts, SCALED_POSITIONS,
    list_column,
};
pub use personal::{CoListing, Personal, PersonalParams};
pub use profile::keep_only;
pub use score::{BLOCK_STUDENTS, EmbeddedStudents, PairScorer};
pub use search::BestColleges;
pub use trained::{Parameters, RankingModel};
pub use transposed::{StudentGroup, TransposedScorer};
pub use weights::{IdMaps, Weights, has_many_id_weights, remapped, side_by_side};
pub use weights_scorer::WeightsScorer;
