//! `evaluate`: judges the published scores, and popularity's, against every split's lists.

use std::path::Path;

use arrow::datatypes::{Float64Type, Int32Type};
use serde::{Deserialize, Serialize};

use super::Shards;
use super::factorize::student_embeddings;
use crate::cohort::{Choice, Split};
use crate::error::Result;
use crate::evaluate::{Judge, Mean, Metric};
use crate::kernels::ABSENT;
use crate::model::{StoredModel, first_and_rest};
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Settings;
use crate::store::columns::{numbers, take, texts};
use crate::store::write_table;

/// One metric of one split, for the model and for the baseline.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Figure {
    pub split: Split,
    /// Whether it is of list completion: the first choice shown, the rest ranked.
    pub completion: bool,
    pub metric: Metric,
    pub k: u32,
    pub matchrank: Mean,
    pub popularity: Mean,
}

impl Figure {
    pub fn name(&self) -> String {
        format!("{}{}", if self.completion { "completion_" } else { "" }, self.metric.name())
    }
}

/// One shard's figures, and each student's part in them.
struct Sheet<'a> {
    judge: Judge,
    popularity: &'a [f32],
    baseline: Vec<f32>,
    figures: Vec<Figure>,
    /// A student, a position in `figures`, and a value.
    rows: Vec<(u32, usize, f64)>,
}

impl Sheet<'_> {
    /// The baseline ranks the same colleges as `scores` does.
    fn add(&mut self, student: usize, completion: bool, scores: &[f32], list: &[Choice]) {
        let masked = |(&score, &total): (&f32, &f32)| if score == ABSENT { ABSENT } else { total };
        self.baseline.clear();
        self.baseline.extend(scores.iter().zip(self.popularity).map(masked));
        for (is_ours, scores) in [(true, scores), (false, &self.baseline)] {
            self.judge.place(scores, list);
            for (index, figure) in self.figures.iter_mut().enumerate() {
                if figure.completion == completion {
                    let value = self.judge.measure(figure.metric, figure.k as usize);
                    if is_ours { &mut figure.matchrank } else { &mut figure.popularity }.add(value);
                    self.rows.extend(is_ours.then_some((student as u32, index, value)));
                }
            }
        }
    }
}

pub fn run(
    job: &mut Job,
    shards: &Shards,
    (model, factorized): (&StoredModel, &Path),
    settings: &Settings,
) -> Result<Vec<Figure>> {
    let (cutoffs, levels) = (&settings.evaluate.cutoffs, settings.evaluate.levels.get());
    let popularity = &shards.popularity(0, settings.evaluate.levels)?;
    let by_shard = job.each(shards.scored(), |shard| {
        let ((student_ids, students), lists) = (shards.students(shard)?, shards.lists(shard)?);
        let split = shards.places[shard].split;
        // The personal model has counted the training lists, so only others can test it.
        let completes = settings.score.completions && split != Split::Train;
        let (judge, figures) =
            (Judge::new(levels, model.market.len()), blank_figures(split, cutoffs));
        let mut sheet =
            Sheet { judge, popularity, baseline: Vec::new(), figures, rows: Vec::new() };
        let embeddings = student_embeddings(factorized, shard)?;
        model.scorer().for_each_block(&students, &embeddings, |rows, mut scores| {
            for (student, row) in
                rows.zip(scores.outer_iter_mut()).filter(|x| !lists[x.0].is_empty())
            {
                let row = row.into_slice().expect("row-major");
                sheet.add(student, false, row, &lists[student]);
                if completes && let Some((first, rest)) = first_and_rest(&lists[student]) {
                    model.personal.complete(row, &first);
                    sheet.add(student, true, row, rest);
                }
            }
            Ok(())
        })?;
        let Sheet { figures, rows, .. } = sheet;
        let names: Vec<_> = figures.iter().map(Figure::name).collect();
        let columns = vec![
            ("student_id", take(&student_ids, rows.iter().map(|row| row.0).collect::<Vec<_>>())),
            ("split", texts(rows.iter().map(|_| split.name()))),
            ("metric", texts(rows.iter().map(|row| &names[row.1]))),
            ("k", numbers::<Int32Type>(rows.iter().map(|row| figures[row.1].k as i32))),
            ("value", numbers::<Float64Type>(rows.iter().map(|row| row.2))),
        ];
        write_table(&job.part("student_metrics", shard), columns)?;
        Ok(figures)
    })?;

    let mut figures = Vec::new();
    for split in Split::ALL {
        let mut totals = blank_figures(split, cutoffs);
        for parts in by_shard.iter().filter(|parts| parts[0].split == split) {
            for (total, part) in totals.iter_mut().zip(parts) {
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
    let (mut figures, blank) = (Vec::new(), Mean::default());
    for completion in [false, true] {
        for metric in Metric::ALL {
            let figure =
                |&k| Figure { split, completion, metric, k, matchrank: blank, popularity: blank };
            figures.extend(cutoffs.iter().map(figure));
        }
    }
    figures
}

fn no_better_than_popularity(figures: &[Figure]) -> Option<String> {
    let figure = figures.iter().rfind(|x| x.split == Split::Validation && x.name() == "ndcg")?;
    let (ours, baseline) = (figure.matchrank.value(), figure.popularity.value());
    (ours <= baseline).then(|| {
        format!(
            "the model does not beat popularity on the validation students \
             (ndcg@{} {ours:.4} against {baseline:.4}); the profiles may say little of the choices",
            figure.k
        )
    })
}
