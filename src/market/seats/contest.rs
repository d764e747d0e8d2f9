//! Who applies where, with what claim, and whom a college chooses among its applicants.

use crate::cohort::{Lists, Mechanism};
use crate::{index::CollegeIndex, ragged::Ragged};

/// The place on a list of a college that the student did not put there.
pub const UNLISTED: u32 = u32::MAX;

/// A student's standing at a college. The fields count in turn, and higher is better.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Merit {
    pub priority: u128,
    /// The rank by the last keys, which are the same at every college.
    pub rank: u32,
    pub luck: u64,
    /// It tells apart the members of a family, who have the same luck.
    pub turn: u32,
}

/// Why a college refuses a student.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// Its seats went to stronger claims.
    Full,
    NoSeats,
    Unranked,
    UnderLeastScore,
    Ineligible,
}

/// An application. Of two at one college, the greater is the stronger.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Claim {
    /// Under immediate acceptance it falls along the student's list, and otherwise it is 0.
    pub round: u32,
    pub merit: Merit,
    pub student: u32,
    /// The college's position on the student's list.
    pub position: u32,
}

/// A college's seats are in pools: the guaranteed students' first, then each reserve's, and last
/// the open seats.
pub type Pool = usize;
pub const GUARANTEED: Pool = 0;

/// The claims that a college has admitted in each pool.
pub struct Admitted(pub Vec<Vec<Claim>>);

impl Admitted {
    pub fn iter(&self) -> impl Iterator<Item = (Claim, Pool)> {
        self.0.iter().enumerate().flat_map(|(pool, own)| own.iter().map(move |&x| (x, pool)))
    }
}

#[derive(Clone, Copy)]
pub struct Contest<'a> {
    /// Each list has its ties broken, and holds the student's guaranteed college.
    pub lists: &'a Lists,
    /// Each student's ticket, which `merit` reads.
    pub tickets: &'a [u64],
    pub seats: &'a [u64],
    /// Each college's seats in each reserve.
    pub quotas: &'a Ragged<u64>,
    /// A bit for each reserve that a student belongs to. It is empty without reserves.
    pub groups: &'a [u32],
    /// It is empty without guarantees.
    pub guarantees: &'a [Option<CollegeIndex>],
    pub mechanism: Mechanism,
    /// The error is why the college takes the student on no account.
    pub merit: &'a (dyn Fn(usize, CollegeIndex) -> Result<Merit, Reason> + Sync),
}

impl Contest<'_> {
    pub fn open_pool(&self) -> Pool {
        1 + self.quotas[0usize].len()
    }

    pub fn is_guaranteed(&self, student: u32, college: CollegeIndex) -> bool {
        self.guarantees.get(student as usize) == Some(&Some(college))
    }

    /// Whether the student may take a seat of a reserve's pool, or of the open one.
    pub fn belongs(&self, student: u32, pool: Pool) -> bool {
        pool == self.open_pool() || self.groups[student as usize] >> (pool - 1) & 1 == 1
    }

    /// The claim of a student who has the `college` at this `position`.
    pub fn claim(
        &self,
        student: u32,
        college: CollegeIndex,
        position: u32,
    ) -> Result<Claim, Reason> {
        let merit = match (self.merit)(student as usize, college) {
            Err(_) if self.is_guaranteed(student, college) => Merit::default(),
            merit => merit?,
        };
        let round = if self.mechanism == Mechanism::ImmediateAcceptance { !position } else { 0 };
        Ok(Claim { round, merit, student, position })
    }

    /// A student's first application from the position `start` on that a college will consider.
    pub fn next_claim(&self, student: u32, start: u32) -> Option<(CollegeIndex, Claim)> {
        let mut rest = self.lists[student as usize][start as usize..].iter().zip(start..);
        rest.find_map(|(x, at)| Some((x.college, self.claim(student, x.college, at).ok()?)))
    }

    /// The pool in which a college admits each of `claims`, which run from the strongest down. It
    /// takes its guaranteed students. Then, round by round, each reserve takes its best applicants,
    /// and the seats that are left go to the best of the rest.
    pub fn choose(&self, college: CollegeIndex, claims: &[Claim]) -> Vec<Option<Pool>> {
        let (mut pools, mut left) = (vec![None; claims.len()], self.seats[college]);
        let mut room = [&[u64::MAX], &self.quotas[college], &[u64::MAX]].concat();
        let mut fill = |pool: Pool, range: std::ops::Range<usize>| {
            for at in range {
                if left == 0 || room[pool] == 0 {
                    return;
                }
                let may_enter = |student| match pool {
                    GUARANTEED => self.is_guaranteed(student, college),
                    _ => self.belongs(student, pool),
                };
                if pools[at].is_none() && may_enter(claims[at].student) {
                    (pools[at], left, room[pool]) = (Some(pool), left - 1, room[pool] - 1);
                }
            }
        };
        fill(GUARANTEED, 0..claims.len());
        let mut start = 0;
        for round in claims.chunk_by(|a, b| a.round == b.round) {
            (1..=self.open_pool()).for_each(|pool| fill(pool, start..start + round.len()));
            start += round.len();
        }
        pools
    }
}
