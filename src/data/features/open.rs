//! The colleges that are open to one student.

use std::{borrow::Cow, sync::Arc};

use crate::index::CollegeIndex;
use crate::kernels::{ABSENT, top_k};

/// If at most one college in this many is open, it pays to work on the open ones alone.
const FEW: usize = 16;

pub fn are_few(open: usize, colleges: usize) -> bool {
    FEW * open <= colleges
}

/// Whether so few colleges are open that it pays to gather them for a group of students.
pub fn are_some(open: usize, colleges: usize) -> bool {
    3 * open <= colleges
}

/// [`top_k`] of a row that is [`ABSENT`] but for the `open` colleges, which are in order.
pub fn top_among(
    row: &[f32],
    open: &[CollegeIndex],
    k: usize,
    best: &mut Vec<(CollegeIndex, f32)>,
) {
    top_k(&Vec::from_iter(open.iter().map(|&college| row[college])), k.min(open.len()), best);
    best.iter_mut().for_each(|entry| entry.0 = open[entry.0]);
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Open {
    All(usize),
    /// The open colleges, in order.
    Only(Vec<CollegeIndex>),
    /// The colleges that many students share, less some of them, which are in order.
    Without(Arc<Open>, Vec<CollegeIndex>),
}

impl Open {
    pub fn len(&self) -> usize {
        match self {
            Self::All(colleges) => *colleges,
            Self::Only(colleges) => colleges.len(),
            Self::Without(all, closed) => all.len() - closed.len(),
        }
    }

    /// The open colleges, if they are few among this many `colleges`.
    pub fn few(&self, colleges: usize) -> Option<&[CollegeIndex]> {
        match self {
            Self::Only(open) if are_few(open.len(), colleges) => Some(open),
            _ => None,
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = CollegeIndex> {
        (0..self.len()).map(|position| self.nth(position))
    }

    /// The open colleges' entries of a `row` that has one for every college.
    pub fn gather<'a, T: Copy>(&self, row: &'a [T]) -> Cow<'a, [T]> {
        match self {
            Self::All(_) => row.into(),
            Self::Only(open) => open.iter().map(|&college| row[college]).collect(),
            Self::Without(..) => self.iter().map(|college| row[college]).collect(),
        }
    }

    #[inline]
    pub fn nth(&self, position: usize) -> CollegeIndex {
        match self {
            Self::All(_) => CollegeIndex(position as u32),
            Self::Only(colleges) => colleges[position],
            Self::Without(all, closed) => {
                let passed = closed
                    .iter()
                    .enumerate()
                    .take_while(|(at, x)| all.position(**x) <= position + at);
                all.nth(position + passed.count())
            }
        }
    }

    /// How many open colleges come before this one.
    #[inline]
    pub fn position(&self, college: CollegeIndex) -> usize {
        match self {
            Self::All(_) => college.into(),
            Self::Only(colleges) => colleges.partition_point(|&other| other < college),
            Self::Without(all, closed) => {
                all.position(college) - closed.partition_point(|&other| other < college)
            }
        }
    }

    /// The position of a college among the open ones, if it is one.
    #[inline]
    pub fn find(&self, college: CollegeIndex) -> Option<usize> {
        let position = self.position(college);
        (position < self.len() && self.nth(position) == college).then_some(position)
    }

    pub fn contains(&self, college: CollegeIndex) -> bool {
        if let Self::Without(all, closed) = self {
            return all.contains(college) && closed.binary_search(&college).is_err();
        }
        self.find(college).is_some()
    }

    /// Sets the score of every other college to [`ABSENT`].
    pub fn close_others(&self, scores: &mut [f32]) {
        if let Self::Without(all, closed) = self {
            all.close_others(scores);
            closed.iter().for_each(|&college| scores[college] = ABSENT);
        } else if let Self::Only(open) = self {
            let mut next = 0;
            for college in open.iter().map(|&college| college.into()).chain([scores.len()]) {
                scores[next..college].fill(ABSENT);
                next = college + 1;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{index::indexes, testing::*};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn shared_colleges_less_some_act_as_a_list_of_the_rest(states in vec(0u8..3, 0..40), is_all: bool) {
            let with = |keep: &dyn Fn(u8) -> bool| -> Vec<CollegeIndex> {
                indexes(states.len()).filter(|&college: &CollegeIndex| keep(states[college])).collect()
            };
            let shared = if is_all { Open::All(states.len()) } else { Open::Only(with(&|x| x > 0)) };
            let fast = Open::Without(Arc::new(shared), with(&|x| x == 1));
            let plain = Open::Only(with(&|x| x == 2 || (is_all && x == 0)));
            let [fast, plain] = [fast, plain].map(|open| {
                let mut scores = vec![1.0; states.len()];
                open.close_others(&mut scores);
                let each = indexes(states.len()).map(|x| (open.position(x), open.contains(x)));
                (Vec::from_iter((0..open.len()).map(|at| open.nth(at))), Vec::from_iter(each), scores)
            });
            prop_assert_eq!(fast, plain);
        }
    }
}
