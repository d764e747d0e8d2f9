//! Whether a run is fit to take the published one's place.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::manifest::{Manifest, StoredRun};
use super::settings::Gate;
use super::stages::Shards;
use crate::error::Result;
use crate::evaluate::{Rating, rate};
use crate::features::Lineage;
use crate::model::StoredModel;
use crate::store::Fingerprint;

/// A lead over popularity of this many standard errors is no accident.
const CLEAR_LEAD: f64 = 4.0;
/// The share of such a lead that must remain.
const KEPT_LEAD: f64 = 1.0 / 3.0;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Verdict {
    /// The published model's NDCG@10 on this run's validation students.
    pub published_ndcg: Option<f64>,
    /// Why the run should not be published; none if it passed.
    pub reasons: Vec<String>,
    /// Whether it was published in spite of them.
    pub accepted: bool,
    /// Checks that could not be made.
    pub skipped: Vec<String>,
}

/// The run that is being judged.
pub struct Candidate<'a> {
    pub manifest: &'a Manifest,
    pub shards: &'a Shards<'a>,
    /// Of the model that was evaluated.
    pub model: &'a Fingerprint,
}

pub fn judge(gate: Gate, run: &Candidate, published: Option<&Result<StoredRun>>) -> Verdict {
    let mut verdict = Verdict::default();
    let ours = run.manifest.validation;
    if let Some(rating) = ours {
        verdict.compare(gate, rating.ndcg, (rating.popularity, "popularity's"));
    }
    let compared = published.map(|published| {
        let published = published.as_ref().map_err(Clone::clone)?;
        verdict.count_rows(gate, run.manifest, &published.manifest);
        ours.map_or(Ok(()), |ours| verdict.compare_models(gate, (run, ours), published))
    });
    if let Some(Err(cause)) = compared {
        verdict.reasons.push(format!("the published run cannot be compared with: {cause}"));
    }
    verdict
}

impl Verdict {
    fn compare(&mut self, gate: Gate, ours: f64, (theirs, whose): (f64, &str)) {
        if ours < theirs * (1.0 - gate.max_drop) {
            self.reasons.push(format!(
                "validation ndcg@10 is {ours:.4}, {:.1}% below {whose} {theirs:.4} (`gate.max_drop` is {})",
                100.0 * (1.0 - ours / theirs),
                gate.max_drop
            ));
        }
    }

    fn count_rows(&mut self, gate: Gate, ours: &Manifest, theirs: &Manifest) {
        for (table, &rows) in &ours.portrait.rows {
            let before = theirs.portrait.rows.get(table).copied().unwrap_or(0);
            if (rows as f64) < before as f64 * (1.0 - gate.max_row_drop) {
                self.reasons.push(format!(
                    "{table} has {rows} rows, and had {before} in the published run (`gate.max_row_drop` is {})",
                    gate.max_row_drop
                ));
            }
        }
    }

    fn compare_models(
        &mut self,
        gate: Gate,
        (run, ours): (&Candidate, Rating),
        published: &StoredRun,
    ) -> Result<()> {
        let same_gains =
            published.manifest.settings.evaluate.levels == run.manifest.settings.evaluate.levels;
        match published.manifest.validation.filter(|_| same_gains) {
            Some(recorded) => self.compare_with_record(gate, ours, recorded),
            None => self.skipped.push(
                "the published run recorded no figure under these `evaluate.levels`".to_owned(),
            ),
        }
        if published.evaluated_fingerprint() == Some(run.model) {
            self.published_ndcg = Some(ours.ndcg);
        } else if run.shards.split_differs(&run.manifest.settings, published)? {
            let why = "the split has changed, so the published model may have trained on the validation students";
            self.skipped.push(why.to_owned());
        } else {
            self.published_ndcg = rate_on_today(run, &published.evaluated_model()?)?;
            self.published_ndcg.into_iter().for_each(|theirs| {
                self.compare(gate, ours.ndcg, (theirs, "the published model's"))
            });
        }
        Ok(())
    }

    /// Broken labels make every model look alike, so only the record shows them.
    fn compare_with_record(&mut self, gate: Gate, ours: Rating, recorded: Rating) {
        self.compare(gate, ours.ndcg, (recorded.ndcg, "the published run's recorded"));
        // Where popularity is nearly as good as a model, losing all that was learned is a small drop.
        let (lead, earlier) = (ours.ndcg - ours.popularity, recorded.ndcg - recorded.popularity);
        let is_clear = earlier > CLEAR_LEAD * recorded.standard_error;
        let is_loosened = gate.max_drop > Gate::default().max_drop;
        if is_clear && lead < earlier * KEPT_LEAD && !is_loosened {
            self.reasons.push(format!("the lead over popularity has fallen from {earlier:.4} to {lead:.4}; check how the lists were joined"));
        }
    }
}

fn rate_on_today(run: &Candidate, model: &StoredModel) -> Result<Option<f64>> {
    let (shards, levels) = (run.shards, run.manifest.settings.evaluate.levels);
    let market = shards.validation_market_under(&model.encoders)?;
    let holdout = shards.holdout_under(levels, &model.encoders, &market)?;
    let pairs = Lineage::between(&model.encoders, &shards.encoders).pairs;
    let pair_weights =
        Array2::from_shape_fn((model.pair_weights.nrows(), pairs.len()), |(row, column)| {
            pairs[column].map_or(0.0, |earlier| model.pair_weights[[row, earlier]])
        });
    let maps = [&model.student_map, &model.college_map, &pair_weights];
    Ok(rate(&holdout, maps, model.similarity, &vec![0.0; market.len()])?.map(|rating| rating.ndcg))
}
