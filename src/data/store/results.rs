//! A stage's results by name, in a folder or in memory. Stages work alike on both.

use std::any::Any;
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};

use arrow::array::RecordBatch;
use serde::{Serialize, de::DeserializeOwned};

use super::durable::{link_or_copy, read_versioned, write_json};
use super::table::{Columns, ParquetWriter, TableBatch, read_table, record_batch};
use super::{local::LocalPath, names::stored_name, spill::Spill};
use crate::error::{AtPath, Result};

#[derive(Clone)]
enum Item {
    File(LocalPath),
    Table(Vec<RecordBatch>),
    /// A working value, such as a model, which a folder would hold in its stored format.
    Value(Arc<dyn Any + Send + Sync>),
}

/// Clones share their content.
#[derive(Clone, Default)]
pub struct Store {
    /// For a store in memory, this is only what the names of its items start with.
    pub folder: LocalPath,
    memory: Option<Arc<RwLock<BTreeMap<PathBuf, Item>>>>,
}

impl<P: Into<LocalPath>> From<P> for Store {
    fn from(folder: P) -> Self {
        Self { folder: folder.into(), memory: None }
    }
}

impl Store {
    pub fn memory() -> Self {
        Self { memory: Some(Arc::default()), ..Self::default() }
    }

    pub fn is_in_memory(&self) -> bool {
        self.memory.is_some()
    }

    pub fn within(&self, subfolder: &str) -> Self {
        Self { folder: self.folder.child(subfolder), ..self.clone() }
    }

    pub fn spill(&self) -> Result<Spill> {
        if self.is_in_memory() { Ok(Spill::Memory) } else { Spill::in_folder(&self.folder) }
    }

    /// The names of all that a store in memory holds.
    pub(super) fn names(&self) -> Option<Vec<String>> {
        let items = self.memory.as_ref()?.read().expect("held only to copy");
        let names = items.keys().filter_map(|name| name.strip_prefix(&*self.folder).ok());
        Some(names.map(stored_name).collect())
    }

    fn get(&self, name: &str) -> Result<Item> {
        let path = self.folder.child(name);
        let Some(items) = &self.memory else { return Ok(Item::File(path)) };
        let item = items.read().expect("held only to copy").get(&*path).cloned();
        item.ok_or("it was never written").or_cannot("read", &path)
    }

    /// Keeps `item` if the store is in memory, and else calls `write` with the path of `name`.
    fn put(&self, name: &str, item: Item, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
        let path = self.folder.join(name);
        let Some(items) = &self.memory else { return write(&path) };
        items.write().expect("held only to copy").insert(path, item);
        Ok(())
    }

    pub fn has(&self, name: &str) -> bool {
        self.get(name).is_ok_and(|item| !matches!(item, Item::File(path) if !path.exists()))
    }

    /// Gives an item that never changes the same name in another store.
    pub(super) fn link(&self, name: &str, into: &Self) -> Result<()> {
        into.put(name, self.get(name)?, |path| link_or_copy(&self.folder.join(name), path))
    }

    pub fn write(&self, name: &str, columns: Columns) -> Result<()> {
        let mut writer = self.writer(name);
        writer.write(columns).and_then(|()| writer.finish())
    }

    pub fn writer(&self, name: &str) -> TableWriter {
        match self.is_in_memory() {
            true => TableWriter::Memory(self.clone(), name.to_owned(), Vec::new()),
            false => TableWriter::File(ParquetWriter::new(self.folder.join(name)).into()),
        }
    }

    /// A table with at least the `wanted` columns that it has, or with `None`, all of them.
    pub fn read(&self, name: &str, wanted: Option<&[&str]>) -> Result<TableBatch> {
        let path = self.folder.join(name);
        let rows = match self.get(name)? {
            Item::File(file) => return read_table(&file, wanted),
            Item::Table(all) => arrow::compute::concat_batches(all[0].schema_ref(), &all),
            Item::Value(_) => return Err("it is not a table").or_cannot("read", &path),
        };
        Ok(TableBatch { rows: rows.or_cannot("read", &path)?, path })
    }

    /// Keeps a value under `name`. In a folder, `write` must make that file, and may make others.
    pub fn keep<T: Any + Send + Sync>(
        &self,
        name: &str,
        value: &Arc<T>,
        write: impl FnOnce(&Path) -> Result<()>,
    ) -> Result<()> {
        self.put(name, Item::Value(value.clone()), |_| write(&self.folder))
    }

    /// What [`keep`](Self::keep) kept. For a file, `read` is given the folder that `name` starts from.
    pub fn value<T: Any + Send + Sync>(
        &self,
        name: &str,
        read: impl FnOnce(LocalPath) -> Result<T>,
    ) -> Result<Arc<T>> {
        match self.get(name)? {
            Item::File(file) => read(file.ancestor(Path::new(name).iter().count()))
                .map(Arc::new)
                .map_err(|cause| file.explain(cause)),
            Item::Value(value) => Ok(value.downcast().expect("each name has one type")),
            Item::Table(_) => unreachable!("each name has one type"),
        }
    }

    pub fn write_json<T: Serialize + Any + Send + Sync>(&self, name: &str, value: T) -> Result<()> {
        let value = Arc::new(value);
        self.keep(name, &value, |folder| write_json(&folder.join(name), &*value))
    }

    /// Reads a stored format, whose version may be up to `newest`.
    pub fn read_json<T>(&self, name: &str, newest: u32) -> Result<Arc<T>>
    where
        T: DeserializeOwned + Any + Send + Sync,
    {
        self.value(name, |folder| read_versioned(&folder.join(name), newest))
    }
}

/// A table that is written a batch at a time. The first batch gives its columns, so write one.
pub enum TableWriter {
    File(Box<ParquetWriter>),
    Memory(Store, String, Vec<RecordBatch>),
}

impl TableWriter {
    pub fn write(&mut self, columns: Columns) -> Result<()> {
        match self {
            Self::File(file) => file.write(columns)?,
            Self::Memory(.., batches) => batches.push(record_batch(columns)),
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        match self {
            Self::File(file) => file.finish(),
            Self::Memory(store, name, all) => store.put(&name, Item::Table(all), |_| Ok(())),
        }
    }
}
