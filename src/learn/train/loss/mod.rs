//! One student's loss, and its gradient at every college. The unit of each loss is a listed college
//! and all that it beats.

mod gradient;
mod input;
mod lambdarank;
mod plackett_luce;
#[cfg(test)]
mod plain;
mod ranknet;

pub use gradient::{Loss, LossScratch};
pub use input::{LossSum, Tail};
#[cfg(test)]
pub use plain::plain_loss;
