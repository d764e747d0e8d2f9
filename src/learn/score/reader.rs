//! Scores each block of students once, and hands it to readers while it is in the CPU's cache.

use std::borrow::Cow;
use std::cell::{OnceCell, RefCell};
use std::ops::Range;

use ndarray::ArrayView2;

use crate::cohort::{Shard, View};
use crate::model::{BestColleges, EmbeddedStudents, RankingModel};
use crate::{error::Result, features::top_among, index::CollegeIndex, monitor::Monitor};
use crate::{kernels::ABSENT, kernels::Buffer, kernels::top_k};

/// Some of a shard's students. Their whole rows of scores are worked out only if a reader asks.
pub struct ScoreBlock<'a> {
    pub shard: &'a Shard<'a>,
    /// Which of the shard's students these are.
    pub students: Range<usize>,
    /// All of the shard's students.
    pub embedded: &'a EmbeddedStudents<'a>,
    /// Working space, until it becomes the `scores`.
    spare: RefCell<Buffer>,
    scores: OnceCell<Buffer>,
    /// The `k` of the first call of [`best`](Self::best), and what that call found.
    first_best: OnceCell<(usize, BestColleges)>,
}

impl ScoreBlock<'_> {
    pub fn scores(&self) -> ArrayView2<'_, f32> {
        let fill = || {
            let (mut buffer, colleges) = (self.spare.take(), self.shard.colleges().set.len());
            self.embedded.fill(self.students.clone(), buffer.matrix(self.students.len(), colleges));
            buffer
        };
        self.scores.get_or_init(fill).last_matrix()
    }

    /// Each student's row in the shard, and their scores.
    pub fn rows(&self) -> impl Iterator<Item = (usize, &[f32])> {
        let rows = self.scores().into_outer_iter().map(|row| row.to_slice().expect("row-major"));
        self.students.clone().zip(rows)
    }

    /// Each student's `k` best open colleges. Readers that ask for the same `k` share the search.
    pub fn best(&self, k: usize) -> Cow<'_, BestColleges> {
        match self.first_best.get_or_init(|| (k, self.best_without(k, &[]))) {
            (first, best) if *first == k => Cow::Borrowed(best),
            _ => Cow::Owned(self.best_without(k, &[])),
        }
    }

    /// Each student's `k` best open colleges, less the `excluded` ones.
    pub fn best_without(&self, k: usize, excluded: &[CollegeIndex]) -> BestColleges {
        let search = || {
            self.embedded.search(self.students.clone(), k, excluded, &mut self.spare.borrow_mut())
        };
        self.scores.get().is_none().then(search).flatten().unwrap_or_else(|| {
            self.best_of(k, |_, row| {
                let mut row = Cow::from(row);
                excluded.iter().for_each(|&college| row.to_mut()[college] = ABSENT);
                row
            })
        })
    }

    /// Each student's `k` best open colleges, after `rescore` has changed their scores.
    pub fn best_of(
        &self,
        k: usize,
        rescore: impl for<'r> Fn(usize, &'r [f32]) -> Cow<'r, [f32]>,
    ) -> BestColleges {
        let (mut all, mut best) = (BestColleges::default(), Vec::new());
        for (student, row) in self.rows() {
            let row = rescore(student, row);
            match self.shard.colleges().set.open(&self.shard.students, student).few(row.len()) {
                Some(open) => top_among(&row, open, k, &mut best),
                None => top_k(&row, k.min(row.len()), &mut best),
            }
            all.push(best.iter().copied());
        }
        all
    }
}

/// Makes something of the scores. Each shard gets a reader of its own, on any thread, and the
/// readers are merged in the shards' order, so that threads change no bit.
pub trait ScoreReader: Send + Sync + Sized {
    /// How many shards' readers may be held at once.
    const WINDOW: usize = 64;

    /// A reader that has seen nothing yet.
    fn for_shard(&self, shard: &Shard) -> Result<Self>;
    fn consume(&mut self, block: &ScoreBlock) -> Result<()>;
    /// Is called after the shard's last block.
    fn finish(&mut self, _: &Shard) -> Result<()> {
        Ok(())
    }
    fn merge(&mut self, later: Self);
}

/// Feeds `reader` with the scores of a view of one period, whose colleges `model` must score.
pub fn read_scores<R: ScoreReader>(
    model: &RankingModel,
    view: &View,
    mut reader: R,
    monitor: &Monitor,
) -> Result<R> {
    // A stage may read each split in turn, so progress is counted against all that it scores.
    let total = View::latest(view.cohort).shards.len();
    for window in view.shards.chunks(R::WINDOW) {
        let parts = monitor.map_shards(window, total, |number| {
            let shard = &view.shard(number)?;
            let mut part = reader.for_shard(shard)?;
            let (embedded, mut buffer) = (&model.embedded(&shard.students)?, Buffer::default());
            for students in embedded.blocks() {
                monitor.check_cancelled()?;
                let (spare, scores, first_best) = (buffer.into(), OnceCell::new(), OnceCell::new());
                let block = ScoreBlock { shard, students, embedded, spare, scores, first_best };
                part.consume(&block)?;
                buffer = block.scores.into_inner().unwrap_or(block.spare.into_inner());
            }
            part.finish(shard).map(|()| part)
        })?;
        parts.into_iter().for_each(|part| reader.merge(part));
    }
    Ok(reader)
}

impl<A: ScoreReader, B: ScoreReader> ScoreReader for (A, B) {
    const WINDOW: usize = if A::WINDOW < B::WINDOW { A::WINDOW } else { B::WINDOW };

    fn for_shard(&self, shard: &Shard) -> Result<Self> {
        Ok((self.0.for_shard(shard)?, self.1.for_shard(shard)?))
    }

    fn consume(&mut self, block: &ScoreBlock) -> Result<()> {
        self.0.consume(block).and_then(|()| self.1.consume(block))
    }

    fn finish(&mut self, shard: &Shard) -> Result<()> {
        self.0.finish(shard).and_then(|()| self.1.finish(shard))
    }

    fn merge(&mut self, later: Self) {
        self.0.merge(later.0);
        self.1.merge(later.1);
    }
}

impl<R: ScoreReader> ScoreReader for Option<R> {
    const WINDOW: usize = R::WINDOW;

    fn for_shard(&self, shard: &Shard) -> Result<Self> {
        self.as_ref().map(|reader| reader.for_shard(shard)).transpose()
    }

    fn consume(&mut self, block: &ScoreBlock) -> Result<()> {
        self.iter_mut().try_for_each(|reader| reader.consume(block))
    }

    fn finish(&mut self, shard: &Shard) -> Result<()> {
        self.iter_mut().try_for_each(|reader| reader.finish(shard))
    }

    fn merge(&mut self, later: Self) {
        self.iter_mut().zip(later).for_each(|(reader, later)| reader.merge(later));
    }
}
