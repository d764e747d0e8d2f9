//! The methods of a model.

use std::collections::BTreeMap;
use std::path::PathBuf;

use matchrank::binding::{Files, PythonModel, UsedColumns};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::convert::{Batch, Settings};
use crate::worker::{Worker, run_here};

#[pyclass(frozen)]
pub struct Model(PythonModel);

#[pymethods]
impl Model {
    #[staticmethod]
    fn fit(
        py: Python,
        worker: &Worker,
        settings: &Settings,
        tune: bool,
    ) -> PyResult<(Self, Batch)> {
        let (model, metrics) = worker.run(py, |x| PythonModel::fit(&settings.0, tune, x))?;
        Ok((Self(model), metrics.into()))
    }

    #[staticmethod]
    fn load(
        py: Python,
        worker: &Worker,
        run: PathBuf,
        wanted: Vec<String>,
    ) -> PyResult<(Self, Files)> {
        worker
            .run(py, |_| PythonModel::load(&run, &wanted))
            .map(|(model, files)| (Self(model), files))
    }

    fn save(
        &self,
        py: Python,
        worker: &Worker,
        folder: PathBuf,
        files: Files,
        with_lists: bool,
    ) -> PyResult<()> {
        worker.run(py, |monitor| self.0.save(&folder, &files, with_lists, monitor))
    }

    fn college_ids(&self) -> Batch {
        self.0.college_ids().into()
    }

    fn used_college_columns(
        &self,
        py: Python,
        worker: &Worker,
        settings: &Settings,
    ) -> PyResult<UsedColumns> {
        worker.run(py, |_| self.0.used_college_columns(&settings.0))
    }

    fn uses(&self, column: &str) -> bool {
        self.0.uses(column)
    }

    /// Python allocates the matrix, so that one that is too large is a `MemoryError`.
    fn scores<'py>(
        &self,
        py: Python<'py>,
        worker: &Worker,
        settings: &Settings,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let students = worker.run(py, |monitor| self.0.students(&settings.0, false, monitor))?;
        let cells = students.height() * self.0.college_ids().num_rows();
        PyByteArray::new_with(py, cells * size_of::<f32>(), |bytes| match cells {
            0 => Ok(()),
            _ => worker.run(py, |x| self.0.scores(&students, bytemuck::cast_slice_mut(bytes), x)),
        })
    }

    fn recommend(
        &self,
        py: Python,
        worker: &Worker,
        settings: &Settings,
        top_k: usize,
    ) -> PyResult<Batch> {
        let best =
            worker.run(py, |x| self.0.recommend(&self.0.students(&settings.0, true, x)?, top_k, x));
        best.map(Into::into)
    }

    fn recommend_one(
        &self,
        py: Python,
        request: &str,
        top_k: usize,
    ) -> PyResult<(Batch, Vec<String>)> {
        let (best, warnings) = run_here(py, || self.0.recommend_one(request, top_k))?;
        Ok((best.into(), warnings))
    }

    fn explain(
        &self,
        py: Python,
        worker: &Worker,
        request: &str,
        college: &str,
    ) -> PyResult<Batch> {
        worker.run(py, |_| self.0.explain(request, college)).map(Into::into)
    }

    fn simulate(
        &self,
        py: Python,
        worker: &Worker,
        settings: &Settings,
        has_fit_tables: bool,
    ) -> PyResult<BTreeMap<String, Batch>> {
        let tables =
            worker.run(py, |monitor| self.0.simulate(&settings.0, has_fit_tables, monitor))?;
        Ok(tables.into_iter().map(|(name, rows)| (name, rows.into())).collect())
    }
}
