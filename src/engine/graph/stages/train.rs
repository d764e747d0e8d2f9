//! `train`: fits the weights to the pair table, and writes them with their history.

use serde::{Deserialize, Serialize};

use crate::format::{keep_weights, write_history, write_trials};
use crate::graph::step::{Step, Workspace};
use crate::graph::training_pairs::{PairSource, TrainingPairs};
use crate::train::{Epoch, RaceTrial, TrainSpec, Trained, TrainingSummary, Tuned, WarmStart};
use crate::{cohort::Cohort, cohort::Shard, error::Result, monitor::Stage, store::Artifacts};

/// Gives the published run's id and its weights, or why there can be no warm start.
pub type StartLoader<'a> = Box<dyn Fn(&Cohort) -> Result<(String, WarmStart)> + 'a>;

#[derive(Serialize)]
pub struct TrainStep<'a> {
    pub cohort: Artifacts,
    pub pairs: Option<Artifacts>,
    pub spec: TrainSpec,
    pub tune: bool,
    /// The warm start. It is not in the key, since on unchanged input more epochs only overfit.
    #[serde(skip)]
    pub start: Option<StartLoader<'a>>,
}

#[derive(Serialize, Deserialize)]
pub struct TrainOutput {
    pub summary: TrainingSummary,
    pub history: Vec<Epoch>,
    pub started_from: Option<String>,
    pub race: Vec<RaceTrial>,
}

impl Step for TrainStep<'_> {
    const STAGE: Stage = Stage::Train;
    type Output = TrainOutput;

    fn run(self, workspace: &Workspace) -> Result<TrainOutput> {
        let (cohort, monitor) = (&Cohort::open(self.cohort.clone())?, workspace.monitor);
        let source =
            if self.pairs.is_some() { PairSource::Table } else { PairSource::TrainingLists };
        let pairs = TrainingPairs::new(source, &self.spec);
        let table = &self.pairs.unwrap_or_default().store;
        let cold = |why| monitor.warn(format!("training starts cold: {why}"));
        let start = self.start.and_then(|load| load(cohort).map_err(cold).ok());
        let training = workspace.training(cohort, &self.spec);
        let (warm, groups) =
            (start.as_ref().map(|(id, x)| (id.as_str(), x)), &|x: &Shard| pairs.of_shard(x, table));
        let tuned = |Tuned { trials, winner, race }| {
            write_trials(workspace.store, &trials).map(|()| (winner, race))
        };
        let (trained, race) = match cohort.log() {
            Some(_) if self.tune => tuned(training.tune_log(groups)?),
            Some(_) => training.fit_log(groups, warm),
            None => workspace.with_training_set((cohort, table), pairs, |data| {
                if self.tune { tuned(training.tune(data)?) } else { training.fit(data, warm) }
            }),
        }?;
        let Trained { weights, history, summary } = trained;
        keep_weights(workspace.store, &weights.into(), &cohort.encoders)?;
        write_history(workspace.store, &history)?;
        Ok(TrainOutput { summary, history, race, started_from: start.map(|start| start.0) })
    }
}
