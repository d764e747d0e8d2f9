//! A random stream for each unit of work, so that threads change no draw.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

pub type Stream = Xoshiro256PlusPlus;

/// The stream of one `unit` (a shard, an epoch) of one `purpose`.
pub fn stream(seed: u64, purpose: &str, unit: usize) -> Stream {
    Stream::from_seed(blake3::hash(format!("{seed} {purpose} {unit}").as_bytes()).into())
}

/// A seed for one `part` of what `seed` is for, by SplitMix64: far cheaper than a stream.
#[inline]
pub fn derived(seed: u64, part: usize) -> u64 {
    let mut bits = seed.wrapping_add((part as u64 + 1).wrapping_mul(0x9E37_79B9_7F4A_7C15));
    bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    bits ^ bits >> 31
}

/// A seed for whatever has this name, such as a student's id.
#[inline]
pub fn named(seed: u64, name: &str) -> u64 {
    xxhash_rust::xxh3::xxh3_64_with_seed(name.as_bytes(), seed)
}

/// The number from 0 up to 1 that a seed stands for.
#[inline]
pub fn uniform(seed: u64) -> f32 {
    (seed >> 40) as f32 / (1 << 24) as f32
}
