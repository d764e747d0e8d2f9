//! Loads a model from a folder, and saves it to one.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;

use super::model::{Model, OwnStudents};
use super::setup::{Given, Setup};
use crate::connect::latest::{self, GIVE_A_RUN};
use crate::connect::{has_scheme, s3::Session};
use crate::error::{AtPath, Error, ErrorKind, Result, bail};
use crate::format::{
    DESCRIPTION, EVALUATED, FIT_INDEX, MANIFEST, METRICS, MODEL, SavedFit, StoredRun,
    keep_list_model, keep_model, keep_weights, model_files, read_model, read_model_files,
    scoring_files,
};
use crate::input::{Location, folded};
use crate::store::{Artifacts, Store, folder_lock, remove_folder, rename, sync};
use crate::{cohort::used_college_columns, monitor::Monitor};

/// The prefix of the folder to which a model is written before it is moved into place.
const DRAFT: &str = ".model-draft-";

impl Model {
    /// Loads the model of a run's folder, such as `out/latest`, or one that was
    /// [saved](Self::save). Only its `model/` folder has to be there.
    pub fn load(run: impl AsRef<Path>) -> Result<Self> {
        Self::load_in(run.as_ref(), &Session::default())
    }

    /// Loads the model as an input of the run that has `session`.
    #[doc(hidden)]
    pub fn load_in(run: &Path, session: &Session) -> Result<Self> {
        Self::open(run, &[METRICS, EVALUATED], session)
    }

    /// Opens a run or a saved model. A bucket sends only the model, the manifest and `wanted`.
    pub(crate) fn open(run: &Path, wanted: &[&str], session: &Session) -> Result<Self> {
        let address = latest::address(run, session)?;
        let folder = latest::resolve(&address, &[&[MODEL, MANIFEST], wanted].concat(), session)?;
        let is_run = folder.join(MANIFEST).exists();
        let own_students = if is_run { OwnStudents::Run(address) } else { OwnStudents::Saved };
        let model = Self::read(folder.clone().into()).map_err(|x| folder.explain(x))?;
        Ok(Self { own_students, ..model })
    }

    pub(crate) fn read(store: Store) -> Result<Self> {
        if !store.has(DESCRIPTION)
            && StoredRun::open(store.clone()).is_ok_and(|run| run.manifest.has_seats_alone())
        {
            bail!(
                "the run has seats alone, and no model; give one that `matchrank run` has published"
            );
        }
        let (ranking, mut files) =
            read_model_files(store.clone()).map_err(|x| x.advise(GIVE_A_RUN))?;
        let mut fit = SavedFit::default();
        if store.has(FIT_INDEX) {
            fit = SavedFit::read(&store.folder)?;
            files.files.extend(SavedFit::files(&store)?);
        } else if let Ok(run) = StoredRun::open(store.clone()) {
            let metrics = run.verified(&[METRICS]).and_then(|x| x.read(METRICS, None));
            fit.metrics = metrics.ok().map(|table| table.into_batch());
            fit.settings = run.manifest.settings;
        }
        let evaluated = store.within(EVALUATED);
        if evaluated.has(DESCRIPTION) {
            for (name, file) in scoring_files(&model_files(evaluated)?).files {
                files.files.insert(format!("{EVALUATED}{name}"), file);
            }
        }
        fit.settings.score.similarity = ranking.parameters.similarity;
        let mut setup = Setup { config: fit.settings, ..Setup::default() }.kept();
        if let (Location::Memory(name), Some(table)) = (&setup.config.colleges.path, fit.colleges) {
            setup.given.insert(name.clone(), Given::table(vec![table]));
        }
        Ok(Self::new(ranking.into(), setup, files, fit.metrics))
    }

    /// Reads all the model's files into memory, so that the model outlives its folder.
    #[doc(hidden)]
    pub fn detached(mut self) -> Result<Self> {
        let (weights, store) = ((self.ranking.parameters.weights)()?, Store::memory());
        Arc::make_mut(&mut self.ranking).parameters.weights = Arc::new(move || Ok(weights.clone()));
        if let Some(files) = self.files.within(EVALUATED) {
            keep_model(&store.within(EVALUATED), &read_model(&files.store)?)?;
        }
        Ok(Self { files: Artifacts::seal(&store)?, ..self })
    }

    /// Saves the model as `model/` inside `folder`, whole or not at all. [`load`](Self::load),
    /// `matchrank recommend` and a pipeline's key `model` then take `folder`.
    ///
    /// A model that is there already is never replaced: that is an error. A loaded model reads its
    /// weights from where it came, so that folder must still exist.
    ///
    /// ```
    /// use matchrank::{Dataset, Model, Profile, Settings};
    ///
    /// # let scratch = tempfile::tempdir().unwrap();
    /// # let folder = scratch.path().join("saved");
    /// let model = matchrank::fit(&Dataset::synthetic(300, 20, 0), &Settings::new())?.model;
    /// model.save(&folder)?;
    /// let (loaded, student) = (Model::load(&folder)?, Profile::new().with("gpa", 3.6));
    /// assert_eq!(loaded.scores(&student)?, model.scores(&student)?);
    /// assert_eq!(loaded.metrics(), model.metrics());
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<()> {
        self.save_with(folder.as_ref(), &Monitor::new())
    }

    #[doc(hidden)]
    pub fn save_with(&self, folder: &Path, monitor: &Monitor) -> Result<()> {
        let target = folder.join(MODEL);
        if has_scheme(folder) {
            bail!("a model is saved to a local folder; give a path, not a URL");
        } else if target.exists() {
            bail!("{} exists and would be lost; choose another folder", target.display());
        }
        let forecasts = self.has_seats() || self.setup.config.demand.is_some();
        let (colleges, lists) = match forecasts {
            true => (self.saved_colleges()?, self.lists(monitor)?),
            false => (None, self.ranking.lists.clone()),
        };
        fs::create_dir_all(folder).or_cannot("create", folder)?;
        let _turn = take_turn(folder)?;
        let draft = tempfile::Builder::new().prefix(DRAFT).tempdir_in(folder);
        let draft = draft.or_cannot("write to", folder)?;
        let store = &Store::from(draft.path());
        keep_weights(store, &(self.ranking.parameters.weights)()?, self.ranking.encoders())?;
        keep_model(store, &self.ranking)?;
        lists.iter().try_for_each(|lists| keep_list_model(store, lists))?;
        let (settings, metrics) = (self.setup.config.clone(), self.metrics.clone());
        SavedFit { settings, metrics, colleges }.write(draft.path())?;
        Artifacts::seal(store)?;
        match rename(&draft.path().join(MODEL), &target) {
            Err(_) if target.exists() => Err(conflict(folder)),
            renamed => renamed.or_cannot("create", &target).and_then(|()| sync(folder)),
        }
    }

    /// Whether the colleges may have seats to simulate. A file of colleges is assumed to have them.
    fn has_seats(&self) -> bool {
        let colleges = &self.setup.config.colleges;
        let is_named = |batch: &RecordBatch| {
            batch.schema_ref().fields().iter().any(|field| folded(field.name()) == "capacity")
        };
        colleges.capacity.is_some()
            || self.setup.batches(&colleges.path).is_none_or(|x| x.iter().any(is_named))
    }

    fn saved_colleges(&self) -> Result<Option<RecordBatch>> {
        let (config, encoders) = (&self.setup.config, self.ranking.encoders());
        let mut roles = config.roles();
        roles.colleges.capacity.get_or_insert("capacity".to_owned());
        let batches = self.setup.batches(&config.colleges.path);
        batches.map(|batches| used_college_columns(batches, &roles, encoders)).transpose()
    }
}

fn conflict(folder: &Path) -> Error {
    let problem = format!("another model was saved to {} meanwhile", folder.display());
    Error::new(ErrorKind::Busy, problem + "; choose another folder")
}

/// Locks the folder, if its disk allows, and removes old drafts. A killed save loses its lock, so a
/// draft that is found under the lock was left by such a save.
fn take_turn(folder: &Path) -> Result<File> {
    let lock = match folder_lock(folder) {
        Err(cause) if cause.kind() == io::ErrorKind::WouldBlock => return Err(conflict(folder)),
        opened => opened.or_cannot("open", folder)?,
    };
    match lock.try_lock() {
        Err(TryLockError::WouldBlock) => return Err(conflict(folder)),
        Err(TryLockError::Error(_)) => {}
        Ok(()) => {
            let entries = fs::read_dir(folder).or_cannot("list", folder)?.flatten();
            let mut drafts = entries.filter(|x| x.file_name().to_string_lossy().starts_with(DRAFT));
            drafts.try_for_each(|draft| remove_folder(&draft.path()))?;
        }
    }
    Ok(lock)
}
