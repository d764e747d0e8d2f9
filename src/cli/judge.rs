//! `evaluate` and `compare`: figures that no run holds yet.

use std::path::Path;

use super::figures::{by_model, differences};
use super::progress::log;
use crate::error::{AtPath, Error, Result};
use crate::evaluate::{Figure, write_comparisons, write_metrics};
use crate::pipeline::{self, Pipeline};
use crate::store::read_batches;

pub fn evaluate(
    pipeline: &Pipeline,
    scores: &Path,
    output: &Path,
    threads: usize,
) -> Result<String> {
    check_replaceable(output)?;
    let settings = pipeline.settings()?;
    let figures = logged(|warnings| {
        pipeline::on_threads(threads, || pipeline::judge_scores(&settings, scores, warnings))
    })?;
    let model = figures.first().map(|figure| &figure.model).ok_or_else(|| {
        Error::input(format!(
            "{}: no student has both a score and a list; check the ids",
            scores.display()
        ))
    })?;
    replace(output, |draft| write_metrics(draft, model, &figures))?;
    let k = Some(settings.evaluate.headline());
    let is_headline =
        |x: &Figure| x.slice.is_none() && x.measure.metric == "ndcg" && x.measure.k == k;
    let tables = [by_model(&figures, |_| true), differences(&figures, is_headline)];
    Ok(tables.map(|lines| lines.join("\n") + "\n").join("\n"))
}

pub fn compare(runs: [&Path; 2], output: Option<&Path>) -> Result<String> {
    output.map_or(Ok(()), check_replaceable)?;
    let figures = logged(|warnings| pipeline::compare(runs, warnings))?;
    output.map_or(Ok(()), |output| replace(output, |draft| write_comparisons(draft, &figures)))?;
    let k = figures.iter().filter_map(|figure| figure.measure.k).min_by_key(|k| k.abs_diff(10));
    let shown = |x: &Figure| x.slice.is_none() || x.measure.metric == "ndcg" && x.measure.k == k;
    let (first, second) = (runs[0].display(), runs[1].display());
    Ok(format!(
        "Each difference is {second} less {first}.\n\n{}\n",
        differences(&figures, shown).join("\n")
    ))
}

fn logged<T>(work: impl FnOnce(&mut Vec<String>) -> T) -> T {
    let mut warnings = Vec::new();
    let outcome = work(&mut warnings);
    warnings.iter().for_each(|warning| log(&format!("warning: {warning}")));
    outcome
}

/// Only an earlier table of figures, outside any run, may be written over.
fn check_replaceable(output: &Path) -> Result<()> {
    let holds_figures = || {
        let first =
            read_batches(output, &["slice_column"]).ok().and_then(|mut batches| batches.next());
        first.is_some_and(|batch| batch.is_ok_and(|batch| batch.has("slice_column")))
    };
    let is_empty = output.metadata().is_ok_and(|file| file.is_file() && file.len() == 0);
    match output.exists()
        && !is_empty
        && (!holds_figures() || output.with_file_name("model").is_dir())
    {
        true => Err(Error::input(format!(
            "{} exists and would be lost; choose another --output",
            output.display()
        ))),
        false => Ok(()),
    }
}

fn replace(output: &Path, write: impl FnOnce(&Path) -> Result<()>) -> Result<()> {
    let draft = output.with_added_extension("tmp");
    write(&draft).and_then(|()| std::fs::rename(&draft, output).or_cannot("replace", output))
}
