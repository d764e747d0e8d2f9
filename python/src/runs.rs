//! Published runs, seats from stated lists, and anyone's scores.

use std::collections::BTreeMap;
use std::path::PathBuf;

use matchrank::{Dataset, Pipeline, Run};
use matchrank_connect::TablePath;
use matchrank_data::input::{MemorySource, Source};
use matchrank_data::store::record_batch;
use matchrank_engine::api::{evaluate_table, scores_name};
use matchrank_engine::format::metric_columns;
use pyo3::prelude::*;

use crate::convert::{Batch, python_batches, table_of};
use crate::{settings::Settings, worker::Worker};

/// Returns the run's folder, and its manifest as JSON.
#[pyfunction]
pub fn run(
    py: Python,
    worker: &Worker,
    file: Option<PathBuf>,
    settings: &Settings,
    flags: (bool, bool, bool, Option<String>),
) -> PyResult<(String, String)> {
    let (tune, force, accept, run_id) = flags;
    let run = worker.run_with(py, settings, |settings| {
        let pipeline = Pipeline::with_settings(file, settings).run_id(run_id);
        pipeline.tune(tune).force(force).accept(accept).run()
    })?;
    Ok((run.folder().display().to_string(), serde_json::json!(run.manifest).to_string()))
}

#[pyfunction]
pub fn assign(
    py: Python,
    worker: &Worker,
    settings: &Settings,
) -> PyResult<BTreeMap<String, Vec<Batch>>> {
    let results = worker.run_with(py, settings, |x| matchrank::assign(&Dataset::default(), &x))?;
    Ok(results.tables.into_iter().map(|(name, x)| (name, python_batches(x))).collect())
}

#[pyfunction]
pub fn run_table(py: Python, worker: &Worker, run: PathBuf, name: &str) -> PyResult<Vec<Batch>> {
    worker.run(py, |_| Run::table_at(&run, name)).map(python_batches)
}

/// `scores` is a path or a frame.
#[pyfunction]
pub fn evaluate(
    py: Python,
    worker: &Worker,
    settings: &Settings,
    scores: Bound<PyAny>,
) -> PyResult<Batch> {
    let path = scores.extract::<PathBuf>().ok();
    let batches = if path.is_none() { table_of("scores", &scores)? } else { Vec::new() };
    worker.run(py, |monitor| {
        let setup = settings.0.for_cohort()?;
        let table: Box<dyn Source> = match path {
            Some(path) => TablePath::new(&path, "check the path").open()?,
            None => Box::new(MemorySource { name: "scores".to_owned(), batches }),
        };
        let name = scores_name(table.name().as_ref());
        Ok(record_batch(metric_columns(&name, &evaluate_table(&setup, table, monitor)?)).into())
    })
}

#[pyclass(frozen)]
pub struct Server(matchrank::Server);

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
        worker.run(py, |_| Ok(Self(matchrank::Server::open(&run, top_k, mutual, follow)?)))
    }

    fn address(&self) -> String {
        self.0.published().address.display().to_string()
    }

    fn answer(&self, py: Python, worker: &Worker, line: &str) -> PyResult<String> {
        worker.run(py, |monitor| {
            let reply = self.0.reply(Ok(line.as_bytes()), true);
            reply.warnings.into_iter().for_each(|warning| monitor.warn(warning));
            Ok(reply.json)
        })
    }
}
