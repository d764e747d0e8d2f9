//! Tables and errors, between Python's form and the library's.

use arrow_pyarrow::PyArrowType;
use matchrank::arrow::array::{RecordBatch, RecordBatchReader};
use matchrank::arrow::ffi_stream::RecordBatchStreamReader;
use matchrank::{Error, ErrorKind};
use pyo3::prelude::*;

pub type Batch = PyArrowType<RecordBatch>;

fn exception(py: Python, class: &str, message: String) -> PyErr {
    let made = py.import("matchrank._errors").and_then(|x| x.call_method1(class, (message,)));
    made.map_or_else(|cause| cause, PyErr::from_value)
}

pub fn raised(py: Python, error: &Error) -> PyErr {
    let class = match error.kind() {
        ErrorKind::Input => "InputError",
        ErrorKind::Refused => "GateError",
        ErrorKind::Busy => "ConflictError",
        _ => "MachineError",
    };
    exception(py, class, error.to_string())
}

pub fn table_of(name: &str, frame: &Bound<PyAny>) -> PyResult<Vec<RecordBatch>> {
    batches(frame).map_err(|cause| {
        let message = format!("{name}: it cannot be read ({cause}); check its columns' types");
        exception(frame.py(), "InputError", message)
    })
}

pub fn python_batches(batches: Vec<RecordBatch>) -> Vec<Batch> {
    batches.into_iter().map(Into::into).collect()
}

/// A frame's batches. There is at least one, so that a table with no rows keeps its columns.
fn batches(frame: &Bound<PyAny>) -> Result<Vec<RecordBatch>, Box<dyn std::error::Error>> {
    let PyArrowType(stream) = frame.extract::<PyArrowType<RecordBatchStreamReader>>()?;
    let empty = RecordBatch::new_empty(stream.schema());
    let mut batches = stream.collect::<Result<Vec<_>, _>>()?;
    batches.retain(|batch| batch.num_rows() > 0);
    Ok(if batches.is_empty() { vec![empty] } else { batches })
}
