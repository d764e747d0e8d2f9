//! What a college has admitted, in brief, and so whom else it would admit.

use super::contest::{Admitted, Claim, Contest, GUARANTEED, Pool};
use crate::index::CollegeIndex;

/// Each vector has an entry for each pool.
pub struct Intake {
    pub is_full: bool,
    pub placed: Vec<u64>,
    /// The weakest claim of the last round in which anyone without a guarantee was admitted.
    pub weakest: Vec<Option<Claim>>,
}

impl Intake {
    pub fn of(contest: &Contest, college: CollegeIndex, admitted: &Admitted) -> Self {
        let placed = Vec::from_iter(admitted.0.iter().map(|claims| claims.len() as u64));
        let mut weakest = Vec::from_iter(admitted.0.iter().map(|x| x.iter().min().copied()));
        weakest[GUARANTEED] = None;
        let last_round = weakest.iter().flatten().map(|claim| claim.round).min();
        weakest.iter_mut().for_each(|x| *x = x.filter(|claim| Some(claim.round) == last_round));
        Self { is_full: placed.iter().sum::<u64>() >= contest.seats[college], placed, weakest }
    }

    /// Whether the college would admit this claim, if it were made beside all that were.
    pub fn admits(&self, contest: &Contest, college: CollegeIndex, claim: Claim) -> bool {
        if !self.is_full || contest.is_guaranteed(claim.student, college) {
            return contest.seats[college] > 0;
        }
        let Some(last) = self.weakest.iter().flatten().next() else { return false };
        let wins = |pool: Pool| {
            let has_room =
                contest.quotas[college].get(pool - 1).is_some_and(|&x| self.placed[pool] < x);
            self.weakest[pool].is_some_and(|weakest| claim >= weakest)
                || has_room && self.weakest[pool + 1..].iter().any(Option::is_some)
        };
        let open = contest.open_pool();
        let wins_reserve = |pool: Pool| contest.belongs(claim.student, pool) && wins(pool);
        claim.round > last.round
            || claim.round == last.round && (wins(open) || (1..open).any(wins_reserve))
    }
}
