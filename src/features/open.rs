//! The colleges that are open to one student.

use crate::{index::CollegeIndex, kernels::ABSENT};

pub enum Open {
    All(usize),
    /// In order.
    Only(Vec<CollegeIndex>),
}

impl Open {
    pub fn len(&self) -> usize {
        match self {
            Self::All(colleges) => *colleges,
            Self::Only(colleges) => colleges.len(),
        }
    }

    pub fn nth(&self, position: usize) -> CollegeIndex {
        match self {
            Self::All(_) => CollegeIndex(position as u32),
            Self::Only(colleges) => colleges[position],
        }
    }

    /// How many open colleges come before this one.
    pub fn position(&self, college: CollegeIndex) -> usize {
        match self {
            Self::All(_) => college.into(),
            Self::Only(colleges) => colleges.partition_point(|&other| other < college),
        }
    }

    pub fn contains(&self, college: CollegeIndex) -> bool {
        let position = self.position(college);
        position < self.len() && self.nth(position) == college
    }

    /// Sets the score of every other college to [`ABSENT`].
    pub fn close_others(&self, scores: &mut [f32]) {
        if let Self::Only(open) = self {
            let mut next = 0;
            for college in open.iter().map(|&college| college.into()).chain([scores.len()]) {
                scores[next..college].fill(ABSENT);
                next = college + 1;
            }
        }
    }
}
