//! `factorize`: takes the SVD of W, writes both sides' embeddings, and completes the stored model.

use std::path::Path;

use ndarray::{Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use super::Shards;
use crate::cohort::Split;
use crate::error::Result;
use crate::evaluate::{Holdout, Rating, choose_balance, narrowest, rate, rate_widths};
use crate::kernels::ABSENT;
use crate::model::{
    Balance, CoListing, Factors, Personal, Similarity, StoredModel, embed, link_weights,
    read_weights, write_embeddings,
};
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Settings;
use crate::score::Scorer;

pub const STUDENTS: &str = "embeddings/students";

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Widths {
    pub dimensions: usize,
    /// The rank of W.
    pub rank: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Found {
    pub widths: Widths,
    pub rating: Option<Rating>,
    /// The singular values before the cut.
    pub spectrum: Vec<f64>,
    /// Validation NDCG@10 at some widths.
    pub by_width: Vec<(usize, f64)>,
}

pub fn run(job: &mut Job, shards: &Shards, trained: &Path, settings: &Settings) -> Result<Found> {
    let holdout = shards.holdout(settings.evaluate.levels)?;
    let (weights, pair_weights) = &read_weights(trained, &shards.encoders)?;
    let factors = full_factors(shards, weights.view(), settings)?;
    let (rank, spectrum) = (factors.dimensions(), factors.singular_values.clone());
    let by_width = rate_widths(&factors, pair_weights, &holdout);
    let dimensions = match settings.factorize.dimensions.map(|asked| asked.get() as usize) {
        Some(asked) if asked > rank => {
            job.warnings.push(format!(
                "`factorize.dimensions` is {asked}, but W has rank {rank}; it is capped there"
            ));
            rank
        }
        Some(asked) => asked,
        None => narrowest(&by_width).unwrap_or(rank),
    };
    let factors = cut(factors, dimensions, settings)?;
    link_weights(trained, job.folder)?;
    write(job, shards, (&factors, pair_weights), settings.score.similarity, |scorer| {
        let mut personal = count_lists(shards, scorer, &[Split::Train])?;
        // An earlier period's validation students met other colleges.
        if shards.validation_market() == 0 {
            personal.balance = choose_balance(&personal, scorer, &holdout).unwrap_or_default();
        }
        Ok(personal)
    })?;
    let rating = rating(shards, &holdout, (&factors, pair_weights), settings)?;
    Ok(Found { widths: Widths { dimensions, rank }, rating, spectrum, by_width })
}

/// The factors and the pair weights of a trained matrix.
pub(super) fn at_width(
    shards: &Shards,
    trained: &Array2<f32>,
    dimensions: usize,
    settings: &Settings,
) -> Result<(Factors, Array2<f32>)> {
    let (weights, pair_weights) =
        trained.view().split_at(Axis(1), shards.encoders.colleges.width());
    let factors = full_factors(shards, weights.as_standard_layout().view(), settings)?;
    Ok((cut(factors, dimensions, settings)?, pair_weights.as_standard_layout().into_owned()))
}

fn full_factors(shards: &Shards, weights: ArrayView2<f32>, settings: &Settings) -> Result<Factors> {
    if settings.features.raw {
        return Factors::of(weights);
    }
    let students = shards.students(shards.of(Split::Train)[0])?.1;
    Factors::whitened(weights, &students.rows, &shards.markets[0].colleges.rows)
}

fn cut(mut factors: Factors, dimensions: usize, settings: &Settings) -> Result<Factors> {
    factors.resize(dimensions);
    if settings.features.raw { Ok(factors) } else { factors.balanced() }
}

pub(super) fn rating(
    shards: &Shards,
    holdout: &Holdout,
    (factors, pair_weights): (&Factors, &Array2<f32>),
    settings: &Settings,
) -> Result<Option<Rating>> {
    let popularity = shards.popularity(shards.validation_market(), settings.evaluate.levels)?;
    rate(
        holdout,
        [&factors.student_map, &factors.college_map, pair_weights],
        settings.score.similarity,
        &popularity,
    )
}

/// Writes the embeddings and the model, whose weights must be there already.
pub(super) fn write(
    job: &Job,
    shards: &Shards,
    (factors, pair_weights): (&Factors, &Array2<f32>),
    similarity: Similarity,
    personal: impl FnOnce(&Scorer) -> Result<Personal>,
) -> Result<()> {
    let (college_ids, market) = (&shards.college_ids[0], &shards.markets[0]);
    let college_embeddings = &embed(&market.colleges.rows, &factors.college_map, similarity)?;
    let path = job.folder.join("embeddings/colleges.parquet");
    write_embeddings(&path, "college_id", college_ids, college_embeddings)?;
    let student_map = &factors.student_map;
    let scorer = Scorer { market, college_embeddings, student_map, pair_weights, similarity };
    embed_students(job, shards, &scorer)?;
    StoredModel::write(
        job.folder,
        &shards.encoders,
        (factors, similarity),
        (college_ids, market),
        &personal(&scorer)?,
    )
}

pub fn embed_students(job: &Job, shards: &Shards, scorer: &Scorer) -> Result<()> {
    let write = |shard| {
        let (ids, students) = shards.students(shard)?;
        write_embeddings(&job.part(STUDENTS, shard), "student_id", &ids, &scorer.embed(&students)?)
    };
    job.each(shards.scored(), write).map(drop)
}

/// The personal model that the lists of `splits` give, with the default balance.
pub(super) fn count_lists(shards: &Shards, scorer: &Scorer, splits: &[Split]) -> Result<Personal> {
    let count = || shards.companions(splits).map(CoListing::finish);
    let (companions, typical) = rayon::join(count, || typical_scores(shards, scorer));
    Ok(Personal { companions: companions?, typical: typical?, balance: Balance::default() })
}

/// Each college's mean score, over the students of the first shard to whom it is open.
pub(super) fn typical_scores(shards: &Shards, scorer: &Scorer) -> Result<Vec<f32>> {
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
