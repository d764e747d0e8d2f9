//! Vector loops. Each picks its instructions at run time and is tested against a plain twin.

mod adagrad;
mod buffer;
mod lanes;
mod order;
mod product;
mod rank_one;
mod ranknet;
mod softmax;
mod sparse;

pub use adagrad::{AdaGrad, adagrad_step};
pub use buffer::Buffer;
pub use order::{Standing, standing, top_k};
pub use product::{multiply, view, view_mut};
pub use rank_one::{add_outer, bilinear};
pub use ranknet::{Winner, ranknet_pair, ranknet_row, sigmoid};
pub use softmax::softmax;
pub use sparse::{NO_FEATURE, gather_rows, scatter_rows, transpose};

/// The score of a college that takes no part in a row.
pub const ABSENT: f32 = f32::NEG_INFINITY;

/// Every instruction set that this machine can run.
#[cfg(test)]
fn instruction_sets() -> Vec<pulp::Arch> {
    let mut sets = vec![pulp::Arch::Scalar, pulp::Arch::new()];
    #[cfg(target_arch = "x86_64")]
    sets.extend(pulp::x86::V3::try_new().map(pulp::Arch::V3));
    sets
}
