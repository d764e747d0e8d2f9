//! Published runs, and anyone's scores.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use matchrank::binding::{self, Answerer, RunOptions};
use pyo3::prelude::*;

use crate::convert::{Batch, Settings};
use crate::worker::Worker;

#[pyfunction]
pub fn run(
    py: Python,
    worker: &Worker,
    file: Option<PathBuf>,
    settings: &Settings,

    flags: (bool, bool, bool, Option<String>),
) -> PyResult<(String, String)> {
    let (tune, force, accept, run_id) = flags;
    let options = RunOptions { tune, force, accept, run_id };
    worker.run(py, |monitor| binding::run(file.as_deref(), &settings.0, options, monitor))
}

#[pyfunction]
pub fn run_table(py: Python, worker: &Worker, run: PathBuf, name: &str) -> PyResult<Vec<Batch>> {
    Ok(worker.run(py, |_| binding::run_table(&run, name))?.into_iter().map(Into::into).collect())
}

#[pyfunction]
pub fn evaluate(
    py: Python,
    worker: &Worker,
    settings: &Settings,
    scores: PathBuf,
) -> PyResult<Batch> {
    worker.run(py, |monitor| binding::evaluate(&settings.0, &scores, monitor)).map(Into::into)
}

#[pyclass(frozen)]
pub struct Server(Mutex<Answerer>);

#[pymethods]
impl Server {
    #[new]
    fn new(
        py: Python,
        worker: &Worker,
        run: PathBuf,
        top_k: usize,
        mutual: bool,
        follow: bool,
    ) -> PyResult<Self> {
        worker.run(py, |_| Answerer::open(&run, top_k, mutual, follow)).map(|x| Self(x.into()))
    }

    fn address(&self) -> String {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).address()
    }

    fn answer(&self, py: Python, worker: &Worker, line: &str) -> PyResult<String> {
        // A panic on one line leaves the run as it was.
        worker
            .run(py, |x| Ok(self.0.lock().unwrap_or_else(PoisonError::into_inner).answer(line, x)))
    }
}
