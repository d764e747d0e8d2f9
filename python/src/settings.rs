//! The settings of one call, which Python gives a key at a time.

use std::collections::BTreeMap;

use arrow_pyarrow::{PyArrowType, Table};
use matchrank::Error;
use matchrank_engine::trained::Given;
use pyo3::prelude::*;

use crate::convert::{raised, table_of};

#[pyclass]
#[derive(Default)]
pub struct Settings(pub matchrank::Settings);

#[pymethods]
impl Settings {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn set(&mut self, py: Python, key: &str, json: &str) -> PyResult<()> {
        let unreadable =
            |cause| raised(py, &Error::input(format!("`{key}` cannot be read: {cause}")));
        self.0 = std::mem::take(&mut self.0)
            .set_json(key, serde_json::from_str(json).map_err(unreadable)?);
        Ok(())
    }

    /// The frames that a model would keep, by their keys.
    fn kept_frames(&self) -> BTreeMap<String, PyArrowType<Table>> {
        let kept = self.0.given.iter().filter(|x| x.0 != "students" && x.0 != "preferences");
        let frames = kept.filter_map(|(key, given)| {
            let Given::Table(batches) = given else { return None };
            let table = Table::try_new(batches.to_vec(), batches[0].schema()).ok()?;
            Some((format!("{key}.path"), PyArrowType(table)))
        });
        frames.collect()
    }

    fn table(&mut self, key: &str, frame: Bound<PyAny>) -> PyResult<()> {
        self.0 = std::mem::take(&mut self.0)
            .table(key, table_of(key.trim_end_matches(".path"), &frame)?);
        Ok(())
    }
}
