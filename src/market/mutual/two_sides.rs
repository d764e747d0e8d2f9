//! Both sides' scores of every pair, a block of students at a time.

use ndarray::aview1;
use rayon::prelude::*;

use super::effect::{Approach, READ};
use super::{normaliser::Normaliser, other_side::OtherSide};
use crate::cohort::{Cohort, View};
use crate::error::{Error, Result};
use crate::kernels::{ABSENT, Buffer};
use crate::{features::Encoded, index::CollegeIndex, model::RankingModel, monitor::Monitor};

const PART_STUDENTS: usize = 512;
/// The least and the greatest scale that a table's scores may be given.
const TABLE_SCALES: (f32, f32) = (1.0, 4.0);

/// Some students of one shard: the unit of work.
pub(super) struct StudentPart {
    pub shard: usize,
    /// The first student's position in the cohort.
    pub start: usize,
    students: Encoded,
    pub normalisers: Vec<Normaliser>,
    /// The level of each student's chances of a yes, where both sides have those.
    pub levels: Vec<f32>,
}

pub struct TwoSides<'a> {
    pub(super) cohort: &'a Cohort,
    model: &'a RankingModel,
    pub(super) other: &'a OtherSide,
    /// The factors that turn the students' scores, and the colleges' scores, into logits.
    pub(super) scales: [f32; 2],
    pub(super) parts: Vec<StudentPart>,
    /// Each student's position among the other side's students.
    pub(super) positions: Vec<usize>,
    pub(super) college_normalisers: Vec<Normaliser>,
    /// Where both sides have learned the chance of a yes, the level of each college's chances. All
    /// scores are then turned into the logs of chances.
    pub(super) college_levels: Option<Vec<f32>>,
}

fn scale_of(model: &RankingModel, whose: &str, monitor: &Monitor) -> f32 {
    model.parameters.scale.unwrap_or_else(|| {
        monitor.warn(format!(
            "{whose} was not rated on validation lists, or is of an earlier release, so its scores \
             are taken as they are; train it again, with validation students"
        ));
        1.0
    })
}

/// The usual standard deviation of a student's scores.
fn spread(model: &RankingModel, students: &Encoded) -> Result<f32> {
    let mut variances = Vec::new();
    model.for_each_block(students, |_, scores| {
        for row in scores.outer_iter() {
            let open = Vec::from_iter(row.iter().copied().filter(|&x| x != ABSENT));
            variances.extend((open.len() > 1).then(|| aview1(&open).var(1.0)));
        }
        Ok(())
    })?;
    Ok(aview1(&variances).mean().unwrap_or(0.0).sqrt())
}

impl<'a> TwoSides<'a> {
    pub fn new(
        cohort: &'a Cohort,
        model: &'a RankingModel,
        other: &'a OtherSide,
        monitor: &Monitor,
    ) -> Result<Self> {
        let chance =
            model.chance.as_ref().filter(|_| other.model().is_some_and(|x| x.chance.is_some()));
        let scale = if chance.is_some() { 1.0 } else { scale_of(model, "the model", monitor) };
        let starts = &cohort.shard_starts();
        let of_shard = |shard: usize| {
            let all = cohort.students(shard)?.1;
            let choosiness = chance
                .map(|x| Ok::<_, Error>(x.choosiness_of_all(&all.rows, &cohort.verdicts(shard)?)));
            let choosiness = choosiness.transpose()?.unwrap_or_default();
            let part = |rows: &[usize]| {
                monitor.check_cancelled()?;
                let students = all.select(rows);
                let (mut normalisers, mut levels, scratch) =
                    (Vec::new(), Vec::new(), &mut Vec::new());
                model.for_each_block(&students, |block, scores| {
                    for (&row, scores) in rows[block].iter().zip(scores.outer_iter()) {
                        let scores = scores.to_slice().expect("row-major");
                        levels.extend(
                            chance.map(|x| x.odds(&all.rows, row, choosiness[row], scores).level),
                        );
                        normalisers.push(match chance {
                            Some(_) => Normaliser::of_chances(scores),
                            None => Normaliser::of(scores, scale, scratch),
                        });
                    }
                    Ok(())
                })?;
                Ok(StudentPart {
                    shard,
                    start: starts[shard] + rows[0],
                    students,
                    normalisers,
                    levels,
                })
            };
            Vec::from_iter(0..all.len()).par_chunks(PART_STUDENTS).map(part).collect()
        };
        let shards: Result<Vec<Vec<_>>> =
            View::latest(cohort).shards.into_par_iter().map(of_shard).collect();
        let parts = Vec::from_iter(shards?.into_iter().flatten());
        let theirs = match other.model() {
            _ if chance.is_some() => 1.0,
            Some(model) => scale_of(model, "the model of `mutual.other`", monitor),
            // A table has no lists to scale it by, so it is given the spread of the students'
            // logits.
            None => {
                (scale * spread(model, &parts[0].students)?).clamp(TABLE_SCALES.0, TABLE_SCALES.1)
            }
        };
        let positions = other.positions(&cohort.latest_ids()?)?;
        let colleges = other.normalisers(chance.is_none().then_some(theirs))?;
        let (college_normalisers, levels) = colleges.into_iter().unzip();
        let (scales, college_levels) = ([scale, theirs], chance.map(|_| levels));
        Ok(Self {
            cohort,
            model,
            other,
            scales,
            parts,
            positions,
            college_normalisers,
            college_levels,
        })
    }

    /// Whether both sides have learned the chance of a yes.
    pub fn has_chances(&self) -> bool {
        self.college_levels.is_some()
    }

    /// What may come of a `student`'s `best` colleges, given both sides' scores and how many choices
    /// each side makes.
    pub(super) fn approaches(
        &self,
        student: Normaliser,
        [own, theirs]: [&[f32]; 2],
        best: &[(CollegeIndex, f32)],
        list_lengths: [f32; 2],
    ) -> impl Iterator<Item = Approach> {
        let liking = move |side: usize, chooser: Normaliser, score: f32| match self.has_chances() {
            true => score.exp(),
            false => chooser.liking(self.scales[side] * score, list_lengths[side]),
        };
        let open = best.iter().take(READ).zip(1u16..).filter(move |x| theirs[x.0.0] != ABSENT);
        open.map(move |(&(college, _), rank)| Approach {
            college,
            applies: liking(0, student, own[college]) / f32::from(rank),
            accepts: liking(1, self.college_normalisers[college], theirs[college]),
        })
    }

    /// Visits each row of a part, with the student's scores of the colleges, and theirs of the
    /// student.
    pub(super) fn for_each_student(
        &self,
        part: &StudentPart,
        mut visit: impl FnMut(usize, [&[f32]; 2]),
    ) -> Result<()> {
        let (mut buffer, mut chances) = (Buffer::default(), Vec::new());
        self.model.for_each_block(&part.students, |rows, own| {
            let mut theirs = buffer.matrix(rows.len(), own.ncols());
            let positions = &self.positions[part.start..];
            self.other.of_known(&positions[rows.clone()], theirs.view_mut());
            for (row, (own, theirs)) in rows.zip(own.outer_iter().zip(theirs.outer_iter_mut())) {
                let mut own = own.to_slice().expect("row-major");
                let theirs = theirs.into_slice().expect("row-major");
                if let Some(levels) = &self.college_levels {
                    let sides = [Some(self.model), self.other.model()];
                    let [ours, other] =
                        sides.map(|x| x.and_then(|x| x.chance.as_ref()).expect("both have it"));
                    own.clone_into(&mut chances);
                    ours.odds_at(part.levels[row]).to_log_chances(&mut chances);
                    other.log_chances_of(other.appeals[1][positions[row]], levels, theirs);
                    own = &chances;
                }
                visit(row, [own, theirs]);
            }
            Ok(())
        })
    }
}
