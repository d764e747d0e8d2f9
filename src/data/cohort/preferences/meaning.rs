//! The signs that some of a table's rows are not choices at all. `init` sets the keys for them, and
//! a run stops without them.

use std::collections::BTreeSet;

/// A column with more negative values than this holds a scale, and they are not marks.
const MAX_MARKS: usize = 3;
/// Ranks of which fewer than this share are whole numbers are measurements, and hold no marks.
const WHOLE_SHARE: f64 = 0.5;

/// Whether a rank is 99, 999 or the like, which people write for "not ranked" so that it sorts
/// last.
fn is_all_nines(rank: f64) -> bool {
    rank >= 99.0 && (2..16).any(|digits| rank + 1.0 == 10f64.powi(digits))
}

#[derive(Debug, PartialEq)]
pub enum Meaning {
    /// 1 for chosen, and 0 for not.
    Flags,
    /// Ranks that stand for "not ranked".
    NotRanked(Vec<f64>),
    /// Scores that are dislikes, and the least score above 0.
    Dislikes(f64),
}

impl Meaning {
    /// Whether a rank might be a mark. If no rank of a column might, the column needs no judging.
    pub fn could_be_mark(rank: f64) -> bool {
        rank <= 0.0 || is_all_nines(rank)
    }

    /// Judges the ranks on each list, which are in the column `name`. NaN is no rank.
    pub fn of(lists: impl Iterator<Item = Vec<f64>>, name: &str, high_first: bool) -> Option<Self> {
        let finite = |mut list: Vec<f64>| {
            list.retain(|rank| rank.is_finite());
            list.sort_unstable_by(f64::total_cmp);
            Some(list).filter(|list| !list.is_empty())
        };
        let lists = Vec::from_iter(lists.filter_map(finite));
        let all = || lists.iter().flatten();
        let whole = || all().filter(|rank| rank.fract() == 0.0);
        if (whole().count() as f64) < WHOLE_SHARE * all().count() as f64 {
            return None;
        }
        let values = Vec::from_iter(BTreeSet::from_iter(whole().map(|&rank| rank as i64)));
        values.last().filter(|&&value| value > 0)?;
        let share = |holds: &dyn Fn(&[f64]) -> bool| {
            lists.iter().filter(|list| holds(list)).count() as f64 / lists.len() as f64
        };
        let has_tie = |list: &[f64], among: fn(f64) -> bool| {
            list.windows(2).any(|x| x[0] == x[1] && among(x[0]))
        };
        let zeros_tie = share(&|list| has_tie(list, |rank| rank == 0.0)) > 0.2;
        // Ranks that count from 0 give every list a 0.
        let some_lack_zero = share(&|list| list.contains(&0.0)) < 0.9;
        if values == [0, 1] && whole().count() == all().count() {
            // One 0 and one 1 a student may be either, so the name decides.
            let words = ["rank", "position", "order", "priority", "place"];
            let is_rank = words.iter().any(|x| name.to_lowercase().contains(x));
            return (high_first || zeros_tie || some_lack_zero || !is_rank).then_some(Self::Flags);
        } else if high_first {
            let zeros = all().filter(|&&score| score == 0.0).count();
            return (values[0] < 0 || 2 * zeros > all().count()).then(|| {
                Self::Dislikes(all().copied().filter(|&x| x > 0.0).fold(f64::MAX, f64::min))
            });
        }
        let mut marks = Vec::from_iter(values.iter().copied().filter(|&value| value < 0));
        if marks.len() > MAX_MARKS {
            return None;
        }
        // In tiers that count from 0, the first is about as large as the next, and ties as often.
        let count = |rank: f64| all().filter(|&&other| other == rank).count();
        let is_tier = 2.0 * share(&|list| has_tie(list, |rank| rank > 0.0))
            > share(&|list| has_tie(list, |rank| rank == 0.0))
            && count(0.0) < 2 * count(1.0);
        if values.contains(&0) && (some_lack_zero || zeros_tie && !is_tier) {
            marks.push(0);
        }
        if let [.., below, top] = values[..]
            && is_all_nines(top as f64)
            && 2 * below < top
        {
            marks.push(top);
        }
        (!marks.is_empty())
            .then(|| Self::NotRanked(marks.into_iter().map(|mark| mark as f64).collect()))
    }

    /// Judges each college's ranks or scores of its students. A wrong reading costs a seat here, so
    /// a rank of 0 or less that several students share is always in doubt. `is_last_safe` says that
    /// unranked students come last, so that a mark which sorts last does no harm.
    pub fn of_priorities(
        lists: Vec<Vec<f64>>,
        high_first: bool,
        is_last_safe: bool,
    ) -> Option<Self> {
        let all = || lists.iter().flatten().copied();
        let is_shared =
            |value: f64| lists.iter().any(|x| x.iter().filter(|&&x| x == value).count() > 1);
        let (least, most) = (all().reduce(f64::min)?, all().reduce(f64::max)?);
        let is_low_mark = least <= 0.0
            && least < most
            && least.fract() == 0.0
            && match high_first {
                // The lowest score is a mark if it is far commoner than the next, or far below all
                // others.
                true => {
                    let next = all().filter(|&x| x > least).fold(most, f64::min);
                    let count = |value: f64| all().filter(|&x| x == value).count();
                    !is_last_safe
                        && is_shared(least)
                        && (count(least) > 3 * count(next) || next - least > most - next)
                }
                // Ranks that count from 0 have one 0 at each college, or one in the whole table.
                false => {
                    let is_everywhere = lists.iter().all(|list| list.contains(&0.0));
                    let counts_from_zero =
                        least == 0.0 && (is_everywhere || all().filter(|&x| x == 0.0).count() == 1);
                    is_shared(least) || !counts_from_zero && all().all(|x| x.fract() == 0.0)
                }
            };
        let is_far_last = is_all_nines(most) && all().all(|x| x == most || 2.0 * x < most);
        let is_top_mark = !high_first && !is_last_safe && least < most && is_far_last;
        let marks = [is_low_mark.then_some(least), is_top_mark.then_some(most)];
        let marks = Vec::from_iter(marks.into_iter().flatten());
        (!marks.is_empty()).then_some(Self::NotRanked(marks))
    }

    /// What is wrong, and the keys under `section` that settle it either way.
    pub fn problem(&self, section: &str) -> String {
        let problem = match self {
            Self::Flags => format!(
                "holds only 0 and 1, or false and true; if 1 means chosen, set \
                 `{section}.high_first = true` and `{section}.least = 1`"
            ),
            Self::NotRanked(marks) => {
                let marks = Vec::from_iter(marks.iter().map(f64::to_string)).join(", ");
                format!(
                    "holds {marks}, which may mean \"not ranked\"; if it does, set \
                     `{section}.not_chosen = [{marks}]`"
                )
            }
            Self::Dislikes(least) => format!(
                "holds scores of 0 or less, which would count as choices, above every college \
                 that has no row; if they are dislikes, set `{section}.least = {least}`"
            ),
        };
        format!(
            "{problem}, and if every value has its place in the order, `{section}.not_chosen = []`"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of<T: Copy + Into<f64>>(lists: &[&[T]], high_first: bool) -> Option<Meaning> {
        let lists = lists.iter().map(|list| list.iter().map(|&x| x.into()).collect());
        Meaning::of(lists, "rank", high_first)
    }

    #[test]
    fn ranks_that_count_from_zero_are_ranks() {
        assert_eq!(of(&[&[0, 1, 2], &[0, 1]], false), None);
        assert_eq!(of(&[&[0, 1], &[0]], false), None);
        assert_eq!(of(&[&[0, 0, 1, 1, 2], &[0, 0, 1, 2, 2]], false), None);
        assert_eq!(of(&[&[5, 3, 0], &[4, 1]], true), None);
    }

    #[test]
    fn flags_marks_and_dislikes_are_told_apart() {
        let pairs = [vec![0.0, 1.0], vec![1.0, 0.0]];
        assert_eq!(Meaning::of(pairs.into_iter(), "choice", false), Some(Meaning::Flags));
        assert_eq!(of(&[&[0, 0, 1], &[0, 1, 0]], false), Some(Meaning::Flags));
        let marks = |marks: &[f64]| Some(Meaning::NotRanked(marks.to_vec()));
        assert_eq!(of(&[&[1, 2, 0, 0], &[1, -99, 2]], false), marks(&[-99.0, 0.0]));
        assert_eq!(of(&[&[1, 1, 0, 0, 0, 0], &[1, 2, 0, 0, 0, 0]], false), marks(&[0.0]));
        let (halves, whole) = ([1.5, 1.5, 0.0, 0.0], [1.0, 2.0, 0.0, 0.0]);
        assert_eq!(of(&[&halves, &whole, &whole], false), marks(&[0.0]));
        assert_eq!(of(&[&[1, 2, 999]], false), marks(&[999.0]));
        assert_eq!(of(&[&[5, 2, -5]], true), Some(Meaning::Dislikes(2.0)));
    }
}
