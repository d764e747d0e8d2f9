//! Fits the chance on the training verdicts, calibrates it on the validation's, measures it on the
//! test's, and then fits and calibrates it again on all of them.

use std::collections::{BTreeMap, btree_map::Entry};

use super::additive::fit_additive;
use super::calibration::{HeldOutPair, calibrate, measure};
use super::pair_term::PairSample;
use crate::cohort::{
    Cohort, Split, TEST_PERIOD, VALIDATION_PERIOD, Verdict, View, verdicts_of_events,
};
use crate::evaluate::{Estimate, Measure, MetricRow, OURS};
use crate::features::{Encoded, PairScratch, Rows};
use crate::index::{CollegeIndex, PeriodIndex};
use crate::model::{Chance, RankingModel, mean_score};
use crate::{
    error::Result, history::until, kernels::ABSENT, monitor::Monitor, ragged::Ragged,
    random::derived,
};

/// The names of the AUC and of the largest error of calibration, among the metrics.
pub const YES_METRICS: [&str; 2] = ["yes_auc", "yes_calibration"];
/// Shards are random samples. Those after this many verdicts or students are not fitted on.
const MAX_VERDICTS: usize = 2_000_000;
const MAX_STUDENTS: usize = 100_000;
const HELD_OUT_STUDENTS: usize = 4000;
/// A held-out list is cut into this many parts, of which each is predicted from the others.
const FOLDS: u64 = 5;

pub struct ChanceLearner<'a> {
    pub cohort: &'a Cohort,
    /// The ranking that has not seen the held-out students.
    pub evaluated: &'a RankingModel,
    pub monitor: &'a Monitor,
}

/// The colleges of all periods, the latest first, and the row that each period's have there.
struct AllColleges {
    rows: Rows,
    places: Vec<Vec<CollegeIndex>>,
}

impl AllColleges {
    fn of(cohort: &Cohort) -> Self {
        let periods = if cohort.log().is_some() { &cohort.colleges[..1] } else { &cohort.colleges };
        let mut all = Encoded::from(periods[0].set.rows().select(&[]));
        let (mut known, mut places) = (foldhash::HashMap::default(), Vec::new());
        for colleges in periods {
            let rows = (all.len() as u32..).map(CollegeIndex).zip(&colleges.ids.texts);
            places.push(rows.map(|(row, id)| *known.entry(id).or_insert(row)).collect());
            all.append(&colleges.set.rows().clone().into());
        }
        // A college's own term takes the place of the weight of its id.
        Self { rows: cohort.encoders.colleges.without_ids(all.rows), places }
    }

    fn place(&self, period: PeriodIndex, college: CollegeIndex) -> CollegeIndex {
        self.places.get(usize::from(period)).map_or(college, |places| places[college])
    }
}

impl ChanceLearner<'_> {
    /// The chance for the latest colleges, and its rows of the metrics.
    pub fn learn(&self) -> Result<(Chance, Vec<MetricRow>)> {
        let colleges = &AllColleges::of(self.cohort);
        let first = self.fit(colleges, &[Split::Train], VALIDATION_PERIOD)?;
        let validation = self.held_out(&first, colleges, Split::Validation)?;
        let calibration = |pairs: &[HeldOutPair], chance: &Chance| {
            let [shift, of_student, of_college, of_score] =
                calibrate(pairs, first.intercept, self.cohort.log().is_some());
            [chance.intercept + shift, of_student, of_college, of_score]
        };
        let test = self.held_out(&first, colleges, Split::Test)?;
        let splits = [(Split::Test, &test), (Split::Validation, &validation)];
        let measured = splits.into_iter().find_map(|(split, pairs)| {
            let students = pairs.chunk_by(|a, b| a.student == b.student).count() as u64;
            let rows =
                YES_METRICS.into_iter().zip(measure(pairs, calibration(&validation, &first))?);
            Some(Vec::from_iter(rows.map(|(name, value)| MetricRow {
                model: OURS.to_owned(),
                split: split.name().to_owned(),
                slice: None,
                measure: Measure::new(name, None),
                estimate: Estimate { value, interval: None, students },
                paired: None,
            })))
        });
        if measured.is_none() {
            self.monitor.warn(
                "the held-out students have not both chosen and declined, so the chance of a yes \
                 is not measured",
            );
        }
        let mut last = self.fit(colleges, &Split::ALL, PeriodIndex::LATEST)?;
        last.colleges
            .weights
            .truncate(colleges.rows.width() - self.cohort.encoders.colleges.ids().len());
        let held_out = Vec::from_iter(validation.into_iter().chain(test));
        let calibration = calibration(&held_out, &last);
        // The pair's term is added to the score, and so is multiplied by the score's weight.
        last.pair_weights.iter_mut().for_each(|weight| *weight /= calibration[3]);
        let chance = Chance { calibration, ..last };
        Ok((
            chance.for_rows(self.cohort.latest_colleges().set.rows()),
            measured.unwrap_or_default(),
        ))
    }

    /// Fits on the lists of some `splits`, or on a log's events up to the cut of `period`.
    fn fit(&self, colleges: &AllColleges, splits: &[Split], period: PeriodIndex) -> Result<Chance> {
        let (cohort, mut verdicts) = (self.cohort, Ragged::<Verdict>::default());
        let view = if cohort.log().is_some() {
            View::latest(cohort)
        } else {
            View::all(cohort).splits(splits)
        };
        let mut pairs = PairSample::default();
        let mut students = Encoded::from(cohort.students(0)?.1.rows.select(&[]));
        for &number in &view.shards {
            self.monitor.check_cancelled()?;
            if verdicts.items().len() >= MAX_VERDICTS || verdicts.len() >= MAX_STUDENTS {
                break;
            }
            let shard = view.shard(number)?;
            let own = match cohort.log() {
                Some(log) => {
                    let histories =
                        shard.students.events.iter().map(|x| until(x, log.cuts[period]));
                    histories.map(verdicts_of_events).collect()
                }
                None => shard.verdicts()?,
            };
            let rows = Vec::from_iter((0..own.len()).filter(|&row| !own[row].is_empty()));
            students.append(&shard.students.rows.select(&rows).into());
            for row in rows {
                // A log's features change with each event, and its score has them all.
                if cohort.log().is_none() {
                    pairs.add(&shard.colleges().set, &shard.students, row, &own[row]);
                }
                verdicts.push(own[row].iter().map(|x| (colleges.place(shard.period(), x.0), x.1)));
            }
        }
        let chance = &fit_additive(&students.rows, &colleges.rows, &verdicts);
        let rest = verdicts.iter().enumerate().flat_map(|(row, own)| {
            let term = chance.students.of(&students.rows, row)
                - chance.choosiness(&students.rows, row, own);
            own.iter().map(move |x| (chance.intercept + term + chance.appeals[0][x.0], x.1))
        });
        Ok(Chance { pair_weights: pairs.fit(rest), ..chance.clone() })
    }

    /// The verdicts of a held-out split, each with what `chance` and the ranking say of it.
    fn held_out(
        &self,
        chance: &Chance,
        colleges: &AllColleges,
        split: Split,
    ) -> Result<Vec<HeldOutPair>> {
        let (cohort, mut pairs, mut count, mut models) =
            (self.cohort, Vec::new(), 0, BTreeMap::new());
        let view = if cohort.log().is_some() {
            View::latest(cohort)
        } else {
            View::all(cohort).splits(&[split])
        };
        for &number in &view.shards {
            self.monitor.check_cancelled()?;
            if count >= HELD_OUT_STUDENTS {
                break;
            }
            let shard = view.shard(number)?;
            let (mut students, mut period) = (shard.students.clone(), shard.period());
            let verdicts = match cohort.log() {
                Some(log) => {
                    period = if split == Split::Test { TEST_PERIOD } else { VALIDATION_PERIOD };
                    let [cut, end] = [0, 1].map(|later| log.cuts[usize::from(period) - later]);
                    let events = shard.students.events.iter();
                    students.set_events(events.map(|x| until(x, cut).to_vec()).collect(), cut);
                    let later =
                        shard.students.events.iter().map(|x| &until(x, end)[until(x, cut).len()..]);
                    later.map(verdicts_of_events).collect()
                }
                None => shard.verdicts()?,
            };
            let rows = (0..verdicts.len()).filter(|&row| !verdicts[row].is_empty());
            let rows = Vec::from_iter(rows.take(HELD_OUT_STUDENTS - count));
            if rows.is_empty() {
                continue;
            }
            let (students, verdicts) = (students.select(&rows), verdicts.select(rows));
            let model = match models.entry(period) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => {
                    new.insert(self.evaluated.parameters.for_period(cohort, period)?)
                }
            };
            model.for_each_block(&students, |rows, scores| {
                for (row, scores) in rows.zip(scores.outer_iter()) {
                    let (scores, student) = (scores.to_slice().expect("row-major"), count + row);
                    let place = |college| colleges.place(period, college);
                    let fold =
                        |college: CollegeIndex| derived(student as u64, college.into()) % FOLDS;
                    let terms = Vec::from_iter((0..FOLDS).map(|hidden| {
                        let shown = verdicts[row].iter().filter(|x| fold(x.0) != hidden);
                        let shown = match cohort.log() {
                            Some(_) => verdicts_of_events(&students.events[row]),
                            None => shown.map(|x| (place(x.0), x.1)).collect(),
                        };
                        chance.students.of(&students.rows, row)
                            - chance.choosiness(&students.rows, row, &shown)
                    }));
                    let mut of_pairs =
                        Vec::from_iter(scores.iter().map(|&x| if x == ABSENT { x } else { 0.0 }));
                    if !chance.pair_weights.is_empty() {
                        let (set, scratch) = (&model.colleges.set, &mut PairScratch::default());
                        set.add_pair_scores(
                            &students,
                            row,
                            &chance.pair_weights,
                            &mut of_pairs,
                            scratch,
                        );
                    }
                    let [mean, of_usual_pair] = [scores, &of_pairs].map(mean_score);
                    for &(college, is_yes) in verdicts[row].iter().filter(|x| scores[x.0] != ABSENT)
                    {
                        let (term, appeal) =
                            (terms[fold(college) as usize], chance.appeals[0][place(college)]);
                        pairs.push(HeldOutPair {
                            student,
                            parts: [term, appeal, scores[college] - mean],
                            of_pair: of_pairs[college] - of_usual_pair,
                            is_yes,
                        });
                    }
                }
                Ok(())
            })?;
            count += students.len();
        }
        Ok(pairs)
    }
}
