//! The methods of a model.

use std::collections::BTreeMap;
use std::path::PathBuf;

use matchrank::arrow::datatypes::Float64Type;
use matchrank::{Dataset, Monitor, Profile};
use matchrank_data::store::columns::{numbers, texts};
use matchrank_data::store::record_batch;
use matchrank_engine::recommend::{IdNeed, Question, Recommender, ranked_table};
use pyo3::prelude::*;
use pyo3::types::PyByteArray;

use crate::convert::{Batch, python_batches};
use crate::settings::Settings;
use crate::worker::{Worker, run_here};

#[pyclass(frozen)]
pub struct Model(matchrank::Model);

impl Model {
    /// `request` is a line as `matchrank recommend` takes it.
    fn profile(&self, request: &str) -> matchrank::Result<Profile> {
        Question::parse(request)?.student(&self.0.ranking.rules.spellings, |_| true)
    }
}

#[pymethods]
impl Model {
    #[staticmethod]
    fn fit(py: Python, worker: &Worker, settings: &Settings, tune: bool) -> PyResult<Self> {
        worker.run_with(py, settings, |x| {
            Ok(Self(matchrank::fit(&Dataset::default(), &x.tune(tune))?.model))
        })
    }

    /// `tables` hold the frames that the model's settings name.
    #[staticmethod]
    fn load(py: Python, worker: &Worker, run: PathBuf, tables: &Settings) -> PyResult<Self> {
        let model = worker.run(py, |_| matchrank::Model::load(&run)?.detached())?;
        Ok(Self(model.with_given(tables.0.given.clone())))
    }

    fn save(&self, py: Python, worker: &Worker, folder: PathBuf) -> PyResult<()> {
        worker.run(py, |monitor| self.0.save_with(&folder, monitor))
    }

    /// Gives this model to `settings` as the other side, under `key`.
    fn add_to(&self, settings: &mut Settings, key: &str) {
        settings.0 = std::mem::take(&mut settings.0).other_side(key, &self.0);
    }

    fn college_ids(&self) -> Batch {
        record_batch(vec![("college_id", self.0.ranking.colleges.ids.array.clone())]).into()
    }

    fn metrics(&self) -> Option<Batch> {
        self.0.metrics().cloned().map(Into::into)
    }

    fn id_column(&self) -> &str {
        &self.0.setup.config.students.id
    }

    /// Whether a student's column has a role, even if only that of being ignored.
    fn expects(&self, column: String) -> bool {
        let config = &self.0.setup.config;
        let roles =
            [&config.students.id].into_iter().chain(&config.period).chain(&config.split.column);
        roles.chain(&config.students.ignore).any(|name| *name == column)
            || self.0.ranking.encoders().of_students().uses(&column)
    }

    /// Python allocates the matrix, so that one that is too large is a `MemoryError`.
    fn scores<'py>(
        &self,
        py: Python<'py>,
        worker: &Worker,
        settings: &Settings,
    ) -> PyResult<Bound<'py, PyByteArray>> {
        let students = worker.run(py, |x| self.0.students(&settings.0, IdNeed::Optional, x))?;
        let cells = students.height() * self.0.college_ids().len();
        PyByteArray::new_with(py, cells * size_of::<f32>(), |bytes| match cells {
            0 => Ok(()),
            _ => worker.run(py, |x| students.fill_scores(bytemuck::cast_slice_mut(bytes), x)),
        })
    }

    fn recommend(
        &self,
        py: Python,
        worker: &Worker,
        settings: &Settings,
        top_k: usize,
    ) -> PyResult<Batch> {
        let best = |x: &_| self.0.students(&settings.0, IdNeed::Required, x)?.recommend(top_k, x);
        worker.run(py, best).map(Into::into)
    }

    /// One student's recommendations, without the column `student_id`, and the warnings.
    fn recommend_one(
        &self,
        py: Python,
        request: &str,
        top_k: usize,
    ) -> PyResult<(Batch, Vec<String>)> {
        run_here(py, || {
            let (profile, model) = (self.profile(request)?, &self.0.ranking);
            let (scores, warnings) = Monitor::new()
                .with_warnings(|x| Recommender::new(&self.0, x).scores(None, &profile));
            let mut table = ranked_table(model, &texts([""]), &[scores?.best(model, top_k)]);
            table.remove_column(0);
            Ok((table.into(), warnings.iter().map(ToString::to_string).collect()))
        })
    }

    /// The parts of a score, in the columns that `matchrank explain` prints.
    fn explain(&self, py: Python, request: &str, college: &str) -> PyResult<Batch> {
        let parts = run_here(py, || self.0.explain(&self.profile(request)?, college))?;
        let columns = vec![
            ("part", numbers::<Float64Type>(parts.iter().map(|x| x.value))),
            ("student_feature", texts(parts.iter().map(|x| &x.student_feature))),
            ("college_or_pair_feature", texts(parts.iter().map(|x| &x.other_feature))),
        ];
        Ok(record_batch(columns).into())
    }

    fn run(
        &self,
        py: Python,
        worker: &Worker,
        settings: &Settings,
        only_simulates: bool,
    ) -> PyResult<BTreeMap<String, Vec<Batch>>> {
        let run = if only_simulates { matchrank::Model::simulate } else { matchrank::Model::run };
        let results = worker.run_with(py, settings, |x| run(&self.0, &Dataset::default(), &x))?;
        Ok(results.tables.into_iter().map(|(name, x)| (name, python_batches(x))).collect())
    }

    /// How many draws a simulation makes under `settings`.
    fn draws(&self, py: Python, settings: &Settings) -> PyResult<u32> {
        run_here(py, || {
            Ok(settings.0.over(&self.0.setup)?.config.simulate.unwrap_or_default().draws)
        })
    }
}
