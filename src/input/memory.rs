//! A table that a program holds as Arrow batches.

use arrow::array::RecordBatch;

use super::source::{Cells, Expected, Part, Source, check_width, unreadable};
use super::{arrays::opened, arrays::plain, diagnostics::Diagnostics};
use crate::error::{Error, Result};
use crate::store::Spill;
use crate::{store::Fingerprint, store::columns::ipc_bytes};

pub struct MemorySource {
    pub name: &'static str,
    pub batches: Vec<RecordBatch>,
}

impl MemorySource {
    fn part(&self, batch: &RecordBatch) -> Result<Part> {
        let (table, mut part) = (self.name, Part { height: batch.num_rows(), ..Part::default() });
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        for (name, array) in columns.flat_map(|(field, x)| opened(field.name(), x.clone())) {
            let column = name.clone();
            let read = move || {
                let array = plain(&array).map_err(|cause| unreadable(table, &column, cause))?;
                Ok(Cells { array, is_untyped: false })
            };
            part.columns.push((name, Box::new(read)));
        }
        check_width(part.columns.len()).map_err(|problem| Error::in_table(table, problem))?;
        Ok(part)
    }
}

impl Source for MemorySource {
    fn name(&self) -> &str {
        self.name
    }

    fn parts(&self, _: &Expected, _: &Spill, _: &Diagnostics) -> Result<Vec<Part>> {
        self.batches.iter().map(|batch| self.part(batch)).collect()
    }

    fn fingerprint(&self) -> Result<Fingerprint> {
        let each = self.batches.iter().map(|batch| Fingerprint::of_bytes(&ipc_bytes(batch)));
        Ok(Fingerprint::of_json(&each.collect::<Vec<_>>()))
    }
}
