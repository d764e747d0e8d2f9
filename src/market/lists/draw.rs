//! Draws a student's list, one choice after another. All noise follows from the seed of the student
//! and the draw, the position on the list, and the college's id.

use std::sync::Arc;

use super::appeal::{Appeals, Offsets};
use super::drift::{AppealDrift, measure_drift};
use super::gradient::{ending_by_profile, ending_chance};
use super::kept_context::{Context, Contexts, GroupContext};
use super::{colleges::ListColleges, walk::Walk};
use crate::model::{ListModel, PeriodCounts, RankingModel};
use crate::random::{derived, uniform};
use crate::{
    cohort::Choice, features::Encoded, index::CollegeIndex, kernels::ABSENT, kernels::gumbel,
};

/// What a position on a list needs noise for.
#[derive(Clone, Copy)]
pub(super) enum Noise {
    Choice,
    Tie,
    Ending,
    Entry,
    Leaving,
}

impl Noise {
    pub(super) fn seed(self, of_list: u64, position: usize) -> u64 {
        derived(of_list, 8 * position + self as usize)
    }
}

/// All that a student's list depends on: their group's colleges, their scores of those, and their
/// tendency to end a list. Offsets and logits are then those of that group's colleges too.
#[derive(Clone, Copy)]
pub struct Chooser<'a> {
    pub context: &'a GroupContext,
    pub scores: &'a [f32],
    ending: f32,
}

impl Chooser<'_> {
    pub fn score_of(&self, college: CollegeIndex) -> f32 {
        self.context.colleges.find(college).map_or(ABSENT, |at| self.scores[at])
    }

    /// Keeps a college from being chosen from now on.
    pub(super) fn exclude(&self, college: CollegeIndex, walk: &mut Walk) {
        self.context.colleges.find(college).into_iter().for_each(|at| walk.exclude(at));
    }

    /// Moves to the position after the choice of `college`.
    pub(super) fn pass(&self, college: CollegeIndex, walk: &mut Walk) {
        self.exclude(college, walk);
        walk.advance(self.context.rows(college).view());
    }
}

#[derive(Default)]
pub struct DrawnList {
    pub choices: Vec<Choice>,
    /// At each position, the noisy logit that another college would have had to beat.
    pub to_beat: Vec<f32>,
}

impl DrawnList {
    /// Sets this to a stated list. `totals` has the log of the summed odds at each position. The
    /// largest noisy logit is that total plus Gumbel noise, whichever college has it.
    pub fn state(&mut self, list: &[Choice], totals: &[f32], seed: u64) {
        list.clone_into(&mut self.choices);
        self.to_beat.clear();
        let noisy = |(at, total)| total + gumbel(0, Noise::Choice.seed(seed, at));
        self.to_beat.extend(totals.iter().enumerate().map(noisy));
    }
}

/// Draws lists of the colleges that `model` scores.
pub struct Drawer<'a> {
    pub model: &'a RankingModel,
    pub lists: &'a ListModel,
    pub contexts: Contexts,
}

impl<'a> Drawer<'a> {
    pub fn new(model: &'a RankingModel, lists: &'a ListModel) -> Self {
        let colleges = Arc::new(ListColleges::new(&model.colleges, model.encoders(), &lists.ids));
        Self {
            model,
            lists,
            contexts: Contexts::new(Context::new(
                lists.weights.clone().into(),
                colleges.clone(),
                colleges,
            )),
        }
    }

    pub(super) fn colleges(&self) -> &Arc<ListColleges> {
        &self.contexts.whole.next
    }

    /// The appeals of the model's colleges, which have these `seats`, in the last period of
    /// `counts`.
    pub fn appeals(&self, counts: &[PeriodCounts], seats: &[f64]) -> Appeals {
        self.appeals_under(counts, measure_drift(counts), seats)
    }

    /// Like [`appeals`](Self::appeals), with a `drift` that other counts have measured.
    pub fn appeals_under(
        &self,
        counts: &[PeriodCounts],
        drift: AppealDrift,
        seats: &[f64],
    ) -> Appeals {
        let market = (&self.model.colleges.ids.texts[..], seats);
        Appeals::of(&self.lists.weights, (counts, drift), self.colleges(), market, market)
    }

    pub fn chooser<'b>(
        &self,
        students: &Encoded,
        student: usize,
        (context, scores): (&'b GroupContext, &'b [f32]),
    ) -> Chooser<'b> {
        Chooser {
            context,
            scores,
            ending: ending_by_profile(&self.lists.weights, &students.rows, student),
        }
    }

    /// Draws a list into `list`, which ends up empty only if no college is open.
    pub fn draw(
        &self,
        student: Chooser,
        offsets: &Offsets,
        seed: u64,
        walk: &mut Walk,
        list: &mut DrawnList,
    ) {
        let (ListModel { weights, ties, .. }, colleges) = (self.lists, self.colleges());
        list.choices.clear();
        list.to_beat.clear();
        walk.start(student.scores.len());
        while let Some((college, logit)) = self.next(student, offsets, seed, walk) {
            let position = walk.position;
            let happens = |what: Noise, chance| uniform(what.seed(seed, position)) < chance;
            let place = list.choices.last().map_or(0, |last| {
                let row = (last.place as usize).min(ties.nrows() - 1);
                let column = (position - 1).min(ties.ncols() - 1);
                last.place + u32::from(!happens(Noise::Tie, ties[[row, column]]))
            });
            list.choices.push(Choice { college, place });
            list.to_beat.push(logit);
            let ending = ending_chance(weights, colleges, student.ending, college.into(), position);
            if happens(Noise::Ending, ending) {
                break;
            }
            student.pass(college, walk);
        }
    }

    pub(super) fn next(
        &self,
        student: Chooser,
        offsets: &Offsets,
        seed: u64,
        walk: &mut Walk,
    ) -> Option<(CollegeIndex, f32)> {
        walk.set_logits(&self.lists.weights, student.scores, offsets);
        let (at, logit) =
            walk.best(&student.context.keys, Noise::Choice.seed(seed, walk.position))?;
        Some((student.context.colleges.nth(at), logit))
    }

    /// Visits each position of a stated list, with the logits there.
    pub fn follow(
        &self,
        list: &[Choice],
        student: Chooser,
        offsets: &Offsets,
        walk: &mut Walk,
        mut visit: impl FnMut(usize, &mut [f32]),
    ) {
        walk.start(student.scores.len());
        for position in 0..list.len() {
            if position > 0 {
                student.pass(list[position - 1].college, walk);
            }
            walk.set_logits(&self.lists.weights, student.scores, offsets);
            visit(position, &mut walk.logits);
        }
    }
}
