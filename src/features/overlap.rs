//! What a student's set or text shares with a college's, as features of the pair.

use serde::{Deserialize, Serialize};

use super::vocabulary::{Vocabulary, length};
use crate::input::{TermCounts, text::TermKind};
use crate::ragged::Ragged;

/// For a student's vector a and a college's b: a·b, a·b / ‖b‖², their cosine, and its root.
const MEASURES: [&str; 4] = ["amount", "share of the college's", "cosine", "root of the cosine"];
pub const WIDTH: usize = MEASURES.len();
/// A word that more of the colleges use hardly tells them apart, and would be most of the work.
const MAX_SHARE: f32 = 0.75;
/// Each measure is scaled so that a student's best match has this value, on average over so many.
const BEST_MATCH: f32 = 2.0;
const SCALE_STUDENTS: usize = 1000;

/// One of the terms of all the overlaps, as its code × their number + its own overlap's position,
/// and its weight.
pub type SharedTerm = (u32, f32);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OverlapRule {
    /// The students' column and the colleges'.
    pub columns: [String; 2],
    /// Every term of the colleges, since no other can be shared.
    pub vocabulary: Vocabulary,
    pub scales: [f32; WIDTH],
}

impl OverlapRule {
    /// Also returns whether any of the students shares anything.
    pub fn fit(
        columns: [String; 2],
        kind: TermKind,
        [students, colleges]: [&[&str]; 2],
    ) -> (Self, bool) {
        let vocabulary = Vocabulary::new(kind, Vec::new());
        let mut rule = Self { columns, vocabulary, scales: [1.0; WIDTH] };
        rule.learn_terms(students, colleges);
        let rules = std::slice::from_ref(&rule);
        let index = OverlapIndex::new(rules, &encode_terms(rules, &[colleges.to_vec()]));
        let sample = students.iter().step_by(students.len().div_ceil(SCALE_STUDENTS).max(1));
        let (mut scratch, mut sums, mut matched) = (OverlapScratch::default(), [0.0; WIDTH], 0.0);
        for terms in encode_terms(rules, &[sample.copied().collect()]).iter() {
            index.find(rules, terms, &mut scratch);
            matched += f32::from(!scratch.found.is_empty());
            for (at, sum) in sums.iter_mut().enumerate() {
                *sum += scratch.found.iter().map(|x| x.values[at]).fold(0.0, f32::max);
            }
        }
        rule.scales = sums.map(|sum| if sum > 0.0 { BEST_MATCH * matched / sum } else { 1.0 });
        (rule, matched > 0.0)
    }

    /// Adds the terms of `colleges` that are new. A word that either side often uses counts little.
    pub fn learn_terms(&mut self, students: &[&str], colleges: &[&str]) {
        let Vocabulary { kind, mut terms, .. } = self.vocabulary.clone();
        let ours = TermCounts::of(kind, if kind == TermKind::Words { students } else { &[] });
        let theirs = TermCounts::of(kind, colleges);
        let weight = |term: &str, holders: usize| {
            let of_colleges = holders as f32 / (theirs.filled + 1) as f32;
            let of_students =
                *ours.holders.get(term).unwrap_or(&0) as f32 / (ours.filled + 1) as f32;
            match kind {
                TermKind::Set => 1.0,
                TermKind::Words if of_colleges > MAX_SHARE => 0.0,
                TermKind::Words => -f32::midpoint(of_colleges, of_students).ln(),
            }
        };
        let new = theirs.common(1).into_iter().filter(|x| self.vocabulary.code(x.0).is_none());
        terms.extend(new.map(|(term, holders)| (term.to_owned(), weight(term, holders))));
        self.vocabulary = Vocabulary::new(kind, terms);
    }

    pub fn names(&self) -> [String; WIDTH] {
        let [ours, theirs] = &self.columns;
        MEASURES.map(|measure| format!("{ours} shared with {theirs} ({measure})"))
    }

    fn features(&self, dot: f32, ours: f32, theirs: f32) -> [f32; WIDTH] {
        let cosine = dot / (ours * theirs);
        let measures = [dot, dot / (theirs * theirs), cosine, cosine.sqrt()];
        std::array::from_fn(|at| measures[at] * self.scales[at])
    }
}

/// One side's terms, from its cells for each of `rules`. No lists without a rule.
pub fn encode_terms(rules: &[OverlapRule], cells: &[Vec<&str>]) -> Ragged<SharedTerm> {
    let of_row = |row: usize| {
        rules.iter().zip(cells).zip(0..).flat_map(move |((rule, cells), at)| {
            let terms = rule.vocabulary.read(cells[row]).into_iter().flatten();
            terms.map(move |(code, weight)| (code * rules.len() as u32 + at, weight))
        })
    };
    (0..cells.first().map_or(0, Vec::len)).map(of_row).collect()
}

/// The terms that belong to one of `count` overlaps.
fn terms_of(
    terms: &[SharedTerm],
    overlap: usize,
    count: usize,
) -> impl Iterator<Item = &SharedTerm> {
    terms.iter().filter(move |term| term.0 as usize % count == overlap)
}

/// What a student and a college share in one overlap: each term's part of a·b, and its name.
pub fn shared_terms<'a>(
    rules: &'a [OverlapRule],
    overlap: usize,
    [ours, theirs]: [&[SharedTerm]; 2],
) -> Vec<(f32, &'a str)> {
    let shared = terms_of(ours, overlap, rules.len()).filter_map(|&(term, weight)| {
        let other = theirs.iter().find(|other| other.0 == term)?;
        Some((weight * other.1, &*rules[overlap].vocabulary.terms[term as usize / rules.len()].0))
    });
    shared.collect()
}

/// The features of one pair: the plain twin of [`OverlapIndex::find`].
pub fn overlap_features(rules: &[OverlapRule], sides: [&[SharedTerm]; 2]) -> Vec<f32> {
    let features = rules.iter().enumerate().flat_map(|(at, rule)| {
        let dot: f32 = shared_terms(rules, at, sides).iter().map(|term| term.0).sum();
        let [ours, theirs] = sides.map(|terms| length(terms_of(terms, at, rules.len())));
        if dot > 0.0 { rule.features(dot, ours, theirs) } else { [0.0; WIDTH] }
    });
    features.collect()
}

/// The colleges that hold each term, so that a student meets only those that share something.
pub struct OverlapIndex {
    /// For each term, the slots that hold it and with what weight. A slot is one overlap of one college.
    holders: Ragged<(u32, f32)>,
    /// By slot.
    lengths: Vec<f32>,
}

pub struct Overlap {
    pub college: usize,
    /// Where its values stand among those of all the overlaps.
    pub start: usize,
    pub values: [f32; WIDTH],
}

#[derive(Default)]
pub struct OverlapScratch {
    /// By slot; all 0 between students.
    dots: Vec<f32>,
    touched: Vec<u32>,
    pub found: Vec<Overlap>,
}

impl OverlapIndex {
    pub fn new(rules: &[OverlapRule], colleges: &Ragged<SharedTerm>) -> Self {
        let count = rules.len();
        let mut entries = Vec::with_capacity(colleges.items().len());
        for (college, terms) in colleges.iter().enumerate() {
            let slot = |term: u32| (college * count + term as usize % count) as u32;
            entries.extend(terms.iter().map(|&(term, weight)| (term, (slot(term), weight))));
        }
        entries.sort_by_key(|entry| entry.0);
        let mut holders = Ragged::default();
        for same in entries.chunk_by(|a, b| a.0 == b.0) {
            (holders.len()..same[0].0 as usize).for_each(|_| holders.push([]));
            holders.push(same.iter().map(|entry| entry.1));
        }
        let lengths =
            colleges.iter().flat_map(|x| (0..count).map(|at| length(terms_of(x, at, count))));
        Self { holders, lengths: lengths.collect() }
    }

    /// Leaves in `scratch` every overlap of a student's `terms` that is not empty.
    pub fn find(&self, rules: &[OverlapRule], terms: &[SharedTerm], scratch: &mut OverlapScratch) {
        let (OverlapScratch { dots, touched, found }, count) = (scratch, rules.len());
        dots.resize(self.lengths.len(), 0.0);
        for &(term, ours) in terms.iter().filter(|term| (term.0 as usize) < self.holders.len()) {
            for &(slot, theirs) in &self.holders[term as usize] {
                touched.extend((dots[slot as usize] == 0.0).then_some(slot));
                dots[slot as usize] += ours * theirs;
            }
        }
        let ours = Vec::from_iter((0..count).map(|at| length(terms_of(terms, at, count))));
        found.clear();
        found.extend(touched.drain(..).map(|slot| {
            let (college, at) = ((slot / count as u32) as usize, (slot % count as u32) as usize);
            let dot = std::mem::take(&mut dots[slot as usize]);
            let values = rules[at].features(dot, ours[at], self.lengths[slot as usize]);
            Overlap { college, start: at * WIDTH, values }
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn fitted(kind: TermKind, students: &[&str], colleges: &[&str]) -> OverlapRule {
        OverlapRule::fit(Default::default(), kind, [students, colleges]).0
    }

    #[test]
    fn the_measures_are_the_count_the_share_and_the_cosine() {
        let (students, colleges) = (vec!["a; B; c; z"], vec!["a, b, d, e", "c", "d"]);
        let rules = [fitted(TermKind::Set, &students, &colleges)];
        let [ours, theirs] = [students, colleges].map(|cells| encode_terms(&rules, &[cells]));
        let features = |college: usize| overlap_features(&rules, [&ours[0usize], &theirs[college]]);
        // The best of each measure is 2: two items, all of the second college's, a cosine of 1 / √3.
        for (college, expected) in
            [[2.0, 1.0, 2.0, 2.0], [1.0, 2.0, 2.0, 2.0], [0.0; 4]].iter().enumerate()
        {
            assert!(features(college).iter().zip(expected).all(|(&a, &b)| close(a, b, 1e-5)));
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_index_finds_what_each_pair_shares(
            students in vec("([a-h][;,] ){0,6}", 1..5), colleges in vec("([c-k][;,] ){0,6}", 1..9),
        ) {
            let [students, colleges] = [&students, &colleges].map(|x| Vec::from_iter(x.iter().map(|x| &**x)));
            let rules = [TermKind::Set, TermKind::Words].map(|kind| fitted(kind, &students, &colleges));
            let [ours, theirs] = [students, colleges].map(|x| encode_terms(&rules, &[x.clone(), x]));
            let (index, mut scratch) = (OverlapIndex::new(&rules, &theirs), OverlapScratch::default());
            for terms in ours.iter() {
                index.find(&rules, terms, &mut scratch);
                let mut fast = vec![vec![0.0; 2 * WIDTH]; theirs.len()];
                scratch.found.iter().for_each(|x| fast[x.college][x.start..][..WIDTH].copy_from_slice(&x.values));
                let plain = theirs.iter().map(|other| overlap_features(&rules, [terms, other]));
                prop_assert_eq!(fast, Vec::from_iter(plain));
            }
        }
    }
}
