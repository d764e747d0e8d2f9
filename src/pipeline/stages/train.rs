//! `train`: fits W to the pair table, and writes it with its history.

use std::path::Path;

use arrow::datatypes::{Float64Type, Int32Type, Int64Type};

use super::{Shards, pairs};
use crate::cohort::Split;
use crate::error::Result;
use crate::model::write_weights;
use crate::pairs::PairReader;
use crate::pipeline::cache::Job;
use crate::pipeline::progress::Event;
use crate::pipeline::settings::Settings;
use crate::store::columns::{numbers, optional_numbers};
use crate::store::{part_name, write_table};
use crate::train::{self, Epoch, Summary};

pub fn run(job: &mut Job, shards: &Shards, paired: &Path, settings: &Settings) -> Result<Summary> {
    let colleges = &shards.colleges.rows;
    let training = shards.of(Split::Train);
    let reader = PairReader::new(&shards.colleges.ids);
    let load = |index: usize| {
        let students = shards.students(training[index])?;
        let path = paired.join(pairs::TABLE).join(part_name(training[index]));
        Ok(train::Shard { contests: reader.read(&path, &students.ids)?, students: students.rows })
    };
    let holdout = shards.holdout(settings.evaluate.levels)?;
    if holdout.is_empty() {
        let warning = "no validation student has a list, so training cannot stop early";
        job.warnings.push(warning.to_owned());
    }
    let report = |epoch: &Epoch| {
        let mut note = format!("epoch {}: loss {:.4}", epoch.number, epoch.loss);
        note.extend(epoch.validation_ndcg.map(|ndcg| format!(", validation ndcg@10 {ndcg:.4}")));
        (job.watcher)(Event::Note(&note));
        let total = settings.train.epochs.get() as usize;
        (job.watcher)(Event::Advanced { total });
    };
    let fit = train::fit(
        &train::Shards::open(training.len(), &load, colleges)?,
        &settings.train,
        (settings.seed, !settings.features.raw),
        |weights| holdout.ndcg(weights, colleges),
        report,
    )?;
    write_weights(job.folder, &fit.weights, &shards.encoders)?;
    write_history(&job.folder.join("history.parquet"), &fit.history)?;
    Ok(fit.summary)
}

fn write_history(path: &Path, history: &[Epoch]) -> Result<()> {
    let epochs = || history.iter();
    let validation = optional_numbers::<Float64Type>(epochs().map(|e| e.validation_ndcg));
    let columns = vec![
        ("epoch", numbers::<Int32Type>(epochs().map(|e| e.number as i32))),
        ("loss", numbers::<Float64Type>(epochs().map(|e| e.loss))),
        ("validation_ndcg", validation),
        ("pairs", numbers::<Int64Type>(epochs().map(|e| e.pairs as i64))),
        ("seconds", numbers::<Float64Type>(epochs().map(|e| e.seconds))),
    ];
    write_table(path, columns)
}
