//! The factors of W, and the files of a stored model.

mod factors;
mod files;

pub use factors::{Factors, Similarity, embed};
pub use files::{
    Encoders, StoredModel, read_embeddings, read_weights, write_embeddings, write_weights,
};
