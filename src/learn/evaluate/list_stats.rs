//! Sums over lists, which the popularity baseline and the personal model are made of.

use std::num::NonZeroU32;

use serde::{Deserialize, Serialize};

use crate::cohort::{Choice, Lists, Split, View};
use crate::{error::Result, index::PeriodIndex, model::CoListing, pairs::level};

/// Each college's summed gain: the baseline that ranks the colleges alike for everyone.
#[derive(Serialize, Deserialize)]
pub struct Popularity {
    totals: Vec<u64>,
    levels: u32,
}

impl Popularity {
    pub fn new(colleges: usize, levels: NonZeroU32) -> Self {
        Self { totals: vec![0; colleges], levels: levels.get() }
    }

    /// The popularity of one period's colleges among the training students of `view`.
    pub fn of(view: &View, period: PeriodIndex, levels: NonZeroU32) -> Result<Vec<f32>> {
        let mut popularity = Self::new(view.cohort.colleges[period].set.len(), levels);
        let add = |lists: &Lists| popularity.add(lists.items().iter().copied());
        view.splits(&[Split::Train]).each_shard(period, add)?;
        Ok(popularity.scores())
    }

    pub fn add(&mut self, list: impl Iterator<Item = Choice>) {
        list.for_each(|x| self.totals[x.college] += u64::from(level(x.place, self.levels)));
    }

    pub fn scores(&self) -> Vec<f32> {
        self.totals.iter().map(|&total| total as f32).collect()
    }
}

/// Counts over lists, in terms of the latest period's colleges. The counts of a cohort's parts add
/// up to the counts of the whole.
#[derive(Serialize, Deserialize)]
pub struct ListStats {
    pub popularity: Popularity,
    pub co_listing: CoListing,
}

impl ListStats {
    pub fn of(view: &View, levels: NonZeroU32) -> Result<Self> {
        let colleges = view.cohort.latest_colleges().set.len();
        let mut popularity = Popularity::new(colleges, levels);
        let mut co_listing = CoListing::new(colleges);
        view.each_shard(PeriodIndex::LATEST, |lists| {
            popularity.add(lists.items().iter().copied());
            co_listing.add(lists);
        })?;
        Ok(Self { popularity, co_listing })
    }

    pub fn merge(mut self, other: Self) -> Self {
        let totals = self.popularity.totals.iter_mut().zip(other.popularity.totals);
        totals.for_each(|(ours, theirs)| *ours += theirs);
        self.co_listing.merge(other.co_listing);
        self
    }
}
