//! Students or colleges in encoded form, and that form's Parquet file.

use std::path::Path;

use arrow::array::ArrayRef;
use arrow::datatypes::{Float32Type, Float64Type, UInt32Type, UInt64Type};
use ndarray::Array2;

use super::rows::{Rows, select};
use crate::error::Result;
use crate::ragged::Ragged;
use crate::store::columns::{packed, ragged, vectors};
use crate::store::{read_table, write_table};

const COLUMNS: [&str; 8] =
    ["id", "dense", "hot", "location", "keys", "open", "paired", "pair_values"];

/// Each member's feature vector, and what is needed to pair it with the other side.
#[derive(Debug, Clone, Default)]
pub struct Encoded {
    pub rows: Rows,
    /// Latitude and longitude, NaN where missing; no columns without locations.
    pub(super) location: Array2<f64>,
    /// The match keys of the columns that are compared with the other side.
    pub(super) keys: Array2<u64>,
    /// The colleges that a table opens to each student. No lists without such a table.
    pub(super) open: Ragged<u32>,
    /// The colleges with which a table pairs each student. No lists without such a table.
    pub(super) paired: Ragged<u32>,
    /// Those pairs' features, end to end.
    pub(super) pair_values: Ragged<f32>,
}

impl From<Rows> for Encoded {
    fn from(rows: Rows) -> Self {
        let shape = (rows.len(), 0);
        Self { location: Array2::zeros(shape), keys: Array2::zeros(shape), rows, ..Self::default() }
    }
}

impl Encoded {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn bytes(&self) -> usize {
        let lists = self.open.items().len() + self.paired.items().len();
        let narrow = self.rows.dense.len() + self.rows.hot.len() + self.pair_values.items().len();
        4 * (narrow + lists) + 8 * (self.location.len() + self.keys.len())
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            rows: self.rows.select(rows),
            location: select(&self.location, rows),
            keys: select(&self.keys, rows),
            open: self.open.select(rows.iter().copied()),
            paired: self.paired.select(rows.iter().copied()),
            pair_values: self.pair_values.select(rows.iter().copied()),
        }
    }

    /// Columns that are not in use are left out.
    pub fn write(&self, path: &Path, ids: &ArrayRef) -> Result<()> {
        let columns = [
            Some(ids.clone()),
            Some(packed(&self.rows.dense)),
            Some(packed(&self.rows.hot)),
            (!self.location.is_empty()).then(|| vectors::<Float64Type>(self.location.view())),
            (!self.keys.is_empty()).then(|| vectors::<UInt64Type>(self.keys.view())),
            (!self.open.is_empty()).then(|| ragged::<UInt32Type>(&self.open)),
            (!self.paired.is_empty()).then(|| ragged::<UInt32Type>(&self.paired)),
            (!self.paired.is_empty()).then(|| ragged::<Float32Type>(&self.pair_values)),
        ];
        let used = COLUMNS.into_iter().zip(columns).filter_map(|(name, x)| Some((name, x?)));
        write_table(path, used.collect())
    }

    pub(super) fn read(path: &Path, hot_width: usize) -> Result<(ArrayRef, Self)> {
        let table = read_table(path, &COLUMNS)?;
        let mut encoded = Self::from(Rows {
            dense: table.packed("dense")?,
            hot: table.packed("hot")?,
            hot_width,
        });
        if table.has("location") {
            encoded.location = table.vectors::<Float64Type>("location")?;
        }
        if table.has("keys") {
            encoded.keys = table.vectors::<UInt64Type>("keys")?;
        }
        if table.has("open") {
            encoded.open = table.ragged::<UInt32Type>("open")?;
        }
        if table.has("paired") {
            encoded.paired = table.ragged::<UInt32Type>("paired")?;
            encoded.pair_values = table.ragged::<Float32Type>("pair_values")?;
        }
        Ok((table.column("id")?.clone(), encoded))
    }

    pub fn read_ids(path: &Path) -> Result<ArrayRef> {
        read_table(path, &["id"])?.column("id").cloned()
    }
}
