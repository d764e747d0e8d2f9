//! What the epoch loop asks of an optimizer, and the usual one: AdaGrad, averaged over its steps.

use ndarray::Array2;

use super::state::{JoinedWeights, OptimizerState, join, split};
use super::{checkpoint::Checkpoint, training_set::TrainingSet, warm_start::WarmStart};
use super::{epoch_spec::OptimizerSpec, loss::LossSum};
use crate::{error::Result, model::Weights, monitor::Monitor, random::Stream};

/// AdaGrad's first sum of squares, which keeps a tiny first gradient from taking a full step.
const FIRST_SQUARE: f32 = 0.05;
/// The first sum of squares of a weight that a warm start carries over, which is to move little.
const WARM_SQUARE: f32 = 5.0;
/// A warm start counts as this many epochs in the average. One epoch alone is too noisy to beat it,
/// and the model would then never learn from new students.
const WARM_EPOCHS: u32 = 4;

/// Is told how many students a part of an epoch had, and can ask for the model after it. The epoch
/// ends early when it returns false.
pub type ModelWatcher<'a> = &'a mut dyn FnMut(usize, &dyn Fn() -> Weights) -> bool;

pub trait Optimizer {
    /// Trains once on every student.
    fn epoch(
        &mut self,
        stream: &mut Stream,
        monitor: &Monitor,
        watch: ModelWatcher,
    ) -> Result<LossSum>;
    /// The model so far.
    fn weights(&self) -> Weights;
    /// The matrices that a checkpoint must hold for training to go on.
    fn state(&self) -> Vec<Array2<f32>>;
    /// Goes on from a checkpoint of a training under `seed`, if the checkpoint holds a state.
    fn resume(&mut self, checkpoint: &Checkpoint, seed: u64);
}

pub struct AveragedSgd<'a> {
    data: &'a TrainingSet<'a>,
    spec: OptimizerSpec,
    latest: OptimizerState,
    /// The mean of the weights so far, the later ones counting more: it evens out SGD's noise.
    average: JoinedWeights,
    /// How many epochs `average` stands for.
    epochs: u32,
}

impl<'a> AveragedSgd<'a> {
    /// Begins at the `first` weights, which come from `start` if there is one.
    pub fn new(
        data: &'a TrainingSet,
        spec: OptimizerSpec,
        first: &Weights,
        start: Option<&WarmStart>,
    ) -> Self {
        let average = join(first);
        let [squares, id_squares] = match start {
            Some(start) => start.fill(&average, WARM_SQUARE, FIRST_SQUARE),
            None => average.each_ref().map(|x| Array2::from_elem(x.dim(), FIRST_SQUARE)),
        };
        let latest = [average[0].clone(), squares, average[1].clone(), id_squares];
        Self { data, spec, average, latest, epochs: start.map_or(0, |_| WARM_EPOCHS) }
    }
}

impl Optimizer for AveragedSgd<'_> {
    fn epoch(
        &mut self,
        stream: &mut Stream,
        monitor: &Monitor,
        watch: ModelWatcher,
    ) -> Result<LossSum> {
        let Self { data, spec, latest, average, epochs } = self;
        let (encoders, mut seen) =
            (&data.view.cohort.encoders, *epochs as usize * data.stats.students);
        // The weights count by this power of the number of students who have been seen. Lists take
        // several epochs to learn, so their early weights must fade faster than a log's.
        let power = if data.log.is_some() { 1 } else { 2 };
        let (sum, state) =
            data.pass(spec, std::mem::take(latest), stream, monitor, &mut |students, weights| {
                seen += students;
                let share = ((1 + power) * students) as f32 / (seen + power * students) as f32;
                for (mean, latest) in average.iter_mut().zip(weights()) {
                    mean.zip_mut_with(&latest, |mean, latest| *mean += share * (latest - *mean));
                }
                watch(students, &|| split(average, encoders).for_keeping(encoders))
            })?;
        (*latest, *epochs) = (state, *epochs + 1);
        Ok(sum)
    }

    fn weights(&self) -> Weights {
        let encoders = &self.data.view.cohort.encoders;
        split(&self.average, encoders).for_keeping(encoders)
    }

    fn state(&self) -> Vec<Array2<f32>> {
        self.latest.iter().chain(&self.average).cloned().collect()
    }

    fn resume(&mut self, checkpoint: &Checkpoint, _: u64) {
        if let Some((latest, average)) = checkpoint.state.split_first_chunk() {
            self.latest.clone_from(latest);
            self.average.clone_from_slice(average);
            self.epochs += checkpoint.epochs();
        }
    }
}
