//! Whether a run is fit to take the published one's place.

use super::previous::split_differs;
use crate::evaluate::validate_earlier;
use crate::format::{DESCRIPTION, GateRecord, Manifest, StoredRun, ValidationRecord, read_model};
use crate::{cohort::Cohort, error::Result, settings::GateOptions, store::Artifacts};

/// A margin over popularity of this many standard errors is no accident.
const CLEAR_MARGIN: f64 = 4.0;
/// The share of such a margin that must remain.
const KEPT_MARGIN: f64 = 1.0 / 3.0;

/// The run that is at the gate.
pub struct Gate<'a> {
    pub options: GateOptions,
    pub manifest: &'a Manifest,
    pub cohort: &'a Artifacts,
    /// The model that was evaluated.
    pub model: &'a Artifacts,
    pub record: GateRecord,
}

impl Gate<'_> {
    pub fn check(mut self, published: Option<&Result<StoredRun>>) -> GateRecord {
        let ours = self.manifest.validation.as_ref();
        ours.into_iter().for_each(|x| self.compare(x.ndcg, x.popularity, "popularity's"));
        let compared = published.map(|published| {
            let published = published.as_ref().map_err(Clone::clone)?;
            self.count_rows(&published.manifest);
            ours.map_or(Ok(()), |ours| self.compare_models(ours, published))
        });
        if let Some(Err(cause)) = compared {
            self.record.reasons.push(format!("the published run cannot be compared with: {cause}"));
        }
        self.record
    }

    fn compare(&mut self, ours: f64, theirs: f64, whose: &str) {
        let (limit, drop) = (self.options.max_drop, 100.0 * (1.0 - ours / theirs));
        if ours < theirs * (1.0 - limit) {
            self.record.reasons.push(format!(
                "validation ndcg@10 is {ours:.4}, {drop:.1}% below {whose} {theirs:.4} (`gate.max_drop` is {limit})"
            ));
        }
    }

    fn count_rows(&mut self, theirs: &Manifest) {
        let limit = self.options.max_row_drop;
        for (table, &rows) in &self.manifest.table_stats.rows {
            let before = theirs.table_stats.rows.get(table).copied().unwrap_or(0);
            if (rows as f64) < before as f64 * (1.0 - limit) {
                self.record.reasons.push(format!(
                    "{table} has {rows} rows, and had {before} in the published run (`gate.max_row_drop` is {limit})"
                ));
            }
        }
    }

    fn compare_models(&mut self, ours: &ValidationRecord, published: &StoredRun) -> Result<()> {
        let (levels, theirs) = (self.manifest.settings.evaluate.levels, &published.manifest);
        let unrecorded = "the published run recorded no figure under these `evaluate.levels`";
        match theirs.validation.as_ref().filter(|_| theirs.settings.evaluate.levels == levels) {
            Some(recorded) => self.compare_with_record(ours, recorded),
            None => self.record.skipped.push(unrecorded.to_owned()),
        }
        let model = published.evaluated();
        if model.files.get(DESCRIPTION) == self.model.files.get(DESCRIPTION) {
            self.record.published_ndcg = Some(ours.ndcg);
            return Ok(());
        }
        let cohort = Cohort::open(self.cohort.clone())?;
        if split_differs(&cohort, self.manifest, published)? {
            let why = "the split has changed, so the published model may have trained on the validation students";
            self.record.skipped.push(why.to_owned());
        } else if let Some(theirs) = validate_earlier(&read_model(&model)?, &cohort, levels)? {
            self.record.published_ndcg = Some(theirs);
            self.compare(ours.ndcg, theirs, "the published model's");
        }
        Ok(())
    }

    /// Broken labels make every model look alike, so only the record shows them.
    fn compare_with_record(&mut self, ours: &ValidationRecord, recorded: &ValidationRecord) {
        self.compare(ours.ndcg, recorded.ndcg, "the published run's recorded");
        // Where popularity is nearly as good as a model, losing all that was learned is a small drop.
        let (margin, earlier) = (ours.ndcg - ours.popularity, recorded.ndcg - recorded.popularity);
        let is_clear = earlier > CLEAR_MARGIN * recorded.standard_error;
        let is_loosened = self.options.max_drop > GateOptions::default().max_drop;
        if is_clear && margin < earlier * KEPT_MARGIN && !is_loosened {
            self.record.reasons.push(format!("the lead over popularity has fallen from {earlier:.4} to {margin:.4}; check how the lists were joined"));
        }
    }
}
