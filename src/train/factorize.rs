//! From trained weights to a whole model: the factors, their width, and the personal model.

use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::cohort::{Cohort, View};
use crate::error::Result;
use crate::evaluate::{
    Holdout, ListStats, Popularity, ValidationScore, choose_personal_params, narrowest,
    rate_widths, validate,
};
use crate::index::PeriodIndex;
use crate::kernels::ABSENT;
use crate::model::{
    CoListing, Factors, Model, Parameters, Personal, PersonalParams, Similarity, Weights,
};
use crate::monitor::Monitor;

#[derive(Clone, Copy, Serialize)]
pub struct FactorOptions {
    /// Unset, as few as cost no quality.
    pub dimensions: Option<NonZeroU32>,
    pub similarity: Similarity,
    /// The gain of a first choice, by which validation students are rated.
    pub gain_levels: NonZeroU32,
}

#[derive(Default, Serialize, Deserialize)]
pub struct FactorSummary {
    pub dimensions: usize,
    /// The singular values before the cut, which are as many as the rank of W.
    pub spectrum: Vec<f64>,
    /// Validation NDCG@10 at some widths.
    pub by_width: Vec<(usize, f64)>,
    pub validation: Option<ValidationScore>,
    /// The latest colleges' popularity among the training students.
    pub popularity: Vec<f32>,
}

/// `stats` are those of the training lists.
pub fn factorize(
    cohort: &Cohort,
    weights: Weights,
    stats: ListStats,
    options: FactorOptions,
    monitor: &Monitor,
) -> Result<(Model, FactorSummary)> {
    let holdout = Holdout::of(&View::all(cohort), options.gain_levels)?;
    let full = full_rank(cohort, weights)?;
    let (rank, spectrum) = (full.factors.dimensions(), full.factors.singular_values.clone());
    let by_width = rate_widths(&full.for_colleges(&holdout.colleges)?, &holdout);
    let asked = options.dimensions.map(|asked| asked.get() as usize);
    if let Some(asked) = asked.filter(|&asked| asked > rank) {
        monitor.warn(format!(
            "`factorize.dimensions` is {asked}, but W has rank {rank}; it is capped there"
        ));
    }
    let dimensions = asked.or(narrowest(&by_width)).map_or(rank, |width| width.min(rank));
    let mut model =
        truncated(cohort, Parameters { similarity: options.similarity, ..full }, dimensions)?;
    model.personal = personal_model(cohort, &model, stats.co_listing)?;
    // An earlier period's validation students chose among other colleges.
    if cohort.validation_period() == PeriodIndex::LATEST {
        model.personal.params = choose_personal_params(&model, &holdout).unwrap_or_default();
    }
    let summary = summarize(cohort, &model, &holdout, &stats.popularity, options)?;
    Ok((model, FactorSummary { spectrum, by_width, ..summary }))
}

pub(super) fn summarize(
    cohort: &Cohort,
    model: &Model,
    holdout: &Holdout,
    popularity: &Popularity,
    options: FactorOptions,
) -> Result<FactorSummary> {
    let baseline = match cohort.validation_period() {
        PeriodIndex::LATEST => popularity.scores(),
        earlier => Popularity::of(&View::all(cohort), earlier, options.gain_levels)?,
    };
    Ok(FactorSummary {
        dimensions: model.parameters.factors.dimensions(),
        spectrum: model.parameters.factors.singular_values.clone(),
        by_width: Vec::new(),
        validation: validate(&model.parameters, holdout, &baseline)?,
        popularity: popularity.scores(),
    })
}

/// A model of `weights` with the width and the similarity of `like`, and no personal model.
pub(super) fn factorize_like(cohort: &Cohort, weights: Weights, like: &Model) -> Result<Model> {
    let Parameters { factors, similarity, .. } = &like.parameters;
    let full = Parameters { similarity: *similarity, ..full_rank(cohort, weights)? };
    truncated(cohort, full, factors.dimensions())
}

fn full_rank(cohort: &Cohort, weights: Weights) -> Result<Parameters> {
    let factors = if cohort.encoders.is_raw() {
        Factors::of(weights.colleges.view())?
    } else {
        let (_, students) = cohort.students(View::training(cohort).shards[0])?;
        let colleges = cohort.latest_colleges().set.rows();
        Factors::whitened(weights.colleges.view(), &students.rows, colleges)?
    };
    let weights = Arc::new(weights);
    Ok(Parameters {
        encoders: cohort.encoders.clone(),
        factors: factors.into(),
        pair_weights: weights.pairs.clone(),
        similarity: Similarity::Dot,
        weights: Arc::new(move || Ok(weights.clone())),
    })
}

fn truncated(cohort: &Cohort, full: Parameters, dimensions: usize) -> Result<Model> {
    let mut factors = Arc::unwrap_or_clone(full.factors);
    factors.resize(dimensions);
    let factors = if cohort.encoders.is_raw() { factors } else { factors.balanced()? };
    Parameters { factors: factors.into(), ..full }.for_colleges(cohort.latest_colleges())
}

/// A college's typical score is its mean over the students of the first shard to whom it is open.
pub(super) fn personal_model(cohort: &Cohort, model: &Model, lists: CoListing) -> Result<Personal> {
    let mut totals = vec![(0f32, 0f32); model.colleges.set.len()];
    model.for_each_block(&cohort.students(0)?.1, |_, scores| {
        for row in scores.outer_iter() {
            for (total, &score) in totals.iter_mut().zip(row).filter(|x| *x.1 != ABSENT) {
                *total = (total.0 + score, total.1 + 1.0);
            }
        }
        Ok(())
    })?;
    let typical = totals.into_iter().map(|(sum, count)| sum / count.max(1.0)).collect();
    Ok(Personal { companions: lists.finish(), typical, params: PersonalParams::default() })
}
