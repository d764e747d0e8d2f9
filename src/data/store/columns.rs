//! Between Arrow columns and plain arrays.

use std::sync::Arc;

use arrow::array::{
    Array, ArrayRef, ArrowPrimitiveType, BinaryArray, BooleanArray, ListArray, PrimitiveArray,
    RecordBatch, StringArray, UInt32Array,
};
use arrow::buffer::{NullBuffer, OffsetBuffer};
use arrow::datatypes::{Field, UInt32Type};
use bytemuck::Pod;
use ndarray::{Array2, ArrayView2};

use super::table::TableBatch;
use crate::error::{AtPath, Error, Result};
use crate::{index::CollegeIndex, ragged::Ragged};

pub fn numbers<T: ArrowPrimitiveType>(values: impl IntoIterator<Item = T::Native>) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::from_iter_values(values))
}

pub fn optional_numbers<T: ArrowPrimitiveType>(
    values: impl IntoIterator<Item = Option<T::Native>>,
) -> ArrayRef {
    Arc::new(PrimitiveArray::<T>::from_iter(values))
}

pub fn texts<S: AsRef<str>>(values: impl IntoIterator<Item = S>) -> ArrayRef {
    Arc::new(StringArray::from_iter(values.into_iter().map(Some)))
}

/// The given rows of a column; a null position gives a null.
pub fn take(column: &ArrayRef, rows: impl Into<UInt32Array>) -> ArrayRef {
    arrow::compute::take(column, &rows.into(), None).expect("batches are far below Arrow's limits")
}

/// Cuts `values` into lists of the given lengths.
pub fn lists(values: ArrayRef, lengths: impl IntoIterator<Item = usize>) -> ArrayRef {
    // Parquet's specification names a list's items "element".
    let item = Arc::new(Field::new("element", values.data_type().clone(), true));
    let offsets = OffsetBuffer::from_lengths(lengths);
    Arc::new(ListArray::new(item, offsets, values, None::<NullBuffer>))
}

/// A list for each row of a matrix.
pub fn vectors<T: ArrowPrimitiveType>(matrix: ArrayView2<T::Native>) -> ArrayRef {
    let values = matrix.as_standard_layout().into_owned();
    let values = PrimitiveArray::<T>::new(values.into_raw_vec_and_offset().0.into(), None);
    lists(Arc::new(values), vec![matrix.ncols(); matrix.nrows()])
}

/// Each row of a matrix as its little-endian bytes, which Parquet moves several times as fast as
/// lists.
pub fn packed<T: Pod>(matrix: &Array2<T>) -> ArrayRef {
    const _: () = assert!(cfg!(target_endian = "little"));
    let bytes: &[u8] = bytemuck::cast_slice(matrix.as_slice().expect("row-major"));
    let offsets = OffsetBuffer::from_lengths(vec![matrix.ncols() * size_of::<T>(); matrix.nrows()]);
    Arc::new(BinaryArray::new(offsets, bytes.into(), None))
}

/// A list for each row of a `Ragged`, of one `part` of each item.
pub fn list_column<T: ArrowPrimitiveType, I>(
    rows: &Ragged<I>,
    part: impl Fn(&I) -> T::Native,
) -> ArrayRef {
    lists(numbers::<T>(rows.items().iter().map(part)), rows.iter().map(<[_]>::len))
}

pub fn flags(values: impl IntoIterator<Item = bool>) -> ArrayRef {
    Arc::new(values.into_iter().map(Some).collect::<BooleanArray>())
}

pub fn concatenated(parts: &[ArrayRef]) -> Result<ArrayRef> {
    let joined = arrow::compute::concat(&Vec::from_iter(parts.iter().map(AsRef::as_ref)));
    joined.map_err(|cause| Error::input(format!("cannot join a column's parts: {cause}")))
}

impl TableBatch {
    pub fn has(&self, name: &str) -> bool {
        self.column(name).is_ok()
    }

    pub fn ragged<T: ArrowPrimitiveType>(&self, name: &str) -> Result<Ragged<T::Native>> {
        let (offsets, items) = self.lists::<T>(name)?;
        let list = |ends: &[i32]| items[ends[0] as usize..ends[1] as usize].iter().copied();
        Ok(offsets.windows(2).map(list).collect())
    }

    /// Lists of colleges, each with its value in the lists of the column `values`.
    pub fn by_college<T: ArrowPrimitiveType, I>(
        &self,
        colleges: &str,
        values: &str,
        item: impl Fn(CollegeIndex, T::Native) -> I,
    ) -> Result<Ragged<I>> {
        let (colleges, values) = (self.ragged::<UInt32Type>(colleges)?, self.lists::<T>(values)?.1);
        let pairs = colleges.items().iter().zip(values);
        Ok(colleges.with_items(pairs.map(|(&college, &value)| item(college.into(), value))))
    }

    pub fn numbers<T: ArrowPrimitiveType>(&self, name: &str) -> Result<&[T::Native]> {
        Ok(self.typed::<PrimitiveArray<T>>(name)?.values())
    }

    /// A list column, as its offsets and its items.
    fn lists<T: ArrowPrimitiveType>(&self, name: &str) -> Result<(&[i32], &[T::Native])> {
        let column: &ListArray = self.typed(name)?;
        let items: &PrimitiveArray<T> = self.downcast(column.values(), name)?;
        Ok((column.value_offsets(), items.values()))
    }

    /// What [`packed`] wrote.
    pub fn packed<T: Pod>(&self, name: &str) -> Result<Array2<T>> {
        let column: &BinaryArray = self.typed(name)?;
        let width = column.value_offsets().get(1).map_or(0, |&end| end as usize / size_of::<T>());
        let items = bytemuck::pod_collect_to_vec(column.value_data());
        Array2::from_shape_vec((column.len(), width), items).or_cannot("read", &self.path)
    }

    /// A column of equally long lists, as a matrix.
    pub fn vectors<T: ArrowPrimitiveType>(&self, name: &str) -> Result<Array2<T::Native>> {
        let (offsets, items) = self.lists::<T>(name)?;
        let shape = (offsets.len() - 1, offsets.get(1).map_or(0, |&x| x as usize));
        Array2::from_shape_vec(shape, items.to_vec()).or_cannot("read", &self.path)
    }
}

/// The values of a column of numbers or text as bytes, which hash and compare whatever the type.
pub struct Keys {
    data: arrow::array::ArrayData,
    width: Option<usize>,
}

impl Keys {
    pub fn new(column: &ArrayRef) -> Self {
        Self { data: column.to_data(), width: column.data_type().primitive_width() }
    }

    pub fn get(&self, row: usize) -> Option<&[u8]> {
        let buffers = self.data.buffers();
        self.data.is_valid(row).then(|| match self.width {
            Some(width) => &buffers[0][(self.data.offset() + row) * width..][..width],
            None => {
                let offsets = self.data.buffer::<i32>(0);
                &buffers[1][offsets[row] as usize..offsets[row + 1] as usize]
            }
        })
    }

    /// The row of each value.
    pub fn index(&self) -> foldhash::HashMap<&[u8], u32> {
        let rows = 0..self.data.len();
        rows.filter_map(|row| Some((self.get(row)?, row as u32))).collect()
    }
}

/// A batch in Arrow's IPC stream format.
pub fn ipc_bytes(batch: &RecordBatch) -> Vec<u8> {
    let write = || {
        let bytes = Vec::with_capacity(batch.get_array_memory_size());
        let mut writer = arrow::ipc::writer::StreamWriter::try_new(bytes, batch.schema_ref())?;
        writer.write(batch).and_then(|()| writer.into_inner())
    };
    write().expect("memory takes any batch")
}

/// The first column of what [`ipc_bytes`] gave.
pub fn ipc_array(bytes: &[u8]) -> Result<ArrayRef, arrow::error::ArrowError> {
    let mut reader = arrow::ipc::reader::StreamReader::try_new(bytes, None)?;
    Ok(reader.next().expect("one batch was written")?.column(0).clone())
}
