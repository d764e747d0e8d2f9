//! A table that a program holds as Arrow batches.

use std::fmt::Display;

use arrow::array::RecordBatch;

use super::source::{Part, Source, check_width, loaded};
use super::{arrays::plain_columns, diagnostics::Diagnostics};
use crate::error::{Error, Result};
use crate::{store::Fingerprint, store::columns::ipc_bytes};

pub struct MemorySource {
    pub name: &'static str,
    pub batches: Vec<RecordBatch>,
}

impl MemorySource {
    fn fault(&self, problem: impl Display) -> Error {
        Error::input(format!("{}: {problem}", self.name))
    }

    fn part(&self, batch: &RecordBatch) -> Result<Part> {
        let mut part = Part { height: batch.num_rows(), ..Part::default() };
        for (field, array) in batch.schema_ref().fields().iter().zip(batch.columns()) {
            let columns = plain_columns(field.name(), array.clone()).map_err(|cause| {
                self.fault(format!("column `{}` cannot be read: {cause}", field.name()))
            })?;
            part.columns.extend(columns.into_iter().map(|(name, x)| (name, loaded(x, false))));
        }
        check_width(part.columns.len()).map_err(|problem| self.fault(problem))?;
        Ok(part)
    }
}

impl Source for MemorySource {
    fn name(&self) -> &str {
        self.name
    }

    fn parts(&self, _: &str, _: &Diagnostics) -> Result<Vec<Part>> {
        self.batches.iter().map(|batch| self.part(batch)).collect()
    }

    fn fingerprint(&self) -> Result<Fingerprint> {
        let each = self.batches.iter().map(|batch| Fingerprint::of_bytes(&ipc_bytes(batch)));
        Ok(Fingerprint::of_json(&each.collect::<Vec<_>>()))
    }
}
