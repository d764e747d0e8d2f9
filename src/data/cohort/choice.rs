//! A student's list of choices, and their answers of yes or no.

use crate::history::{LogEvent, outcomes};
use crate::{features::OpenGroup, index::CollegeIndex, ragged::Ragged, random::named};

/// One college on a student's list.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Choice {
    pub college: CollegeIndex,
    /// 0 for the first choice. Ties share a place, and no place is skipped.
    pub place: u32,
}

/// Each list runs from the best place down.
pub type Lists = Ragged<Choice>;

/// The colleges that each student has declined, in order.
pub type Declined = Ragged<CollegeIndex>;

/// A college, and whether the student said yes to it.
pub type Verdict = (CollegeIndex, bool);

/// The verdicts of a student who has a list, and has `declined` other colleges.
pub fn verdicts_of_list(list: &[Choice], declined: &[CollegeIndex]) -> Vec<Verdict> {
    let chosen = list.iter().map(|choice| (choice.college, true));
    chosen.chain(declined.iter().map(|&college| (college, false))).collect()
}

/// The verdicts in some of a student's events.
pub fn verdicts_of_events(events: &[LogEvent]) -> Vec<Verdict> {
    outcomes(events).iter().map(|event| (event.college, event.is_choice())).collect()
}

/// The choices in first place, and the rest.
pub fn split_first_place(list: &[Choice]) -> (&[Choice], &[Choice]) {
    list.split_at(list.partition_point(|choice| choice.place == 0))
}

/// Puts each tie in an order that follows from a student's `ticket` and the colleges' `ids`.
pub fn break_ties(list: &mut [Choice], ids: &[String], ticket: u64) {
    for tie in list.chunk_by_mut(|a, b| a.place == b.place) {
        tie.sort_by_cached_key(|choice| named(ticket, &ids[choice.college]));
    }
}

/// The choices of a list that are kept, with their places renumbered so that none is skipped.
pub fn retain_choices(list: &[Choice], is_kept: impl Fn(CollegeIndex) -> bool) -> Vec<Choice> {
    let mut kept: Vec<_> = list.iter().copied().filter(|choice| is_kept(choice.college)).collect();
    for (place, tie) in (0..).zip(kept.chunk_by_mut(|a, b| a.place == b.place)) {
        tie.iter_mut().for_each(|choice| choice.place = place);
    }
    kept
}

/// The choices of a `stated` list that its `open` part lacks. The place of each is the first open
/// place that is worse than its own.
pub(super) fn closed_choices(stated: &[Choice], open: &[Choice]) -> Vec<Choice> {
    let (mut closed, mut open, mut place) = (Vec::new(), open.iter().peekable(), 0);
    for tie in stated.chunk_by(|a, b| a.place == b.place) {
        let start = closed.len();
        for choice in tie {
            match open.next_if(|kept| kept.college == choice.college) {
                Some(kept) => place = kept.place + 1,
                None => closed.push(*choice),
            }
        }
        closed[start..].iter_mut().for_each(|choice| choice.place = place);
    }
    closed
}

/// A list with each college replaced by its position in another period, which `at` gives. A college
/// that has no position there is left out.
pub fn carried(list: &[Choice], at: &[Option<CollegeIndex>]) -> impl Iterator<Item = Choice> {
    list.iter().filter_map(|x| Some(Choice { college: at[x.college]?, place: x.place }))
}

/// The lists of a group's students, with each college as its position among the group's.
pub fn lists_among(lists: &Lists, group: &OpenGroup) -> Lists {
    let placed = |x: &Choice| Choice {
        college: CollegeIndex(group.colleges.position(x.college) as u32),
        ..*x
    };
    group.students.iter().map(|&student| lists[student].iter().map(placed)).collect()
}
