//! Tables, settings and errors, between Python's form and the library's.

use std::collections::BTreeMap;

use arrow_pyarrow::PyArrowType;
use matchrank::arrow::array::{RecordBatch, RecordBatchReader};
use matchrank::arrow::ffi_stream::RecordBatchStreamReader;
use matchrank::{Error, ErrorKind, binding::CallSettings};
use pyo3::prelude::*;

pub type Batch = PyArrowType<RecordBatch>;

pub fn exception(py: Python, class: &str, message: String) -> PyErr {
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

#[pyclass(frozen)]
pub struct Settings(pub CallSettings);

#[pymethods]
impl Settings {
    #[new]
    fn new(json: String, frames: BTreeMap<String, Bound<PyAny>>) -> PyResult<Self> {
        let read = |(name, frame): (String, Bound<PyAny>)| match batches(&frame) {
            Ok(batches) => Ok((name, batches)),
            Err(cause) => {
                let message =
                    format!("{name}: it cannot be read ({cause}); check its columns' types");
                Err(exception(frame.py(), "InputError", message))
            }
        };
        Ok(Self(CallSettings::new(json, frames.into_iter().map(read).collect::<PyResult<_>>()?)))
    }
}

/// At least one, so that a table with no rows keeps its columns.
fn batches(frame: &Bound<PyAny>) -> Result<Vec<RecordBatch>, Box<dyn std::error::Error>> {
    let PyArrowType(stream) = frame.extract::<PyArrowType<RecordBatchStreamReader>>()?;
    let empty = RecordBatch::new_empty(stream.schema());
    let mut batches = stream.collect::<Result<Vec<_>, _>>()?;
    batches.retain(|batch| batch.num_rows() > 0);
    Ok(if batches.is_empty() { vec![empty] } else { batches })
}
