//! Fits the weights of the model of lists by Adam. The scores flatter the training students, so
//! every scale is learned on the validation students. Threads change no bit.

use std::collections::BTreeSet;

use ndarray::{Array1, Array2, s};
use rand::RngExt;
use rayon::prelude::*;

use super::{colleges::ListColleges, gradient::add_gradient, sample::ListBatch};
use crate::cohort::{Choice, Cohort};
use crate::model::{LIST_RANK, ListModel, ListWeights, SCALED_POSITIONS, list_column};
use crate::{error::Result, monitor::Monitor, random::stream};

const STEPS: usize = 160;
const BATCHES_A_STEP: usize = 2;
const RATE: f32 = 0.04;
/// The log odds of ending at a position where no known list ends.
const NEVER: f32 = -20.0;
/// The shape of [`ListModel::ties`]; later places and positions share the last.
const TIE_SHAPE: (usize, usize) = (6, 24);

/// The lists to fit on, and the starting value for the scale of the scores.
pub struct ListSample {
    pub training: Vec<ListBatch>,
    pub validation: Vec<ListBatch>,
    pub scale: f32,
}

impl ListSample {
    fn lists(&self) -> impl Iterator<Item = &[Choice]> {
        self.training.iter().chain(&self.validation).flat_map(|batch| batch.lists.iter())
    }

    fn ties(&self) -> Array2<f32> {
        let [mut tied, mut all] = [(); 2].map(|()| Array2::<f32>::zeros(TIE_SHAPE));
        for (position, pair) in self.lists().flat_map(|list| list.windows(2).enumerate()) {
            let cell =
                ((pair[0].place as usize).min(TIE_SHAPE.0 - 1), position.min(TIE_SHAPE.1 - 1));
            tied[cell] += f32::from(pair[0].place == pair[1].place);
            all[cell] += 1.0;
        }
        let usual = tied.sum() / all.sum().max(1.0);
        let chance = |at: (usize, usize)| if all[at] > 0.0 { tied[at] / all[at] } else { usual };
        Array2::from_shape_fn(TIE_SHAPE, chance)
    }

    /// Returns a model that has no counts yet.
    pub fn fit(
        &self,
        cohort: &Cohort,
        usual_length: usize,
        seed: u64,
        monitor: &Monitor,
    ) -> Result<ListModel> {
        let periods = BTreeSet::from_iter(self.training.iter().map(|batch| batch.period));
        let ids = BTreeSet::from_iter(periods.iter().flat_map(|&x| &cohort.colleges[x].ids.texts));
        let (ids, encoders) = (Vec::from_iter(ids.into_iter().cloned()), &*cohort.encoders);
        let colleges =
            Vec::from_iter(cohort.colleges.iter().map(|x| ListColleges::new(x, encoders, &ids)));
        // If nobody has stated a list, every list is `usual_length` long.
        let longest = self.lists().map(<[_]>::len).max().unwrap_or(usual_length);
        let endings = ending_odds(self.lists(), longest);
        let student_features = if encoders.is_raw() { 0 } else { encoders.students.width() };
        let mut weights = ListWeights {
            colleges: Array2::zeros((ids.len(), list_column::COUNT)),
            features: Array2::zeros((2, colleges[0].attributes.width())),
            groups: Array2::zeros((2, colleges[0].group_count() + 1)),
            scales: Array1::zeros(SCALED_POSITIONS + 1),
            endings: endings.clone(),
            ending_features: Array1::zeros(student_features),
        };
        weights.scales.slice_mut(s![..SCALED_POSITIONS]).fill(self.scale.ln());
        let mut draws = stream(seed, "lists", 0);
        let mut earlier = weights.colleges.slice_mut(s![.., LIST_RANK..3 * LIST_RANK]);
        earlier.map_inplace(|weight| *weight = draws.random_range(-0.1..0.1));
        if !self.training.is_empty() {
            self.descend(&mut weights, &colleges, monitor)?;
            // The descent saw only the training lists' lengths, so the validation lists' are added.
            let trained =
                ending_odds(self.training.iter().flat_map(|batch| batch.lists.iter()), longest);
            for ((fitted, all), trained) in weights.endings.iter_mut().zip(endings).zip(trained) {
                *fitted = if trained.abs() < -NEVER { *fitted + all - trained } else { all };
            }
        }
        Ok(ListModel { ids, weights, ties: self.ties(), ..ListModel::default() })
    }

    fn descend(
        &self,
        weights: &mut ListWeights,
        colleges: &[ListColleges],
        monitor: &Monitor,
    ) -> Result<()> {
        let mut zero = weights.clone();
        zero.parts().into_iter().for_each(|part| part.fill(0.0));
        let mut adam = Adam::new(&zero);
        let lists: usize = self.training.iter().map(|batch| batch.lists.len()).sum();
        let (taken, start) = (BATCHES_A_STEP.min(self.training.len()), weights.scales.clone());
        let mut training = self.training.iter().cycle();
        for step in 0..STEPS {
            monitor.step(STEPS)?;
            let mut batches = Vec::from_iter(training.by_ref().take(taken));
            let size: usize = batches.iter().map(|batch| batch.lists.len()).sum();
            batches.extend(self.validation.get(step % self.validation.len().max(1)));
            let gradient_of = |batch: &ListBatch| {
                let mut gradient = zero.clone();
                add_gradient(weights, &colleges[batch.period], batch, &mut gradient);
                gradient
            };
            let mut parts: Vec<_> = batches.into_par_iter().map(gradient_of).collect();
            let validated = parts.split_off(taken).pop();
            let mut gradient = parts.pop().expect("there is a batch");
            for mut other in parts {
                let cells =
                    gradient.parts().into_iter().flatten().zip(other.parts().into_iter().flatten());
                cells.for_each(|(sum, term)| *sum += *term);
            }
            match validated {
                Some(validated) => gradient.scales = validated.scales,
                // The training lists would only ever ask for larger vectors.
                None => gradient.scales[SCALED_POSITIONS] = 0.0,
            }
            gradient.scales += &(&weights.scales - &start);
            adam.step(step, size as f32 / lists as f32, weights, gradient);
        }
        Ok(())
    }
}

/// The log odds that a list which reaches a position ends there, for all but the last position.
fn ending_odds<'a>(lists: impl Iterator<Item = &'a [Choice]>, longest: usize) -> Array1<f32> {
    let mut ending = vec![0f32; longest];
    lists.for_each(|list| ending[list.len() - 1] += 1.0);
    let odds = |at: usize| ending[at] / ending[at + 1..].iter().sum::<f32>();
    (0..longest - 1).map(|at| odds(at).ln().max(NEVER)).collect()
}

/// The state of the optimiser (Kingma and Ba, 2015), with a value for each weight.
struct Adam {
    means: ListWeights,
    squares: ListWeights,
    /// L2 penalties on the loss of all the lists. The scales are held near their start instead.
    penalties: ListWeights,
}

impl Adam {
    const DECAYS: [f32; 2] = [0.9, 0.99];

    fn new(zero: &ListWeights) -> Self {
        let mut penalties = zero.clone();
        penalties.colleges.fill(3.0);
        penalties.colleges.column_mut(list_column::ENDING).fill(10.0);
        penalties.features.fill(5.0);
        penalties.groups.fill(0.5);
        penalties.ending_features.fill(50.0);
        Self { means: zero.clone(), squares: zero.clone(), penalties }
    }

    /// The step carries this `share` of all lists, and so of the penalty. The rate falls to 0, so
    /// that the last weights hold little noise.
    fn step(&mut self, step: usize, share: f32, weights: &mut ListWeights, mut slope: ListWeights) {
        let [mean, square] = Self::DECAYS.map(|decay| 1.0 - decay.powi(step as i32 + 1));
        let rate = RATE * (1.0 - step as f32 / STEPS as f32) * square.sqrt() / mean;
        let parts = weights.parts().into_iter().zip(slope.parts()).zip(self.penalties.parts());
        let state = self.means.parts().into_iter().zip(self.squares.parts());
        for (((weights, slope), penalties), (means, squares)) in parts.zip(state) {
            let cells = weights.iter_mut().zip(&*slope).zip(&*penalties).zip(means).zip(squares);
            for ((((weight, slope), penalty), mean), square) in cells {
                let gradient = slope + share * penalty * *weight;
                *mean += (1.0 - Self::DECAYS[0]) * (gradient - *mean);
                *square += (1.0 - Self::DECAYS[1]) * (gradient * gradient - *square);
                *weight -= rate * *mean / (square.sqrt() + 1e-3);
            }
        }
    }
}
