//! Tables that a program holds as Arrow batches.

use arrow::array::RecordBatch;

use super::source::{Cells, Expected, Part, Source, check_width, unreadable};
use super::{arrays::opened, arrays::plain, declared::note_types, diagnostics::Diagnostics};
use crate::error::{Error, Result};
use crate::store::{Columns, Fingerprint, Spill, columns::ipc_bytes, record_batch};

#[derive(Default)]
pub struct MemorySource {
    pub name: String,
    pub batches: Vec<RecordBatch>,
}

impl MemorySource {
    /// A table of these columns, which messages call `name`.
    pub fn of(name: &str, columns: Columns) -> Box<dyn Source> {
        Box::new(Self { name: name.to_owned(), batches: vec![record_batch(columns)] })
    }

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
