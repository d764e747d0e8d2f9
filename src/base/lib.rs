//! The lowest layer of matchrank: errors, progress, indexes, random streams and vector loops.

pub mod error;
pub mod index;
pub mod kernels;
pub mod monitor;
pub mod ragged;
pub mod random;
#[cfg(test)]
mod testing;
