//! A whole trained model: what it has learned, how it reads tables, and how it measured.

mod model;
mod saved;
mod setup;
mod students;

pub use model::{Model, OwnStudents};
pub use setup::{Given, Setup};
pub(crate) use {model::once, students::KnownStudents};
