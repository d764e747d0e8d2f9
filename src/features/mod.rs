//! Fitted encoders, which turn a profile into a vector.

mod category;
mod encoder;
mod number;
mod profile;
mod rows;

pub use encoder::{Encoder, Side};
pub use profile::Profile;
pub use rows::{Rows, Scratch};
