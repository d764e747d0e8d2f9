//! Vector loops. Each picks its instructions at run time and is tested against a plain twin.

mod adagrad;
mod buffer;
mod cholesky;
mod coarse;
mod gumbel;
mod lanes;
mod logistic;
mod narrow;
mod order;
mod overlap;
mod panels;
mod product;
mod rank_one;
mod ranknet;
mod softmax;
mod sparse;
mod transpose;

pub use adagrad::{AdaGrad, adagrad_step};
pub use buffer::Buffer;
pub use cholesky::cholesky;
pub use coarse::CoarseVectors;
pub use gumbel::{gumbel, noisy_best};
pub use lanes::vectorized;
pub use logistic::{log_chances, log_sigmoid};
pub use narrow::{NARROW_BLOCK, narrow, narrow_dots, narrow_sum, widen};
pub use order::{ABSENT, Rank, near_top, rank_of, top_k};
pub use overlap::{BANDS, MEASURES, SharedSums, overlap_measures};
pub use panels::{PANEL, Panels, add_dots};
pub use product::{multiply, view, view_mut};
pub use rank_one::{add_outer, bilinear};
pub use ranknet::{Winner, ranknet_loss, ranknet_pair, ranknet_row, sigmoid};
pub use softmax::softmax;
pub use sparse::{NO_FEATURE, gather_rows, gather_terms, scatter_rows, scatter_terms};
pub use transpose::transpose;
