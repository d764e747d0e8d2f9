//! From trained weights to a whole model: the factors, their width, and the personal model.

use std::num::NonZeroU32;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::personalize::{for_cohort, personal_model};
use crate::cohort::{Cohort, VALIDATION_PERIOD, View};
use crate::evaluate::{
    Holdout, ListStats, Popularity, ValidationScore, choose_personal_params, choose_scale,
    choose_trend, loses_quality, narrowest, narrowest_of_best, rate_model, rate_widths, validate,
    widths,
};
use crate::model::{Factors, Parameters, RankingModel, Similarity, Weights};
use crate::{error::Result, error::bail, index::PeriodIndex, monitor::Monitor};

#[derive(Clone, Copy, Serialize)]
pub struct FactorOptions {
    /// If unset, the model has the fewest dimensions that cost no quality.
    pub dimensions: Option<NonZeroU32>,
    pub similarity: Similarity,
    /// The gain of a first choice, by which validation students are rated.
    pub gain_levels: NonZeroU32,
}

/// A singular value under this share of the first is only rounding.
const ROUNDING: f64 = 1e-4;

/// If both sides have more features than this, only the leading factors are found.
const EXACT_SIDE: usize = 1000;
/// The fewest leading factors that are looked for.
const MIN_LEADING: usize = 128;

/// The width of a log's model, unless it is asked for or W has a lower rank.
const LOG_DIMENSIONS: usize = 64;

/// Making a model reports its progress in this many parts.
const STEPS: usize = 5;

type RatedWidths = Vec<(usize, f64)>;

#[derive(Default, Serialize, Deserialize)]
pub struct FactorSummary {
    pub dimensions: usize,
    /// The singular values before the cut: all of them, or only the leading ones of a large W.
    pub spectrum: Vec<f64>,
    /// Validation NDCG@10 at some widths.
    pub by_width: RatedWidths,
    pub validation: Option<ValidationScore>,
    /// The latest colleges' popularity among the training students.
    pub popularity: Vec<f32>,
    /// In a log, which of the half-lives gives the baseline `trend`.
    pub trend: Option<usize>,
    /// Whether the model came from elsewhere with the chance of a yes.
    pub has_chance: bool,
}

/// Makes a whole model for one cohort.
pub struct Factorizer<'a> {
    pub cohort: &'a Cohort,
    pub options: FactorOptions,
    pub monitor: &'a Monitor,
}

impl Factorizer<'_> {
    /// Makes a model of `weights`. `stats` are the counts over the training lists.
    pub fn factorize(
        &self,
        weights: Arc<Weights>,
        stats: ListStats,
    ) -> Result<(RankingModel, FactorSummary)> {
        let Self { cohort, options, monitor } = *self;
        let holdout = Holdout::of(&View::all(cohort), options.gain_levels)?;
        let full = self.wide_enough(&weights, &holdout)?;
        monitor.step(STEPS)?;
        let (rank, spectrum) = (full.factors.dimensions(), full.factors.singular_values.clone());
        let full = Parameters { similarity: options.similarity, ..full };
        let (by_width, chosen) = self.choose_width(&full, &holdout)?;
        monitor.step(STEPS)?;
        let asked = options.dimensions.map(|asked| asked.get() as usize);
        let rank = if is_padded(cohort, options.similarity) { rank.max(2) } else { rank };
        if let Some(asked) = asked.filter(|&asked| asked > rank) {
            let problem = format!("`factorize.dimensions` is {asked}, but W has rank {rank}");
            monitor.warn(problem + "; it is capped there");
        }
        let dimensions = asked.or(chosen).map_or(rank, |width| width.min(rank));
        if dimensions == 1 && options.similarity == Similarity::Cosine {
            monitor.warn("with one dimension, every cosine is 1 or -1; remove `score.similarity`");
        }
        let mut model =
            truncated(cohort, full, dimensions)?.for_colleges(cohort.latest_colleges())?;
        model.personal = personal_model(cohort, &model, stats.co_listing)?;
        model.rules = cohort.scoring_rules()?;
        monitor.step(STEPS)?;
        model.parameters.scale =
            choose_scale(&model.parameters.for_colleges(&holdout.colleges)?, &holdout);
        // An earlier period's validation students chose among other colleges.
        if cohort.validation_period() == PeriodIndex::LATEST {
            model.personal.params = choose_personal_params(&model, &holdout).unwrap_or_default();
        }
        monitor.step(STEPS)?;
        let summary = self.summarize(&model, &holdout, stats.popularity.scores())?;
        Ok((model, FactorSummary { spectrum, by_width, ..summary }))
    }

    /// Makes a model of the `weights` that were trained on a log. Most of a score is in the pair
    /// features there, and a search for the width would cost more than it could save.
    pub fn factorize_log(&self, weights: Arc<Weights>) -> Result<(RankingModel, FactorSummary)> {
        let asked = self.options.dimensions.map_or(LOG_DIMENSIONS, |asked| asked.get() as usize);
        let full = parameters(self.cohort, &weights, leading_count(&weights, asked))?;
        let (dimensions, spectrum) =
            (asked.min(full.factors.dimensions()), full.factors.singular_values.clone());
        let (model, summary) = self.for_log(&truncated(self.cohort, full, dimensions)?)?;
        Ok((model, FactorSummary { spectrum, ..summary }))
    }

    /// Puts parameters, which may come from elsewhere, to this log as it is at the time of the run.
    pub fn for_log(&self, parameters: &Parameters) -> Result<(RankingModel, FactorSummary)> {
        let cohort = self.cohort;
        let parameters = Parameters { encoders: cohort.encoders.clone(), ..parameters.clone() };
        let model = parameters.for_period(cohort, PeriodIndex::LATEST)?;
        let model = RankingModel { rules: cohort.scoring_rules()?, ..model };
        let mut holdout = Holdout::of(&View::all(cohort), self.options.gain_levels)?;
        holdout.colleges = parameters.for_period(cohort, VALIDATION_PERIOD)?.colleges;
        let (trend, counts) = choose_trend(&holdout);
        let is_fair = cohort.log().is_some_and(|log| log.can_measure(VALIDATION_PERIOD));
        let summary = FactorSummary {
            dimensions: parameters.factors.dimensions(),
            spectrum: parameters.factors.singular_values.clone(),
            validation: if is_fair { validate(&parameters, &holdout, &counts)? } else { None },
            popularity: model
                .colleges
                .set
                .snapshot
                .iter()
                .flat_map(|x| x.tables.popularity())
                .collect(),
            trend: Some(trend),
            ..FactorSummary::default()
        };
        Ok((model, summary))
    }

    /// Factors that hold the width that is asked for, or else all the quality of the weights.
    fn wide_enough(&self, weights: &Arc<Weights>, holdout: &Holdout) -> Result<Parameters> {
        let asked = self.options.dimensions.map(|asked| asked.get() as usize);
        if asked.is_some() || holdout.is_empty() || leading_count(weights, 0).is_none() {
            let count = asked.or(weights.ids.as_ref().map(|_| MIN_LEADING));
            return parameters(self.cohort, weights, count.and_then(|x| leading_count(weights, x)));
        }
        let (ndcgs, mut wanted) = (holdout.ndcgs(weights), 0);
        loop {
            self.monitor.check_cancelled()?;
            let count = leading_count(weights, wanted);
            let found = parameters(self.cohort, weights, count)?;
            let Some(count) =
                count.filter(|&count| found.factors.dimensions() == count && count > wanted)
            else {
                return Ok(found);
            };
            if !loses_quality(&found.for_colleges(&holdout.colleges)?, &ndcgs, holdout) {
                return Ok(found);
            }
            wanted = count;
        }
    }

    /// Some widths with their NDCG@10, and the one to take.
    fn choose_width(
        &self,
        full: &Parameters,
        holdout: &Holdout,
    ) -> Result<(RatedWidths, Option<usize>)> {
        if full.similarity == Similarity::Dot {
            let rated = rate_widths(&full.for_colleges(&holdout.colleges)?, holdout);
            return Ok((rated.clone(), narrowest(&rated)));
        }
        // A cosine is no sum over the dimensions, so each width is scored afresh. A width of 1 is
        // skipped, since its cosine is only a sign.
        let mut rated = Vec::new();
        for width in widths(full.factors.dimensions()).into_iter().skip(1) {
            let cut = truncated(self.cohort, full.clone(), width)?;
            let model = cut.for_colleges(&holdout.colleges)?;
            rated.extend(rate_model(&model, holdout).map(|ndcg| (width, ndcg)));
        }
        Ok((rated.clone(), narrowest_of_best(&rated)))
    }

    /// Puts a model from elsewhere to this cohort, which must have been encoded for it.
    pub fn pretrained(
        &self,
        trained: &RankingModel,
        stats: &ListStats,
    ) -> Result<(RankingModel, FactorSummary)> {
        let is_changed = trained.parameters.similarity != self.options.similarity;
        // Dot products are the default, and would give other scores than the model is known by.
        if is_changed && self.options.similarity == Similarity::Dot {
            bail!("`model` was published with cosines; set `score.similarity = \"cosine\"`");
        } else if is_changed {
            self.monitor.warn("`score.similarity` is not the one that `model` was published with");
        }
        let mut model = for_cohort(trained, self.cohort, self.options.similarity)?;
        model.rules = self.cohort.scoring_rules()?;
        let holdout = Holdout::of(&View::all(self.cohort), self.options.gain_levels)?;
        if model.parameters.scale.is_none() || is_changed {
            model.parameters.scale =
                choose_scale(&model.parameters.for_colleges(&holdout.colleges)?, &holdout);
        }
        self.summarize(&model, &holdout, stats.popularity.scores()).map(|summary| (model, summary))
    }

    fn summarize(
        &self,
        model: &RankingModel,
        on: &Holdout,
        popularity: Vec<f32>,
    ) -> Result<FactorSummary> {
        let baseline = match self.cohort.validation_period() {
            PeriodIndex::LATEST => popularity.clone(),
            earlier => Popularity::of(&View::all(self.cohort), earlier, self.options.gain_levels)?,
        };
        let validation = validate(&model.parameters, on, &baseline)?;
        let factors = &model.parameters.factors;
        let (dimensions, spectrum) = (factors.dimensions(), factors.singular_values.clone());
        Ok(FactorSummary {
            dimensions,
            spectrum,
            validation,
            popularity,
            ..FactorSummary::default()
        })
    }
}

/// A model of `weights` with the width, similarity and scale of `like`, and no personal model.
pub(super) fn factorize_like(
    cohort: &Cohort,
    weights: Weights,
    like: &RankingModel,
) -> Result<RankingModel> {
    let &Parameters { ref factors, similarity, scale, .. } = &like.parameters;
    let count = leading_count(&weights, factors.dimensions());
    let full = Parameters { similarity, scale, ..parameters(cohort, &Arc::new(weights), count)? };
    let cut = truncated(cohort, full, factors.dimensions())?;
    Ok(RankingModel { rules: like.rules.clone(), ..cut.for_period(cohort, PeriodIndex::LATEST)? })
}

/// How many leading factors to find, so that the first `wanted` are accurate; none where finding
/// them all costs little more. With maps for the ids, W is too large to be written out for that.
fn leading_count(weights: &Weights, wanted: usize) -> Option<usize> {
    let (side, count) = (weights.shape().0.min(weights.shape().1), MIN_LEADING.max(2 * wanted));
    (side > EXACT_SIDE && 2 * count < side || weights.ids.is_some()).then_some(count.min(side))
}

/// The parameters of `weights`, with this many `leading` factors, or else with all of them.
fn parameters(
    cohort: &Cohort,
    weights: &Arc<Weights>,
    leading: Option<usize>,
) -> Result<Parameters> {
    let sample = || cohort.students(View::training(cohort).shards[0]);
    // A log's colleges include those that open later, which must not shape the model.
    let is_plain = cohort.encoders.is_raw() || cohort.log().is_some();
    let sample = (!is_plain).then(sample).transpose()?;
    let sides = sample.as_ref().map(|x| [&x.1.rows, cohort.latest_colleges().set.rows()]);
    let factors = match (leading, sides, weights.colleges.view()) {
        (Some(count), ..) => Factors::leading(weights, sides, count)?,
        (None, Some([students, colleges]), w) => Factors::whitened(w, students, colleges)?,
        (None, None, w) => Factors::of(w)?,
    };
    let weights = weights.clone();
    Ok(Parameters {
        encoders: cohort.encoders.clone(),
        factors: factors.into(),
        pair_weights: weights.pairs.clone(),
        similarity: Similarity::Dot,
        scale: None,
        weights: Arc::new(move || Ok(weights.clone())),
    })
}

/// Whether factors of one dimension are given a second, since the cosine of one is only a sign.
fn is_padded(cohort: &Cohort, similarity: Similarity) -> bool {
    similarity == Similarity::Cosine && !cohort.encoders.is_raw()
}

fn truncated(cohort: &Cohort, full: Parameters, dimensions: usize) -> Result<Parameters> {
    let mut factors = Arc::unwrap_or_clone(full.factors);
    factors.resize(dimensions);
    let mut factors = if cohort.encoders.is_raw() { factors } else { factors.balanced()? };
    let values = &factors.singular_values;
    let has_one = values.get(1).is_none_or(|second| *second < ROUNDING * values[0]);
    if is_padded(cohort, full.similarity) && has_one && dimensions > 1 {
        factors.resize(1);
        factors.resize(dimensions);
        // The second dimension is equal for all colleges and 0 for every student, so that cosines
        // keep the scores' order.
        let first = cohort.latest_colleges().set.rows().mapped(factors.college_map.view());
        let longest = first.iter().fold(0f32, |most, x| most.max(x.abs()));
        let first_id = factors.college_map.nrows() - cohort.encoders.colleges.ids().len();
        factors.college_map.slice_mut(ndarray::s![first_id.., 1]).fill(longest);
    }
    Ok(Parameters { factors: factors.into(), ..full })
}
