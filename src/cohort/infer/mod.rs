//! Looks at three tables that no pipeline file describes yet, and proposes each column's role.

mod columns;
mod joins;
mod roles;
mod schema;

pub use roles::Role;
pub use schema::{InferredColumn, InferredSchema, infer_schema};
