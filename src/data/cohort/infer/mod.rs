//! Looks at three tables that no pipeline file describes yet, and proposes each column's role.

mod columns;
mod events;
mod forms;
mod joins;
mod order;
mod roles;
mod schema;

pub use roles::{InferredKey, Role};
pub use schema::{InferredColumn, InferredSchema, infer_schema};
