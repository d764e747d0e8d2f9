//! The chance that a student says yes to a college that they are shown.
//!
//! Its logit is a + b (xᵀβ − u) + c (cᵀγ + v) + d (r − r̄). Here u is the student's own choosiness,
//! v the college's own appeal, r the score with a further term of the pair's features, and r̄ the
//! student's mean of that. A ranking cannot see how often anyone says yes, so all but the score is
//! learned from the declined pairs.

use crate::cohort::{Colleges, Verdict};
use crate::features::Rows;
use crate::kernels::{ABSENT, log_chances, log_sigmoid, sigmoid};
use crate::{index::CollegeIndex, ragged::Ragged};

/// The steps in which a student's choosiness is found, and the longest that one may be.
const NEWTON_STEPS: usize = 8;
pub const LONGEST_STEP: f32 = 1.5;

/// What the profiles of one side predict of a logit. It is 0 for the average pair.
#[derive(Debug, Clone, Default)]
pub struct ProfileTerm {
    pub weights: Vec<f32>,
    pub offset: f32,
}

impl ProfileTerm {
    pub fn of(&self, rows: &Rows, row: usize) -> f32 {
        self.offset + rows.dot(row, &self.weights)
    }
}

#[derive(Debug, Clone, Default)]
pub struct Chance {
    /// The logit of the average pair, before calibration.
    pub intercept: f32,
    pub students: ProfileTerm,
    pub colleges: ProfileTerm,
    /// The variance of the students' own choosiness.
    pub variance: f32,
    /// v for each college.
    pub own_appeals: Vec<f32>,
    /// The weights of the pair's features in r, beyond those of the score. It may be empty.
    pub pair_weights: Vec<f32>,
    /// a, b, c and d, as held-out pairs set them. d is above 0.
    pub calibration: [f32; 4],
    /// cᵀγ + v for each college, and that times c. [`for_rows`](Self::for_rows) works them out.
    pub appeals: [Vec<f32>; 2],
}

/// What turns one student's scores into chances.
#[derive(Clone, Copy)]
pub struct Odds<'a> {
    chance: &'a Chance,
    /// The part of the logit that is the same for every college.
    pub level: f32,
}

impl Chance {
    /// Puts this to colleges with the features `rows`. Any past those that it knows are new.
    pub fn for_rows(mut self, rows: &Rows) -> Self {
        self.own_appeals.resize(rows.len(), 0.0);
        let each = self.own_appeals.iter().enumerate();
        let appeals = Vec::from_iter(each.map(|(row, own)| own + self.colleges.of(rows, row)));
        let scaled = appeals.iter().map(|appeal| self.calibration[2] * appeal).collect();
        Self { appeals: [appeals, scaled], ..self }
    }

    /// Puts this from the colleges `then` to those of `now`, by their ids.
    pub fn moved(&self, then: &Colleges, now: &Colleges) -> Self {
        let earlier = then.ids.positions_of::<CollegeIndex>(&now.ids.array).into_iter();
        let own_appeals = earlier.map(|at| at.map_or(0.0, |at| self.own_appeals[at])).collect();
        Self { own_appeals, ..self.clone() }.for_rows(now.set.rows())
    }

    /// The likeliest u of a student who has given these `verdicts`. It is 0 if there are none.
    pub fn choosiness(&self, students: &Rows, row: usize, verdicts: &[Verdict]) -> f32 {
        let (base, mut choosiness) = (self.intercept + self.students.of(students, row), 0.0);
        for _ in 0..NEWTON_STEPS {
            let (mut slope, mut curvature) = (-choosiness / self.variance, self.variance.recip());
            for &(college, is_yes) in verdicts {
                let chance = sigmoid(base - choosiness + self.appeals[0][college]);
                slope += chance - f32::from(is_yes);
                curvature += chance * (1.0 - chance);
            }
            choosiness += (slope / curvature).clamp(-LONGEST_STEP, LONGEST_STEP);
        }
        choosiness
    }

    /// The choosiness of each of `students`, who are not of a log.
    pub fn choosiness_of_all(&self, students: &Rows, verdicts: &Ragged<Verdict>) -> Vec<f32> {
        (0..students.len()).map(|row| self.choosiness(students, row, &verdicts[row])).collect()
    }

    /// The odds of a student with this `choosiness`, whose `scores` cover every college.
    pub fn odds(&self, students: &Rows, row: usize, choosiness: f32, scores: &[f32]) -> Odds<'_> {
        let [intercept, of_student, _, of_score] = self.calibration;
        let own = self.students.of(students, row) - choosiness;
        self.odds_at(intercept + of_student * own - of_score * mean_score(scores))
    }

    /// The odds of a student whose [level](Odds::level) was kept.
    pub fn odds_at(&self, level: f32) -> Odds<'_> {
        Odds { chance: self, level }
    }

    /// c (cᵀγ + v) for one `college`, which may have other columns than the model's college `known`.
    pub fn appeal_of(&self, college: &Rows, known: Option<usize>) -> f32 {
        self.calibration[2]
            * (known.map_or(0.0, |at| self.own_appeals[at]) + self.colleges.of(college, 0))
    }

    /// Turns many students' scores of one college into the logs of chances, given the college's
    /// [`appeal`](Self::appeal_of) and the students' `levels`.
    pub fn log_chances_of(&self, appeal: f32, levels: &[f32], scores: &mut [f32]) {
        log_chances(scores, self.calibration[3], appeal, levels);
    }
}

impl Odds<'_> {
    pub fn chance_of(self, college: CollegeIndex, score: f32) -> f32 {
        let Chance { appeals, calibration, .. } = self.chance;
        log_sigmoid(self.level + appeals[1][college] + calibration[3] * score).exp()
    }

    /// Turns the student's scores into the logs of their chances.
    pub fn to_log_chances(self, scores: &mut [f32]) {
        log_chances(scores, self.chance.calibration[3], self.level, &self.chance.appeals[1]);
    }
}

/// The mean of the scores of the open colleges.
pub fn mean_score(scores: &[f32]) -> f32 {
    const LANES: usize = 16;
    let (mut sums, mut counts) = ([0f32; LANES], [0u32; LANES]);
    let mut add = |chunk: &[f32]| {
        for ((sum, count), &score) in sums.iter_mut().zip(&mut counts).zip(chunk) {
            *sum += if score == ABSENT { 0.0 } else { score };
            *count += u32::from(score != ABSENT);
        }
    };
    let (body, tail) = scores.as_chunks::<LANES>();
    body.iter().for_each(|chunk| add(chunk));
    add(tail);
    sums.iter().sum::<f32>() / counts.iter().sum::<u32>().max(1) as f32
}
