//! Part of a cohort: some periods and splits, with one fold left out or taken alone.

use arrow::array::ArrayRef;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::choice::{Lists, Verdict, carried};
use super::{encoding::Colleges, layout::ShardInfo, sharded::Cohort, slices::Slices, split::Split};
use crate::index::PeriodIndex;
use crate::store::columns::take;
use crate::{error::Result, features::Encoded, input::id_texts, monitor::Monitor, ragged::Ragged};

/// One of `count` groups of the latest period's students, for cross-validation.
#[derive(Clone, Copy)]
pub struct Fold {
    pub index: u32,
    pub count: u32,
}

impl Fold {
    /// Whether each of `ids` is in this fold, by a hash that is independent of the split and of
    /// `seed`.
    fn members(self, ids: &ArrayRef) -> Vec<bool> {
        let fold_of = |id: &str| xxh3_64_with_seed(id.as_bytes(), 1) % u64::from(self.count);
        id_texts(ids).iter().map(|id| fold_of(id.unwrap_or("")) == u64::from(self.index)).collect()
    }
}

#[derive(Clone, Copy)]
pub enum Members {
    All,
    /// Everyone, but the fold's students have no lists.
    WithoutListsOf(Fold),
    Only(Fold),
}

#[derive(Clone)]
pub struct View<'a> {
    pub cohort: &'a Cohort,
    /// The numbers of its shards in the cohort.
    pub shards: Vec<usize>,
    pub members: Members,
}

/// One shard's students, as a view shows them.
pub struct Shard<'a> {
    view: &'a View<'a>,
    pub number: usize,
    pub ids: ArrayRef,
    pub students: Encoded,
    /// The positions of these students in the cohort's shard. `None` if they are all of it.
    rows: Option<Vec<usize>>,
}

impl<'a> View<'a> {
    pub fn all(cohort: &'a Cohort) -> Self {
        Self { cohort, shards: (0..cohort.shards.len()).collect(), members: Members::All }
    }

    pub fn training(cohort: &'a Cohort) -> Self {
        // The latest period of a log has no lists, since its choices are yet to be made.
        let has_lists =
            |shard: ShardInfo| cohort.log().is_none() || shard.period != PeriodIndex::LATEST;
        Self::all(cohort).splits(&[Split::Train]).matching(has_lists)
    }

    /// The students whom the outputs cover.
    pub fn latest(cohort: &'a Cohort) -> Self {
        Self::all(cohort).period(PeriodIndex::LATEST)
    }

    pub fn period(&self, period: PeriodIndex) -> Self {
        self.matching(|shard| shard.period == period)
    }

    pub fn splits(&self, splits: &[Split]) -> Self {
        self.matching(|shard| splits.contains(&shard.split))
    }

    /// The shards whose students are asked at their period's cut, which are all but some of a log's.
    pub fn at_cuts(&self) -> Self {
        self.matching(|shard| !shard.is_within)
    }

    pub fn with(&self, members: Members) -> Self {
        Self { members, ..self.clone() }
    }

    fn matching(&self, is_kept: impl Fn(ShardInfo) -> bool) -> Self {
        let shards = self.shards.iter().copied().filter(|&x| is_kept(self.cohort.shards[x]));
        Self { shards: shards.collect(), ..*self }
    }

    pub fn shard(&self, number: usize) -> Result<Shard<'_>> {
        let (mut ids, mut students) = self.cohort.students(number)?;
        let rows = self.fold_rows(&ids);
        if let Some(rows) = &rows {
            ids = take(&ids, Vec::from_iter(rows.iter().map(|&row| row as u32)));
            students = students.select(rows);
        }
        Ok(Shard { view: self, number, ids, students, rows })
    }

    fn fold_rows(&self, ids: &ArrayRef) -> Option<Vec<usize>> {
        let Members::Only(fold) = self.members else { return None };
        Some((0..).zip(fold.members(ids)).filter(|row| row.1).map(|row| row.0).collect())
    }

    pub fn lists(&self, shard: usize) -> Result<Lists> {
        let (lists, period) = (self.cohort.lists(shard)?, self.cohort.shards[shard].period);
        Ok(match self.members {
            Members::WithoutListsOf(fold) if period == PeriodIndex::LATEST => {
                let each = lists.iter().zip(fold.members(&self.cohort.ids(shard)?));
                each.map(|(list, is_hidden)| if is_hidden { &[] } else { list }.iter().copied())
                    .collect()
            }
            Members::Only(_) => {
                lists.select(self.fold_rows(&self.cohort.ids(shard)?).into_iter().flatten())
            }
            _ => lists,
        })
    }

    /// Every shard's lists, one after another.
    pub fn all_lists(&self) -> Result<Lists> {
        let parts = self.shards.par_iter().map(|&shard| self.lists(shard));
        Ok(Lists::joined(parts.collect::<Result<_>>()?))
    }

    /// Visits each shard's lists in terms of one period's colleges, less any that the period lacks.
    pub fn each_shard(&self, period: PeriodIndex, mut visit: impl FnMut(&Lists)) -> Result<()> {
        let all = &self.cohort.colleges;
        let positions: Vec<_> =
            all.iter().map(|x| all[period].ids.positions_of(&x.ids.array)).collect();
        for &shard in &self.shards {
            let positions = &positions[self.cohort.shards[shard].period];
            visit(&self.lists(shard)?.iter().map(|list| carried(list, positions)).collect());
        }
        Ok(())
    }

    /// Works on the shards side by side. The results keep their order.
    pub fn map<T: Send>(
        &self,
        monitor: &Monitor,
        work: impl Fn(Shard) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        monitor.map_shards(&self.shards, self.shards.len(), |shard| work(self.shard(shard)?))
    }
}

impl Shard<'_> {
    pub fn period(&self) -> PeriodIndex {
        self.view.cohort.shards[self.number].period
    }

    pub fn colleges(&self) -> &Colleges {
        &self.view.cohort.colleges[self.period()]
    }

    pub fn lists(&self) -> Result<Lists> {
        self.view.lists(self.number)
    }

    /// The verdicts of all of the shard's students, whichever fold they are in.
    pub fn verdicts(&self) -> Result<Ragged<Verdict>> {
        self.view.cohort.verdicts(self.number)
    }

    pub fn slices(&self) -> Result<Slices> {
        let slices = self.view.cohort.slices(self.number)?;
        Ok(self.rows.as_ref().map(|rows| slices.select(rows)).unwrap_or(slices))
    }

    /// Its number in an output table, where the folds' parts follow the whole shards'.
    pub fn part(&self) -> usize {
        let Members::Only(fold) = self.view.members else { return self.number };
        (1 + fold.index as usize) * self.view.cohort.shards.len() + self.number
    }
}
