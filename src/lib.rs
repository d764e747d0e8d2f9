//! Learns from student profiles, college profiles and ranked choices how every student would rank
//! every college.
//!
//! A [`Pipeline`] trains a model and publishes a run. A [`Model`] loaded from that run scores any
//! student's [`Profile`].
//!
//! ```
//! use matchrank::{Model, Pipeline, Profile};
//!
//! # let scratch = tempfile::tempdir().unwrap();
//! # let output = scratch.path().display();
//! let run = Pipeline::new("pipelines/sample.toml").set("output", output).run()?;
//! let model = Model::load(run.folder())?;
//! let student = Profile::new().with("gpa", 3.6).with("interest", "engineering");
//! for college in model.recommend(&student, 5)? {
//!     println!("{} {:.2}", college.college_id, college.score);
//! }
//! # Ok::<(), matchrank::Error>(())
//! ```

#![deny(missing_docs)]

mod cli;
mod cohort;
mod error;
mod evaluate;
mod features;
mod kernels;
mod market;
mod model;
mod pairs;
mod pipeline;
mod ragged;
mod random;
mod report;
mod score;
mod store;
mod synth;
#[cfg(test)]
mod testing;
mod train;

#[doc(hidden)]
pub use cli::main as command_line;
pub use error::{Error, ErrorKind, Result};
pub use features::Profile;
pub use pipeline::{Pipeline, Run};
pub use score::{Model, Recommendation};
