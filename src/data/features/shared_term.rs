//! The terms by which a student's set or text is compared with a college's.

use crate::{input::loose_key, kernels::BANDS, random::named};

/// The least share of profiles that hold a very common term, a common one and an uncommon one.
const LEAST_SHARES: [f32; BANDS - 1] = [0.3, 0.1, 0.03];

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

/// The terms that belong to one of `count` overlaps.
pub(super) fn terms_of(
    terms: &[SharedTerm],
    overlap: usize,
    count: usize,
) -> impl Iterator<Item = &SharedTerm> {
    terms.iter().filter(can_be_shared).filter(move |term| term.0 % count as u32 == overlap as u32)
}

/// How many `terms` there are, and 1 over that number and over their vector's length; 0 for none.
pub(super) fn sizes<'a>(terms: impl Iterator<Item = &'a SharedTerm>) -> [f32; 3] {
    let (count, squares) =
        terms.fold((0.0, 0.0), |sums: (f32, f32), x| (sums.0 + 1.0, sums.1 + x.1 * x.1));
    if count > 0.0 { [count, count.recip(), squares.sqrt().recip()] } else { [0.0; 3] }
}

/// The band of commonness of a term that has this weight.
pub(super) fn band(weight: f32) -> usize {
    let share = (-weight).exp();
    LEAST_SHARES.iter().take_while(|&&least| share < least).count()
}
