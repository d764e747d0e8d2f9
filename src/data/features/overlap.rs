//! What a student's set or text shares with a college's, as features of the pair.

use serde::{Deserialize, Serialize};

use super::vocabulary::{Vocabulary, length};
use crate::input::{TermCounts, loose_key, text::TermKind};
use crate::{ragged::Ragged, random::named};

/// The features of one overlap. The counts by commonness let the model find how much a term's
/// rarity matters.
const MEASURES: [&str; 8] = [
    "count",
    "very common terms",
    "common terms",
    "uncommon terms",
    "root of the count",
    "share of the college's",
    "Jaccard",
    "TF-IDF cosine",
];
/// The least share of profiles that hold a very common term, a common one and an uncommon one.
const BANDS: [f32; 3] = [0.3, 0.1, 0.03];
pub const WIDTH: usize = MEASURES.len();
/// A word that a larger share of the colleges use is ignored. It hardly tells them apart, and would
/// be most of the work.
const MAX_SHARE: f32 = 0.75;
/// Each measure is scaled so that a student's best match has this value, on average over a sample
/// of [`SCALE_STUDENTS`].
const BEST_MATCH: f32 = 2.0;
const SCALE_STUDENTS: usize = 1000;

/// A term and its weight. The term's number is its code × the number of overlaps + the position of
/// its own overlap.
pub type SharedTerm = (u32, f32);
/// A term that no college has is kept as a digest from this number up. It counts for nothing until
/// a college that is added while serving brings it.
const UNSHARED: u32 = 1 << 31;

pub(super) fn can_be_shared(term: &&SharedTerm) -> bool {
    term.0 < UNSHARED
}

pub(super) fn unshared_digest(term: &str, overlap: usize) -> u32 {
    named(overlap as u64, &loose_key(term.to_owned())) as u32 | UNSHARED
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OverlapRule {
    /// The students' column and the colleges'.
    pub columns: [String; 2],
    /// Every term of the colleges, since no other can be shared.
    pub vocabulary: Vocabulary,
    pub scales: [f32; WIDTH],
}

impl OverlapRule {
    /// Fits the rule. Also returns whether any of the students shares anything.
    pub fn fit(
        columns: [String; 2],
        kind: TermKind,
        [students, colleges]: [&[&str]; 2],
    ) -> (Self, bool) {
        let vocabulary = Vocabulary::new(kind, Vec::new());
        let mut rule = Self { columns, vocabulary, scales: [1.0; WIDTH] };
        rule.learn_terms(students, colleges, 0);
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
        // The bands take the whole count's scale, or one that is seldom shared would get huge
        // values.
        let count = sums[0];
        sums[1..=BANDS.len()].fill(count);
        rule.scales = sums.map(|sum| if sum > 0.0 { BEST_MATCH * matched / sum } else { 1.0 });
        (rule, matched > 0.0)
    }

    /// Adds the terms of `colleges` that are new. Each weighs minus the log of the mean of the two
    /// sides' shares of profiles that hold it. So many `others` of the colleges hold no new term.
    pub fn learn_terms(&mut self, students: &[&str], colleges: &[&str], others: usize) {
        let kind = self.vocabulary.kind;
        let ours = TermCounts::of(kind, students);
        let theirs = TermCounts::of(kind, colleges);
        let weight = |term: &str, holders: usize| {
            let of_colleges = holders as f32 / (theirs.filled + others + 1) as f32;
            let of_students =
                *ours.holders.get(term).unwrap_or(&0) as f32 / (ours.filled + 1) as f32;
            let is_filler = kind == TermKind::Words && of_colleges > MAX_SHARE;
            if is_filler { 0.0 } else { -f32::midpoint(of_colleges, of_students).ln() }
        };
        let new = theirs.common(1).into_iter().filter(|x| self.vocabulary.code(x.0).is_none());
        let new = Vec::from_iter(new.map(|(term, count)| (term.to_owned(), weight(term, count))));
        if !new.is_empty() {
            self.vocabulary = Vocabulary::new(kind, [&self.vocabulary.terms[..], &new].concat());
        }
    }

    pub fn names(&self) -> [String; WIDTH] {
        let [ours, theirs] = &self.columns;
        MEASURES.map(|measure| format!("{ours} shared with {theirs} ({measure})"))
    }

    fn features(&self, shared: Shared, ours: TermsSize, theirs: TermsSize) -> [f32; WIDTH] {
        let Shared { counts, dot } = shared;
        let count: f32 = counts.iter().sum();
        let (share, jaccard) = (count / theirs.count, count / (ours.count + theirs.count - count));
        let cosine = dot / (ours.length * theirs.length);
        let measures =
            [count, counts[0], counts[1], counts[2], count.sqrt(), share, jaccard, cosine];
        std::array::from_fn(|at| measures[at] * self.scales[at])
    }
}

/// Sums over the terms that a student and a college share.
#[derive(Clone, Copy, Default)]
struct Shared {
    /// How many shared terms are in each of the [`BANDS`], and how many are rarer.
    counts: [f32; BANDS.len() + 1],
    /// The dot product of the two TF-IDF vectors.
    dot: f32,
}

#[derive(Clone, Copy)]
struct TermsSize {
    count: f32,
    /// The length of the TF-IDF vector.
    length: f32,
}

impl TermsSize {
    fn of(terms: &[SharedTerm], overlap: usize, overlaps: usize) -> Self {
        let own = || terms_of(terms, overlap, overlaps);
        Self { count: own().count() as f32, length: length(own()) }
    }
}

/// A term's spelling and its weight.
fn entry(rules: &[OverlapRule], term: u32) -> &(String, f32) {
    &rules[term as usize % rules.len()].vocabulary.terms[term as usize / rules.len()]
}

fn band(weight: f32) -> usize {
    let share = (-weight).exp();
    BANDS.iter().take_while(|&&least| share < least).count()
}

/// One side's terms, from its cells for each of `rules`. No lists without a rule.
pub fn encode_terms(rules: &[OverlapRule], cells: &[Vec<&str>]) -> Ragged<SharedTerm> {
    let of_row = |row: usize| {
        rules.iter().zip(cells).zip(0..).flat_map(move |((rule, cells), at)| {
            let terms = rule.vocabulary.read_with(cells[row], |x| Some(unshared_digest(x, at)));
            terms.into_iter().flatten().map(move |term| match can_be_shared(&&term) {
                true => (term.0 * rules.len() as u32 + at as u32, term.1),
                false => term,
            })
        })
    };
    (0..cells.first().map_or(0, Vec::len)).map(of_row).collect()
}

/// The terms that belong to one of `count` overlaps.
pub(super) fn terms_of(
    terms: &[SharedTerm],
    overlap: usize,
    count: usize,
) -> impl Iterator<Item = &SharedTerm> {
    terms.iter().filter(can_be_shared).filter(move |term| term.0 as usize % count == overlap)
}

/// The terms that one of the overlaps' features counts for a pair, the weightiest first.
pub fn terms_behind<'a>(
    rules: &'a [OverlapRule],
    feature: usize,
    sides: [&[SharedTerm]; 2],
) -> Vec<&'a str> {
    let mut terms = shared_terms(rules, feature / WIDTH, sides);
    if let measure @ 1..=3 = feature % WIDTH {
        terms.retain(|(_, (_, weight))| band(*weight) == measure - 1);
    }
    terms.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.0.cmp(&b.1.0)));
    terms.into_iter().map(|(_, (spelling, _))| spelling.as_str()).collect()
}

/// What a student and a college share in one overlap: each term's part of their dot product,
/// its spelling and its weight.
fn shared_terms<'a>(
    rules: &'a [OverlapRule],
    overlap: usize,
    [ours, theirs]: [&[SharedTerm]; 2],
) -> Vec<(f32, &'a (String, f32))> {
    let shared = terms_of(ours, overlap, rules.len()).filter_map(|&(term, weight)| {
        let other = theirs.iter().find(|other| other.0 == term)?;
        Some((weight * other.1, entry(rules, term)))
    });
    shared.collect()
}

/// The features of one pair: the plain twin of [`OverlapIndex::find`].
pub fn overlap_features(rules: &[OverlapRule], sides: [&[SharedTerm]; 2]) -> Vec<f32> {
    let features = rules.iter().enumerate().flat_map(|(at, rule)| {
        let mut shared = Shared::default();
        for (product, &(_, weight)) in shared_terms(rules, at, sides) {
            shared.counts[band(weight)] += 1.0;
            shared.dot += product;
        }
        let [ours, theirs] = sides.map(|terms| TermsSize::of(terms, at, rules.len()));
        if shared.dot > 0.0 { rule.features(shared, ours, theirs) } else { [0.0; WIDTH] }
    });
    features.collect()
}

/// The colleges that hold each term, so that a student meets only those that share something.
pub struct OverlapIndex {
    /// The slots that hold each term, and with what weight. A slot is one overlap of one college.
    holders: Ragged<(u32, f32)>,
    /// The size of each slot's terms.
    sizes: Vec<TermsSize>,
}

pub struct Overlap {
    pub college: usize,
    /// Where its values stand among those of all the overlaps.
    pub start: usize,
    pub values: [f32; WIDTH],
}

#[derive(Default)]
pub struct OverlapScratch {
    /// The sums of each slot, which are all 0 between students.
    sums: Vec<Shared>,
    touched: Vec<u32>,
    pub found: Vec<Overlap>,
}

impl OverlapIndex {
    pub fn new(rules: &[OverlapRule], colleges: &Ragged<SharedTerm>) -> Self {
        let count = rules.len();
        let mut entries = Vec::with_capacity(colleges.items().len());
        for (college, terms) in colleges.iter().enumerate() {
            let slot = |term: u32| (college * count + term as usize % count) as u32;
            entries.extend(
                terms
                    .iter()
                    .filter(can_be_shared)
                    .map(|&(term, weight)| (term, (slot(term), weight))),
            );
        }
        entries.sort_by_key(|entry| entry.0);
        let mut holders = Ragged::default();
        for same in entries.chunk_by(|a, b| a.0 == b.0) {
            (holders.len()..same[0].0 as usize).for_each(|_| holders.push([]));
            holders.push(same.iter().map(|entry| entry.1));
        }
        let sizes = colleges.iter().flat_map(|x| (0..count).map(|at| TermsSize::of(x, at, count)));
        Self { holders, sizes: sizes.collect() }
    }

    /// Leaves in `scratch` every overlap of a student's `terms` that is not empty.
    pub fn find(&self, rules: &[OverlapRule], terms: &[SharedTerm], scratch: &mut OverlapScratch) {
        let (OverlapScratch { sums, touched, found }, count) = (scratch, rules.len());
        sums.resize(self.sizes.len(), Shared::default());
        for &(term, ours) in terms.iter().filter(|term| (term.0 as usize) < self.holders.len()) {
            let band = band(entry(rules, term).1);
            for &(slot, theirs) in &self.holders[term as usize] {
                let shared = &mut sums[slot as usize];
                if shared.dot == 0.0 {
                    touched.push(slot);
                }
                shared.counts[band] += 1.0;
                shared.dot += ours * theirs;
            }
        }
        let ours = Vec::from_iter((0..count).map(|at| TermsSize::of(terms, at, count)));
        found.clear();
        found.extend(touched.drain(..).map(|slot| {
            let (college, at) = ((slot / count as u32) as usize, (slot % count as u32) as usize);
            let shared = std::mem::take(&mut sums[slot as usize]);
            let values = rules[at].features(shared, ours[at], self.sizes[slot as usize]);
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
    fn the_measures_are_as_they_are_named() {
        let (mut students, colleges) =
            (vec!["z"; 19], [vec!["a, b, d, e", "b; c"], vec!["y"; 17]].concat());
        students[..9].fill("a; z");
        students[0] = "a; B; c; z";
        let rules =
            [OverlapRule { scales: [1.0; WIDTH], ..fitted(TermKind::Set, &students, &colleges) }];
        let [ours, theirs] = [students, colleges].map(|cells| encode_terms(&rules, &[cells]));
        let features = |college: usize| overlap_features(&rules, [&ours[0usize], &theirs[college]]);
        // Among 40 profiles, with the one that smooths each side, ten hold a, three b, two c and
        // one d or e.
        let [a, b, c, d] = [10.0, 3.0, 2.0, 1.0].map(|holders: f32| (40.0 / holders).ln().powi(2));
        let cosine = (a + b) / ((a + b + c) * (a + b + 2.0 * d)).sqrt();
        let expected = [2.0, 0.0, 1.0, 1.0, 2f32.sqrt(), 0.5, 0.4, cosine];
        let found = features(0);
        assert!(found.iter().zip(expected).all(|(&x, y)| close(x, y, 1e-5)), "{found:?}");
        assert_eq!(features(2), [0.0; WIDTH]);
        let behind =
            [0, 2, 3].map(|at| terms_behind(&rules, at, [&ours[0usize], &theirs[0usize]]).concat());
        assert_eq!(behind, ["ba", "a", "b"]);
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
