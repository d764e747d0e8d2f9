//! A Parquet file's footer, once its schema is known to be within the limits.

use std::fs::File;

use parquet::file::metadata::{
    FooterTail, ParquetMetaData, ParquetMetaDataOptions, ParquetMetaDataReader,
    ParquetStatisticsPolicy,
};
use thrift::protocol::{TCompactInputProtocol, TInputProtocol, TType};

use super::request::{Decoded, FileRequest};
use crate::error::Result;
use crate::input::source::{MAX_ROWS, check_width};
use crate::store::read_at;

const FORMAT: &str = "Parquet file";
/// The limit on the levels of the schema. A struct takes one level, and a list two.
const MAX_DEPTH: usize = 64;
/// The numbers of `FileMetaData.schema` and `SchemaElement.num_children` in the format.
const SCHEMA_FIELD: i16 = 2;
const CHILDREN_FIELD: i16 = 5;

pub fn read_footer(request: &FileRequest) -> Result<ParquetMetaData> {
    let bytes = request.decoding(FORMAT, || footer_bytes(&File::open(request.path)?))?;
    let (depth, leaves) = request.decoding(FORMAT, || schema_size(&bytes))?;
    if depth > MAX_DEPTH {
        let problem = format!("a column is nested more than {MAX_DEPTH} levels deep");
        return Err(request.fault(format!("{problem}; export the table without it")));
    }
    check_width(leaves).map_err(|problem| request.fault(problem))?;
    request.decoding(FORMAT, || {
        let options = ParquetMetaDataOptions::new()
            .with_column_stats_policy(ParquetStatisticsPolicy::SkipAll);
        let footer = ParquetMetaDataReader::decode_metadata_with_options(&bytes, Some(&options))?;
        let height: i128 = footer.row_groups().iter().map(|x| i128::from(x.num_rows())).sum();
        let is_sound = (0..=MAX_ROWS as i128).contains(&height)
            && height == i128::from(footer.file_metadata().num_rows());
        if is_sound { Ok(footer) } else { Err(format!("it claims {height} rows").into()) }
    })
}

fn footer_bytes(file: &File) -> Decoded<Vec<u8>> {
    let mut tail = [0; 8];
    let end = file.metadata()?.len().checked_sub(8).ok_or("it has no footer")?;
    read_at(file, &mut tail, end)?;
    let length = FooterTail::try_new(&tail)?.metadata_length();
    let start = end.checked_sub(length as u64).ok_or("its footer is longer than the file")?;
    let mut bytes = vec![0; length];
    read_at(file, &mut bytes, start)?;
    Ok(bytes)
}

/// The schema's depth and its number of leaves. The parquet crate builds the tree by recursion,
/// with no limit, so both are taken from the flat list of nodes first.
fn schema_size(footer: &[u8]) -> Decoded<(usize, usize)> {
    let mut reader = TCompactInputProtocol::new(footer);
    let next_is = |reader: &mut dyn TInputProtocol, wanted: i16| loop {
        match reader.read_field_begin()? {
            field if field.field_type == TType::Stop => return thrift::Result::Ok(false),
            field if field.id == Some(wanted) => return Ok(true),
            field => reader.skip(field.field_type)?,
        }
    };
    reader.read_struct_begin()?;
    next_is(&mut reader, SCHEMA_FIELD)?.then_some(()).ok_or("it has no schema")?;
    // `open` counts the children that are still to come in each group above the node.
    let (mut open, mut depth, mut leaves) = (Vec::<i32>::new(), 0, 0);
    for _ in 0..reader.read_list_begin()?.size {
        reader.read_struct_begin()?;
        let mut children = 0;
        while next_is(&mut reader, CHILDREN_FIELD)? {
            children = reader.read_i32()?;
        }
        reader.read_struct_end()?;
        while open.pop_if(|left| *left == 0).is_some() {}
        open.last_mut().into_iter().for_each(|left| *left -= 1);
        depth = depth.max(open.len());
        if children > 0 { open.push(children) } else { leaves += 1 }
    }
    Ok((depth, leaves))
}
