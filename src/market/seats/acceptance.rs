//! Students apply down their lists, and colleges hold the applicants whom they choose, until nobody
//! is refused any more (Gale and Shapley, 1962).

use std::cmp::Reverse;
use std::hint::black_box;

use super::contest::{Admitted, Claim, Contest, GUARANTEED, Merit};
use super::held::Held;
use crate::{cohort::Mechanism, index::CollegeIndex, index::indexes};

/// So many students' lists and tickets are brought into the cache together.
const STUDENTS_AT_ONCE: usize = 256;

impl Contest<'_> {
    /// Whom each college admits.
    pub fn admit(&self) -> Vec<Admitted> {
        match self.mechanism {
            Mechanism::DeferredAcceptance => self.one_by_one(),
            Mechanism::ImmediateAcceptance => self.round_by_round(),
        }
    }

    /// The students in about the order of their standing everywhere. Any order gives the same seats,
    /// but in this one few students lose a seat that they held.
    fn strongest_first(&self) -> Vec<u32> {
        let standing = |student: u32| {
            let Merit { rank, luck, .. } = self.next_claim(student, 0)?.1.merit;
            Some((Reverse(u64::from(rank) << 32 | luck >> 32), student))
        };
        let mut order = Vec::with_capacity(self.lists.len());
        order.extend((0..self.lists.len() as u32).filter_map(standing));
        order.sort_unstable_by_key(|entry| entry.0);
        order.iter().map(|entry| entry.1).collect()
    }

    fn one_by_one(&self) -> Vec<Admitted> {
        let pools = self.open_pool() + 1;
        let mut held = vec![Held::default(); pools * self.seats.len()];
        for students in self.strongest_first().chunks(STUDENTS_AT_ONCE) {
            // In a loop this short, the processor fetches many students from memory at once.
            let fetch = |&x: &u32| (self.tickets[x as usize], self.lists[x as usize][0].college);
            students.iter().for_each(|student| _ = black_box(fetch(student)));
            for &student in students {
                let mut next = self.next_claim(student, 0);
                while let Some((college, claim)) = next {
                    let own = &mut held[pools * usize::from(college)..][..pools];
                    let refused = self.hold(college, own, claim);
                    next = refused.and_then(|x| self.next_claim(x.student, x.position + 1));
                }
            }
        }
        let mut each = held.into_iter().map(Held::into_claims);
        self.seats.iter().map(|_| Admitted(each.by_ref().take(pools).collect())).collect()
    }

    /// Takes one more claim into what a college holds in each pool, and returns the claim that loses
    /// by it. The result is that of [`choose`](Self::choose), in the time of a few steps on a heap.
    fn hold(&self, college: CollegeIndex, held: &mut [Held], mut claim: Claim) -> Option<Claim> {
        let (open, mut pool) = (self.open_pool(), GUARANTEED);
        let is_full = held.iter().map(Held::len).sum::<u64>() >= self.seats[college];
        if !self.is_guaranteed(claim.student, college) {
            pool = open;
            for (reserve, &quota) in (1..).zip(&self.quotas[college]) {
                if !self.belongs(claim.student, reserve) {
                    continue;
                } else if held[reserve].len() < quota {
                    pool = reserve;
                    break;
                }
                claim = held[reserve].exchange(claim);
            }
        }
        if !is_full {
            held[pool].push(claim);
            return None;
        }
        // The last pool that holds anyone gives way.
        if let Some(later) = (pool + 1..=open).rfind(|&later| held[later].len() > 0) {
            held[pool].push(claim);
            return held[later].pop_weakest();
        }
        Some(held[pool].exchange(claim))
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
            let mut by_pool = vec![Vec::new(); self.open_pool() + 1];
            let pools = self.choose(college, &claims).into_iter().flatten();
            pools.zip(claims).for_each(|(pool, claim)| by_pool[pool].push(claim));
            Admitted(by_pool)
        };
        indexes(held.len()).zip(held).map(admitted).collect()
    }
}
