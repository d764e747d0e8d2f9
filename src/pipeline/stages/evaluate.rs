//! `evaluate`: judges the published scores, and the baselines, against every split's lists.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::Shards;
use super::folds::{self, Fold};
use crate::cohort::{IdIndex, Split};
use crate::error::Result;
use crate::evaluate::{
    COMPLETION, Calibration, Figure, OURS, Panel, Ranking, StudentTable, Totals, best_split,
    write_comparisons,
};
use crate::model::{Personal, StoredModel, first_and_rest};
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Settings;
use crate::random::stream;
use crate::score::Scorer;
use crate::train::Summary;

pub const STUDENT_METRICS: &str = "student_metrics";
/// Shards whose sums are held at once.
const WINDOW: usize = 64;

#[derive(Serialize, Deserialize)]
pub struct Found {
    pub figures: Vec<Figure>,
    /// On the split that summaries rest on.
    pub calibration: Calibration,
}

/// One model, to be judged on shards.
pub(super) struct Examiner<'a> {
    pub shards: &'a Shards<'a>,
    pub panel: Panel<'a>,
    pub scorer: Scorer<'a>,
    pub personal: Option<&'a Personal>,
    /// Only its students are judged.
    pub fold: Option<Fold>,
}

pub fn run(
    job: &mut Job,
    shards: &Shards,
    (model, training): (&StoredModel, Option<&Summary>),
    settings: &Settings,
) -> Result<Found> {
    let mut sums = by_split(job, shards, model, settings)?;
    if let Some((folds, training)) = settings.evaluate.folds.zip(training) {
        let totals =
            folds::run(job, shards, folds, (training, model.student_map.ncols()), settings)?;
        sums.push((folds::SPLIT.to_owned(), totals));
    }
    conclude(job, shards, sums, settings)
}

/// Writes each student's metrics, and returns each split's name and sums.
pub fn by_split(
    job: &Job,
    shards: &Shards,
    model: &StoredModel,
    settings: &Settings,
) -> Result<Vec<(String, Totals)>> {
    let (panel, scorer) = (panel(shards, settings)?, model.scorer());
    let mut examiner = Examiner { shards, panel, scorer, personal: None, fold: None };
    let judge = |split: Split| {
        // The personal model has counted the training lists, so only others can test it.
        examiner.personal =
            Some(&model.personal).filter(|_| settings.score.completions && split != Split::Train);
        Ok((split.name().to_owned(), examiner.judge(job, &[split], split.name())?))
    };
    Split::ALL.into_iter().map(judge).collect()
}

pub fn conclude(
    job: &mut Job,
    shards: &Shards,
    sums: Vec<(String, Totals)>,
    settings: &Settings,
) -> Result<Found> {
    let (panel, mut figures, mut calibrations) = (panel(shards, settings)?, Vec::new(), Vec::new());
    for (split, totals) in sums {
        calibrations.push((split.clone(), totals.calibration.clone()));
        figures.extend(panel.figures(&split, totals));
    }
    write_comparisons(&job.folder.join("comparisons.parquet"), &figures)?;
    job.warnings.extend(no_better_than_popularity(&figures, settings.evaluate.headline()));
    let calibration = calibrations.into_iter().find(|x| Some(x.0.as_str()) == best_split(&figures));
    Ok(Found { figures, calibration: calibration.unwrap_or_default().1 })
}

pub(super) fn panel<'a>(shards: &'a Shards, settings: &'a Settings) -> Result<Panel<'a>> {
    let (ids, popularity) =
        (IdIndex::new(&shards.college_ids[0]), shards.popularity(0, settings.evaluate.levels)?);
    Ok(Panel::new(OURS, &settings.evaluate, (&shards.markets[0], &ids.texts), popularity))
}

impl Examiner<'_> {
    /// Writes each student's metrics under the split `name`, and returns their sums.
    pub fn judge(&self, job: &Job, splits: &[Split], name: &str) -> Result<Totals> {
        let mut shards = self.shards.scored();
        shards.retain(|&shard| splits.contains(&self.shards.places[shard].split));
        let earlier_parts =
            self.fold.map_or(0, |fold| (1 + fold.index as usize) * self.shards.places.len());
        let mut totals = Totals::default();
        for window in shards.chunks(WINDOW) {
            let judge = |shard| {
                self.judge_shard(shard, &job.part(STUDENT_METRICS, earlier_parts + shard), name)
            };
            job.each_of(window, self.shards.places.len(), judge)?
                .into_iter()
                .for_each(|part| totals.merge(part));
        }
        Ok(totals)
    }

    fn judge_shard(&self, shard: usize, path: &Path, split: &str) -> Result<Totals> {
        let (ids, students) = self.shards.students(shard)?;
        let (lists, slices) = (self.shards.lists(shard)?, self.shards.slices(shard)?);
        let members = self.fold.map(|fold| fold.members(&ids));
        let measures = ["", COMPLETION].map(|prefix| self.panel.protocol.measures(prefix));
        let (mut sheet, mut table) =
            (self.panel.sheet(&students, &slices), StudentTable::default());
        let draws = &mut stream(0, "calibration", shard);
        // With no student held out, the training students are all there is to show.
        let calibrates = split != Split::Train.name() || !self.shards.has_validation();
        self.scorer.for_each_block(
            &students,
            &self.scorer.embed(&students)?,
            |rows, mut scores| {
                let judged = rows.zip(scores.outer_iter_mut());
                for (student, row) in
                    judged.filter(|x| members.as_ref().is_none_or(|members| members[x.0]))
                {
                    let (row, list) = (row.into_slice().expect("row-major"), &lists[student]);
                    let open = self.scorer.market.open(&students, student);
                    table.add(student, 0, sheet.add(student, (Ranking::Row(row), &open), list));
                    if calibrates && !list.is_empty() {
                        sheet.calibrate(row, list, draws);
                    }
                    if let Some((personal, (first, rest))) =
                        self.personal.and_then(|x| Some((x, first_and_rest(list)?)))
                    {
                        personal.complete(row, &first);
                        table.add(
                            student,
                            measures[0].len(),
                            sheet.add_completion(student, row, rest),
                        );
                    }
                }
                Ok(())
            },
        )?;
        table.write(path, &ids, split, &measures.concat())?;
        Ok(sheet.totals)
    }
}

fn no_better_than_popularity(figures: &[Figure], k: u32) -> Option<String> {
    let is_headline =
        |x: &&Figure| x.slice.is_none() && x.measure.metric == "ndcg" && x.measure.k == Some(k);
    let mut validation =
        figures.iter().filter(is_headline).filter(|x| x.split == Split::Validation.name());
    let (ours, baseline) = (validation.next()?.estimate.value, validation.next()?.estimate.value);
    (ours <= baseline).then(|| {
        format!(
            "the model does not beat popularity on the validation students \
             (ndcg@{k} {ours:.4} against {baseline:.4}); the profiles may say little of the choices"
        )
    })
}
