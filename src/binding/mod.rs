//! What the Python module calls. It is not part of the library's interface, and may change.

mod fit_students;
mod keys;
mod model;
mod runs;
mod scoring;
mod simulate;
mod work;

pub use crate::cohort::UsedColumns;
pub use keys::CallSettings;
pub use model::{Files, PythonModel};
pub use runs::{Answerer, RunOptions, evaluate, run, run_table};
pub use scoring::ScoredStudents;
pub use work::perform;
