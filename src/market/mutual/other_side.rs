//! The colleges' scores of the students: by a model with the sides swapped, or from a table.

use std::sync::Arc;

use arrow::array::ArrayRef;
use ndarray::{Array2, ArrayViewMut2};
use rayon::prelude::*;

use super::normaliser::Normaliser;
use crate::cohort::GivenScores;
use crate::error::{Result, bail, first_few};
use crate::features::{Encoded, KnownKeys, Profile};
use crate::index::CollegeIndex;
use crate::input::{IdIndex, id_texts};
use crate::model::{BLOCK_STUDENTS, Chance, RankingModel, StudentGroup, TransposedScorer};

/// The limit on a table's score, in standard deviations. One wild score would otherwise take all of
/// a college's chances.
const FARTHEST: f64 = 8.0;

pub enum OtherSide {
    /// A run whose students are our colleges. `location` names the columns that hold the latitude
    /// and longitude of its colleges, who are our students.
    Run {
        scorer: TransposedScorer,
        colleges: Vec<StudentGroup>,
        location: Option<[String; 2]>,
        /// Each college's choosiness, which is 0 unless that run has learned the chance of a yes.
        choosiness: Vec<f32>,
    },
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
    /// `shards` has the model's students, who must include all of our `colleges`, with their
    /// choosiness.
    pub fn of_run(
        model: RankingModel,
        shards: Vec<(ArrayRef, Encoded, Vec<f32>)>,
        colleges: &IdIndex,
        location: Option<[String; 2]>,
    ) -> Result<Self> {
        let (mut found, mut groups) = (vec![false; colleges.texts.len()], Vec::new());
        let mut choosiness = vec![0.0; found.len()];
        for (ids, encoded, own) in shards {
            let each = colleges.positions_of::<CollegeIndex>(&ids).into_iter().enumerate();
            let each = each.filter_map(|(row, college)| Some((row, usize::from(college?))));
            let firsts = Vec::from_iter(each.filter(|x| !std::mem::replace(&mut found[x.1], true)));
            firsts.iter().for_each(|&(row, college)| choosiness[college] = own[row]);
            for block in firsts.chunks(BLOCK_STUDENTS) {
                let (rows, columns): (Vec<_>, _) = block.iter().copied().unzip();
                groups.push((columns, encoded.select(&rows)));
            }
        }
        check_found(&colleges.array, &found, ["colleges", "students"])?;
        let scorer = TransposedScorer::new(Arc::new(model), &groups)?;
        Ok(Self::Run { scorer, colleges: groups, location, choosiness })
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

    /// A student as the other model has them: the one at a `known` position with the columns that
    /// the profile changes, or else the profile alone. `None` if the other side is a table.
    pub fn encode(&self, known: Option<usize>, profile: &Profile) -> Result<Option<Encoded>> {
        let Self::Run { scorer, colleges, location, .. } = self else { return Ok(None) };
        let reader = scorer.model.encoders().of_colleges(location.as_ref());
        let is_needed = known.is_none() || profile.cells.names().next().is_some();
        let groups = colleges.iter().map(|group| &group.1).filter(|_| is_needed);
        let keys = KnownKeys::of_members(&Vec::from_iter(groups));
        let encoded = match known.map(|at| scorer.model.colleges.set.encoded.select(&[at])) {
            Some(stored) => reader.encode_changed(stored, &profile.cells, &keys),
            None => reader.encode(profile, &keys),
        };
        Ok(Some(encoded?.0))
    }

    /// The colleges' scores of one student, whom [`encode`](Self::encode) has given.
    pub fn of_one(&self, known: Option<usize>, student: Option<&Encoded>) -> Result<Vec<f32>> {
        match self {
            Self::Run { scorer, .. } => scorer.of_one(student.expect("a run encodes them"), known),
            Self::Table { colleges, .. } => {
                let mut row = Array2::zeros((1, *colleges));
                self.of_known(known.as_slice(), row.view_mut());
                Ok(row.into_iter().collect())
            }
        }
    }

    /// One of our colleges as the other model's student, with its choosiness.
    pub fn chooser(&self, college: usize) -> Option<(Encoded, f32)> {
        let Self::Run { colleges, choosiness, .. } = self else { return None };
        let find = |(columns, group): &StudentGroup| {
            columns.iter().position(|&column| column == college).map(|row| group.select(&[row]))
        };
        Some((colleges.iter().find_map(find)?, choosiness[college]))
    }

    /// The scores that the table gives to every student for one college. A new one has no rows.
    pub fn of_table(&self, college: CollegeIndex) -> Vec<f32> {
        let Self::Table { scores, .. } = self else { return Vec::new() };
        let own = |row: &[(CollegeIndex, f64)]| row.iter().find(|x| x.0 == college).map(|x| x.1);
        scores.iter().map(|row| own(row).unwrap_or(0.0) as f32).collect()
    }

    /// Whether it reads this column of a new student's profile.
    pub fn uses(&self, column: &str) -> bool {
        let Self::Run { scorer, location, .. } = self else { return false };
        scorer.model.encoders().of_colleges(location.as_ref()).uses(column)
    }

    /// Each college's normaliser, over all the students whom the other side knows, and the level of
    /// its chances of a yes. Without `scale`, the normaliser is that of those chances.
    pub(super) fn normalisers(&self, scale: Option<f32>) -> Result<Vec<(Normaliser, f32)>> {
        match self {
            Self::Run { scorer, colleges, choosiness, .. } => {
                let of_group = |(columns, group): &StudentGroup| {
                    let (mut found, scratch) = (Vec::new(), &mut Vec::new());
                    scorer.model.for_each_block(group, |rows, scores| {
                        for (row, scores) in rows.zip(scores.outer_iter()) {
                            let (college, scores) =
                                (columns[row], scores.to_slice().expect("row-major"));
                            let odds = |x: &Arc<Chance>| {
                                x.odds(&group.rows, row, choosiness[college], scores).level
                            };
                            let normaliser = match scale {
                                Some(scale) => Normaliser::of(scores, scale, scratch),
                                None => Normaliser::of_chances(scores),
                            };
                            found.push((
                                college,
                                (normaliser, scorer.model.chance.as_ref().map_or(0.0, odds)),
                            ));
                        }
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
                    sums[college] += (f64::from(scale.unwrap_or(1.0)) * score).exp_m1();
                }
                let of_sum = |sum: f64| Normaliser {
                    log_mean: (sum / scores.len() as f64).ln() as f32,
                    open: scores.len() as u32,
                };
                Ok(sums.into_iter().map(|sum| (of_sum(sum), 0.0)).collect())
            }
        }
    }
}
