//! A random stream for each unit of work, so that threads change no draw.

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;

pub type Stream = Xoshiro256PlusPlus;

/// The stream of one `unit` (a shard, an epoch) of one `purpose`.
pub fn stream(seed: u64, purpose: &str, unit: usize) -> Stream {
    Stream::from_seed(blake3::hash(format!("{seed} {purpose} {unit}").as_bytes()).into())
}
