//! Whether a run is fit to take the published one's place.

use super::previous::split_differs;
use crate::cohort::Cohort;
use crate::error::Result;
use crate::evaluate::validate_earlier;
use crate::format::{DESCRIPTION, GateRecord, Manifest, StoredRun, ValidationRecord, read_model};
use crate::settings::GateOptions;
use crate::store::Artifacts;

/// A lead over popularity of this many standard errors is no accident.
const CLEAR_LEAD: f64 = 4.0;
/// The share of such a lead that must remain.
const KEPT_LEAD: f64 = 1.0 / 3.0;

/// The run that is at the gate.
pub struct Candidate<'a> {
    pub manifest: &'a Manifest,
    pub cohort: &'a Artifacts,
    /// The model that was evaluated.
    pub model: &'a Artifacts,
}

pub fn check_gate(
    gate: GateOptions,
    run: &Candidate,
    published: Option<&Result<StoredRun>>,
) -> GateRecord {
    let (mut verdict, ours) = (GateRecord::default(), run.manifest.validation.as_ref());
    ours.into_iter().for_each(|x| verdict.compare(gate, x.ndcg, x.popularity, "popularity's"));
    let compared = published.map(|published| {
        let published = published.as_ref().map_err(Clone::clone)?;
        verdict.count_rows(gate, run.manifest, &published.manifest);
        ours.map_or(Ok(()), |ours| verdict.compare_models(gate, run, ours, published))
    });
    if let Some(Err(cause)) = compared {
        verdict.reasons.push(format!("the published run cannot be compared with: {cause}"));
    }
    verdict
}

impl GateRecord {
    fn compare(&mut self, gate: GateOptions, ours: f64, theirs: f64, whose: &str) {
        if ours < theirs * (1.0 - gate.max_drop) {
            self.reasons.push(format!(
                "validation ndcg@10 is {ours:.4}, {:.1}% below {whose} {theirs:.4} (`gate.max_drop` is {})",
                100.0 * (1.0 - ours / theirs),
                gate.max_drop
            ));
        }
    }

    fn count_rows(&mut self, gate: GateOptions, ours: &Manifest, theirs: &Manifest) {
        for (table, &rows) in &ours.table_stats.rows {
            let before = theirs.table_stats.rows.get(table).copied().unwrap_or(0);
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
        gate: GateOptions,
        run: &Candidate,
        ours: &ValidationRecord,
        published: &StoredRun,
    ) -> Result<()> {
        let (levels, theirs) = (run.manifest.settings.evaluate.levels, &published.manifest);
        match theirs.validation.as_ref().filter(|_| theirs.settings.evaluate.levels == levels) {
            Some(recorded) => self.compare_with_record(gate, ours, recorded),
            None => self.skipped.push(
                "the published run recorded no figure under these `evaluate.levels`".to_owned(),
            ),
        }
        let model = published.evaluated();
        if model.files.get(DESCRIPTION) == run.model.files.get(DESCRIPTION) {
            self.published_ndcg = Some(ours.ndcg);
            return Ok(());
        }
        let cohort = Cohort::open(run.cohort.clone())?;
        if split_differs(&cohort, run.manifest, published)? {
            let why = "the split has changed, so the published model may have trained on the validation students";
            self.skipped.push(why.to_owned());
        } else if let Some(theirs) = validate_earlier(&read_model(&model)?, &cohort, levels)? {
            self.published_ndcg = Some(theirs);
            self.compare(gate, ours.ndcg, theirs, "the published model's");
        }
        Ok(())
    }

    /// Broken labels make every model look alike, so only the record shows them.
    fn compare_with_record(
        &mut self,
        gate: GateOptions,
        ours: &ValidationRecord,
        recorded: &ValidationRecord,
    ) {
        self.compare(gate, ours.ndcg, recorded.ndcg, "the published run's recorded");
        // Where popularity is nearly as good as a model, losing all that was learned is a small drop.
        let (lead, earlier) = (ours.ndcg - ours.popularity, recorded.ndcg - recorded.popularity);
        let is_clear = earlier > CLEAR_LEAD * recorded.standard_error;
        let is_loosened = gate.max_drop > GateOptions::default().max_drop;
        if is_clear && lead < earlier * KEPT_LEAD && !is_loosened {
            self.reasons.push(format!("the lead over popularity has fallen from {earlier:.4} to {lead:.4}; check how the lists were joined"));
        }
    }
}
