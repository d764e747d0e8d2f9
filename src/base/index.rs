//! Positions of students, colleges and periods, as types that cannot be mixed up.

use std::ops::{Index, IndexMut};

use serde::{Deserialize, Serialize};

/// Declares a position that indexes slices and vectors.
macro_rules! index_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[derive(derive_more::From)]
        pub struct $name(pub u32);

        impl From<$name> for usize {
            #[inline]
            fn from(index: $name) -> Self {
                index.0 as usize
            }
        }

        index_type!($name, [T]);
        index_type!($name, Vec<T>);
    };
    ($name:ident, $list:ty) => {
        impl<T> Index<$name> for $list {
            type Output = T;

            fn index(&self, index: $name) -> &T {
                &self[index.0 as usize]
            }
        }

        impl<T> IndexMut<$name> for $list {
            fn index_mut(&mut self, index: $name) -> &mut T {
                &mut self[index.0 as usize]
            }
        }
    };
}

index_type! {
    /// A college's position among the colleges of its period, which are in order of id.
    CollegeIndex
}

index_type! {
    /// A student's position among the students of their period, shard after shard.
    StudentIndex
}

index_type! {
    /// A period's position, counted back from the latest.
    PeriodIndex
}

index_type! {
    /// A feature's position in its side's vectors.
    FeatureIndex
}

impl PeriodIndex {
    /// The period that the outputs cover. A cohort without periods has only this one.
    pub const LATEST: Self = Self(0);
}

/// The first `count` positions.
pub fn indexes<I: From<u32>>(count: usize) -> impl Iterator<Item = I> + Clone {
    (0..count as u32).map(I::from)
}
