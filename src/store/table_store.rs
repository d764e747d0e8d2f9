//! Named tables, in memory or in a folder of Parquet files.

use std::collections::BTreeMap;
use std::sync::Mutex;

use arrow::array::RecordBatch;

use super::artifacts::Artifacts;
use super::table::{Columns, TableBatch, read_table, record_batch, write_table};
use crate::error::{AtPath, Result};

pub trait TableStore: Send + Sync {
    fn write(&self, name: &str, columns: Columns) -> Result<()>;
    /// The `wanted` columns that the table has, or with `None`, all of them.
    fn read(&self, name: &str, wanted: Option<&[&str]>) -> Result<TableBatch>;
}

#[derive(Default)]
pub struct MemoryStore(Mutex<BTreeMap<String, TableBatch>>);

impl MemoryStore {
    /// In order of name.
    pub fn into_tables(self) -> impl Iterator<Item = (String, RecordBatch)> {
        self.0.into_inner().expect("held only to copy").into_iter().map(|x| (x.0, x.1.rows))
    }
}

impl TableStore for MemoryStore {
    fn write(&self, name: &str, columns: Columns) -> Result<()> {
        let table = TableBatch { path: name.into(), rows: record_batch(columns) };
        self.0.lock().expect("held only to copy").insert(name.to_owned(), table);
        Ok(())
    }

    fn read(&self, name: &str, _: Option<&[&str]>) -> Result<TableBatch> {
        let table = self.0.lock().expect("held only to copy").get(name).cloned();
        table.ok_or("it was never written").or_cannot("read", name.as_ref())
    }
}

/// Only listed files can be read, so a stage cannot use one that its cache key leaves out.
impl TableStore for Artifacts {
    fn write(&self, name: &str, columns: Columns) -> Result<()> {
        write_table(&self.folder.join(name), columns)
    }

    fn read(&self, name: &str, wanted: Option<&[&str]>) -> Result<TableBatch> {
        let path = self.folder.join(name);
        self.files.get(name).ok_or("it is not an input of this stage").or_cannot("read", &path)?;
        read_table(&path, wanted)
    }
}
