//! What the epoch loop asks of an optimizer, and the usual one: AdaGrad, averaged over its epochs.

use ndarray::{Array2, ArrayView2};

use super::epoch_spec::{OptimizerSpec, OptimizerState};
use super::loss::LossSum;
use super::{checkpoint::Checkpoint, training_set::TrainingSet, warm_start::WarmStart};
use crate::{error::Result, monitor::Monitor, random::Stream};

/// AdaGrad's first sum of squares, which keeps a tiny first gradient from taking a full step.
const FIRST_SQUARE: f32 = 0.05;
/// The first sum of squares of a weight that a warm start carries over, which is to move little.
const WARM_SQUARE: f32 = 5.0;
/// A warm start counts as this many epochs in the average. One epoch alone is too noisy to beat it,
/// and the model would then never learn from new students.
const WARM_EPOCHS: u32 = 4;

pub trait Optimizer {
    /// Trains once on every student.
    fn epoch(&mut self, stream: &mut Stream, monitor: &Monitor) -> Result<LossSum>;
    /// The model so far, as [W P].
    fn weights(&self) -> ArrayView2<'_, f32>;
    /// The matrices that a checkpoint must hold for training to go on.
    fn state(&self) -> Vec<Array2<f32>>;
    /// Goes on from a checkpoint of a training under `seed`, if the checkpoint holds a state.
    fn resume(&mut self, checkpoint: &Checkpoint, seed: u64);
}

pub struct AveragedSgd<'a> {
    data: &'a TrainingSet<'a>,
    spec: OptimizerSpec,
    latest: OptimizerState,
    /// The mean of the epochs' weights, the later ones counting more: it evens out SGD's noise.
    average: Array2<f32>,
    /// How many epochs `average` stands for.
    epochs: u32,
}

impl<'a> AveragedSgd<'a> {
    pub fn new(data: &'a TrainingSet, spec: OptimizerSpec, start: Option<&WarmStart>) -> Self {
        let (weights, squares, epochs) = match start {
            Some(x) => (x.weights.joined(), x.fill(WARM_SQUARE, FIRST_SQUARE), WARM_EPOCHS),
            None => (Array2::zeros(data.shape()), Array2::from_elem(data.shape(), FIRST_SQUARE), 0),
        };
        Self { data, spec, average: weights.clone(), latest: [weights, squares], epochs }
    }
}

impl Optimizer for AveragedSgd<'_> {
    fn epoch(&mut self, stream: &mut Stream, monitor: &Monitor) -> Result<LossSum> {
        let start = std::mem::take(&mut self.latest);
        let (sum, latest) = self.data.pass(&self.spec, start, stream, monitor)?;
        self.epochs += 1;
        let share = 2.0 / (self.epochs + 1) as f32;
        self.average.zip_mut_with(&latest[0], |mean, latest| *mean += share * (latest - *mean));
        self.latest = latest;
        Ok(sum)
    }

    fn weights(&self) -> ArrayView2<'_, f32> {
        self.average.view()
    }

    fn state(&self) -> Vec<Array2<f32>> {
        self.latest.iter().chain([&self.average]).cloned().collect()
    }

    fn resume(&mut self, checkpoint: &Checkpoint, _: u64) {
        if let [weights, squares, average] = &checkpoint.state[..] {
            self.latest = [weights.clone(), squares.clone()];
            self.average.clone_from(average);
            self.epochs += checkpoint.epochs();
        }
    }
}
