//! One Parquet file. Each column is read as if it were the file's only one, so that no other
//! column's type or size matters.

use std::fs::File;
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::compute::{cast, concat};
use arrow::datatypes::{DataType, FieldRef, Schema, TimeUnit};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::parquet_to_arrow_schema;
use parquet::basic::{ConvertedType, LogicalType, Repetition, Type as Physical};
use parquet::file::metadata::{FileMetaData, ParquetMetaData, RowGroupMetaData};
use parquet::schema::types::{SchemaDescriptor, Type, TypePtr};

use super::pandas::{PANDAS_KEY, add_index};
use super::parquet_footer::read_footer;
use super::request::{Decoded, FileRequest, caught};
use crate::error::Result;
use crate::input::arrays::{plain, strict_cast};
use crate::input::declared::note_types;
use crate::input::source::{Cells, Part, unreadable};

/// A batch's size is limited, since the decoder makes room for it before it has seen its rows.
const BATCH_ROWS: usize = 1 << 20;

struct ParquetFile {
    path: PathBuf,
    name: String,
    footer: ParquetMetaData,
}

/// A node of the schema that is not a struct.
struct ParquetColumn {
    /// The structs above the column, and then the column's own node.
    nodes: Vec<TypePtr>,
    leaves: Range<usize>,
    /// The column's type in Arrow's own schema, if that says that its plain integers are times.
    time: Option<DataType>,
}

pub fn read_parquet(request: &FileRequest) -> Result<Part> {
    let (path, name) = (request.path.to_owned(), request.name.to_owned());
    let file = Arc::new(ParquetFile { path, name, footer: read_footer(request)? });
    let about = file.footer.file_metadata();
    let mut columns = Vec::new();
    about.schema().get_fields().iter().for_each(|x| find_columns(vec![x.clone()], &mut columns));
    let arrow =
        caught(|| Ok(parquet_to_arrow_schema(about.schema_descr(), about.key_value_metadata())?));
    let fields = arrow.iter().flat_map(|schema| schema.fields());
    let times = Vec::from_iter(fields.filter(|field| {
        matches!(
            field.data_type(),
            DataType::Date64 | DataType::Timestamp(TimeUnit::Second, _) | DataType::Duration(_)
        )
    }));

    let mut part = Part { height: about.num_rows() as usize, ..Part::default() };
    for mut column in columns {
        let name = Vec::from_iter(column.nodes.iter().map(|node| node.name())).join(".");
        column.time = times.iter().find(|x| *x.name() == name).map(|x| x.data_type().clone());
        let info = column.nodes.last().expect("a path has a node").get_basic_info();
        part.field_ids.extend(info.has_id().then(|| (info.id().into(), name.clone())));
        let (file, label) = (file.clone(), name.clone());
        let read = move || match caught(|| column.decode(&file)) {
            Ok(array) => Ok(Cells { array, is_untyped: false }),
            Err(cause) => Err(unreadable(&file.name, &label, &cause).caused_by(cause)),
        };
        part.columns.push((name, Box::new(read)));
    }
    arrow.iter().for_each(|schema| note_types(&mut part, schema));
    let notes = about.key_value_metadata().into_iter().flatten();
    add_index(&mut part, notes.filter(|x| x.key == PANDAS_KEY).find_map(|x| x.value.as_deref()));
    Ok(part)
}

/// Adds the columns at and below the last of `nodes`.
fn find_columns(nodes: Vec<TypePtr>, found: &mut Vec<ParquetColumn>) {
    fn leaves(node: &Type) -> usize {
        if node.is_group() { node.get_fields().iter().map(|x| leaves(x)).sum() } else { 1 }
    }
    let node = nodes.last().expect("a path has a node");
    let info = node.get_basic_info();
    let is_struct = node.is_group()
        && info.converted_type() == ConvertedType::NONE
        && !matches!(info.logical_type_ref(), Some(LogicalType::Variant(_)))
        && !(info.has_repetition() && info.repetition() == Repetition::REPEATED);
    if is_struct {
        let below =
            node.get_fields().iter().map(|x| [&nodes[..], std::slice::from_ref(x)].concat());
        return below.for_each(|path| find_columns(path, found));
    }
    let start = found.last().map_or(0, |last| last.leaves.end);
    found.push(ParquetColumn { leaves: start..start + leaves(node), nodes, time: None });
}

impl ParquetColumn {
    /// The footer of a file that holds this column alone.
    fn footer(&self, whole: &ParquetMetaData) -> Decoded<ParquetMetaData> {
        let (own, structs) = self.nodes.split_last().expect("a path has a node");
        let mut node = own.clone();
        for above in structs.iter().rev() {
            let group = Type::group_type_builder(above.name()).with_fields(vec![node]);
            node = group.with_repetition(above.get_basic_info().repetition()).build()?.into();
        }
        let root = Type::group_type_builder("schema").with_fields(vec![node]).build()?;
        let schema = Arc::new(SchemaDescriptor::new(root.into()));
        let groups = whole.row_groups().iter().filter(|group| group.num_rows() > 0).map(|group| {
            let chunks = group.columns()[self.leaves.clone()].to_vec();
            let builder = RowGroupMetaData::builder(schema.clone()).set_num_rows(group.num_rows());
            builder.set_column_metadata(chunks).build()
        });
        let (groups, about) = (groups.collect::<Result<_, _>>()?, whole.file_metadata());
        let about = FileMetaData::new(about.version(), about.num_rows(), None, None, schema, None);
        Ok(ParquetMetaData::new(about, groups))
    }

    fn decode(&self, file: &ParquetFile) -> Decoded<ArrayRef> {
        let footer = Arc::new(self.footer(&file.footer)?);
        let stored = footer.file_metadata().schema_descr();
        let height = footer.file_metadata().num_rows();
        let is_int96 = stored.columns().iter().all(|leaf| leaf.physical_type() == Physical::INT96);
        let field = roomy(&parquet_to_arrow_schema(stored, None)?.fields()[0], is_int96);
        let options = ArrowReaderOptions::new().with_schema(Schema::new([field]).into());
        let metadata = ArrowReaderMetadata::try_new(footer, options)?;
        let reader =
            ParquetRecordBatchReaderBuilder::new_with_metadata(File::open(&file.path)?, metadata);
        let batches = reader.with_batch_size(BATCH_ROWS).build()?.collect::<Result<Vec<_>, _>>()?;
        let pieces = Vec::from_iter(batches.iter().map(|batch| batch.column(0).as_ref()));
        if pieces.iter().map(|piece| piece.len() as i64).sum::<i64>() != height {
            return Err(format!("it lacks some of the file's {height} rows").into());
        }
        let mut array = concat(&pieces)?;
        drop(batches);
        for _ in 1..self.nodes.len() {
            array = array.as_struct().flatten().1.swap_remove(0);
        }
        if let Some(time) = self.time.as_ref().filter(|_| array.data_type().is_integer()) {
            array = cast(&array, time)?;
        } else if is_int96 {
            // Stored models spell these times in nanoseconds, which reach from 1677 to 2262.
            let nanoseconds = DataType::Timestamp(TimeUnit::Nanosecond, None);
            array = strict_cast(&array, &nanoseconds).unwrap_or(array);
        }
        Ok(plain(&array)?)
    }
}

/// The field in types that no value overflows, and in which cells share a dictionary's texts.
fn roomy(field: &FieldRef, is_int96: bool) -> FieldRef {
    let kind = match field.data_type() {
        DataType::Utf8 => DataType::Utf8View,
        DataType::Binary => DataType::BinaryView,
        DataType::Timestamp(..) if is_int96 => DataType::Timestamp(TimeUnit::Microsecond, None),
        DataType::List(item) => DataType::List(roomy(item, is_int96)),
        DataType::Map(entry, is_sorted) => DataType::Map(roomy(entry, is_int96), *is_sorted),
        DataType::Struct(all) => DataType::Struct(all.iter().map(|x| roomy(x, is_int96)).collect()),
        other => other.clone(),
    };
    field.as_ref().clone().with_data_type(kind).into()
}
