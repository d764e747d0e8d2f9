//! One student's order of the colleges that are open to them, in each form that it comes in.

use crate::index::CollegeIndex;
use crate::kernels::{ABSENT, Rank, rank_of, top_k};

#[derive(Clone, Copy)]
pub enum Ranking<'a> {
    /// A score for each college, [`ABSENT`] where it is closed.
    Row(&'a [f32]),
    /// A row that many students share, with the rank of each of its scores.
    Shared(&'a [f32], &'a [Rank]),
    /// The scores of some of this many open colleges. The rest tie below them.
    Given(&'a [(CollegeIndex, f64)], usize),
    /// Every order of this many is as likely.
    Chance(usize),
}

fn score_of(given: &[(CollegeIndex, f64)], college: CollegeIndex) -> Option<f64> {
    given.iter().find(|entry| entry.0 == college).map(|entry| entry.1)
}

impl Ranking<'_> {
    pub fn rank_of(self, college: CollegeIndex) -> Rank {
        match self {
            Self::Row(row) => rank_of(row, row[college]),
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
