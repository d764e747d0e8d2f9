//! Tables that a program holds as Arrow batches.

use std::collections::BTreeMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use arrow::array::RecordBatch;

use super::source::{Cells, Expected, Part, Source, check_width, unreadable};
use super::{arrays::opened, arrays::plain, declared::note_types, diagnostics::Diagnostics};
use crate::error::{Error, Result};
use crate::store::Spill;
use crate::{store::Fingerprint, store::columns::ipc_bytes};

/// In the settings, a path that starts so names a data frame.
pub const FRAME: &str = "frame:";

/// Data frames, by the names that follow [`FRAME`].
#[derive(Clone, Default, derive_more::Debug)]
pub struct Frames(#[debug(skip)] Arc<AssertUnwindSafe<BTreeMap<String, Vec<RecordBatch>>>>);

impl Frames {
    /// Each has at least one batch, which gives its columns.
    pub fn new(frames: BTreeMap<String, Vec<RecordBatch>>) -> Self {
        Self(Arc::new(AssertUnwindSafe(frames)))
    }

    pub(crate) fn open(&self, name: &str) -> Result<Box<dyn Source>> {
        let lost =
            || Error::in_table(name, "it was a data frame, which is not kept; give it again");
        let batches = self.0.get(name).ok_or_else(lost)?.clone();
        Ok(Box::new(MemorySource { name: name.to_owned(), batches }))
    }
}

pub struct MemorySource {
    pub name: String,
    pub batches: Vec<RecordBatch>,
}

impl MemorySource {
    fn part(&self, batch: &RecordBatch) -> Result<Part> {
        let (table, mut part) = (&self.name, Part { height: batch.num_rows(), ..Part::default() });
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        for (name, array) in columns.flat_map(|(field, x)| opened(field.name(), x.clone())) {
            let (table, column) = (table.clone(), name.clone());
            let read = move || {
                let array = plain(&array).map_err(|cause| unreadable(&table, &column, cause))?;
                Ok(Cells { array, is_untyped: false })
            };
            part.columns.push((name, Box::new(read)));
        }
        note_types(&mut part, batch.schema_ref());
        check_width(part.columns.len()).map_err(|problem| Error::in_table(table, problem))?;
        Ok(part)
    }
}

impl Source for MemorySource {
    fn name(&self) -> &str {
        &self.name
    }

    fn parts(&self, _: &Expected, _: &Spill, _: &Diagnostics) -> Result<Vec<Part>> {
        self.batches.iter().map(|batch| self.part(batch)).collect()
    }

    fn fingerprint(&self) -> Result<Fingerprint> {
        let each = self.batches.iter().map(|batch| Fingerprint::of_bytes(&ipc_bytes(batch)));
        Ok(Fingerprint::of_json(&each.collect::<Vec<_>>()))
    }
}
