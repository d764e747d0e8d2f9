//! The model: its weights, their factors, the score formula, and the personal model.

mod factors;
mod personal;
mod score;
mod trained;
mod weights;
mod whitened;

pub use factors::{Factors, Similarity};
pub use personal::{CoListing, Personal, PersonalParams};
pub use score::{BLOCK_STUDENTS, Bilinear, Scorer};
pub use trained::{Model, Parameters};
pub use weights::{Weights, remapped};
