//! The signs that some of a table's rows are not choices at all. `init` sets the keys for them, and
//! a run warns.

use std::collections::BTreeSet;

/// Lists enough to show what the ranks mean.
const SAMPLE_LISTS: usize = 10_000;
/// More values than this below zero are a scale, and no marks.
const MAX_MARKS: usize = 3;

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
    /// From each student's ranks, in the column `name`. NaN is no rank.
    pub fn of(lists: impl Iterator<Item = Vec<f64>>, name: &str, high_first: bool) -> Option<Self> {
        let finite = |mut list: Vec<f64>| {
            list.retain(|rank| rank.is_finite());
            list.sort_unstable_by(f64::total_cmp);
            Some(list).filter(|list| !list.is_empty())
        };
        let lists = Vec::from_iter(lists.filter_map(finite).take(SAMPLE_LISTS));
        let all = || lists.iter().flatten();
        if all().any(|rank| rank.fract() != 0.0) {
            return None;
        }
        let values = Vec::from_iter(BTreeSet::from_iter(all().map(|&rank| rank as i64)));
        let least_above = *values.iter().find(|&&value| value > 0)?;
        let share = |holds: &dyn Fn(&[f64]) -> bool| {
            lists.iter().filter(|list| holds(list)).count() as f64 / lists.len() as f64
        };
        let has_tie = |list: &[f64], among: fn(f64) -> bool| {
            list.windows(2).any(|x| x[0] == x[1] && among(x[0]))
        };
        let zeros_tie = share(&|list| has_tie(list, |rank| rank == 0.0)) > 0.2;
        // Ranks that count from 0 give every list a 0.
        let some_lack_zero = share(&|list| list.contains(&0.0)) < 0.9;
        if values == [0, 1] {
            // One 0 and one 1 a student may be either, so the name decides.
            let is_rank = ["rank", "position", "order", "priority", "place"]
                .iter()
                .any(|x| name.to_lowercase().contains(x));
            return (high_first || zeros_tie || some_lack_zero || !is_rank).then_some(Self::Flags);
        } else if high_first {
            let zeros = all().filter(|&&score| score == 0.0).count();
            return (values[0] < 0 || 2 * zeros > all().count())
                .then_some(Self::Dislikes(least_above as f64));
        }
        let mut marks = Vec::from_iter(values.iter().copied().filter(|&value| value < 0));
        if marks.len() > MAX_MARKS {
            return None;
        }
        let others_are_strict = share(&|list| has_tie(list, |rank| rank > 0.0)) < 0.05;
        if values.contains(&0) && (some_lack_zero || zeros_tie && others_are_strict) {
            marks.push(0);
        }
        if let [.., below, top @ (99 | 999 | 9999)] = values[..]
            && 2 * below < top
        {
            marks.push(top);
        }
        (!marks.is_empty())
            .then(|| Self::NotRanked(marks.into_iter().map(|mark| mark as f64).collect()))
    }

    /// What is wrong, and the keys that put it right.
    pub fn warning(&self) -> String {
        match self {
            Self::Flags => "holds only 0 and 1, or false and true, and the rows with 0 count as \
             choices too; if 1 means chosen, set \
                `preferences.high_first = true` and `preferences.least = 1`"
                .to_owned(),
            Self::NotRanked(marks) => {
                let marks = Vec::from_iter(marks.iter().map(f64::to_string)).join(", ");
                format!(
                    "takes {marks} for a rank like any other; if that means \"not ranked\", \
                 set `preferences.not_chosen = [{marks}]`"
                )
            }
            Self::Dislikes(least) => format!(
                "holds scores of 0 or less, which count as choices, above every college that \
                 has no row; \
                 if they are not, set `preferences.least = {least}`"
            ),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn of(lists: &[&[i32]], high_first: bool) -> Option<Meaning> {
        Meaning::of(
            lists.iter().map(|list| list.iter().map(|&x| x.into()).collect()),
            "rank",
            high_first,
        )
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
        assert_eq!(
            of(&[&[1, 2, 0, 0], &[1, -99, 2]], false),
            Some(Meaning::NotRanked(vec![-99.0, 0.0]))
        );
        assert_eq!(of(&[&[1, 2, 999]], false), Some(Meaning::NotRanked(vec![999.0])));
        assert_eq!(of(&[&[5, 2, -5]], true), Some(Meaning::Dislikes(2.0)));
    }
}
