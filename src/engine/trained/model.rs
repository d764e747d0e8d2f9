//! The model that the command, Python and Rust all hold.

use std::panic::AssertUnwindSafe;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use arrow::array::RecordBatch;

use super::{setup::Given, setup::Setup, students::KnownStudents, students::STUDENT_TABLES};
use crate::cohort::Cohort;
use crate::error::{Result, bail};
use crate::format::{EVALUATED, METRICS, StoredRun, read_model};
use crate::model::{ListModel, RankingModel};
use crate::{market::ListLearner, monitor::Monitor, store::Artifacts};

/// Where a model's own students are.
#[derive(Clone)]
pub enum OwnStudents {
    /// The students are in a run in memory, which also holds all their lists.
    Fit(Arc<AssertUnwindSafe<StoredRun>>),
    /// The students are in the published run at this folder or URL.
    Run(PathBuf),
    /// A saved model keeps no student.
    Saved,
}

/// A trained model, from `fit` or loaded from a folder. It can be shared between threads, and a
/// clone is cheap.
///
/// ```
/// use matchrank::{Dataset, Profile, Settings};
///
/// let model = matchrank::fit(&Dataset::synthetic(300, 20, 0), &Settings::new())?.model;
/// let student = Profile::new().with("gpa", 3.6).with("interest", "engineering");
/// let best = model.recommend(&student, 3)?;
/// assert!(best[0].score >= best[1].score);
/// # Ok::<(), matchrank::Error>(())
/// ```
#[derive(Clone)]
pub struct Model {
    #[doc(hidden)]
    pub ranking: Arc<RankingModel>,
    /// The settings of the fit, which say how other students' tables are read.
    #[doc(hidden)]
    pub setup: Setup,
    pub(crate) own_students: OwnStudents,
    /// The model's files, including those of the model from before a refit.
    pub(crate) files: Artifacts,
    pub(super) metrics: Option<RecordBatch>,
    /// `lists` and `students` are worked out on first use, since most callers need neither.
    pub(super) lists: Arc<OnceLock<Arc<ListModel>>>,
    pub(super) students: Arc<OnceLock<KnownStudents>>,
}

/// Fills `cell` on first use. The work is done outside the cell's lock, since a child process that
/// was forked meanwhile could never take that lock.
pub(crate) fn once<T>(cell: &OnceLock<T>, work: impl FnOnce() -> Result<T>) -> Result<&T> {
    if cell.get().is_none() {
        _ = cell.set(work()?);
    }
    Ok(cell.get().expect("set above"))
}

impl Model {
    /// A model that knows no students of its own.
    pub(super) fn new(
        ranking: Arc<RankingModel>,
        setup: Setup,
        files: Artifacts,
        metrics: Option<RecordBatch>,
    ) -> Self {
        let (lists, students) = Default::default();
        Self { ranking, setup, own_students: OwnStudents::Saved, files, metrics, lists, students }
    }

    pub(crate) fn of_fit(run: StoredRun, setup: Setup) -> Result<Self> {
        let (ranking, metrics) = (read_model(&run.store)?, run.store.read(METRICS, None)?);
        let model = Self::new(ranking, setup.kept(), run.files(), Some(metrics.into_batch()));
        Ok(Self { own_students: OwnStudents::Fit(Arc::new(AssertUnwindSafe(run))), ..model })
    }

    /// The colleges' ids as text, in the order of [`scores`](Self::scores).
    pub fn college_ids(&self) -> &[String] {
        &self.ranking.colleges.ids.texts
    }

    /// The metrics of the fit, with the columns of a run's `metrics.parquet`. A model that an
    /// earlier release saved from Rust has none.
    pub fn metrics(&self) -> Option<&RecordBatch> {
        self.metrics.as_ref()
    }

    /// The model that was not trained on the held-out students. `None` after a refit, unless the
    /// earlier model was kept.
    pub(crate) fn evaluated(&self) -> Result<Option<Arc<RankingModel>>> {
        match self.files.within(EVALUATED) {
            Some(files) => read_model(&files.store).map(Some),
            None => Ok((!self.setup.config.refits()).then(|| self.ranking.clone())),
        }
    }

    /// The model of lists, if it was stored or the fit's lists are at hand.
    pub(crate) fn lists(&self, monitor: &Monitor) -> Result<Option<Arc<ListModel>>> {
        let OwnStudents::Fit(run) = &self.own_students else {
            return Ok(self.ranking.lists.clone());
        };
        let fit = || {
            let (cohort, config) = (&Cohort::open(run.files())?, &self.setup.config);
            let (learner, evaluated) = (ListLearner { cohort, monitor }, self.evaluated()?);
            let evaluated = evaluated.expect("a fit keeps it");
            let lists = learner.fit(&evaluated, config.pairs.levels.get() as usize, config.seed)?;
            learner.calibrate(&self.ranking, lists, &run.manifest.period()).map(Arc::new)
        };
        once(&self.lists, fit).cloned().map(Some)
    }

    /// The model's own students. Fails for a saved model, and for a run that has been removed.
    pub(crate) fn known_students(&self) -> Result<&KnownStudents> {
        once(&self.students, || match &self.own_students {
            OwnStudents::Fit(run) => KnownStudents::read(run, &self.ranking),
            OwnStudents::Run(run) => {
                KnownStudents::read(&StoredRun::named(run, &STUDENT_TABLES)?, &self.ranking)
            }
            OwnStudents::Saved => bail!("a saved model keeps no students"),
        })
    }

    /// Adds tables in memory that the model's settings name and that its folder does not hold.
    #[doc(hidden)]
    pub fn with_given(mut self, given: impl IntoIterator<Item = (String, Given)>) -> Self {
        self.setup.given.extend(given);
        Self { setup: self.setup.kept(), ..self }
    }
}
