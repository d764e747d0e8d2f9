//! A column of sets or of text: one feature for each term that is common enough to learn from.

use serde::{Deserialize, Serialize};

use super::category::MAX_VALUES;
use super::vocabulary::{Vocabulary, length};
use crate::input::{TermCounts, text::TermKind};

/// How many words are features. Each needs a weight for every feature of the other side. Rarer
/// words still count in an overlap.
const MAX_WORDS: usize = 1000;
/// However many items a set has, its vector is at most this many times as long as a typical set's.
const LONGEST: f32 = 2.0;
/// The share of cells with no known term is measured on this many.
const SAMPLE_CELLS: usize = 1000;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TermRule {
    pub vocabulary: Vocabulary,
    /// The mean number of known terms in a cell that is filled.
    pub typical: f32,
    /// Whether a cell with no term is a feature.
    pub missing: bool,
    /// The share of other rows of the training table that would hold no known term.
    pub unknown_share: Option<f32>,
}

impl TermRule {
    /// Fits the rule. The error is why the column is of no use.
    pub fn fit(kind: TermKind, cells: &[&str], least_count: usize) -> Result<Self, &'static str> {
        let counts = TermCounts::of(kind, cells);
        let mut common = counts.common(least_count);
        common.retain(|term| term.1 < cells.len());
        common.truncate(if kind == TermKind::Set { MAX_VALUES } else { MAX_WORDS });
        common.sort_unstable();
        if common.is_empty() {
            return Err(match kind {
                _ if counts.filled == 0 => "it is always missing",
                _ if counts.total() == counts.holders.len() * cells.len() => "it is constant",
                TermKind::Set => "its items seldom repeat; if it is free text, put it in `text`",
                TermKind::Words => "its words seldom repeat",
            });
        }
        let weight = |holders: usize| match kind {
            TermKind::Set => 1.0,
            TermKind::Words => ((cells.len() + 1) as f32 / holders as f32).ln(),
        };
        let terms = common.iter().map(|&(term, holders)| (term.to_owned(), weight(holders)));
        let vocabulary = Vocabulary::new(kind, terms.collect());
        // A term that is only just common enough would be unknown without the cell that holds it.
        let is_unknown = |terms: Vec<(u32, f32)>| {
            terms.iter().all(|term| common[term.0 as usize].1 <= least_count)
        };
        let sample = cells.iter().step_by(cells.len().div_ceil(SAMPLE_CELLS));
        let sample = Vec::from_iter(sample.filter_map(|x| vocabulary.read(x)).map(is_unknown));
        let unknown = sample.iter().filter(|&&is_unknown| is_unknown).count();
        Ok(Self {
            vocabulary,
            unknown_share: (!sample.is_empty()).then(|| unknown as f32 / sample.len() as f32),
            typical: common.iter().map(|term| term.1).sum::<usize>() as f32 / counts.filled as f32,
            missing: counts.filled < cells.len(),
        })
    }

    /// Whether a set has lost items only because there are too many.
    pub fn is_full(&self) -> bool {
        self.vocabulary.terms.len() == MAX_VALUES
    }

    pub fn hot_width(&self) -> usize {
        self.vocabulary.terms.len() + usize::from(self.missing)
    }

    /// A cell's features and their values, on a par with one category. A text has length 1. A set's
    /// items have one value whatever its size, so that each adds its own part to a score.
    pub fn encode(&self, cell: &str) -> Vec<(u32, f32)> {
        let Some(mut terms) = self.vocabulary.read(cell) else {
            let feature = self.vocabulary.terms.len() as u32;
            return Vec::from_iter(self.missing.then_some((feature, 1.0)));
        };
        let scale = match self.vocabulary.kind {
            TermKind::Set => self.typical.max(1.0).sqrt().max(length(&terms) / LONGEST),
            TermKind::Words => length(&terms),
        };
        terms.iter_mut().for_each(|term| term.1 /= scale);
        terms
    }

    pub fn hot_names(&self, column: &str) -> Vec<String> {
        let terms = self.vocabulary.terms.iter().map(|term| format!("{column} has {}", term.0));
        terms.chain(self.missing.then(|| format!("{column} (missing)"))).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::close;

    #[test]
    fn words_are_weighted_by_tf_idf() {
        let cells = ["the cat", "the cat", "the dog, the cat", "The dog", "the owl"];
        let rule = TermRule::fit(TermKind::Words, &cells, 2).unwrap();
        assert_eq!(rule.hot_names("about"), ["about has cat", "about has dog"]);
        let (cat, dog) = (2f32.ln() * (1.0 + 2f32.ln()), 3f32.ln());
        let found = rule.encode("Dog! the cat, the CAT and the owl");
        assert!(close(found[0].1, cat / cat.hypot(dog), 1e-6), "{found:?}");
        assert!(close(found[1].1, dog / cat.hypot(dog), 1e-6) && found.len() == 2);
        assert!(rule.encode("owl").is_empty() && rule.encode("").is_empty());
    }

    #[test]
    fn an_item_has_one_value_in_all_but_the_largest_sets() {
        let letters = "a;b;c;d;e;f;g;h;i";
        let cells = [&letters.split(';').collect::<Vec<_>>()[..], &[""]].concat();
        let rule = TermRule::fit(TermKind::Set, &cells, 1).unwrap();
        assert_eq!(rule.encode("c; a; a; z"), [(0, 1.0), (2, 1.0)]);
        assert!(close(length(&rule.encode(letters)), LONGEST, 1e-6));
        assert_eq!(rule.encode(" "), [(9, 1.0)]);
    }
}
