//! Fitted encoders, which turn a profile into a vector, and a student and a college into a pair's.

mod category;
mod conform;
mod distance;
mod encoded;
mod encoder;
mod encoders;
mod lineage;
mod market;
mod number;
mod pair_rules;
mod profile;
mod rows;
mod rule;
mod vector;

pub use encoded::Encoded;
pub use encoder::{Encoder, check_raw};
pub use encoders::Encoders;
pub use lineage::Lineage;
pub use market::{Market, Meeting, Open};
pub use profile::Profile;
pub use rows::{Rows, Scratch};
