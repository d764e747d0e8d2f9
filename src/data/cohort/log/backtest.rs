//! Turns each horizon of a log into students with a history and a list, as a cohort has them.

use arrow::array::ArrayRef;

use super::clock::{HORIZON_SAMPLE, Horizon};
use super::everyone::Everyone;
use crate::cohort::choice::{Choice, Lists};
use crate::cohort::split::{SHARD_STUDENTS, Split};
use crate::features::{CollegeSet, Encoded};
use crate::history::{LogEvent, outcomes, until};
use crate::store::columns::take;
use crate::{ragged::Ragged, random::derived};

const VALIDATION_SAMPLE: usize = 6000;
/// The least length of history in each slice, and the slice's name.
const HISTORY_SLICES: [(usize, &str); 5] =
    [(20, ">= 20"), (5, "5 to < 20"), (2, "2 to < 5"), (1, "1"), (0, "0")];

/// One shard of a horizon: students as they were at some time, and what they chose next.
pub struct Examples {
    /// Where each student stands in the latest period's shards, end to end.
    pub positions: Vec<usize>,
    pub ids: ArrayRef,
    pub students: Encoded,
    pub lists: Lists,
}

pub struct Horizons<'a> {
    pub everyone: &'a Everyone,
    pub colleges: &'a CollegeSet,
}

impl Horizons<'_> {
    /// The students who choose something in the horizon, as they were at its cut. Only the test has
    /// all of them, and the others a sample.
    pub fn at_cut(&self, horizon: Horizon) -> Vec<Examples> {
        let most = match horizon.split {
            Split::Train => HORIZON_SAMPLE,
            Split::Validation => VALIDATION_SAMPLE,
            Split::Test => usize::MAX,
        };
        self.examples(horizon, most, |_, own| own.iter().any(LogEvent::is_choice).then_some(0))
    }

    /// A sample of the students who choose twice in the horizon, as they were between two events.
    /// They teach the model to use events that are newer than its counts, as a request's are.
    pub fn within(&self, horizon: Horizon) -> Vec<Examples> {
        self.examples(horizon, HORIZON_SAMPLE / 2, |draw, own| {
            let last = own.iter().rposition(LogEvent::is_choice).filter(|&last| last > 0)?;
            // Half of them have had one event, since most visits are short.
            Some(if draw.is_multiple_of(2) { 1 } else { 1 + (draw / 2) as usize % last })
        })
    }

    /// `shown` is given a random number and a student's events in the horizon. It says how many of
    /// these are part of their history, or `None` to leave the student out.
    fn examples(
        &self,
        horizon: Horizon,
        most: usize,
        shown: impl Fn(u64, &[LogEvent]) -> Option<usize>,
    ) -> Vec<Examples> {
        let Everyone { students: all, hashes, .. } = self.everyone;
        let members = (0..all.len()).filter_map(|student| {
            let draw = derived(hashes[student] ^ horizon.cut.to_bits(), 0);
            let known = until(&all.events[student], horizon.cut).len();
            Some((draw, student, known + shown(draw, horizon.of(&all.events[student]))?))
        });
        let mut members = Vec::from_iter(members);
        members.sort_unstable();
        members.truncate(most);
        let shards = members.chunks(SHARD_STUDENTS).map(|members| {
            let rows = Vec::from_iter(members.iter().map(|member| member.1));
            let mut students = all.select(&rows);
            let histories =
                members.iter().map(|&(_, row, known)| all.events[row][..known].to_vec());
            students.set_events(Ragged::from_iter(histories), horizon.cut);
            let lists = members.iter().enumerate().map(|(student, &(_, row, known))| {
                let open = self.colleges.open(&students, student);
                let mut next = outcomes(&until(&all.events[row], horizon.end)[known..]);
                next.retain(|event| event.is_choice() && open.contains(event.college));
                list_of(next)
            });
            let lists = Lists::from_iter(lists);
            let kept =
                Vec::from_iter((0..rows.len()).filter(|&student| !lists[student].is_empty()));
            Examples {
                positions: kept.iter().map(|&x| self.everyone.positions[rows[x]]).collect(),
                ids: take(&self.everyone.ids, Vec::from_iter(kept.iter().map(|&x| rows[x] as u32))),
                students: students.select(&kept),
                lists: lists.select(kept),
            }
        });
        shards.filter(|shard| !shard.positions.is_empty()).collect()
    }
}

/// Levels give order only: equal levels tie.
fn list_of(mut choices: Vec<LogEvent>) -> Vec<Choice> {
    choices.sort_unstable_by(|a, b| b.level.total_cmp(&a.level).then(a.college.cmp(&b.college)));
    let ties = (0..).zip(choices.chunk_by(|a, b| a.level == b.level));
    ties.flat_map(|(place, tie)| tie.iter().map(move |x| Choice { college: x.college, place }))
        .collect()
}

impl Examples {
    /// The slices that a log adds: how many colleges each student had met, and how many of their
    /// next choices nobody had chosen yet. `popularity` is as it was at the cut. A student may be in
    /// both held-out splits, so the split is a column too.
    pub fn slices(
        &self,
        split: Split,
        popularity: &[f32],
    ) -> [(&'static str, Vec<&'static str>); 3] {
        let length = |events: &[LogEvent]| {
            let length = outcomes(events).len();
            HISTORY_SLICES.iter().find(|slice| length >= slice.0).expect("the last takes all").1
        };
        let new =
            |list: &[Choice]| match list.iter().filter(|x| popularity[x.college] == 0.0).count() {
                0 => "none",
                count if count < list.len() => "some",
                _ => "all",
            };
        [
            ("split", vec![split.name(); self.lists.len()]),
            ("history_length", self.students.events.iter().map(length).collect()),
            ("new_college", self.lists.iter().map(new).collect()),
        ]
    }
}
