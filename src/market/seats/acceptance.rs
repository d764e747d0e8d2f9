//! Students apply down their lists, and colleges hold the applicants whom they choose, until nobody
//! is refused any more (Gale and Shapley, 1962).

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::contest::{Admitted, Claim, Contest, GUARANTEED};
use crate::{cohort::Mechanism, index::CollegeIndex, index::indexes};

/// One college's claims in each pool, with the weakest on top.
type Held = [BinaryHeap<Reverse<Claim>>];

impl Contest<'_> {
    /// Whom each college admits.
    pub fn admit(&self) -> Vec<Admitted> {
        match self.mechanism {
            Mechanism::DeferredAcceptance => self.one_by_one(),
            Mechanism::ImmediateAcceptance => self.round_by_round(),
        }
    }

    fn one_by_one(&self) -> Vec<Admitted> {
        let pools = self.open_pool() + 1;
        let mut held = vec![BinaryHeap::new(); pools * self.seats.len()];
        for student in 0..self.lists.len() as u32 {
            let mut next = self.next_claim(student, 0);
            while let Some((college, claim)) = next {
                let own = &mut held[pools * usize::from(college)..][..pools];
                let refused = self.hold(college, own, claim);
                next = refused.and_then(|x| self.next_claim(x.student, x.position + 1));
            }
        }
        let admitted = |own: &mut Held| {
            let each = own.iter_mut().map(std::mem::take).enumerate();
            each.flat_map(|(pool, heap)| heap.into_iter().map(move |x| (x.0, pool))).collect()
        };
        held.chunks_mut(pools).map(admitted).collect()
    }

    /// Takes one more claim into what a college holds, and returns the claim that loses by it. The
    /// result is that of [`choose`](Self::choose), in the time of a few steps on a heap.
    fn hold(&self, college: CollegeIndex, held: &mut Held, mut claim: Claim) -> Option<Claim> {
        let (open, mut pool) = (self.open_pool(), GUARANTEED);
        let is_full = held.iter().map(|x| x.len() as u64).sum::<u64>() >= self.seats[college];
        if !self.is_guaranteed(claim.student, college) {
            pool = open;
            for (reserve, &quota) in (1..).zip(&self.quotas[college]) {
                if !self.belongs(claim.student, reserve) {
                    continue;
                } else if (held[reserve].len() as u64) < quota {
                    pool = reserve;
                    break;
                } else if let Some(mut weakest) = held[reserve].peek_mut().filter(|x| x.0 < claim) {
                    claim = std::mem::replace(&mut weakest.0, claim);
                }
            }
        }
        if !is_full {
            held[pool].push(Reverse(claim));
            return None;
        }
        // The last pool that holds anyone gives way.
        if let Some(later) = (pool + 1..=open).rfind(|&later| !held[later].is_empty()) {
            held[pool].push(Reverse(claim));
            return held[later].pop().map(|weakest| weakest.0);
        }
        match held[pool].peek_mut().filter(|weakest| weakest.0 < claim) {
            Some(mut weakest) => Some(std::mem::replace(&mut weakest.0, claim)),
            None => Some(claim),
        }
    }

    /// An earlier round beats any priority, so only a guaranteed student ever takes back a seat.
    fn round_by_round(&self) -> Vec<Admitted> {
        let mut held = vec![Vec::<Claim>::new(); self.seats.len()];
        let mut applying = Vec::from_iter((0..self.lists.len() as u32).map(|student| (student, 0)));
        while !applying.is_empty() {
            let mut asked = foldhash::HashSet::default();
            for (college, claim) in applying.drain(..).filter_map(|x| self.next_claim(x.0, x.1)) {
                held[college].push(claim);
                asked.insert(college);
            }
            for college in asked {
                held[college].sort_by(|a, b| b.cmp(a));
                let mut pools = self.choose(college, &held[college]).into_iter();
                let refused = held[college].extract_if(.., |_| pools.next() == Some(None));
                applying.extend(refused.map(|claim| (claim.student, claim.position + 1)));
            }
        }
        let admitted = |(college, claims): (CollegeIndex, Vec<Claim>)| {
            let pools = self.choose(college, &claims);
            claims.into_iter().zip(pools.into_iter().flatten()).collect()
        };
        indexes(held.len()).zip(held).map(admitted).collect()
    }
}
