//! The training students and their pairs, a shard at a time.

use std::sync::Arc;

use rayon::prelude::*;

use super::{candidates::Candidates, candidates::CollegeEntries, whitening::Whitening};
use super::{epoch_spec::ClusterEpoch, stats::TrainingStats};
use crate::cohort::{Cohort, Shard, View};
use crate::features::{CollegeSet, Encoded, Encoders, are_few, are_some};
use crate::pairs::{PairOptions, QueryGroups};
use crate::{error::Result, index::PeriodIndex};

/// How many shards are in use at once. It is fixed, so that the thread count changes no batch.
pub(super) const SHARDS_AT_ONCE: usize = 8;
/// Shards stay in memory between epochs up to this size; the rest are read again.
const KEPT_BYTES: usize = 512 << 20;
/// If so many of a shard's students have the same colleges open, it pays to train them together.
const SHARING_STUDENTS: u64 = 8;

pub struct TrainingShard {
    pub period: PeriodIndex,
    pub students: Encoded,
    pub groups: QueryGroups,
    /// Each student's candidates; none without a log.
    pub candidates: Vec<Candidates>,
}

/// What the batches of a log share.
pub struct LogFeatures {
    pub whitening: Whitening,
    pub colleges: CollegeEntries,
}

type GroupsLoader<'a> = Box<dyn Fn(&Shard) -> Result<QueryGroups> + Sync + 'a>;

pub struct TrainingSet<'a> {
    pub(super) view: View<'a>,
    /// The totals over every machine's students.
    pub stats: TrainingStats,
    pub(super) own_students: usize,
    /// If set, the students are all on other machines.
    pub(super) cluster: Option<&'a ClusterEpoch<'a>>,
    pub(super) log: Option<LogFeatures>,
    groups: GroupsLoader<'a>,
    kept: Vec<Option<Arc<TrainingShard>>>,
}

impl<'a> TrainingSet<'a> {
    /// The students of `view`, with the pairs that `groups` gives for each shard.
    pub fn open(
        view: View<'a>,
        groups: impl Fn(&Shard) -> Result<QueryGroups> + Sync + 'a,
    ) -> Result<Self> {
        Self::unread(view, Box::new(groups)).read(KEPT_BYTES)
    }

    /// The students of `view`, with the pairs expanded from the lists.
    pub fn of_lists(view: View<'a>, pairs: PairOptions, seed: u64) -> Result<Self> {
        Self::open(view, move |shard| pairs.groups(shard, seed))
    }

    /// The students of a log, who stay in memory with their candidates.
    pub(super) fn of_log(cohort: &'a Cohort, shards: Vec<TrainingShard>) -> Self {
        let mut set = Self::unread(View::all(cohort).splits(&[]), Box::new(|_| unreachable!()));
        for shard in &shards {
            set.stats.merge(TrainingStats::of(
                &shard.students,
                &shard.groups,
                set.colleges(shard.period),
            ));
        }
        let candidates = Vec::from_iter(shards.iter().flat_map(|shard| &shard.candidates));
        let log = Some(LogFeatures {
            whitening: Whitening::fit(&candidates, &cohort.encoders),
            colleges: CollegeEntries::of(cohort.latest_colleges().set.rows()),
        });
        let kept = shards.into_iter().map(|shard| Some(Arc::new(shard))).collect();
        Self { own_students: set.stats.students, log, kept, ..set }
    }

    pub(super) fn whitening(&self) -> &Whitening {
        &self.log.as_ref().expect("the students are a log's").whitening
    }

    pub(super) fn unread(view: View<'a>, groups: GroupsLoader<'a>) -> Self {
        let kept = vec![None; view.shards.len()];
        Self {
            view,
            stats: TrainingStats::default(),
            own_students: 0,
            cluster: None,
            log: None,
            groups,
            kept,
        }
    }

    /// Reads each shard once for its statistics, and keeps as many as fit in `room` bytes.
    fn read(mut self, mut room: usize) -> Result<Self> {
        for window in Vec::from_iter(0..self.len()).chunks(SHARDS_AT_ONCE) {
            let shards = self.get(window)?;
            let stats = shards
                .par_iter()
                .map(|x| TrainingStats::of(&x.students, &x.groups, self.colleges(x.period)));
            stats.collect::<Vec<_>>().into_iter().for_each(|stats| self.stats.merge(stats));
            for (&index, shard) in window.iter().zip(shards) {
                room = room.saturating_sub(shard.students.bytes() + shard.groups.bytes());
                self.kept[index] = (room > 0).then_some(shard);
            }
        }
        Ok(Self { own_students: self.stats.students, ..self })
    }

    pub(super) fn len(&self) -> usize {
        self.kept.len()
    }

    pub(super) fn colleges(&self, period: PeriodIndex) -> &'a CollegeSet {
        &self.view.cohort.colleges[period].set
    }

    /// The rows and columns of [W P].
    pub(super) fn shape(&self) -> (usize, usize) {
        let Encoders { students, colleges, pairs } = &*self.view.cohort.encoders;
        (students.width(), colleges.width() + pairs.width())
    }

    /// Whether so many colleges are closed to the usual student that batches should leave them out.
    pub(super) fn has_many_closed(&self) -> bool {
        let all = self.stats.students * self.colleges(PeriodIndex::LATEST).len();
        self.log.is_none() && are_some(self.stats.open as usize, all)
    }

    /// The columns of W for the colleges' ids, if the usual student has a few colleges open that hardly
    /// anyone shares.
    pub(super) fn sparse_columns(&self) -> Option<std::ops::Range<usize>> {
        let (encoder, stats) = (&self.view.cohort.encoders.colleges, &self.stats);
        // A pair's update costs more than its score, so here they must be fewer still.
        let are_few = are_few(
            2 * stats.open as usize,
            stats.students * self.colleges(PeriodIndex::LATEST).len(),
        );
        (self.log.is_none() && are_few && SHARING_STUDENTS * stats.open_by_group > stats.open)
            .then(|| encoder.width() - encoder.ids().len()..encoder.width())
    }

    pub(super) fn get(&self, positions: &[usize]) -> Result<Vec<Arc<TrainingShard>>> {
        let read = |index: usize| {
            let shard = self.view.shard(self.view.shards[index])?;
            let (period, groups) = (shard.period(), (self.groups)(&shard)?);
            Ok(Arc::new(TrainingShard {
                period,
                students: shard.students,
                groups,
                candidates: Vec::new(),
            }))
        };
        positions.par_iter().map(|&x| self.kept[x].clone().map_or_else(|| read(x), Ok)).collect()
    }

    /// The typical ‖x‖·‖c‖: how far a score moves for a given change in W.
    pub(super) fn feature_scale(&self) -> f64 {
        let rows = self.colleges(PeriodIndex::LATEST).rows();
        let colleges = (0..rows.len()).flat_map(|row| rows.entries(row));
        let colleges: f64 = colleges.map(|(_, value)| f64::from(value).powi(2)).sum();
        let sizes = self.stats.students as f64 * rows.len() as f64;
        let scale = (self.stats.squares * colleges / sizes).sqrt();
        if scale > 0.0 { scale } else { 1.0 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn shards_that_are_read_again_equal_shards_that_are_kept() {
        let cohort = small_cohort(|_| true);
        let [kept, read_again] = [usize::MAX, 0].map(|room| {
            let groups = Box::new(|shard: &Shard| PairOptions::default().groups(shard, 0));
            let set = TrainingSet::unread(View::all(&cohort), groups).read(room).unwrap();
            assert!(set.kept.iter().all(|shard| shard.is_some() == (room > 0)));
            let shards = set.get(&[2, 0]).unwrap();
            Vec::from_iter(shards.iter().map(|x| (x.groups.clone(), to_dense(&x.students.rows))))
        });
        assert_eq!(kept, read_again);
    }
}
