//! `train.loss = "auto"`: chooses the loss, the penalty and any shortcuts by short trials on a sample.
//!
//! The settings that usually win give way only to a lead that is beyond the noise of the validation
//! students, so that a few of them change little.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use super::options::TrainOptions;
use super::shortcuts::{TrainingSizes, choose_shortcuts};
use super::{loss::Loss, training::Training, training_set::TrainingSet};
use crate::evaluate::{Holdout, Mean};
use crate::{cohort::View, error::Result, model::Weights, monitor::Event};

const PENALTIES: [f64; 9] = [0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0, 300.0, 1000.0];
/// A trial on a sample takes one epoch, and one on all the students this many.
const TRIAL_EPOCHS: NonZeroU32 = NonZeroU32::new(2).expect("above 0");
/// A trial takes whole shards until it has `MIN_SAMPLE` students with lists, and one in
/// `SAMPLE_PARTS` of all such students.
const MIN_SAMPLE: usize = 6000;
const SAMPLE_PARTS: usize = 64;
/// Shortcuts are tried where an epoch has at least this many scores, on so many validation students.
const COSTLY_SCORES: u64 = 1 << 27;
const SHORTCUT_STUDENTS: usize = 8000;
/// Fewer validation students give no useful standard error, and decide nothing.
const MIN_VALIDATION: usize = 10;
/// The standard errors by which a stronger penalty must lead, and any other rival. A short trial
/// flatters a weaker penalty, which has not yet had the time to overfit.
const STRONGER_LEAD: f64 = 1.5;
const OTHER_LEAD: f64 = 2.5;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct RaceTrial {
    pub loss: Loss,
    pub l2: f64,
    pub id_dimensions: Option<NonZeroU32>,
    pub sampled_colleges: Option<NonZeroU32>,
    /// `None` if it diverged.
    pub validation_ndcg: Option<f64>,
}

/// A trial that did not diverge, and each validation student's NDCG under it.
#[derive(Clone)]
struct Entrant {
    loss: Loss,
    l2: f64,
    ndcgs: Vec<f64>,
}

/// How far a `rival` leads once its standard errors are taken off. Each comes with its penalty, and
/// with each validation student's NDCG.
pub(super) fn sure_lead(rival: (f64, &[f64]), leader: (f64, &[f64])) -> f64 {
    Mean::lead(rival.1, leader.1).lower_bound(if rival.0 > leader.0 {
        STRONGER_LEAD
    } else {
        OTHER_LEAD
    })
}

impl Entrant {
    /// Whichever of `rivals` leads by most after its standard errors are taken off, if any does.
    fn or_beaten_by(self, rivals: Vec<Self>) -> Self {
        let rated =
            rivals.into_iter().map(|x| (sure_lead((x.l2, &x.ndcgs), (self.l2, &self.ndcgs)), x));
        let best = rated.filter(|x| x.0 > 0.0).max_by(|a, b| a.0.total_cmp(&b.0));
        best.map_or(self, |best| best.1)
    }
}

/// Every student's loss weighs alike, so long lists say more for it and need less penalty.
fn usual_penalty(mean_length: f64) -> f64 {
    match mean_length {
        ..6.0 => 3.0,
        ..60.0 => 1.0,
        _ => 0.3,
    }
}

/// Starts from Plackett-Luce at the penalty `usual`, which is kept unless `is_free`. `attempt`
/// gives each validation student's NDCG, or `None` for a trial that diverged.
fn winner(
    usual: f64,
    is_free: bool,
    mut attempt: impl FnMut(Loss, f64) -> Result<Option<Vec<f64>>>,
) -> Result<(Loss, f64)> {
    let mut enter =
        |loss, l2| attempt(loss, l2).map(|x| x.map(|ndcgs| Entrant { loss, l2, ndcgs }));
    let mut leader = enter(Loss::PlackettLuce, usual)?;
    if let Some(first) = leader.take_if(|_| is_free) {
        let stronger = Vec::from_iter(PENALTIES.into_iter().filter(|&l2| l2 > usual));
        let weaker = Vec::from_iter(PENALTIES.into_iter().rev().filter(|&l2| l2 < usual));
        let mut rivals = Vec::new();
        for way in [stronger, weaker] {
            let mut last = first.clone();
            for l2 in way {
                let leads = |x: &Entrant| Mean::lead(&x.ndcgs, &last.ndcgs).lower_bound(0.0) > 0.0;
                let Some(next) = enter(Loss::PlackettLuce, l2)?.filter(leads) else { break };
                rivals.push(next.clone());
                last = next;
            }
        }
        leader = Some(first.or_beaten_by(rivals));
    }
    let (mut rivals, l2) = (Vec::new(), leader.as_ref().map_or(usual, |leader| leader.l2));
    for loss in [Loss::Ranknet, Loss::Lambdarank] {
        rivals.extend(enter(loss, l2)?);
    }
    let leader = leader.or(rivals.first().cloned()).map(|x| x.or_beaten_by(rivals));
    Ok((leader.map_or(Loss::PlackettLuce, |leader| leader.loss), l2))
}

/// Short trainings on one set of students.
struct Trials<'a> {
    training: &'a Training<'a>,
    data: &'a TrainingSet<'a>,
    epochs: NonZeroU32,
    done: Vec<RaceTrial>,
}

impl Trials<'_> {
    /// Each validation student's NDCG after a trial, or `None` if it diverged.
    fn run(
        &mut self,
        options: TrainOptions,
        ndcgs: &dyn Fn(&Weights) -> Vec<f64>,
    ) -> Result<Option<Vec<f64>>> {
        let TrainOptions { id_dimensions, sampled_colleges, .. } = options;
        let (loss, l2) = (options.loss(), options.l2.expect("a trial names it"));
        let fit = self.training.trial_trainer(self.data).fit(&options.within(self.epochs))?;
        let ndcgs = fit.ok().map(|fit| ndcgs(&fit.weights));
        let validation_ndcg = ndcgs.as_ref().map(|all| all.iter().sum::<f64>() / all.len() as f64);
        self.done.push(RaceTrial { loss, l2, id_dimensions, sampled_colleges, validation_ndcg });
        Ok(ndcgs)
    }

    /// The `options` with the loss and the penalty that win, and every trial.
    fn of_losses(
        mut self,
        options: &TrainOptions,
        usual: f64,
        ndcgs: &dyn Fn(&Weights) -> Vec<f64>,
    ) -> Result<(TrainOptions, Vec<RaceTrial>)> {
        let (mut loss, mut l2) = winner(usual, options.l2.is_none(), |loss, l2| {
            self.run(options.with_choice(loss, l2), ndcgs)
        })?;
        // One epoch is enough to see that the usual settings win, but too noisy to leave them.
        if self.epochs < TRIAL_EPOCHS && (loss, l2) != (Loss::PlackettLuce, usual) {
            self.epochs = TRIAL_EPOCHS;
            let first = self.run(options.with_choice(Loss::PlackettLuce, usual), ndcgs)?;
            let rival = self.run(options.with_choice(loss, l2), ndcgs)?;
            if first.is_some_and(|first| {
                rival.is_none_or(|rival| sure_lead((l2, &rival), (usual, &first)) <= 0.0)
            }) {
                (loss, l2) = (Loss::PlackettLuce, usual);
            }
        }
        let note = format!("chose {} and l2 {l2} in {} short trials", loss.name(), self.done.len());
        self.training.monitor.emit(Event::Note(&note));
        Ok((options.with_choice(loss, l2), self.done))
    }
}

impl Training<'_> {
    /// The options that win, and every trial. The cohort must hold its training students' lists.
    pub(super) fn race(
        &self,
        data: &TrainingSet,
        holdout: &Holdout,
    ) -> Result<(TrainOptions, Vec<RaceTrial>)> {
        if holdout.len() < MIN_VALIDATION {
            return self.race_on(data, 0, &|_| Vec::new());
        }
        let sample = self.sample(data)?;
        let is_whole = sample.shards == data.view.shards;
        let sample =
            (!is_whole).then(|| TrainingSet::of_lists(sample, self.spec.pairs, self.spec.seed));
        let sample = sample.transpose()?.filter(|x| x.stats.pairs > 0);
        let epochs = if sample.is_some() { NonZeroU32::MIN } else { TRIAL_EPOCHS };
        let mut trials = Trials {
            training: self,
            data: sample.as_ref().unwrap_or(data),
            epochs,
            done: Vec::new(),
        };
        let (mut options, usual) = (self.spec.options.clone(), self.usual_l2(data));
        if data.stats.open >= COSTLY_SCORES {
            let has_columns = self.trial_trainer(data).id_dimensions(&options).is_none()
                && !self.cohort.encoders.is_raw();
            let open = data.stats.open as usize / data.stats.students;
            let sizes = TrainingSizes { id_weights: has_columns.then_some(data.shape().0), open };
            let (holdout, first) =
                (holdout.first(SHORTCUT_STUDENTS), options.with_choice(options.loss(), usual));
            let attempt = |shortcuts| {
                trials.run(first.clone().with_shortcuts(shortcuts), &|x| holdout.ndcgs(x))
            };
            let shortcuts = choose_shortcuts(options.shortcuts(), sizes, attempt)?;
            options = options.with_shortcuts(shortcuts);
        }
        let holdout = holdout.head();
        trials.of_losses(&options, usual, &|weights| holdout.ndcgs(weights))
    }

    /// Races on all of `data`. `ndcgs` rates some weights on each of so many validation `students`.
    pub(super) fn race_on(
        &self,
        data: &TrainingSet,
        students: usize,
        ndcgs: &dyn Fn(&Weights) -> Vec<f64>,
    ) -> Result<(TrainOptions, Vec<RaceTrial>)> {
        let (options, usual) = (&self.spec.options, self.usual_l2(data));
        match students {
            ..MIN_VALIDATION => Ok((options.with_choice(options.loss(), usual), Vec::new())),
            _ => Trials { training: self, data, epochs: TRIAL_EPOCHS, done: Vec::new() }
                .of_losses(options, usual, ndcgs),
        }
    }

    fn usual_l2(&self, TrainingSet { stats, .. }: &TrainingSet) -> f64 {
        let by_length = usual_penalty(stats.choices as f64 / stats.students as f64);
        self.spec.options.l2.unwrap_or(if self.cohort.encoders.is_raw() { 0.0 } else { by_length })
    }

    /// The first training shards, which are a random sample of the latest students.
    pub(super) fn sample(&self, all: &TrainingSet) -> Result<View<'_>> {
        let wanted = MIN_SAMPLE.max(all.stats.students / SAMPLE_PARTS);
        let (mut view, mut students, mut shards) = (View::training(self.cohort), 0, 0);
        while students < wanted && shards < view.shards.len() {
            students += view.lists(view.shards[shards])?.iter().filter(|x| !x.is_empty()).count();
            shards += 1;
        }
        view.shards.truncate(shards);
        Ok(view)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The winner, where a trial's NDCG is its `quality` plus noise of its own for each student.
    fn won(students: usize, quality: impl Fn(Loss, f64) -> Option<f64>) -> (Loss, f64) {
        let mut trials = 0;
        let attempt = |loss, l2| {
            trials += 1;
            // Each trial's noise has a mean of 0, and differs from the others'.
            let noise =
                |at: usize| 0.1 * (std::f64::consts::TAU * (at * trials) as f64 / 20.0).sin();
            Ok(quality(loss, l2).map(|mean| (0..students).map(|at| mean + noise(at)).collect()))
        };
        winner(3.0, true, attempt).unwrap()
    }

    #[test]
    fn a_small_lead_counts_only_where_many_students_show_it() {
        for (best_loss, best_l2) in [(Loss::Ranknet, 100.0), (Loss::Lambdarank, 0.3)] {
            let quality = |loss, l2: f64| {
                Some(0.01 * f64::from(loss == best_loss) - 0.005 * (l2 / best_l2).ln().abs())
            };
            assert_eq!(won(20, quality), (Loss::PlackettLuce, 3.0));
            assert_eq!(won(4000, quality), (best_loss, best_l2));
        }
    }

    #[test]
    fn a_loss_that_diverges_does_not_win() {
        assert_eq!(
            won(20, |loss, _| (loss == Loss::Lambdarank).then_some(0.1)).0,
            Loss::Lambdarank
        );
    }
}
