//! Published runs: makes one, reads its tables, and answers from it. Also measures anyone's scores.

use std::path::Path;

use arrow::array::RecordBatch;

use super::keys::CallSettings;
use crate::error::{Result, bail, nearest};
use crate::format::{StoredRun, metric_columns};
use crate::input::{FRAME, TablePath};
use crate::monitor::Monitor;
use crate::pipeline::{Pipeline, evaluate_table, model_name};
use crate::serve::{RunSource, Server};
use crate::store::{read_table, record_batch};

/// The flags of `matchrank run` that have these names.
#[expect(missing_docs)]
pub struct RunOptions {
    pub tune: bool,
    pub force: bool,
    pub accept: bool,
    pub run_id: Option<String>,
}

/// `settings` override the keys of `file`, or stand for a file in the working folder. Returns the
/// run's folder, and its manifest as JSON.
pub fn run(
    file: Option<&Path>,
    settings: &CallSettings,

    RunOptions { tune, force, accept, run_id }: RunOptions,
    monitor: &Monitor,
) -> Result<(String, String)> {
    let mut pipeline = Pipeline::new(file.unwrap_or("settings".as_ref()));
    let keys = file.map(|_| pipeline.read_keys()).transpose()?.unwrap_or_default();
    pipeline.keys = Some(settings.applied_to(keys)?);
    (pipeline.frames, pipeline.run_id) = (settings.frames.clone(), run_id);
    let pipeline = pipeline.threads(rayon::current_num_threads()).monitor(monitor.clone());
    let run = pipeline.tune(tune).force(force).accept(accept).run()?;
    Ok((
        run.folder().display().to_string(),
        serde_json::to_string(&run.manifest).expect("plain data"),
    ))
}

/// The parts of a run's table, named with or without its `.parquet` or its last slash.
pub fn run_table(run: &Path, name: &str) -> Result<Vec<RecordBatch>> {
    let short = |name: &str| {
        let name = name.split("/part-").next().unwrap_or(name);
        name.trim_end_matches(".parquet").trim_end_matches('/').to_owned()
    };
    let (name, all) =
        (short(name), StoredRun::named(run, &[])?.files().filter(|x| x.ends_with(".parquet")));
    let wanted = Vec::from_iter(all.files.keys().map(String::as_str).filter(|x| short(x) == name));
    if wanted.is_empty() {
        let known = Vec::from_iter(all.files.keys().map(|x| short(x)));
        let near = nearest(&name, known.iter().map(String::as_str)).unwrap_or_default();
        bail!("the run has no table `{name:.100}`; the nearest is `{near}`");
    }
    let run = StoredRun::named(run, &wanted)?;
    let files = run.files().select(&wanted);
    files.verify()?;
    files.paths().map(|path| Ok(read_table(&path, None)?.into_batch())).collect()
}

/// The table of metrics that `matchrank evaluate` writes.
pub fn evaluate(keys: &CallSettings, scores: &Path, monitor: &Monitor) -> Result<RecordBatch> {
    let config = keys.config()?;
    let name = model_name(scores).trim_start_matches(FRAME).to_owned();
    let table = TablePath::among(&config.frames, scores, "check the path");
    Ok(record_batch(metric_columns(&name, &evaluate_table(&config, table, &name, monitor)?)))
}

/// Answers as `matchrank recommend` does.
pub struct Answerer(Server);

impl Answerer {
    /// With that command's flags.
    pub fn open(run: &Path, top_k: usize, mutual: bool, follow: bool) -> Result<Self> {
        Ok(Self(Server::new(RunSource::open(run, mutual, follow)?, top_k)))
    }

    /// The folder or the URL of the run that answers.
    pub fn address(&self) -> String {
        self.0.address().display().to_string()
    }

    /// A line of JSON in, and one out.
    pub fn answer(&mut self, line: &str, monitor: &Monitor) -> String {
        let (answer, warnings) = self.0.answer(Ok(line.as_bytes()));
        warnings.into_iter().for_each(|warning| monitor.warn(warning));
        answer
    }
}
