//! Learns from student profiles, college profiles and ranked choices how every student would rank
//! every college.
//!
//! [`fit`] trains a [`Model`] on Arrow batches, in memory. The model scores a batch of students or
//! one [`Profile`], explains a score, simulates the market, and can be saved and loaded.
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
//! A `Pipeline` does the same from files, keeps each stage in a cache, and publishes a run. It
//! needs the Cargo feature `pipeline`, which is on by default.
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
// A pipeline without the command has no use for the code that only the command calls.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

use matchrank_base::{error, index, monitor, random};
use matchrank_connect as connect;
use matchrank_data::{cohort, features, history, input, store, synth};
use matchrank_engine::{api, format, graph, recommend, settings, trained};
use matchrank_learn::{chance, evaluate, model, score, train};
#[cfg(feature = "pipeline")]
use matchrank_report as report;

#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "pipeline")]
mod run;

pub use api::{Dataset, Fit, Metric, Recommendation, Results, Settings, assign, fit};
/// The version of Arrow whose batches the library takes.
pub use arrow;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub use cli::{command_line, command_line_with};
/// ```
/// use std::error::Error as _;
///
/// let error = matchrank::Model::load("no/such/run").err().unwrap();
/// assert_eq!(error.kind(), matchrank::ErrorKind::Input);
/// let cause = error.source().and_then(|cause| cause.downcast_ref::<std::io::Error>());
/// assert_eq!(cause.unwrap().kind(), std::io::ErrorKind::NotFound);
/// ```
pub use error::Error;
pub use error::{ErrorKind, Result};
/// ```
/// use matchrank::{Model, Profile};
///
/// let model = Model::load("tests/fixtures/run-v1")?;
/// let student = Profile::new().with("gpa", 3.4).with("born", "2007-03-14");
/// let ids = model.college_ids();
/// let student = student.with_only(&ids[..3]).with_choices(&ids[..1]);
/// assert_eq!(model.recommend(&student, 10)?.len(), 2);
/// let visitor = Profile::new().with_pairs([("104", "visits", 2.0)]);
///
/// let of_log = Model::load("tests/fixtures/log-v3")?;
/// let seeker = Profile::new().with_event(101, Some("2026-03-02 09:30"), Some("apply"));
/// assert!(of_log.recommend(&seeker, 3)?.iter().all(|x| x.college_id != "101"));
/// # Ok::<(), matchrank::Error>(())
/// ```
pub use features::Profile;
pub use model::Similarity;
/// ```
/// use matchrank::{Dataset, Event, Monitor, Settings, Stage};
///
/// let (sender, stages) = std::sync::mpsc::channel();
/// let monitor = Monitor::new().on_event(move |event| match event {
///     Event::Started(stage) => println!("{stage}"),
///     Event::Advanced { total, .. } => println!("one more of {total}"),
///     Event::Note(line) | Event::Warning(line) => println!("{line}"),
///     Event::Finished { stage, .. } => _ = sender.send(stage),
///     _ => {}
/// });
/// matchrank::fit(&Dataset::synthetic(300, 20, 0), &Settings::new().monitor(monitor))?;
/// assert!(stages.try_iter().any(|stage| stage == Stage::Train));
/// # Ok::<(), matchrank::Error>(())
/// ```
pub use monitor::Monitor;
pub use monitor::{Event, Stage};
pub use recommend::Server;
#[cfg(feature = "pipeline")]
pub use run::{Pipeline, Run};
pub use score::Contribution;
pub use train::{Mode, loss::Loss};
pub use trained::Model;

/// The manual's Rust examples run as doctests.
#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/library.md"))]
struct Manual;
