//! The gate's checks of one run: its tables' lengths, its model, and its lists.

use std::sync::Arc;

use super::lists::{ListCheck, MIN_STUDENTS, lost_lead};
use super::log::{lost_share, ndcgs};
use super::{rule::GateRule, rule::tries_other_priorities, stored::read_validation};
use crate::evaluate::{Mean, Rating, Returning};
use crate::format::{DESCRIPTION, GateRecord, Manifest, StoredRun, ValidationRecord, read_model};
use crate::run::previous::{split_differs, why_unlike};
use crate::{
    cohort::Cohort, cohort::VALIDATION_PERIOD, error::Result, history::LogRules, index::PeriodIndex,
};
use crate::{settings::GateOptions, store::Artifacts};

/// A drop counts if a two-sided paired t-test gives less than this. Of two models that are equally
/// good, the new one is then refused on at most one night in 200.
const P_VALUE: f64 = 0.01;
/// The threshold of `P_VALUE`, in standard errors.
const ERRORS: f64 = 2.58;

/// The checks of one run, and the record of what they find.
pub struct Gate<'a> {
    pub rule: GateRule,
    pub manifest: &'a Manifest,
    pub cohort: &'a Artifacts,
    /// The model that was evaluated.
    pub model: &'a Artifacts,
    pub record: GateRecord,
}

impl Gate<'_> {
    pub fn check(mut self, published: Option<&Result<StoredRun>>) -> GateRecord {
        let ours = self.manifest.validation.as_ref();
        if let Some(ours) = ours.filter(|_| self.rule.is_explicit)
            && ours.popularity - ours.ndcg > ERRORS * ours.standard_error
        {
            let whose = if self.manifest.log().is_some() { "the trend's" } else { "popularity's" };
            self.record.reasons.extend(self.drop(ours.ndcg, ours.popularity, whose));
        }
        let compared = published.map(|published| {
            let published = published.as_ref().map_err(Clone::clone)?;
            if self.manifest.log().or(published.manifest.log()).is_some() {
                return self.compare_logs(published);
            }
            self.count_rows(&published.manifest);
            ours.map_or(Ok(()), |ours| self.compare_runs(ours, published))
        });
        if let Some(Err(cause)) = compared {
            let problem = format!("the published run cannot be compared with: {cause}");
            // A damaged run serves nobody, so by default it may be replaced.
            let GateRecord { reasons, skipped, .. } = &mut self.record;
            if self.rule.is_explicit { reasons } else { skipped }.push(problem);
        }
        self.record
    }

    /// The reason to refuse, if `ours` is too far below `theirs`.
    fn drop(&self, ours: f64, theirs: f64, whose: &str) -> Option<String> {
        let (limit, drop) = (self.rule.options.max_drop, 100.0 * (1.0 - ours / theirs));
        (ours < theirs * (1.0 - limit)).then(|| {
            format!(
                "validation ndcg@10 is {ours:.4}, {drop:.1}% below {whose} {theirs:.4} (`gate.max_drop` is {limit})"
            )
        })
    }

    /// The reason to refuse, from each student's figures. The drop must also be beyond their noise.
    fn paired_drop(&self, ours: &[f64], theirs: &[f64], whose: &str) -> Option<String> {
        let both = || ours.iter().zip(theirs).filter(|x| !x.0.is_nan() && !x.1.is_nan());
        let lead = Mean::from_iter(both().map(|(ours, theirs)| ours - theirs));
        let theirs = Mean::from_iter(both().map(|x| *x.1)).value();
        let is_real = lead.count >= MIN_STUDENTS && lead.p_value().is_some_and(|p| p < P_VALUE);
        self.drop(theirs + lead.value(), theirs, whose).filter(|_| is_real)
    }

    fn count_rows(&mut self, theirs: &Manifest) {
        let limit = self.rule.options.max_row_drop;
        let is_counted = |table: &str| {
            table != "priorities"
                || !tries_other_priorities(&self.manifest.settings, &theirs.settings)
        };
        let mut counts = Vec::new();
        for (table, &rows) in self.manifest.table_stats.rows.iter().filter(|x| is_counted(x.0)) {
            let bytes = |run: &Manifest| Some(run.inputs.get(table)?.bytes as usize);
            if let Some(&before) = theirs.table_stats.rows.get(table) {
                counts.push((table.clone(), "rows", (rows, before)));
            } else if let Some(sizes) = bytes(self.manifest).zip(bytes(theirs)) {
                // An earlier release did not count the rows of the priorities.
                counts.push((table.clone(), "bytes", sizes));
            }
        }
        // The rows of earlier periods would hide the loss of the last one's.
        if let (Some(now), Some(then)) = (&self.manifest.cohort, &theirs.cohort)
            && let Some(period) = now.period.as_ref().filter(|_| now.period == then.period)
        {
            counts.push((format!("period {period}"), "choices", (now.choices, then.choices)));
        }
        for (what, unit, (now, before)) in counts {
            if (now as f64) < before as f64 * (1.0 - limit) {
                self.record.reasons.push(format!(
                    "{what} has {now} {unit}, and had {before} in the published run (`gate.max_row_drop` is {limit})"
                ));
            }
        }
    }

    fn compare_logs(&mut self, published: &StoredRun) -> Result<()> {
        let (cohort, theirs) =
            (&Cohort::open(self.cohort.clone())?, read_model(&published.evaluated().store)?);
        let logs = theirs.log().zip(cohort.log()).filter(|(then, now)| then.scale == now.scale);
        let is_earlier = logs.is_some_and(|(then, now)| now.cuts[0] < then.cuts[0]);
        // An earlier night that is asked for by `as_of` is meant to have fewer events.
        if !(is_earlier && self.manifest.settings.preferences.as_of.is_some()) {
            self.count_rows(&published.manifest);
            let (lost, limit) = (
                logs.map_or(Ok(0.0), |_| lost_share(published, &theirs, cohort))?,
                self.rule.options.max_row_drop,
            );
            if let Some((then, now)) =
                published.manifest.log().zip(self.manifest.log()).filter(|_| is_earlier)
            {
                self.record.reasons.push(format!(
                    "the log ends at {}, and went on to {} in the published run",
                    now.as_of, then.as_of
                ));
            } else if lost > limit {
                self.record.reasons.push(format!(
"the log lacks {:.0}% of the choices that the published run had in its last horizon \
 (`gate.max_row_drop` is {limit})", 100.0 * lost));
            }
        }
        // Weights from an earlier run may have learned from today's horizon of validation.
        let is_unfair = |log: &LogRules| {
            log.learned_until.zip(cohort.log()).is_some_and(|x| x.0 > x.1.cuts[VALIDATION_PERIOD])
        };
        let learned = theirs
            .log()
            .into_iter()
            .chain(cohort.log())
            .any(is_unfair)
            .then_some("a model has learned from the horizon of validation");
        if let Some(why) = why_unlike(theirs.log(), cohort.log()).or(learned) {
            self.record.skipped.push(why.to_owned());
            return Ok(());
        }
        let [ours, theirs] =
            ndcgs([&*read_model(&self.model.store)?, &theirs], cohort, self.manifest)?;
        self.record.published_ndcg = Some(Mean::from_iter(theirs.iter().copied()).value());
        self.record.reasons.extend(self.paired_drop(&ours, &theirs, "the published model's"));
        Ok(())
    }

    fn compare_runs(&mut self, figures: &ValidationRecord, published: &StoredRun) -> Result<()> {
        let files = published.evaluated();
        let is_same_model = files.files.get(DESCRIPTION) == self.model.files.get(DESCRIPTION);
        if is_same_model && published.manifest.inputs == self.manifest.inputs {
            self.record.published_ndcg = Some(figures.ndcg);
            return Ok(());
        }
        let cohort = Cohort::open(self.cohort.clone())?;
        let levels = self.manifest.settings.evaluate.levels;
        let model = Arc::unwrap_or_clone(read_model(&files.store)?);
        let ours = Rating::on_cohort(&*read_model(&self.model.store)?, &cohort, levels)?;
        let today = Rating::on_cohort(&model, &cohort, levels)?;
        let shards = read_validation(published, &model)?;
        let earlier = (!shards.is_empty()).then(|| Rating::on_shards(model, &shards, levels));
        let [then, now] =
            [&published.manifest, self.manifest].map(|x| x.cohort.as_ref().map(|x| &x.period));
        let is_same_period = then == now && cohort.validation_period() == PeriodIndex::LATEST;
        let returning = earlier.as_ref().filter(|_| is_same_period);
        let returning = returning.map(|earlier| Returning::new(earlier, &today));

        if split_differs(&cohort, self.manifest, published)? {
            let why = "the split has changed, so the published model may have trained on the validation students";
            self.record.skipped.push(why.to_owned());
        } else {
            self.compare_models(&ours, &today, returning.as_ref());
        }

        let recorded = published.manifest.validation.as_ref();
        let fault = match &earlier {
            Some(earlier) => {
                ListCheck { earlier, today: &today, ours: &ours }.fault(returning.as_ref())
            }
            None => recorded.and_then(|x| lost_lead([x, figures], &today)),
        };
        // A user who raises `max_drop` accepts faulty lists that cost no more NDCG than that.
        let limit = self.rule.options.max_drop;
        let is_allowed = limit > GateOptions::default().max_drop
            && recorded.is_none_or(|recorded| figures.ndcg >= recorded.ndcg * (1.0 - limit));
        self.record.reasons.extend(fault.filter(|_| !is_allowed));
        Ok(())
    }

    fn compare_models(&mut self, ours: &Rating, theirs: &Rating, returning: Option<&Returning>) {
        let (ours, theirs) = (ours.ndcgs(), theirs.ndcgs());
        let mean = Mean::from_iter(theirs.iter().copied());
        self.record.published_ndcg = (mean.count > 0).then(|| mean.value());
        // A column that has been emptied or garbled harms both models alike, unless the published
        // one is given the profiles that it had.
        let by_earlier_profiles = || {
            let theirs = returning?.ndcgs_by_earlier_profiles(&theirs);
            let reason = self.paired_drop(&ours, &theirs, "the published run's")?;
            Some(format!(
                "{reason}, which had other profiles of the same students; check their columns"
            ))
        };
        let reason = self.paired_drop(&ours, &theirs, "the published model's");
        let reason = reason.or_else(by_earlier_profiles);
        self.record.reasons.extend(reason);
    }
}
