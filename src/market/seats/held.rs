//! The claims that one pool holds, of which the weakest is always at hand.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::contest::Claim;

/// Claims mostly come from the strongest down. Those need no heap, whose steps each miss the cache.
#[derive(Clone, Default)]
pub struct Held {
    descending: Vec<Claim>,
    others: BinaryHeap<Reverse<Claim>>,
}

impl Held {
    pub fn len(&self) -> u64 {
        (self.descending.len() + self.others.len()) as u64
    }

    pub fn push(&mut self, claim: Claim) {
        match self.descending.last() {
            Some(last) if *last < claim => self.others.push(Reverse(claim)),
            _ => self.descending.push(claim),
        }
    }

    fn is_weakest_in_heap(&self) -> bool {
        self.others.peek().is_some_and(|top| self.descending.last().is_none_or(|x| top.0 < *x))
    }

    pub fn pop_weakest(&mut self) -> Option<Claim> {
        match self.is_weakest_in_heap() {
            true => self.others.pop().map(|weakest| weakest.0),
            false => self.descending.pop(),
        }
    }

    /// Returns the weakest of the held claims and `claim`, and holds the rest.
    pub fn exchange(&mut self, claim: Claim) -> Claim {
        if self.is_weakest_in_heap() {
            let weakest = self.others.peek_mut().filter(|weakest| weakest.0 < claim);
            return weakest.map_or(claim, |mut x| std::mem::replace(&mut x.0, claim));
        }
        let weakest = self.descending.pop_if(|weakest| *weakest < claim);
        weakest.inspect(|_| self.push(claim)).unwrap_or(claim)
    }

    pub fn into_claims(mut self) -> Vec<Claim> {
        self.descending.extend(self.others.into_iter().map(|claim| claim.0));
        self.descending
    }
}
