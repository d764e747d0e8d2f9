//! One student's order of the colleges that are open to them, in each form that it comes in.

use crate::features::{Open, top_among};
use crate::index::CollegeIndex;
use crate::kernels::{ABSENT, Rank, rank_of, top_k};

#[derive(Clone, Copy)]
pub enum Ranking<'a> {
    /// A score for each college, [`ABSENT`] where it is closed.
    Row(&'a [f32]),
    /// A row of scores, and the few colleges that are open. The row's other cells are not read.
    Among(&'a [f32], &'a [CollegeIndex]),
    /// A row that many students share, with the rank of each of its scores.
    Shared(&'a [f32], &'a [Rank]),
    /// The scores of some of this many open colleges. The rest tie below them.
    Given(&'a [(CollegeIndex, f64)], usize),
    /// Every order of this many colleges is equally likely.
    Chance(usize),
}

fn score_of(given: &[(CollegeIndex, f64)], college: CollegeIndex) -> Option<f64> {
    given.iter().find(|entry| entry.0 == college).map(|entry| entry.1)
}

impl<'a> Ranking<'a> {
    /// `row` is [`ABSENT`] but for the `open` colleges.
    pub fn of(row: &'a [f32], open: &'a Open) -> Self {
        open.few(row.len()).map_or(Self::Row(row), |open| Self::Among(row, open))
    }

    pub fn rank_of(self, college: CollegeIndex) -> Rank {
        match self {
            Self::Row(row) => rank_of(row, row[college]),
            Self::Among(row, open) => Rank {
                above: open.iter().filter(|&&other| row[other] > row[college]).count(),
                tied: open.iter().filter(|&&other| row[other] == row[college]).count(),
            },
            Self::Shared(_, ranks) => ranks[college],
            Self::Given(given, open) => match score_of(given, college) {
                Some(score) => Rank {
                    above: given.iter().filter(|other| other.1 > score).count(),
                    tied: given.iter().filter(|other| other.1 == score).count(),
                },
                None => Rank { above: given.len(), tied: open - given.len() },
            },
            Self::Chance(open) => Rank { above: 0, tied: open },
        }
    }

    /// A college's rank once the lower `precedence` wins each tie. One with no score is then
    /// past every cutoff.
    pub fn untied(self, college: CollegeIndex, found: Rank, precedence: &[u32]) -> Rank {
        let precedes = |other: usize| precedence[other] < precedence[college];
        let ahead = match self {
            Self::Chance(_) => return found,
            Self::Row(_) | Self::Shared(..) if found.tied == 1 => 0,
            Self::Row(row) | Self::Shared(row, _) => {
                (0..row.len()).filter(|&j| row[j] == row[college] && precedes(j)).count()
            }
            Self::Among(row, open) => {
                open.iter().filter(|&&j| row[j] == row[college] && precedes(j.into())).count()
            }
            Self::Given(given, _) => match score_of(given, college) {
                Some(own) => given.iter().filter(|x| x.1 == own && precedes(x.0.into())).count(),
                None => return Rank { above: usize::MAX, tied: 1 },
            },
        };
        Rank { above: found.above + ahead, tied: 1 }
    }

    /// Fills `best` with the `k` best colleges that have a score. The earlier wins a tie.
    pub fn top(self, k: usize, best: &mut Vec<(CollegeIndex, f32)>) {
        match self {
            Self::Row(row) | Self::Shared(row, _) => top_k(row, k.min(row.len()), best),
            Self::Given(given, _) => {
                best.clear();
                best.extend(given.iter().map(|&(college, score)| (college, score as f32)));
                best.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
                best.truncate(k);
            }
            Self::Among(row, open) => top_among(row, open, k, best),
            Self::Chance(_) => best.clear(),
        }
    }
}

/// The rank of each score of a row in which no college is closed.
pub fn all_ranks(row: &[f32]) -> Vec<Rank> {
    debug_assert!(!row.contains(&ABSENT));
    let mut sorted = row.to_vec();
    sorted.sort_unstable_by(|a, b| b.total_cmp(a));
    let of = |&score: &f32| {
        let above = sorted.partition_point(|&other| other > score);
        Rank { above, tied: sorted.partition_point(|&other| other >= score) - above }
    };
    row.iter().map(of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::indexes;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_few_open_colleges_rank_as_in_their_whole_row(scores in vec(0u8..5, 1..40)) {
            let stale = Vec::from_iter(scores.iter().map(|&x| f32::from(x)));
            let row = Vec::from_iter(stale.iter().map(|&x| if x == 3.0 { ABSENT } else { x }));
            let open = Vec::from_iter(indexes::<CollegeIndex>(row.len()).filter(|&j| row[j] != ABSENT));
            let precedence = Vec::from_iter((0..row.len() as u32).rev());
            let [among, whole] = [Ranking::Among(&stale, &open), Ranking::Row(&row)].map(|x| {
                let mut best = Vec::new();
                x.top(5, &mut best);
                (best, Vec::from_iter(open.iter().map(|&j| (x.rank_of(j), x.untied(j, x.rank_of(j), &precedence)))))
            });
            prop_assert_eq!(among, whole);
        }

        #[test]
        fn every_form_of_one_order_gives_the_same_ranks(scores in vec(0u8..5, 1..40)) {
            let row: Vec<_> = scores.iter().copied().map(f32::from).collect();
            let given: Vec<_> = (0..).map(CollegeIndex).zip(row.iter().copied().map(f64::from)).filter(|x| x.1 > 0.0).collect();
            let (known, precedence) = (all_ranks(&row), Vec::from_iter((0..row.len() as u32).rev()));
            for ranking in [Ranking::Shared(&row, &known), Ranking::Given(&given, row.len())] {
                for college in indexes::<CollegeIndex>(row.len()) {
                    let plain = Ranking::Row(&row).rank_of(college);
                    prop_assert_eq!(ranking.rank_of(college), plain);
                    let untied = [ranking, Ranking::Row(&row)].map(|x| x.untied(college, plain, &precedence));
                    prop_assert!(untied[0] == untied[1] || row[college] == 0.0);
                }
            }
        }
    }
}
