//! Fitted encoders, which turn a profile into a vector, and a student and a college into a pair's.

mod category;
mod distance;
mod encoded;
mod encoder;
mod encoders;
mod market;
mod number;
mod pair_rules;
mod profile;
mod rows;

pub use encoded::Encoded;
pub use encoders::Encoders;
pub use market::{Market, Meeting, Open};
pub use profile::Profile;
pub use rows::{Rows, Scratch};
