//! Answers requests for recommendations, from a published run.

mod answer;
mod latest;
mod request;
mod served_run;

pub use answer::Server;
pub use latest::RunSource;
pub use request::{JsonObject, Question};
