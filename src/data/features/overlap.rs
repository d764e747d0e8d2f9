//! What a student's set or text shares with a college's, as features of the pair.

use serde::{Deserialize, Serialize};

use super::shared_term::{SharedTerm, band, can_be_shared, sizes, terms_of, unshared_digest};
use super::{term_index::TermIndex, term_index::TermSums, vocabulary::Vocabulary};
use crate::input::{TermCounts, text::TermKind};
use crate::kernels::{BANDS, MEASURES, overlap_measures};
use crate::ragged::Ragged;

/// The features of one overlap. The counts by commonness let the model find how much a term's
/// rarity matters.
const NAMES: [&str; MEASURES] = [
    "count",
    "very common terms",
    "common terms",
    "uncommon terms",
    "root of the count",
    "share of the college's",
    "Jaccard",
    "TF-IDF cosine",
];
pub const WIDTH: usize = MEASURES;
/// A word that a larger share of the colleges use is ignored. It hardly tells them apart, and would
/// be most of the work.
const MAX_SHARE: f32 = 0.75;
/// Each measure is scaled so that a student's best match has this value, on average over a sample
/// of [`SCALE_STUDENTS`].
const BEST_MATCH: f32 = 2.0;
const SCALE_STUDENTS: usize = 1000;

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
        let index =
            TermIndex::new(&rule.vocabulary, (0, 1), &encode_terms(rules, &[colleges.to_vec()]));
        let sample = students.iter().step_by(students.len().div_ceil(SCALE_STUDENTS).max(1));
        let (mut scratch, mut sums, mut matched) = (TermSums::default(), [0.0; WIDTH], 0.0);
        for terms in encode_terms(rules, &[sample.copied().collect()]).iter() {
            let best = index.largest_measures(terms, &mut scratch);
            matched += f32::from(best[0] > 0.0);
            sums.iter_mut().zip(best).for_each(|(sum, best)| *sum += best);
        }
        // The bands take the whole count's scale, or one that is seldom shared would get huge
        // values.
        let count = sums[0];
        sums[1..BANDS].fill(count);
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
        NAMES.map(|measure| format!("{ours} shared with {theirs} ({measure})"))
    }

    /// Turns measures into features, or the features' weights into the measures'.
    pub(super) fn scaled(&self, values: [f32; WIDTH]) -> [f32; WIDTH] {
        std::array::from_fn(|at| values[at] * self.scales[at])
    }
}

/// A term's spelling and its weight.
fn entry(rules: &[OverlapRule], term: u32) -> &(String, f32) {
    &rules[term as usize % rules.len()].vocabulary.terms[term as usize / rules.len()]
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

/// The terms that one of the overlaps' features counts for a pair, the weightiest first.
pub fn terms_behind<'a>(
    rules: &'a [OverlapRule],
    feature: usize,
    sides: [&[SharedTerm]; 2],
) -> Vec<&'a str> {
    let mut terms = Vec::from_iter(shared_terms(rules, feature / WIDTH, sides));
    if let measure @ 1..=3 = feature % WIDTH {
        terms.retain(|(_, (_, weight))| band(*weight) == measure - 1);
    }
    terms.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.0.cmp(&b.1.0)));
    terms.into_iter().map(|(_, (spelling, _))| spelling.as_str()).collect()
}

/// What a student and a college share in one overlap: each term's part of their dot product,
/// its spelling and its weight. Each side's terms of one overlap are in order.
fn shared_terms<'a>(
    rules: &'a [OverlapRule],
    overlap: usize,
    [ours, theirs]: [&[SharedTerm]; 2],
) -> impl Iterator<Item = (f32, &'a (String, f32))> {
    let mut theirs = terms_of(theirs, overlap, rules.len()).peekable();
    terms_of(ours, overlap, rules.len()).filter_map(move |&(term, weight)| {
        while theirs.next_if(|other| other.0 < term).is_some() {}
        let other = theirs.next_if(|other| other.0 == term)?;
        Some((weight * other.1, entry(rules, term)))
    })
}

/// The features of one pair: the plain twin of the [`TermIndex`].
pub fn overlap_features(
    rules: &[OverlapRule],
    sides: [&[SharedTerm]; 2],
) -> impl Iterator<Item = f32> {
    rules.iter().enumerate().flat_map(move |(at, rule)| {
        let mut sums = [0.0; BANDS + 4];
        for (product, &(_, weight)) in shared_terms(rules, at, sides) {
            sums[band(weight)] += 1.0;
            sums[BANDS] += product;
        }
        if sums[BANDS] == 0.0 {
            return [0.0; WIDTH];
        }
        let [ours, theirs] = sides.map(|terms| sizes(terms_of(terms, at, rules.len())));
        sums[BANDS + 1..].copy_from_slice(&theirs);
        rule.scaled(overlap_measures(sums, [ours[0], ours[2]]))
    })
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
        let features = |college: usize| {
            Vec::from_iter(overlap_features(&rules, [&ours[0usize], &theirs[college]]))
        };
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
            students in vec("([a-h][;,] ){0,6}", 1..5), colleges in vec("([c-z][;,] ){0,6}", 1..60), seed: u64,
        ) {
            let [students, colleges] = [&students, &colleges].map(|x| Vec::from_iter(x.iter().map(|x| &**x)));
            let rules = [TermKind::Set, TermKind::Words].map(|kind| fitted(kind, &students, &colleges));
            let [ours, theirs] = [students, colleges].map(|x| encode_terms(&rules, &[x.clone(), x]));
            let (weights, slopes) = ([0.5, -1.0, 2.0, 0.1, 3.0, -2.0, 1.0, 0.7], random_matrix(1, theirs.len(), seed));
            for (at, rule) in rules.iter().enumerate() {
                let (index, sums) = (TermIndex::new(&rule.vocabulary, (at, 2), &theirs), &mut TermSums::default());
                for terms in ours.iter() {
                    let plain = theirs.iter().flat_map(|other| overlap_features(&rules, [terms, other]).skip(at * WIDTH).take(WIDTH));
                    let plain = ndarray::Array2::from_shape_vec((theirs.len(), WIDTH), plain.collect()).unwrap();
                    let mut scores = vec![0.0; theirs.len()];
                    index.add_scores(terms, rule.scaled(weights), &mut scores, sums);
                    prop_assert!(scores.iter().zip(plain.dot(&ndarray::aview1(&weights))).all(|(&a, b)| close(a, b, 1e-5)));
                    let gradient = rule.scaled(index.gradient(slopes.as_slice().unwrap(), sums));
                    prop_assert!(gradient.iter().zip(slopes.dot(&plain)).all(|(&a, b)| close(a, b, 1e-4)));
                }
            }
        }
    }
}
