//! The factors of W, the personal model, and the files of a stored model.

mod factors;
mod files;
mod personal;
mod spectrum;
mod tables;
mod whitened;

pub use factors::{Factors, Similarity, embed};
pub use files::{DESCRIPTION, MODEL, StoredModel};
pub use personal::{Balance, CoListing, Personal, first_and_rest};
pub use tables::{link_weights, read_weights, write_embeddings, write_weights};
