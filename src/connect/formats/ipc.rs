//! An Arrow IPC file, which is Feather, or an IPC stream. Both are stored by batches of rows.

use std::fs::File;

use arrow::array::{RecordBatchReader, new_empty_array};
use arrow::ipc::reader::{FileReader, StreamReader};

use super::pandas::{PANDAS_KEY, add_index};
use super::request::FileRequest;
use crate::error::Result;
use crate::input::arrays::{opened, plain};
use crate::input::declared::note_types;
use crate::input::source::{Cells, Part, check_width, unreadable};
use crate::input::stack::concatenate;
use crate::store::Spilled;

const FORMAT: &str = "Arrow file";

pub fn read_ipc(request: &FileRequest, is_stream: bool) -> Result<Part> {
    let mut batches = request.decoding(FORMAT, || {
        let file = File::open(request.path)?;
        Ok::<Box<dyn RecordBatchReader>, _>(match is_stream {
            true => Box::new(StreamReader::try_new_buffered(file, None)?),
            false => Box::new(FileReader::try_new_buffered(file, None)?),
        })
    })?;
    let schema = batches.schema();
    let names = request.decoding(FORMAT, || {
        let empty =
            schema.fields().iter().flat_map(|x| opened(x.name(), new_empty_array(x.data_type())));
        Ok(Vec::from_iter(empty.map(|column| column.0)))
    })?;
    check_width(names.len()).map_err(|problem| request.fault(problem))?;
    let mut columns = Vec::from_iter(names.iter().map(|_| Ok(Vec::<Spilled>::new())));
    let mut height = 0;
    while let Some(batch) = request.decoding(FORMAT, || Ok(batches.next().transpose()?))? {
        height += batch.num_rows();
        let arrays = batch.columns().iter().flat_map(|array| opened("", array.clone()));
        for ((column, name), (_, array)) in columns.iter_mut().zip(&names).zip(arrays) {
            let Ok(pieces) = column else { continue };
            match plain(&array) {
                Ok(array) => pieces.push(request.spill.write(array)?),
                Err(cause) => *column = Err(unreadable(request.name, name, cause)),
            }
        }
    }
    let mut part = Part { height, ..Part::default() };
    for (name, column) in names.into_iter().zip(columns) {
        let (table, label) = (request.name.to_owned(), name.clone());
        let read = move || {
            let pieces = column.as_ref().map_err(Clone::clone)?.iter();
            let pieces = pieces.map(|piece| Ok(Cells { array: piece.read()?, is_untyped: false }));
            concatenate(&pieces.collect::<Result<Vec<_>>>()?)
                .map_err(|x| unreadable(&table, &label, x))
        };
        part.columns.push((name, Box::new(read)));
    }
    note_types(&mut part, &schema);
    add_index(&mut part, schema.metadata().get(PANDAS_KEY).map(String::as_str));
    Ok(part)
}
