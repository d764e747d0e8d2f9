//! What it means that a table of priorities has no row for a pair.
//!
//! A table may name only those who come first, such as siblings, and then everyone else comes last.
//! But an office usually scores just the applications that it received. A pair that nobody listed
//! then has a priority too, which the table does not know.

use crate::applicants::Applicants;
use crate::{cohort::GivenScores, index::CollegeIndex};

/// A table with more different scores than this grades students, and does not just favour a few.
const MAX_TIERS: usize = 10;
/// A table in which this share of the rows are stated choices is one of applications. The rest may
/// be choices that were closed or withdrawn.
const APPLICATION_SHARE: f64 = 0.75;

/// A single college counts as having scored only its applicants if it has a row for this share of
/// them, and for at least `COLLEGE_ROWS`.
const COLLEGE_SHARE: f64 = 0.9;
const COLLEGE_ROWS: f64 = 5.0;

/// How many pairs have a score, are stated choices, or both, among the students who have a list.
#[derive(Clone, Copy, Default, derive_more::Add, derive_more::Sum)]
struct StatedCounts {
    scored: f64,
    stated: f64,
    both: f64,
}

impl StatedCounts {
    fn are_of_applications(self) -> bool {
        self.both > 0.0 && self.both >= APPLICATION_SHARE * self.scored
    }
}

#[derive(Default)]
pub struct Coverage {
    /// Whether each college has scored only its own applicants.
    of_applications: Vec<bool>,
    /// The share of a student's choices that should have a row; 0 in a table that favours a few.
    expected_share: f64,
}

impl Coverage {
    /// Each student's scores in `table` must be in order of college.
    pub fn of(
        table: &GivenScores,
        students: &Applicants,
        colleges: usize,
        refuses_unranked: bool,
    ) -> Self {
        let mut counts = vec![StatedCounts::default(); colleges];
        for (scores, list) in table.iter().zip(students.stated.iter()).filter(|x| !x.1.is_empty()) {
            scores.iter().for_each(|score| counts[score.0].scored += 1.0);
            for choice in list {
                let has_row = scores.binary_search_by_key(&choice.college, |x| x.0).is_ok();
                counts[choice.college].stated += 1.0;
                counts[choice.college].both += f64::from(has_row);
            }
        }
        let mut seen = foldhash::HashSet::default();
        let scores =
            table.items().iter().filter(|x| seen.insert(x.1.to_bits())).take(MAX_TIERS + 1).count();
        // A table in which all scores are equal only says who comes first.
        if scores < 2 && !refuses_unranked {
            return Self::default();
        }
        let all: StatedCounts = counts.iter().copied().sum();
        let share = if all.stated > 0.0 { all.both / all.stated } else { 1.0 };
        let is_of_all = scores > MAX_TIERS || all.stated > 0.0 && share >= 0.5;
        let everywhere = (is_of_all || refuses_unranked) && all.are_of_applications();
        let by_itself = |x: &StatedCounts| {
            x.are_of_applications() && x.both >= COLLEGE_ROWS.max(COLLEGE_SHARE * x.stated)
        };
        let expects_rows = is_of_all && (all.stated > 0.0 || !refuses_unranked);
        Self {
            of_applications: counts.iter().map(|x| everywhere || by_itself(x)).collect(),
            expected_share: if expects_rows { share } else { 0.0 },
        }
    }

    /// Whether the college has scored only its applicants. A missing row for anyone else then means
    /// that their priority is unknown.
    pub fn is_of_applications(&self, college: CollegeIndex) -> bool {
        self.of_applications.get(usize::from(college)) == Some(&true)
    }

    pub fn has_unknown_pairs(&self) -> bool {
        self.of_applications.contains(&true)
    }

    /// Whether the `drawn` choices have at least half as many rows as the stated choices suggest.
    pub fn is_enough(&self, drawn: usize, lacking: usize) -> bool {
        2.0 * (drawn - lacking) as f64 >= self.expected_share * drawn as f64
    }
}
