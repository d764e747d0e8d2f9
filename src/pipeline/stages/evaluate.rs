//! `evaluate`: judges the published scores, and popularity's, against every split's lists.

use std::path::Path;

use arrow::datatypes::{Float64Type, Int32Type};
use serde::{Deserialize, Serialize};

use super::Shards;
use super::factorize::{college_embeddings, student_embeddings};
use crate::cohort::Split;
use crate::error::Result;
use crate::evaluate::{Judge, Mean, Metric};
use crate::pairs::level;
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Evaluate;
use crate::score::for_each_block;
use crate::store::columns::{numbers, take, texts};
use crate::store::write_table;

/// One metric of one split, for the model and for the baseline.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Figure {
    pub split: Split,
    pub metric: Metric,
    pub k: u32,
    pub matchrank: Mean,
    pub popularity: Mean,
}

pub fn run(
    job: &mut Job,
    shards: &Shards,
    factorized: &Path,
    settings: &Evaluate,
) -> Result<Vec<Figure>> {
    let (_, colleges) = college_embeddings(factorized)?;
    let popularity = popularity(shards, settings.levels.get())?;
    let judge = Judge::new(settings.levels.get(), colleges.nrows());
    let by_shard = job.each(shards.all(), |shard| {
        let (student_ids, students) = student_embeddings(factorized, shard)?;
        let (lists, mut judge) = (shards.lists(shard)?, judge.clone());
        let mut figures = blank_figures(shards.split(shard), &settings.cutoffs);
        let (mut owners, mut values) = (Vec::new(), Vec::new());
        for_each_block(&students, &colleges, |rows, scores| {
            let listed = rows.zip(scores.outer_iter()).filter(|x| !lists[x.0].is_empty());
            for (student, row) in listed {
                judge.place(row.to_slice().expect("row-major"), &lists[student]);
                for figure in &mut figures {
                    let value = judge.measure(figure.metric, figure.k as usize);
                    figure.matchrank.add(value);
                    owners.push(student as u32);
                    values.push(value);
                }
                judge.place(&popularity, &lists[student]);
                for figure in &mut figures {
                    figure.popularity.add(judge.measure(figure.metric, figure.k as usize));
                }
            }
            Ok(())
        })?;
        let each = || figures.iter().cycle().take(values.len());
        let columns = vec![
            ("student_id", take(&student_ids, owners)),
            ("split", texts(each().map(|figure| figure.split.name()))),
            ("metric", texts(each().map(|figure| figure.metric.name()))),
            ("k", numbers::<Int32Type>(each().map(|figure| figure.k as i32))),
            ("value", numbers::<Float64Type>(values.iter().copied())),
        ];
        write_table(&job.part("student_metrics", shard), columns)?;
        Ok(figures)
    })?;

    let mut figures = Vec::new();
    for split in Split::ALL {
        let mut totals = blank_figures(split, &settings.cutoffs);
        for shard in shards.of(split) {
            for (total, part) in totals.iter_mut().zip(&by_shard[shard]) {
                total.matchrank.merge(part.matchrank);
                total.popularity.merge(part.popularity);
            }
        }
        figures.extend(totals.into_iter().filter(|figure| figure.matchrank.count > 0));
    }
    job.warnings.extend(no_better_than_popularity(&figures));
    Ok(figures)
}

fn blank_figures(split: Split, cutoffs: &[u32]) -> Vec<Figure> {
    let figures = Metric::ALL.into_iter().flat_map(|metric| {
        cutoffs.iter().map(move |&k| Figure {
            split,
            metric,
            k,
            matchrank: Mean::default(),
            popularity: Mean::default(),
        })
    });
    figures.collect()
}

/// Each college's summed gain among the training students, as a score for everyone.
fn popularity(shards: &Shards, levels: u32) -> Result<Vec<f32>> {
    let mut totals = vec![0u64; shards.colleges.rows.len()];
    for shard in shards.of(Split::Train) {
        for choice in shards.lists(shard)?.items() {
            totals[choice.college as usize] += u64::from(level(choice.place, levels));
        }
    }
    Ok(totals.into_iter().map(|total| total as f32).collect())
}

fn no_better_than_popularity(figures: &[Figure]) -> Option<String> {
    let is_headline = |f: &&Figure| f.split == Split::Validation && f.metric == Metric::Ndcg;
    let figure = figures.iter().rfind(is_headline)?;
    let (ours, baseline) = (figure.matchrank.value(), figure.popularity.value());
    (ours <= baseline).then(|| {
        format!(
            "the model does not beat popularity on the validation students \
             (ndcg@{} {ours:.4} against {baseline:.4}); the profiles may say little of the choices",
            figure.k
        )
    })
}
