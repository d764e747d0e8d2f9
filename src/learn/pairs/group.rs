//! All of one student's pairs, held as the colleges and their levels rather than pair by pair.

use rand::seq::index::sample;

use super::options::{PairOptions, Unlisted};
use crate::index::CollegeIndex;
use crate::{cohort::Choice, features::Open, kernels::sigmoid, ragged::Ragged, random::Stream};

/// The level of a place: K for the first, K − 1 for the second, and never below 1.
#[inline]
pub fn level(place: u32, levels: u32) -> u32 {
    levels.saturating_sub(place).max(1)
}

/// 1 − p*, where p* = σ(lₐ − l_b)
#[inline]
pub fn target_complement(level: u32, other_level: u32) -> f32 {
    sigmoid(other_level as f32 - level as f32)
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub college: CollegeIndex,
    pub level: u32,
}

/// Every two entries of different levels make a pair.
#[derive(Debug, Clone, Copy)]
pub struct QueryGroup<'a> {
    /// The colleges, from the highest level down. Level 0 is an unlisted college.
    pub entries: &'a [Entry],
    /// Whether every open college that is not an entry takes part too, at level 0.
    pub implied: bool,
}

impl<'a> QueryGroup<'a> {
    /// The listed entries, then the unlisted ones.
    pub fn parts(self) -> (&'a [Entry], &'a [Entry]) {
        let listed = self.entries.partition_point(|entry| entry.level > 0);
        self.entries.split_at(listed)
    }

    /// Each listed entry, with the entries that it beats.
    pub fn by_winner(self) -> impl Iterator<Item = (Entry, &'a [Entry])> {
        self.parts().0.iter().map(move |&winner| {
            let beaten = self.entries.partition_point(|other| other.level >= winner.level);
            (winner, &self.entries[beaten..])
        })
    }

    /// How many pairs it holds, among `colleges` open colleges.
    pub fn pairs(self, colleges: usize) -> u64 {
        let implied = if self.implied { colleges - self.entries.len() } else { 0 };
        self.by_winner().map(|(_, beaten)| (beaten.len() + implied) as u64).sum()
    }
}

/// The query groups of one shard's students.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct QueryGroups {
    entries: Ragged<Entry>,
    implied: Vec<bool>,
}

impl QueryGroups {
    pub fn len(&self) -> usize {
        self.implied.len()
    }

    pub fn get(&self, student: usize) -> QueryGroup<'_> {
        QueryGroup { entries: &self.entries[student], implied: self.implied[student] }
    }

    pub fn iter(&self) -> impl Iterator<Item = QueryGroup<'_>> {
        (0..self.len()).map(|student| self.get(student))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(self.entries.items())
    }

    pub fn push(&mut self, group: QueryGroup) {
        self.entries.push(group.entries.iter().copied());
        self.implied.push(group.implied);
    }
}

/// Puts entries in the one order that a [`QueryGroup`] has.
pub fn sort_entries(entries: &mut [Entry]) {
    entries.sort_unstable_by_key(|entry| (std::cmp::Reverse(entry.level), entry.college));
}

/// The entries for a list, and whether the unlisted colleges are implied.
pub fn entries_of(
    list: &[Choice],
    open: &Open,
    options: PairOptions,
    stream: &mut Stream,
) -> (Vec<Entry>, bool) {
    let PairOptions { levels, unlisted } = options;
    let entry = |x: &Choice| Entry { college: x.college, level: level(x.place, levels.get()) };
    let mut entries: Vec<_> = list.iter().map(entry).collect();
    let others = if list.is_empty() { 0 } else { open.len() - list.len() };
    let picks = match unlisted {
        Unlisted::Implied => Vec::new(),
        Unlisted::All => (0..others).collect(),
        Unlisted::Sample(size) => {
            sample(stream, others, others.min(size.get() as usize)).into_vec()
        }
    };
    if !picks.is_empty() {
        // The n-th unlisted college comes after every listed one with at most n unlisted before it.
        let mut before: Vec<_> = list.iter().map(|choice| open.position(choice.college)).collect();
        before.sort_unstable();
        before.iter_mut().enumerate().for_each(|(listed, college)| *college -= listed);
        entries.extend(picks.into_iter().map(|n| Entry {
            college: open.nth(n + before.partition_point(|&unlisted| unlisted <= n)),
            level: 0,
        }));
    }
    sort_entries(&mut entries);
    (entries, unlisted == Unlisted::Implied && others > 0)
}

#[cfg(test)]
impl QueryGroups {
    /// Random lists with ties. `long_share` of them may be longer than five.
    pub fn random_among(
        open: impl Iterator<Item = Open>,
        unlisted: Unlisted,
        seed: u64,
        long_share: f64,
    ) -> Self {
        use rand::RngExt;
        let draws = &mut crate::random::stream(seed, "lists", 0);
        let samples = &mut crate::random::stream(seed, "samples", 0);
        let mut groups = Self::default();
        for open in open {
            let longest =
                if draws.random_bool(long_share) { open.len() } else { open.len().min(5) };
            let length = draws.random_range(0..=longest);
            let listed = sample(draws, open.len(), length).into_iter();
            let choice = |nth| Choice { college: open.nth(nth), place: draws.random_range(0..4) };
            let list: Vec<_> = listed.map(choice).collect();
            let options = PairOptions { levels: 5.try_into().unwrap(), unlisted };
            let (entries, implied) = entries_of(&list, &open, options, samples);
            groups.push(QueryGroup { entries: &entries, implied });
        }
        groups
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::index::indexes;
    use crate::testing::*;

    #[test]
    fn levels_fall_from_k_and_stop_at_one() {
        assert_eq!([0, 1, 2, 3, 900].map(|place| level(place, 3)), [3, 2, 1, 1, 1]);
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_form_holds_each_college_at_most_once(colleges in 2usize..12, seed: u64) {
            let forms = [Unlisted::Implied, Unlisted::All, Unlisted::Sample(3.try_into().unwrap())];
            let open = || (0..4).map(|_| Open::All(colleges));
            let [implied, all, sampled] = forms.map(|form| QueryGroups::random_among(open(), form, seed, 0.5));
            for ((implied, all), sampled) in implied.iter().zip(all.iter()).zip(sampled.iter()) {
                prop_assert_eq!(implied.pairs(colleges), all.pairs(colleges));
                let mut held: Vec<_> = all.entries.iter().map(|entry| entry.college).collect();
                held.sort_unstable();
                prop_assert!(held.is_empty() || held.into_iter().eq(indexes::<CollegeIndex>(colleges)));
                prop_assert_eq!(sampled.parts().1.len(), all.parts().1.len().min(3));
                prop_assert!(sampled.entries.iter().all(|entry| all.entries.contains(entry)));
                prop_assert!(sampled.entries.windows(2).all(|two| two[0] != two[1]));
            }
        }
    }
}
