//! Settings, together with the tables and runs that they name in memory.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::RecordBatch;

use crate::{connect::s3::Session, format::StoredRun, input::Location, settings::Config};

#[derive(Clone, derive_more::Debug)]
pub enum Given {
    Table(#[debug(skip)] Arc<AssertUnwindSafe<Vec<RecordBatch>>>),
    /// The fit of a model with the sides swapped.
    Run(#[debug(skip)] Arc<AssertUnwindSafe<StoredRun>>),
}

impl Given {
    pub fn table(batches: Vec<RecordBatch>) -> Self {
        Self::Table(Arc::new(AssertUnwindSafe(batches)))
    }
}

#[derive(Clone, Default)]
pub struct Setup {
    pub config: Config,
    /// The tables and fits in memory, by the name in their [`Location`].
    pub given: BTreeMap<String, Given>,
    /// The S3 session, which all the buckets of one run or call share.
    pub session: Session,
}

impl Setup {
    /// The table at `location`, if it is in memory.
    pub fn batches(&self, location: &Location) -> Option<&[RecordBatch]> {
        let Location::Memory(name) = location else { return None };
        if let Given::Table(batches) = self.given.get(name)? { Some(batches) } else { None }
    }

    /// Drops what a model does not keep: the students' tables, and the settings of publishing.
    pub(super) fn kept(mut self) -> Self {
        let Config { students, preferences, train, .. } = &mut self.config;
        (students.path, students.sheet, students.version, students.header) = Default::default();
        (preferences.path, preferences.sheet, preferences.version) = Default::default();
        (preferences.header, train.warm_start) = Default::default();
        self.given.retain(|name, _| name != "students" && name != "preferences");
        let Config { output, keep, model, gate, .. } = Config::default();
        Self { config: Config { output, keep, model, gate, ..self.config }, ..self }
    }
}
