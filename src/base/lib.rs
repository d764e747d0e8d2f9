//! The lowest layer of matchrank: errors, progress, indexes, random streams and vector loops.

pub mod error;
pub mod index;
pub mod kernels;
pub mod monitor;
pub mod ragged;
pub mod random;
#[cfg(test)]
mod testing;

pub fn knob(name: &str, usual: f64) -> f64 {
    std::env::var(name).map_or(usual, |x| x.parse().unwrap())
}
#[macro_export]
macro_rules! knob {
    ($name:literal, $usual:expr) => {{
        static V: std::sync::LazyLock<f64> =
            std::sync::LazyLock::new(|| $crate::knob($name, $usual as f64));
        *V
    }};
}
