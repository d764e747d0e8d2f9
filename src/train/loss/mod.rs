//! One student's loss, and its gradient at every college. The unit of each loss is a listed college
//! and all that it beats.

mod gradient;
mod input;
mod kind;
mod lambdarank;
mod plackett_luce;
#[cfg(test)]
mod plain;
mod ranknet;

pub use gradient::LossScratch;
pub use input::{LossSum, Tail};
pub use kind::Loss;
#[cfg(test)]
pub use plain::plain_loss;
