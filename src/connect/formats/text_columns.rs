//! Turns rows of text into columns, a chunk at a time, so that a file is never whole in memory.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayBuilder, ArrayRef, Int64Array, NullArray, StringArray, StringBuilder,
    new_empty_array,
};
use arrow::compute::{cast, concat};
use arrow::datatypes::DataType;
use rayon::prelude::*;

use crate::error::Result;
use crate::input::source::Cells;
use crate::input::text::is_null;
use crate::store::{Spill, Spilled};

/// The size at which a chunk of rows is closed. A cell counts as its text and 8 bytes more.
const CHUNK_BYTES: usize = 32 << 20;
/// Whole numbers that may be dates, as 20060304 is.
const LIKE_DATES: std::ops::Range<i64> = 18_000_000..22_000_000;

pub struct TextColumns<'a> {
    spill: &'a Spill,
    open: Vec<StringBuilder>,
    open_bytes: usize,
    pub columns: Vec<TextColumn>,
}

#[derive(Default)]
pub struct TextColumn {
    chunks: Vec<Spilled>,
    has_integers: bool,
    has_text: bool,
}

impl<'a> TextColumns<'a> {
    pub fn new(width: usize, spill: &'a Spill) -> Self {
        let open = (0..width).map(|_| StringBuilder::with_capacity(0, 0)).collect();
        let columns = (0..width).map(|_| TextColumn::default()).collect();
        Self { spill, open, open_bytes: 0, columns }
    }

    /// Cells past the end of a short row are missing.
    pub fn push<'c>(&mut self, mut cells: impl Iterator<Item = &'c str>) -> Result<()> {
        for column in &mut self.open {
            let cell = cells.next().map(bare).filter(|cell| !is_null(cell));
            self.open_bytes += 8 + cell.map_or(0, str::len);
            column.append_option(cell);
        }
        if self.open_bytes > CHUNK_BYTES { self.flush() } else { Ok(()) }
    }

    pub fn flush(&mut self) -> Result<()> {
        self.open_bytes = 0;
        let columns = self.columns.par_iter_mut().zip(&mut self.open).filter(|x| !x.1.is_empty());
        columns.try_for_each(|(column, open)| column.add(open.finish(), self.spill))
    }
}

impl TextColumn {
    fn add(&mut self, texts: StringArray, spill: &Spill) -> Result<()> {
        if texts.null_count() == texts.len() {
            self.chunks.push(Spilled::Kept(Arc::new(NullArray::new(texts.len()))));
            return Ok(());
        }
        let integers: Option<Int64Array> =
            texts.iter().map(|x| x.map_or(Some(None), |x| integer(x).map(Some))).collect();
        *if integers.is_some() { &mut self.has_integers } else { &mut self.has_text } = true;
        let array: ArrayRef = integers.map_or(Arc::new(texts), |integers| Arc::new(integers));
        spill.write(array).map(|chunk| self.chunks.push(chunk))
    }

    pub fn read(&self) -> Result<Cells> {
        let kind =
            if self.has_integers && !self.has_text { DataType::Int64 } else { DataType::LargeUtf8 };
        let read =
            |chunk: &Spilled| Ok(cast(&chunk.read()?, &kind).expect("integers have a spelling"));
        let chunks = self.chunks.iter().map(read).collect::<Result<Vec<_>>>()?;
        let array = concat(&Vec::from_iter(chunks.iter().map(AsRef::as_ref)));
        Ok(Cells { array: array.unwrap_or_else(|_| new_empty_array(&kind)), is_untyped: true })
    }
}

/// The cell as a whole number, if that gives the same text back and cannot be a date. Such cells
/// take far less time and memory than their text.
fn integer(text: &str) -> Option<i64> {
    let value = text.parse().ok().filter(|value| !LIKE_DATES.contains(value))?;
    (itoa::Buffer::new().format(value) == text).then_some(value)
}

/// The cell without outer spaces, or the `="007"` that keeps a spreadsheet from dropping zeros.
fn bare(cell: &str) -> &str {
    let cell = cell.trim();
    cell.strip_prefix("=\"").and_then(|inner| inner.strip_suffix('"')).unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use arrow::array::{AsArray, LargeStringArray};
    use proptest::prelude::*;

    use super::*;

    const CELL: &str = r"([-+]?[0-9]{1,3}|2006030[0-9]|[0-9]{19}|1\.0)?";

    proptest! {
        #![proptest_config(crate::testing::seeded())]
        #[test]
        fn chunks_of_integers_keep_every_spelling(
            cells in prop::collection::vec((CELL, any::<bool>()), 1..6),
        ) {
            let mut columns = TextColumns::new(1, &Spill::Memory);
            for (cell, is_chunks_last) in &cells {
                columns.push([cell.as_str()].into_iter()).unwrap();
                if *is_chunks_last {
                    columns.flush().unwrap();
                }
            }
            columns.flush().unwrap();
            let read = columns.columns[0].read().unwrap().array;
            let texts = cells.iter().map(|x| Some(&x.0).filter(|x| !x.is_empty()));
            let plain = LargeStringArray::from_iter(texts);
            let spelled = cast(&read, &DataType::LargeUtf8).unwrap();
            prop_assert_eq!(spelled.as_string::<i64>(), &plain);
            prop_assert!(read.data_type().is_string() || cells.iter().all(|x| x.0.len() != 8));
        }
    }
}
