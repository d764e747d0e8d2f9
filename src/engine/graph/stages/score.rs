//! `score`: writes the score matrix, each student's best colleges, and their lists' completions.

use std::path::Path;

use indicatif::HumanBytes;
use serde::Serialize;

use super::evaluate::{EvaluateStep, MetricsAhead};
use crate::cohort::{Cohort, DECLINED_PAIRS, LISTS, View};
use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::format::{ScoreTable, ScoreWriter, ScoringRecord};
use crate::graph::step::{Job, JobFiles, Step, Workspace};
use crate::score::read_scores;
use crate::{model::RankingModel, monitor::Stage, settings::ScoreOptions, store::Store};

/// A matrix of more scores than this, which take 400 MB, is written only on request.
const UNASKED_CELLS: usize = 100_000_000;

#[derive(Serialize)]
pub struct ScoreStep<'a> {
    pub files: JobFiles,
    pub options: &'a ScoreOptions,
    /// An evaluation of the same model that is to follow, and that the same pass can serve.
    #[serde(skip)]
    pub evaluation: Option<(&'a EvaluateStep, &'a MetricsAhead)>,
}

impl Step for ScoreStep<'_> {
    const STAGE: Stage = Stage::Score;
    type Output = ScoringRecord;

    fn run(self, workspace: &Workspace) -> Result<ScoringRecord> {
        let parts = match self.evaluation {
            Some((EvaluateStep { files, job, .. }, ahead)) => {
                let (cohort, model) = &files.open()?;
                let writers = self.options.writers(cohort, model, workspace.store)?;
                let (evaluator, store) = (job.evaluator(cohort), Store::from(ahead.folder.path()));
                let (sink, monitor) = (&job.sink(Some(&store)), workspace.monitor);
                let (totals, writers) = evaluator.by_split(
                    writers,
                    model,
                    cohort,
                    (job.completions, job.training_share),
                    sink,
                    monitor,
                )?;
                _ = ahead.totals.set(totals);
                vec![writers.0.is_named]
            }
            None => workspace.map(self.options, self.files)?,
        };
        let recommended = (0..parts[0].len()).filter(|&college| parts.iter().any(|x| x[college]));
        Ok(ScoringRecord { colleges_recommended: recommended.count() })
    }
}

impl Job for ScoreOptions {
    const NAME: &str = "score";
    /// For each college, whether it is among anyone's recommendations.
    type Output = Vec<bool>;

    fn reads(&self) -> &'static [&'static str] {
        &[LISTS, DECLINED_PAIRS]
    }

    fn run(&self, files: JobFiles, workspace: &Workspace) -> Result<Vec<bool>> {
        let (cohort, model) = files.open()?;
        let writers = self.writers(&cohort, &model, workspace.store)?;
        Ok(read_scores(&model, &View::latest(&cohort), writers, workspace.monitor)?.0.is_named)
    }
}

/// The writers of the recommendations, the matrix and the completions.
type ScoreWriters<'a> = (ScoreWriter<'a>, (Option<ScoreWriter<'a>>, Option<ScoreWriter<'a>>));

impl ScoreOptions {
    fn writers<'a>(
        &self,
        cohort: &Cohort,
        model: &'a RankingModel,
        store: &'a Store,
    ) -> Result<ScoreWriters<'a>> {
        let (shards, colleges) = (View::latest(cohort).shards.len(), model.colleges.set.len());
        let cells = cohort.shard_starts()[shards] * colleges;
        if !store.is_in_memory() {
            self.check_room(&store.folder, cells)?;
        }
        let writer = |table| ScoreWriter::new(store, table, colleges);
        let k = self.top_k.get() as usize;
        let matrix = self.writes_matrix(cells).then(|| writer(ScoreTable::Matrix));
        let completions = self.completions.then(|| writer(ScoreTable::Completions(k, model)));
        Ok((writer(ScoreTable::Recommendations(k, model)), (matrix, completions)))
    }

    fn writes_matrix(&self, cells: usize) -> bool {
        self.matrix.unwrap_or(cells <= UNASKED_CELLS)
    }

    /// These options, with the size of a matrix of so many `cells` taken into account. A part of a
    /// cohort cannot tell that size.
    pub fn settled(&self, cells: usize) -> Self {
        Self { matrix: Some(self.writes_matrix(cells)), ..self.clone() }
    }

    /// Refuses a matrix of `cells` scores that cannot fit on the disk of `folder`.
    pub fn check_room(&self, folder: &Path, cells: usize) -> Result<()> {
        let free = fs4::available_space(folder).or_cannot("measure the free space of", folder)?;
        let (needed, free) = (HumanBytes(4 * cells as u64), HumanBytes(free));
        if self.writes_matrix(cells) && needed.0 > free.0 {
            let message = format!(
                "the score matrix needs {needed} and the disk has {free} free; set `score.matrix = false`, or lower `keep`"
            );
            return Err(Error::new(ErrorKind::Machine, message));
        }
        Ok(())
    }
}
