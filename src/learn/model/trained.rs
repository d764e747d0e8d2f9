//! A trained model, which owns all that it needs to score.

use std::borrow::Cow;
use std::sync::Arc;

use ndarray::Array2;

use super::chance::{Chance, Odds};
use super::factors::{Factors, Similarity, embed};
use super::{lists::ListModel, personal::Personal, weights::Weights};
use crate::cohort::{Colleges, Fitted, Roles, ScoringRules, Sources, verdicts_of_events};
use crate::error::{Result, bail};
use crate::features::{Encoded, Encoders, PairScratch, Rows};
use crate::history::LogRules;

/// Loads the weights on demand, since they are large and scoring does not need them.
pub type WeightsLoader = Arc<dyn Fn() -> Result<Arc<Weights>> + Send + Sync>;

/// What a model has learned, whichever colleges it is put to.
#[derive(Clone)]
pub struct Parameters {
    pub encoders: Arc<Encoders>,
    pub factors: Arc<Factors>,
    pub pair_weights: Array2<f32>,
    pub similarity: Similarity,
    /// The factor that makes scores the logits of the validation choices, if there are any.
    pub scale: Option<f32>,
    pub weights: WeightsLoader,
}

/// The parameters, put to one set of colleges. It holds all that scoring needs.
#[derive(Clone)]
pub struct RankingModel {
    pub parameters: Parameters,
    pub colleges: Arc<Colleges>,
    pub college_embeddings: Rows,
    pub personal: Personal,
    pub rules: ScoringRules,
    /// The model of whole lists, which only a run that forecasts fits.
    pub lists: Option<Arc<ListModel>>,
    /// The chance of a yes, which only a run with declined pairs learns.
    pub chance: Option<Arc<Chance>>,
}

impl Parameters {
    pub(super) fn embed(&self, students: &Rows) -> Result<Array2<f32>> {
        embed(students, &self.factors.student_map, self.similarity)
    }

    /// A model that scores `colleges`, and knows of no list yet.
    pub fn for_colleges(&self, colleges: &Arc<Colleges>) -> Result<RankingModel> {
        let embeddings = embed(colleges.set.rows(), &self.factors.college_map, self.similarity)?;
        Ok(RankingModel {
            parameters: self.clone(),
            colleges: colleges.clone(),
            college_embeddings: embeddings.into(),
            personal: Personal::empty(colleges.set.len()),
            rules: ScoringRules::default(),
            lists: None,
            chance: None,
        })
    }
}

impl RankingModel {
    pub fn log(&self) -> Option<&LogRules> {
        self.encoders().pairs.log.as_ref()
    }

    pub fn encoders(&self) -> &Encoders {
        &self.parameters.encoders
    }

    /// What ingest needs to encode other tables for this model, with `roles` made to read its
    /// columns. Refuses tables that lack a rule of eligibility which the model was trained under.
    pub fn fitted_for(&self, sources: &Sources, roles: &mut Roles) -> Result<Fitted> {
        let then = &self.encoders().pairs;
        let lacking = [
            ("eligibility.same", roles.required.len() < then.required.len()),
            ("eligibility.different", roles.different.len() < then.different.len()),
            ("eligibility.table", self.rules.has_eligibility_table),
        ];
        // A table can stand for any rule, and `eligibility.open` confirms that there is none.
        let is_settled = sources.eligibility.is_some() || roles.open.is_some();
        if let Some((key, _)) = lacking.iter().find(|rule| rule.1 && !is_settled) {
            bail!(
                "the model was trained with `{key}`, without which it would recommend closed \
                 colleges; set it as it was then, or confirm the change with `eligibility.open = true`"
            );
        }
        Ok(Fitted::pretrained(self.encoders(), roles))
    }

    /// A student's `scores`, with the terms that the pair's features add to the chance of a yes.
    pub fn yes_scores<'a>(
        &self,
        students: &Encoded,
        row: usize,
        scores: &'a [f32],
    ) -> Cow<'a, [f32]> {
        let mut scores = Cow::from(scores);
        if let Some(chance) = self.chance.as_ref().filter(|chance| !chance.pair_weights.is_empty())
        {
            let scratch = &mut PairScratch::default();
            self.colleges.set.add_pair_scores(
                students,
                row,
                &chance.pair_weights,
                scores.to_mut(),
                scratch,
            );
        }
        scores
    }

    /// The model whose own scores are this one's [`yes_scores`](Self::yes_scores).
    pub fn for_chances(mut self) -> Self {
        let constant = self.encoders().students.constant();
        if let Some((chance, constant)) = self.chance.as_mut().zip(constant) {
            let weights = std::mem::take(&mut Arc::make_mut(chance).pair_weights);
            let mut own = self.parameters.pair_weights.row_mut(constant);
            own.iter_mut().zip(weights).for_each(|(own, weight)| *own += weight);
        }
        self
    }

    /// The odds of a student with these [`yes_scores`](Self::yes_scores), if the model has learned them. A student of a
    /// log has the choosiness that their events show, and any other the one that is `stored`.
    pub fn odds(
        &self,
        students: &Encoded,
        row: usize,
        stored: f32,
        scores: &[f32],
    ) -> Option<Odds<'_>> {
        let chance = self.chance.as_ref()?;
        let choosiness = match students.events.is_empty() {
            true => stored,
            false => {
                chance.choosiness(&students.rows, row, &verdicts_of_events(&students.events[row]))
            }
        };
        Some(chance.odds(&students.rows, row, choosiness, scores))
    }

    pub fn embed(&self, students: &Encoded) -> Result<Array2<f32>> {
        self.parameters.embed(&self.colleges.set.with_context(students).rows)
    }
}
