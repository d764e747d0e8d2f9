//! Terms of an overlap that only colleges which are added while serving have brought.

use std::borrow::Cow;

use super::shared_term::{SharedTerm, terms_of, unshared_digest};
use super::{encoded::Encoded, overlap::OverlapRule, profile::NamedCells};

/// Each new term with its weight, by the digest under which a student who has it was stored.
#[derive(Default)]
pub struct NewTerms(foldhash::HashMap<u32, SharedTerm>);

impl NewTerms {
    /// Teaches `rules` the terms of some `added` colleges, as a run would that had them beside the
    /// colleges whose terms are `kept`.
    pub fn learn<'a>(
        rules: &mut [OverlapRule],
        added: &[&NamedCells],
        kept: impl Iterator<Item = &'a [SharedTerm]> + Clone,
    ) -> Self {
        let (count, mut new) = (rules.len(), Self::default());
        for (at, rule) in rules.iter_mut().enumerate() {
            let cells = Vec::from_iter(added.iter().map(|x| x.get(&rule.columns[1]).unwrap_or("")));
            let others = kept.clone().filter(|terms| terms_of(terms, at, count).next().is_some());
            let known = rule.vocabulary.terms.len();
            rule.learn_terms(&[], &cells, others.count());
            let terms = rule.vocabulary.terms.iter().enumerate().skip(known);
            for (code, (term, weight)) in terms.filter(|term| term.1.1 > 0.0) {
                new.0.insert(unshared_digest(term, at), ((code * count + at) as u32, *weight));
            }
        }
        new
    }

    /// The students of a run, as they would be encoded now.
    pub fn apply<'a>(&self, students: &'a Encoded) -> Cow<'a, Encoded> {
        if self.0.is_empty() {
            return Cow::Borrowed(students);
        }
        let terms = students.shared.items().iter().map(|&(term, times)| match self.0.get(&term) {
            Some(&(term, weight)) => (term, weight * times),
            None => (term, times),
        });
        let mut shared = students.shared.with_items(terms);
        (0..shared.len()).for_each(|student| shared.list_mut(student).sort_by_key(|term| term.0));
        Cow::Owned(Encoded { shared, ..students.clone() })
    }
}
