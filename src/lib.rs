//! Learns from student profiles, college profiles and ranked choices how every student would rank
//! every college.
//!
//! [`fit`] trains a [`Model`] on Arrow batches, in memory. The model scores a batch of students or
//! one [`Profile`], explains a score, and can be saved and loaded.
//!
//! ```
//! use matchrank::{Dataset, Loss, Settings};
//!
//! let data = Dataset::synthetic(1000, 20, 0);
//! let fit = matchrank::fit(&data, &Settings::new().loss(Loss::PlackettLuce))?;
//! for college in &fit.model.recommend_batch(&data.students()[0], 5)?[0] {
//!     println!("{} {:.2}", college.college_id, college.score);
//! }
//! # Ok::<(), matchrank::Error>(())
//! ```
//!
//! A `Pipeline` does the same from files, keeps each stage in a cache, and publishes a run. It needs
//! the Cargo feature `pipeline`, which is on by default.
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
// The stored formats and the input checks are whole in every build, though a smaller one uses less.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod api;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod binding;
#[cfg(feature = "cli")]
mod cli;
mod cohort;
mod error;
mod evaluate;
mod features;
mod format;
mod index;
mod input;
mod kernels;
mod market;
mod model;
mod monitor;
mod pairs;
#[cfg(feature = "pipeline")]
mod pipeline;
mod ragged;
mod random;
#[cfg(feature = "pipeline")]
mod report;
mod score;
#[cfg(feature = "cli")]
mod serve;
mod settings;
mod store;
mod synth;
#[cfg(test)]
mod testing;
mod train;

pub use api::{Dataset, Fit, Metric, Recommendation, Settings, fit};
/// The version of Arrow whose batches the library takes.
pub use arrow;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::{command_line, command_line_with};
pub use error::{Error, ErrorKind, Result};
pub use features::Profile;
pub use model::{Model, Similarity};
pub use monitor::{Event, Monitor, Stage};
#[cfg(feature = "pipeline")]
pub use pipeline::{Pipeline, Run};
pub use score::Contribution;
pub use train::Mode;
pub use train::loss::Loss;

/// The manual's Rust examples run as doctests.
#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/library.md"))]
struct Manual;
