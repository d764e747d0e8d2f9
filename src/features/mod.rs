//! Fitted encoders, which turn a profile into a vector, and a student and a college into a pair's.

mod category;
mod college_set;
mod conform;
mod distance;
mod encoded;
mod encoder;
mod encoders;
mod mapping;
mod number;
mod open;
mod overlap;
mod pair_rules;
mod profile;
mod rows;
mod rule;
mod terms;
mod vector;
mod vocabulary;

pub use category::{CategoryRule, NAMING_SHARE, why_unique};
pub use college_set::{CollegeSet, PairScratch};
pub use distance::{AXES, EARTH_RADIUS_KM, Site, is_in_range, kilometres};
pub use encoded::Encoded;
pub use encoder::{Added, ColumnRule, Encoder, check_raw};
pub use encoders::Encoders;
pub use mapping::FeatureMapping;
pub use number::NumberRule;
pub use open::Open;
pub use overlap::{OverlapRule, encode_terms};
pub use pair_rules::{PairColumns, PairRules};
pub use profile::Profile;
pub use rows::{Rows, Scratch};
pub use rule::Rule;
pub use terms::TermRule;
pub use vector::VectorRule;
pub use vocabulary::Vocabulary;
