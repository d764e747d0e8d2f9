//! The terms that a rule knows, each with its weight.

use std::sync::OnceLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::input::{loose_key, read_terms, text::TermKind};

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Vocabulary {
    pub kind: TermKind,
    /// Each term and its weight. A term of weight 0 is passed over.
    pub terms: Vec<(String, f32)>,
    #[serde(skip)]
    codes: OnceLock<HashMap<String, u32>>,
}

impl Vocabulary {
    pub fn new(kind: TermKind, terms: Vec<(String, f32)>) -> Self {
        Self { kind, terms, codes: OnceLock::new() }
    }

    pub fn code(&self, term: &str) -> Option<u32> {
        // A model of an earlier release may have two terms with one loose key. Each keeps its own
        // code.
        let exact = || self.terms.iter().map(|term| term.0.clone()).zip(0..);
        let codes = self.codes.get_or_init(|| {
            exact().map(|(term, code)| (loose_key(term), code)).chain(exact()).collect()
        });
        codes.get(term).or_else(|| codes.get(&loose_key(term.to_owned()))).copied()
    }

    /// A cell's known terms in order, with their weights; a word that stands n times counts
    /// 1 + ln n times. `None` if the cell has no term at all.
    pub fn read(&self, cell: &str) -> Option<Vec<(u32, f32)>> {
        self.read_with(cell, |_| None)
    }

    /// Like [`read`](Self::read), with an unknown term under the code that `unknown` gives it, which
    /// must be past the known ones. Its weight is 1.
    pub fn read_with(
        &self,
        cell: &str,
        unknown: impl Fn(&str) -> Option<u32>,
    ) -> Option<Vec<(u32, f32)>> {
        let terms = read_terms(self.kind, cell, |name| self.code(name).is_some());
        let mut codes =
            Vec::from_iter(terms.iter().filter_map(|x| self.code(x).or_else(|| unknown(x))));
        codes.sort_unstable();
        let weighted = codes.chunk_by(u32::eq).map(|same| {
            let times = if self.kind == TermKind::Words { same.len() } else { 1 };
            let weight = self.terms.get(same[0] as usize).map_or(1.0, |term| term.1);
            (same[0], weight * (1.0 + (times as f32).ln()))
        });
        (!terms.is_empty()).then(|| weighted.filter(|term| term.1 > 0.0).collect())
    }
}

/// The length of a sparse vector.
pub fn length<'a>(terms: impl IntoIterator<Item = &'a (u32, f32)>) -> f32 {
    terms.into_iter().map(|term| term.1 * term.1).sum::<f32>().sqrt()
}
