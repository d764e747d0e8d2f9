//! The colleges' scores of the students: by a model with the sides swapped, or from a table.

use std::sync::Arc;

use arrow::array::ArrayRef;
use ndarray::ArrayViewMut2;
use rayon::prelude::*;

use super::normaliser::Normaliser;
use crate::cohort::GivenScores;
use crate::error::{Result, bail, first_few};
use crate::features::{Encoded, KnownKeys, Profile};
use crate::index::CollegeIndex;
use crate::input::{IdIndex, id_texts};
use crate::model::{BLOCK_STUDENTS, RankingModel, StudentGroup, TransposedScorer};

/// The limit on a table's score, in standard deviations. One wild score would otherwise take all of
/// a college's chances.
const FARTHEST: f64 = 8.0;

pub enum OtherSide {
    /// A run whose students are our colleges. `location` names the columns that hold the latitude
    /// and longitude of its colleges, who are our students.
    Run { scorer: TransposedScorer, colleges: Vec<StudentGroup>, location: Option<[String; 2]> },
    /// Each student's [`standardised`] scores.
    Table { students: IdIndex, scores: GivenScores, colleges: usize },
}

/// A table's scores in units of their spread within a college, shifted so that each college's
/// lowest is 1. A pair with no row then scores 0.
pub fn standardised(scores: &GivenScores, colleges: usize) -> GivenScores {
    let finite = || scores.items().iter().filter(|x| x.1.is_finite());
    let largest = finite().fold(f64::MIN_POSITIVE, |most, x| most.max(x.1.abs()));
    let mut sums = vec![(0f64, 0f64); colleges];
    finite().for_each(|&(j, x)| sums[j] = (sums[j].0 + x / largest, sums[j].1 + 1.0));
    let centred = |&(j, x): &(CollegeIndex, f64)| x / largest - sums[j].0 / sums[j].1.max(1.0);
    let variance =
        finite().map(|x| centred(x).powi(2)).sum::<f64>() / finite().count().max(1) as f64;
    let units = |x| (centred(x) / variance.sqrt().max(1e-9)).clamp(-FARTHEST, FARTHEST);
    let mut lowest = vec![FARTHEST; colleges];
    scores.items().iter().for_each(|x| lowest[x.0] = lowest[x.0].min(units(x)));
    scores.with_items(scores.items().iter().map(|x| (x.0, units(x) - lowest[x.0] + 1.0)))
}

/// Fails unless each of `ids` was `found` among the other run's members of the opposite kind.
fn check_found(ids: &ArrayRef, found: &[bool], [ours, theirs]: [&str; 2]) -> Result<()> {
    let texts = id_texts(ids);
    let lacking = Vec::from_iter(texts.iter().flatten().zip(found).filter(|x| !x.1).map(|x| x.0));
    if !lacking.is_empty() {
        let (count, all) = (lacking.len(), found.len());
        let examples = first_few(lacking.iter().map(|id| format!("`{id:.40}`")));
        bail!(
            "the ids of `mutual.other` do not match: {count} of the {all} {ours} here are not among \
             its {theirs} ({examples}); it must be a run on the same tables with the sides swapped, so \
             run it again, with these colleges as its `[students]` and these students as its `[colleges]`"
        );
    }
    Ok(())
}

impl OtherSide {
    /// `shards` has the model's students, who must include all of our `colleges`.
    pub fn of_run(
        model: RankingModel,
        shards: Vec<(ArrayRef, Encoded)>,
        colleges: &IdIndex,
        location: Option<[String; 2]>,
    ) -> Result<Self> {
        let (mut found, mut groups) = (vec![false; colleges.texts.len()], Vec::new());
        for (ids, encoded) in shards {
            let each = colleges.positions_of::<CollegeIndex>(&ids).into_iter().enumerate();
            let each = each.filter_map(|(row, college)| Some((row, usize::from(college?))));
            let firsts = Vec::from_iter(each.filter(|x| !std::mem::replace(&mut found[x.1], true)));
            for block in firsts.chunks(BLOCK_STUDENTS) {
                let (rows, columns): (Vec<_>, _) = block.iter().copied().unzip();
                groups.push((columns, encoded.select(&rows)));
            }
        }
        check_found(&colleges.array, &found, ["colleges", "students"])?;
        let scorer = TransposedScorer::new(Arc::new(model), &groups)?;
        Ok(Self::Run { scorer, colleges: groups, location })
    }

    pub fn model(&self) -> Option<&RankingModel> {
        let Self::Run { scorer, .. } = self else { return None };
        Some(&scorer.model)
    }

    pub fn students(&self) -> &IdIndex {
        match self {
            Self::Run { scorer, .. } => &scorer.model.colleges.ids,
            Self::Table { students, .. } => students,
        }
    }

    /// The position of each of `ids` among the [`students`](Self::students). Fails if any is
    /// missing.
    pub fn positions(&self, ids: &ArrayRef) -> Result<Vec<usize>> {
        let positions = self.students().positions_of::<u32>(ids);
        let found = Vec::from_iter(positions.iter().map(Option::is_some));
        check_found(ids, &found, ["students", "colleges"])?;
        Ok(positions.into_iter().flatten().map(|at| at as usize).collect())
    }

    /// Fills a row of `scores` for the student at each of some [`positions`](Self::positions).
    pub fn of_known(&self, positions: &[usize], mut scores: ArrayViewMut2<f32>) {
        match self {
            Self::Run { scorer, .. } => scorer.of_known(positions, scores),
            Self::Table { scores: given, .. } => {
                scores.fill(0.0);
                for (row, &student) in positions.iter().enumerate() {
                    given[student].iter().for_each(|&(j, x)| scores[[row, j.into()]] = x as f32);
                }
            }
        }
    }

    pub fn of_new(&self, profile: &Profile) -> Result<Vec<f32>> {
        match self {
            Self::Run { scorer, colleges, location } => {
                let known = KnownKeys::of_members(&Vec::from_iter(colleges.iter().map(|x| &x.1)));
                let reader = scorer.model.encoders().of_colleges(location.as_ref());
                scorer.of_new(reader.encode(profile, &known)?.0)
            }
            Self::Table { colleges, .. } => Ok(vec![0.0; *colleges]),
        }
    }

    /// Whether it reads this column of a new student's profile.
    pub fn uses(&self, column: &str) -> bool {
        let Self::Run { scorer, location, .. } = self else { return false };
        scorer.model.encoders().of_colleges(location.as_ref()).uses(column)
    }

    /// Each college's normaliser, over all the students whom the other side knows.
    pub(super) fn normalisers(&self, scale: f32) -> Result<Vec<Normaliser>> {
        match self {
            Self::Run { scorer, colleges, .. } => {
                let of_group = |(columns, group): &StudentGroup| {
                    let (mut found, scratch) = (Vec::new(), &mut Vec::new());
                    scorer.model.for_each_block(group, |rows, scores| {
                        let each = scores.outer_iter().map(|x| {
                            Normaliser::of(x.to_slice().expect("row-major"), scale, scratch)
                        });
                        found.extend(columns[rows].iter().copied().zip(each));
                        Ok(())
                    })?;
                    Ok(found)
                };
                let mut all =
                    colleges.par_iter().map(of_group).collect::<Result<Vec<_>>>()?.concat();
                all.sort_unstable_by_key(|college| college.0);
                Ok(all.into_iter().map(|college| college.1).collect())
            }
            Self::Table { scores, colleges, .. } => {
                let mut sums = vec![scores.len() as f64; *colleges];
                for &(college, score) in scores.items() {
                    sums[college] += (f64::from(scale) * score).exp_m1();
                }
                let of_sum = |sum: f64| Normaliser {
                    log_mean: (sum / scores.len() as f64).ln() as f32,
                    open: scores.len() as u32,
                };
                Ok(sums.into_iter().map(of_sum).collect())
            }
        }
    }
}
