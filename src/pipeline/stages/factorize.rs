//! `factorize`: takes the SVD of W, writes both sides' embeddings, and completes the stored model.

use std::path::Path;

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::Shards;
use crate::cohort::Split;
use crate::error::Result;
use crate::evaluate::{Holdout, choose_balance, choose_dimensions};
use crate::kernels::ABSENT;
use crate::model::{
    Balance, CoListing, Factors, Personal, StoredModel, embed, read_embeddings, read_weights,
    write_embeddings,
};
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Settings;
use crate::score::Scorer;
use crate::store::part_name;

const STUDENTS: &str = "embeddings/students";

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Widths {
    pub dimensions: usize,
    /// The rank of W.
    pub rank: usize,
}

pub fn run(job: &mut Job, shards: &Shards, trained: &Path, settings: &Settings) -> Result<Widths> {
    let (college_ids, market) = (&shards.college_ids[0], &shards.markets[0]);
    let similarity = settings.score.similarity;
    let holdout = shards.holdout(settings.evaluate.levels)?;
    let (weights, pair_weights) = &read_weights(trained, &shards.encoders)?;
    let whiten = !settings.features.raw;
    let mut factors = match whiten {
        true => {
            let students = shards.students(shards.of(Split::Train)[0])?.1;
            Factors::whitened(weights.view(), &students.rows, &market.colleges.rows)?
        }
        false => Factors::of(weights.view())?,
    };
    let rank = factors.dimensions();
    let dimensions = match settings.factorize.dimensions.map(|asked| asked.get() as usize) {
        Some(asked) if asked > rank => {
            job.warnings.push(format!(
                "`factorize.dimensions` is {asked}, but W has rank {rank}; it is capped there"
            ));
            rank
        }
        Some(asked) => asked,
        None => choose_dimensions(&factors, pair_weights, &holdout),
    };
    factors.resize(dimensions);
    if whiten {
        factors = factors.balanced()?;
    }

    let college_embeddings = &embed(&market.colleges.rows, &factors.college_map, similarity)?;
    let path = job.folder.join("embeddings/colleges.parquet");
    write_embeddings(&path, "college_id", college_ids, college_embeddings)?;
    let student_map = &factors.student_map;
    let scorer = Scorer { market, college_embeddings, student_map, pair_weights, similarity };
    job.each(shards.scored(), |shard| {
        let (ids, students) = shards.students(shard)?;
        write_embeddings(&job.part(STUDENTS, shard), "student_id", &ids, &scorer.embed(&students)?)
    })?;
    let personal = fit_personal(shards, &scorer, &holdout)?;
    let (factored, colleges) = ((&factors, similarity), (college_ids, market));
    StoredModel::write(job.folder, &shards.encoders, factored, colleges, &personal)?;
    Ok(Widths { dimensions, rank })
}

fn fit_personal(shards: &Shards, scorer: &Scorer, holdout: &Holdout) -> Result<Personal> {
    let count = || -> Result<_> {
        let mut counts = CoListing::new(scorer.market.len());
        shards.each_training_list(|list| counts.add(list))?;
        Ok(counts.finish())
    };
    let (companions, typical) = rayon::join(count, || typical_scores(shards, scorer));
    let mut personal =
        Personal { companions: companions?, typical: typical?, balance: Balance::default() };
    // An earlier period's validation students met other colleges.
    if std::ptr::eq(holdout.market, scorer.market) {
        personal.balance = choose_balance(&personal, scorer, holdout).unwrap_or_default();
    }
    Ok(personal)
}

/// Each college's mean score, over the students of the first shard to whom it is open.
fn typical_scores(shards: &Shards, scorer: &Scorer) -> Result<Vec<f32>> {
    let (_, students) = shards.students(0)?;
    let mut totals = vec![(0f32, 0f32); scorer.market.len()];
    scorer.for_each_block(&students, &scorer.embed(&students)?, |_, scores| {
        for row in scores.outer_iter() {
            for (total, &score) in totals.iter_mut().zip(row).filter(|x| *x.1 != ABSENT) {
                *total = (total.0 + score, total.1 + 1.0);
            }
        }
        Ok(())
    })?;
    Ok(totals.into_iter().map(|(sum, count)| sum / count.max(1.0)).collect())
}

pub(super) fn student_embeddings(factorized: &Path, shard: usize) -> Result<Array2<f32>> {
    read_embeddings(&factorized.join(STUDENTS).join(part_name(shard)))
}
