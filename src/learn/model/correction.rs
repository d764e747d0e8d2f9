//! Holds a log's model to the latest choices.
//!
//! A few colleges lead a trend, so what training finds in their columns and their past is partly
//! their luck. Their latest choices are better evidence. A college that was chosen n times where the
//! model expects e gets ln((n + κ) / (e + κ)) added to its scores. κ is the larger, the less the
//! counts stray beyond chance, so a model that fits them stays as it is.

use std::sync::Arc;

use ndarray::{Array1, Array2, ArrayViewMut2, aview1};
use rayon::prelude::*;

use super::{score::BLOCK_STUDENTS, trained::Parameters, trained::RankingModel};
use crate::cohort::{Cohort, Colleges};
use crate::history::SnapshotTables;
use crate::kernels::{ABSENT, softmax};
use crate::{error::Result, features::Encoded, index::PeriodIndex};

/// κ is estimated from the colleges whose two counts are at least this on average.
const LEAST_COUNT: f32 = 2.0;
const LEAST_PRIOR: f32 = 3.0;

/// The `colleges` of a log's period, with the corrections of a model that has this way to `score`.
pub fn corrected(
    cohort: &Cohort,
    (period, colleges): (PeriodIndex, &Colleges),
    score: impl Fn(&Encoded, ArrayViewMut2<f32>) -> Result<()> + Sync,
) -> Result<Arc<Colleges>> {
    let snapshot = colleges.set.snapshot.as_ref().expect("the colleges are a log's");
    let (latest, count) = (cohort.latest_choices(period)?, colleges.set.len());
    let all = Vec::from_iter(0..latest.len());
    let blocks = all.par_chunks(BLOCK_STUDENTS).map(|rows| {
        let each =
            rows.iter().map(|&row| latest.events[row].split_last().expect("it is the choice"));
        let (choices, histories): (Vec<_>, Vec<_>) = each.map(|x| (*x.0, x.1.to_vec())).unzip();
        let (mut students, mut scores) = (latest.select(rows), Array2::zeros((rows.len(), count)));
        students.set_events(histories.into_iter().collect(), snapshot.tables.time);
        score(&students, scores.view_mut())?;
        let [mut found, mut expected] = [(); 2].map(|()| Array1::<f32>::zeros(count));
        for (choice, row) in choices.iter().zip(scores.outer_iter_mut()) {
            // A college that nobody had chosen yet may not have been there to choose.
            let row = row.into_slice().expect("row-major");
            let others = row.iter_mut().zip(snapshot.chosen_by(choice.time)).filter(|x| !x.1);
            others.for_each(|other| *other.0 = ABSENT);
            if row[choice.college] != ABSENT {
                softmax(row);
                expected += &aview1(row);
                found[usize::from(choice.college)] += 1.0;
            }
        }
        Ok([found, expected])
    });
    let [mut found, mut expected] = [(); 2].map(|()| Array1::<f32>::zeros(count));
    for block in blocks.collect::<Result<Vec<_>>>()? {
        (found, expected) = (found + &block[0], expected + &block[1]);
    }
    let corrections = corrections(&Vec::from_iter(found.into_iter().zip(expected)));
    Ok(colleges.with_snapshot(SnapshotTables { corrections, ..snapshot.tables.clone() }))
}

/// From each college's choices, as found and as expected. If its true rate is the expected one times
/// a gamma variable of variance 1 / κ, then (n − e)² / e has the mean 1 + e / κ.
fn corrections(counts: &[(f32, f32)]) -> Vec<f32> {
    let leading =
        || counts.iter().filter(|(found, expected)| found + expected >= 2.0 * LEAST_COUNT);
    let excess: f32 = leading().map(|(n, e)| 2.0 * (n - e).powi(2) / (n + e) - 1.0).sum();
    let total: f32 = leading().map(|(n, e)| (n + e) / 2.0).sum();
    let prior = (total / excess).max(LEAST_PRIOR);
    // One or two choices say little, and would only add noise to the many colleges that have them.
    let of = |(n, e): &(f32, f32)| {
        let square = ((n + e) / 2.0).powi(2);
        ((n + prior) / (e + prior)).ln() * square / (square + LEAST_COUNT.powi(2))
    };
    counts.iter().map(|counts| if excess > 0.0 { of(counts) } else { 0.0 }).collect()
}

impl Parameters {
    /// A model that scores the colleges of one period of a cohort, as corrected if that is a log.
    pub fn for_period(&self, cohort: &Cohort, period: PeriodIndex) -> Result<RankingModel> {
        let model = self.for_colleges(&cohort.colleges_at(period)?)?;
        if cohort.log().is_none() {
            return Ok(model);
        }
        let score = |students: &Encoded, mut scores: ArrayViewMut2<f32>| {
            model.score_all(students).map(|all| scores.assign(&all))
        };
        Ok(RankingModel { colleges: corrected(cohort, (period, &model.colleges), score)?, ..model })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_counts_that_stray_beyond_chance_correct_the_model() {
        assert_eq!(corrections(&[(104.0, 100.0), (47.0, 50.0), (1.0, 0.1)]), [0.0; 3]);
        let found = corrections(&[(200.0, 100.0), (50.0, 150.0), (1.0, 0.1)]);
        assert!(found[0] > 0.65 && found[1] < -1.0 && found[2] < 0.02, "{found:?}");
    }
}
