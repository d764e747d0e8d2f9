//! Both sides' scores of every pair, a block of students at a time.

use ndarray::aview1;
use rayon::prelude::*;

use super::{normaliser::Normaliser, other_side::OtherSide};
use crate::cohort::{Cohort, View};
use crate::kernels::{ABSENT, Buffer};
use crate::{error::Result, features::Encoded, model::RankingModel, monitor::Monitor};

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
        let (scale, starts) = (scale_of(model, "the model", monitor), &cohort.shard_starts());
        let of_shard = |shard: usize| {
            let all = cohort.students(shard)?.1;
            let part = |rows: &[usize]| {
                monitor.check_cancelled()?;
                let students = all.select(rows);
                let (mut normalisers, scratch) = (Vec::new(), &mut Vec::new());
                model.for_each_block(&students, |_, scores| {
                    let rows = scores.outer_iter().map(|x| x.to_slice().expect("row-major"));
                    normalisers.extend(rows.map(|row| Normaliser::of(row, scale, scratch)));
                    Ok(())
                })?;
                Ok(StudentPart { shard, start: starts[shard] + rows[0], students, normalisers })
            };
            Vec::from_iter(0..all.len()).par_chunks(PART_STUDENTS).map(part).collect()
        };
        let shards: Result<Vec<Vec<_>>> =
            View::latest(cohort).shards.into_par_iter().map(of_shard).collect();
        let parts = Vec::from_iter(shards?.into_iter().flatten());
        let theirs = match other.model() {
            Some(model) => scale_of(model, "the model of `mutual.other`", monitor),
            // A table has no lists to scale it by, so it is given the spread of the students'
            // logits.
            None => {
                (scale * spread(model, &parts[0].students)?).clamp(TABLE_SCALES.0, TABLE_SCALES.1)
            }
        };
        let positions = other.positions(&cohort.latest_ids()?)?;
        let (scales, college_normalisers) = ([scale, theirs], other.normalisers(theirs)?);
        Ok(Self { cohort, model, other, scales, parts, positions, college_normalisers })
    }

    /// Visits each row of a part, with the student's scores of the colleges, and theirs of the
    /// student.
    pub(super) fn for_each_student(
        &self,
        part: &StudentPart,
        mut visit: impl FnMut(usize, [&[f32]; 2]),
    ) -> Result<()> {
        let mut buffer = Buffer::default();
        self.model.for_each_block(&part.students, |rows, own| {
            let mut theirs = buffer.matrix(rows.len(), own.ncols());
            self.other.of_known(&self.positions[part.start..][rows.clone()], theirs.view_mut());
            for (row, (own, theirs)) in rows.zip(own.outer_iter().zip(theirs.outer_iter())) {
                visit(row, [own, theirs.view()].map(|x| x.to_slice().expect("row-major")));
            }
            Ok(())
        })
    }
}
