//! What new colleges and changed profiles do to a list that was made without them.
//!
//! At each position, a college cuts in with the chance that the model gives to the appeal that it
//! has gained. A listed college that has lost appeal stays with the share of it that it has kept,
//! and if it goes, the student makes one more choice.

use std::sync::Arc;

use ndarray::Array2;

use super::appeal::{Appeals, Offsets};
use super::draw::{Chooser, Drawer, DrawnList, Noise};
use super::drift::measure_drift;
use super::{colleges::ListColleges, kept_context::Context, walk::Walk};
use crate::cohort::{Choice, Colleges, PlannedColleges};
use crate::features::{CollegeSet, Encoded};
use crate::model::RankingModel;
use crate::{error::Result, index::CollegeIndex, input::IdIndex, kernels::ABSENT};
use crate::{random::uniform, store::columns::take};

pub struct Entrants<'a> {
    drawer: &'a Drawer<'a>,
    /// Each entrant's index in the scenario: first the changed colleges, then the new ones.
    pub places: &'a [CollegeIndex],
    model: RankingModel,
    pub appeals: Appeals,
    /// The context of all entrants with their new profiles, and of the changed ones with their old.
    contexts: [Context; 2],
}

/// One student in one draw. `student` and `offsets[0]` are about their group's colleges, and
/// `scores` and `offsets[1]` about the entrants.
pub struct EntryInput<'a> {
    pub student: Chooser<'a>,
    pub scores: &'a [f32],
    pub offsets: [&'a Offsets; 2],
    pub seed: u64,
}

/// log (e^now − e^before), or [`ABSENT`] if nothing was gained.
fn log_gain(now: f32, before: f32) -> f32 {
    if now > before { now + (-(before - now).exp()).ln_1p() } else { ABSENT }
}

impl<'a> Entrants<'a> {
    /// `seats` has the seats of the baseline's colleges.
    pub fn new(
        drawer: &'a Drawer<'a>,
        planned: &'a PlannedColleges,
        seats: &[f64],
    ) -> Result<Self> {
        let Drawer { model, lists, .. } = drawer;
        let PlannedColleges { colleges, places, sizes } = planned;
        let (known, encoders) = (&model.colleges, model.encoders());
        let changed =
            Vec::from_iter(places.iter().map(|&x| usize::from(x)).filter(|&x| x < known.set.len()));
        let rows = Vec::from_iter(changed.iter().map(|&college| college as u32));
        let before = Colleges {
            ids: IdIndex::new(take(&known.ids.array, rows)),
            set: CollegeSet::new(known.set.encoded.select(&changed), encoders.pairs.clone()),
        };
        let contexts = [colleges, &before].map(|next| {
            let next = Arc::new(ListColleges::new(next, encoders, &lists.ids));
            Context::new(drawer.contexts.whole.weights.clone(), drawer.colleges().clone(), next)
        });
        let size = |(&at, size): (&CollegeIndex, _)| *seats.get(usize::from(at)).unwrap_or(size);
        let sizes = Vec::from_iter(places.iter().zip(sizes).map(size));
        let theirs = (&colleges.ids.texts[..], &sizes[..]);
        let market = (&known.ids.texts[..], seats);
        let history = (&lists.counts[..], measure_drift(&lists.counts));
        let appeals = Appeals::of(&lists.weights, history, &contexts[0].next, theirs, market);
        let model = model.parameters.for_colleges(colleges)?;
        Ok(Self { drawer, places, model, appeals, contexts })
    }

    /// The students' scores of the entrants. A new college is open to all, since no table of
    /// eligibility can have a row for it.
    pub fn scores(&self, students: &Encoded) -> Result<Array2<f32>> {
        if students.open.is_empty() {
            return self.model.score_all(students);
        }
        let new = &self.places[self.contexts[1].next.len()..];
        let open = students.open.iter().map(|open| open.iter().chain(new).copied()).collect();
        self.model.score_all(&Encoded { open, ..students.clone() })
    }

    /// The list once the entrants have had their chance. It is cut short if it grows longer than
    /// any known list.
    pub fn enter(
        &self,
        list: &DrawnList,
        entry: &EntryInput,
        walks: &mut [Walk; 2],
    ) -> Vec<Choice> {
        let weights = &self.drawer.lists.weights;
        let changed = &self.places[..self.contexts[1].next.len()];
        let old_scores =
            Vec::from_iter(changed.iter().map(|&college| entry.student.score_of(college)));
        let (mut entered, mut place, mut left) = (Vec::<Choice>::new(), 0, 0);
        let [new, old] = walks;
        new.start(self.places.len());
        old.start(changed.len());
        for tie in list.choices.chunk_by(|a, b| a.place == b.place) {
            for choice in tie {
                let position = new.position;
                new.set_logits(weights, entry.scores, entry.offsets[1]);
                old.set_logits(weights, &old_scores, entry.offsets[1]);
                let own = changed.binary_search(&choice.college).ok();
                let stays = own.is_none_or(|at| {
                    uniform(Noise::Leaving.seed(entry.seed, position))
                        < (new.logits[at] - old.logits[at]).exp()
                });
                own.into_iter().for_each(|at| new.exclude(at));
                for (now, &before) in new.logits.iter_mut().zip(&old.logits) {
                    *now = log_gain(*now, before);
                }
                own.into_iter().for_each(|at| new.logits[at] = ABSENT);
                let keys = &self.contexts[0].next.keys;
                let seed = Noise::Entry.seed(entry.seed, position);
                while let Some((at, _)) =
                    new.best(keys, seed).filter(|x| x.1 > list.to_beat[position])
                {
                    entered.push(Choice { college: self.places[at], place });
                    place += u32::from(tie.len() == 1);
                    new.logits[at] = ABSENT;
                    new.exclude(at);
                }
                // A college that has moved up is not listed again.
                if stays {
                    entered.push(Choice { college: choice.college, place });
                } else if own.is_some() && entered.iter().all(|x| x.college != choice.college) {
                    left += 1;
                }
                new.advance(self.contexts[0].rows(choice.college).view());
                old.advance(self.contexts[1].rows(choice.college).view());
            }
            place = entered.last().map_or(0, |last| last.place + 1);
        }
        if left > 0 {
            let further = self.further_choices(&list.choices, changed, entry, new).take(left);
            entered.extend(further.zip(place..).map(|(college, place)| Choice { college, place }));
        }
        entered.truncate(weights.longest().max(list.choices.len()));
        entered
    }

    fn further_choices(
        &self,
        list: &[Choice],
        changed: &[CollegeIndex],
        entry: &EntryInput,
        walk: &mut Walk,
    ) -> impl Iterator<Item = CollegeIndex> {
        walk.start(entry.student.scores.len());
        list.iter().for_each(|choice| entry.student.pass(choice.college, walk));
        changed.iter().for_each(|&college| entry.student.exclude(college, walk));
        std::iter::from_fn(move || {
            let (college, _) =
                self.drawer.next(entry.student, entry.offsets[0], entry.seed, walk)?;
            entry.student.pass(college, walk);
            Some(college)
        })
    }
}
