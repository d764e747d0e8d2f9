//! Looks at tables that no pipeline file describes yet, and proposes each column's role.

mod columns;
mod events;
mod forms;
mod joins;
mod log;
mod order;
mod roles;
mod schema;
mod times;

pub use roles::{InferredKey, Role};
pub use schema::{InferredColumn, InferredSchema, infer_schema};
