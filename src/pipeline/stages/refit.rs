//! `refit`: trains again on every student, with all that was chosen on the validation students.

use std::num::NonZeroU32;
use std::ops::ControlFlow;

use ndarray::{Axis, concatenate};

use super::Shards;
use super::checkpoints::Files;
use super::factorize;
use crate::cohort::Split;
use crate::error::Result;
use crate::model::{Personal, StoredModel, write_weights};
use crate::pipeline::cache::Job;
use crate::pipeline::progress::Event;
use crate::pipeline::settings::Settings;
use crate::train::{self, Options, Summary, Task};

pub fn run(
    job: &mut Job,
    shards: &Shards,
    (evaluated, training): (&StoredModel, &Summary),
    settings: &Settings,
) -> Result<()> {
    let load = |shard| shards.training_shard(shard, settings);
    // A warm start's epochs count from a trained model, so its refit is one more, on everyone.
    let joined = |weights: ndarray::Array2<f32>| {
        let all = concatenate(Axis(1), &[weights.view(), evaluated.pair_weights.view()])
            .expect("one row a feature");
        all.as_standard_layout().into_owned()
    };
    let start =
        training.started_from.as_ref().map(|_| evaluated.weights().map(joined)).transpose()?;
    let epochs =
        NonZeroU32::new(training.best_epoch).filter(|_| start.is_none()).unwrap_or(NonZeroU32::MIN);
    let task = Task {
        shards: &train::Shards::open(shards.places.len(), &load, &shards.markets)?,
        seed: settings.seed,
        constant: shards.encoders.students.constant(),
        validate: &|_| None,
        start: start.as_ref(),
        checkpoints: Some(&Files { folder: job.checkpoints, watcher: job.watcher }),
    };
    let options = Options { epochs, ..training.settled(&settings.train) };
    let fit = task.fit(&options, |_| {
        (job.watcher)(Event::Advanced { total: epochs.get() as usize });
        ControlFlow::Continue(())
    })?;
    write_weights(job.folder, fit.weights.view(), &shards.encoders)?;

    let (factors, pair_weights) =
        factorize::at_width(shards, &fit.weights, evaluated.student_map.ncols(), settings)?;
    let model = (&factors, &pair_weights);
    factorize::write(job, shards, model, settings.score.similarity, |scorer| {
        Ok(Personal {
            balance: evaluated.personal.balance,
            ..factorize::count_lists(shards, scorer, &Split::ALL)?
        })
    })
}
