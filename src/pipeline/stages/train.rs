//! `train`: fits W to the pair table, and writes it with its history.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, BooleanArray};
use arrow::datatypes::{Float64Type, Int32Type, Int64Type};

use super::checkpoints::Files;
use super::{Shards, pairs, warm};
use crate::cohort::Split;
use crate::error::{Error, Result};
use crate::model::write_weights;
use crate::pairs::read_pairs;
use crate::pipeline::cache::Job;
use crate::pipeline::manifest::StoredRun;
use crate::pipeline::progress::Event;
use crate::pipeline::settings::Settings;
use crate::store::columns::{numbers, optional_numbers, texts};
use crate::store::{part_name, write_table};
use crate::train::{self, Cluster, Epoch, Mode, Summary, Task, Trial};

/// Where the training students are.
pub enum Students<'a> {
    /// Here, with their pair table in this folder.
    Paired(&'a Path),
    Cluster(&'a dyn Cluster),
}

pub fn run(
    job: &mut Job,
    shards: &Shards,
    (students, published): (Students, Option<&Result<StoredRun>>),
    how: (&Settings, bool),
) -> Result<Summary> {
    let mut fit = |students: train::Shards| fit(job, shards, (&students, published), how);
    match students {
        Students::Paired(folder) => with_table(shards, folder, fit),
        Students::Cluster(cluster) => fit(train::Shards::on_cluster(cluster, &shards.markets)),
    }
}

/// Lends out the training students with their rows of the pair table in `paired`.
pub fn with_table<T>(
    shards: &Shards,
    paired: &Path,
    work: impl FnOnce(train::Shards) -> Result<T>,
) -> Result<T> {
    let training = shards.of(Split::Train);
    let load = |index: usize| {
        let shard = training[index];
        let ((ids, students), market) = (shards.students(shard)?, shards.places[shard].market);
        let path = paired.join(pairs::TABLE).join(part_name(shard));
        let contests = read_pairs(&path, &ids, &shards.college_ids[market])?;
        Ok(train::Shard { market, students, contests })
    };
    work(train::Shards::open(training.len(), &load, &shards.markets)?)
}

fn fit(
    job: &mut Job,
    shards: &Shards,
    (students, published): (&train::Shards, Option<&Result<StoredRun>>),
    (settings, tune): (&Settings, bool),
) -> Result<Summary> {
    let holdout = shards.holdout(settings.evaluate.levels)?;
    if tune && (holdout.is_empty() || settings.train.mode == Mode::Reference) {
        return Err(Error::input(
            "--tune needs validation students with lists, and a `train.mode` other than \
             \"reference\"; check [split] and [train]",
        ));
    }
    if holdout.is_empty() {
        let warning = "no validation student has a list, so training cannot stop early";
        job.warnings.push(warning.to_owned());
    }
    // Tuning compares settings, which a common start would hide.
    let published = published.filter(|_| settings.train.warm_start && !tune);
    let start = published.and_then(|run| {
        let start = run
            .as_ref()
            .map_err(Clone::clone)
            .and_then(|run| Ok((warm::start(shards, settings, run)?, run)));
        start.map_err(|why| job.warnings.push(format!("training starts cold: {why}"))).ok()
    });
    let started_from = start.as_ref().map(|(_, run)| run.manifest.run_id.clone());
    let checkpoints = job
        .checkpoints
        .join(started_from.as_ref().map_or("cold".to_owned(), |id| format!("from-{id}")));

    let task = Task {
        shards: students,
        seed: settings.seed,
        constant: shards.encoders.students.constant(),
        validate: &|weights| holdout.ndcg(weights),
        start: start.as_ref().map(|start| &start.0),
        checkpoints: Some(&Files { folder: &checkpoints, watcher: job.watcher }),
    };
    let report = |what: String, ndcg: Option<f64>| {
        let ndcg = ndcg.map(|ndcg| format!(", validation ndcg@10 {ndcg:.4}"));
        (job.watcher)(Event::Note(&(what + &ndcg.unwrap_or_default())));
        (job.watcher)(Event::Advanced { total: settings.train.epochs.get() as usize });
    };
    let fit = if tune {
        let (trials, fit) = train::tune(&task, &settings.train, &|trial| {
            let Trial { loss, learning_rate, l2, epochs, .. } = trial;
            let what =
                format!("tried {}, rate {learning_rate}, l2 {l2} for {epochs} epochs", loss.name());
            report(what, trial.validation_ndcg);
        })?;
        write_trials(&job.folder.join("trials.parquet"), &trials)?;
        fit
    } else {
        task.fit(&settings.train, |epoch| {
            let loss = epoch
                .loss
                .map_or("the published model".to_owned(), |loss| format!("loss {loss:.4}"));
            report(format!("epoch {}: {loss}", epoch.number), epoch.validation_ndcg);
            ControlFlow::Continue(())
        })?
    };
    write_weights(job.folder, fit.weights.view(), &shards.encoders)?;
    write_history(&job.folder.join("history.parquet"), &fit.history)?;
    Ok(Summary { started_from, ..fit.summary })
}

fn write_trials(path: &Path, trials: &[Trial]) -> Result<()> {
    let floats = |part: fn(&Trial) -> f64| numbers::<Float64Type>(trials.iter().map(part));
    let flags = |part: fn(&Trial) -> bool| -> ArrayRef {
        Arc::new(trials.iter().map(part).collect::<BooleanArray>())
    };
    let validation = trials.iter().map(|trial| trial.validation_ndcg);
    let columns = vec![
        ("trial", numbers::<Int32Type>(1..=trials.len() as i32)),
        ("loss", texts(trials.iter().map(|trial| trial.loss.name()))),
        ("learning_rate", floats(|trial| trial.learning_rate)),
        ("l2", floats(|trial| trial.l2)),
        ("epochs", numbers::<Int32Type>(trials.iter().map(|trial| trial.epochs as i32))),
        ("validation_ndcg", optional_numbers::<Float64Type>(validation)),
        ("seconds", floats(|trial| trial.seconds)),
        ("dropped", flags(|trial| trial.dropped)),
        ("chosen", flags(|trial| trial.chosen)),
    ];
    write_table(path, columns)
}

fn write_history(path: &Path, history: &[Epoch]) -> Result<()> {
    let epochs = || history.iter();
    let validation = optional_numbers::<Float64Type>(epochs().map(|e| e.validation_ndcg));
    let columns = vec![
        ("epoch", numbers::<Int32Type>(epochs().map(|e| e.number as i32))),
        ("loss", optional_numbers::<Float64Type>(epochs().map(|e| e.loss))),
        ("validation_ndcg", validation),
        ("pairs", numbers::<Int64Type>(epochs().map(|e| e.pairs as i64))),
        ("seconds", numbers::<Float64Type>(epochs().map(|e| e.seconds))),
    ];
    write_table(path, columns)
}
