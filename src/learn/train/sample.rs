//! The colleges that one batch scores, where there are too many to score them all.

use std::ops::Range;

use rand::seq::index::sample;

use super::batch::BatchStudent;
use crate::{features::CollegeSet, random::Stream, train::loss::Tail};

/// Neighbouring colleges are drawn together, since their weights share a cache line.
const RUN: usize = 16;

/// Every college that the batch's students name, and then a uniform sample of the others. Each
/// sampled college counts for one over its chance, so that on average a sum over these colleges
/// equals the sum over all.
pub struct CollegeSample {
    pub colleges: CollegeSet,
    pub tail: Tail,
    /// The column of W behind each of the batch's own columns.
    pub columns: Vec<u32>,
    /// The positions in `columns` of the features that only sampled colleges have.
    pub tail_columns: Range<usize>,
}

impl CollegeSample {
    /// `None` where a sample of about `size` would save less than half.
    pub fn draw(
        students: &[BatchStudent],
        whole: &CollegeSet,
        size: usize,
        stream: &mut Stream,
    ) -> Option<Self> {
        let (runs, drawn) = (whole.len().div_ceil(RUN), size.div_ceil(RUN));
        if runs <= 2 * drawn {
            return None;
        }
        let mut is_named = vec![false; whole.len()];
        let entries =
            students.iter().flat_map(|&(shard, student)| shard.groups.get(student).entries);
        entries.for_each(|entry| is_named[entry.college] = true);
        let mut chosen: Vec<_> = (0..whole.len()).filter(|&college| is_named[college]).collect();
        let tail = Tail { from: chosen.len(), weight: runs as f32 / drawn as f32 };
        let sampled =
            sample(stream, runs, drawn).into_iter().flat_map(|run| RUN * run..RUN * (run + 1));
        chosen.extend(sampled.filter(|&college| is_named.get(college) == Some(&false)));

        let ((colleges, features), rows) = (whole.subset(&chosen), whole.rows());
        let numbers = rows.dense.ncols();
        let of_named = (0..tail.from).flat_map(|college| colleges.rows().later_entries(college));
        let shared = of_named.map(|(feature, _)| feature as usize + 1).max().unwrap_or(0);
        let tail_columns = numbers + shared..numbers + features.len();
        let columns =
            (0..numbers).chain(features.iter().map(|&feature| numbers + feature as usize));
        let columns = columns.chain(rows.width()..rows.width() + whole.pair_width());
        let columns = columns.map(|column| column as u32).collect();
        Some(Self { colleges, tail, columns, tail_columns })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::pairs::{QueryGroups, Unlisted};
    use crate::testing::*;
    use crate::train::training_set::TrainingShard;
    use crate::{index::PeriodIndex, random::stream, train::batch::Batch, train::loss::Loss};

    /// How far the mean of many sampled gradients lies from the exact one, as a share of that.
    fn gap(loss: Loss, seed: u64) -> f32 {
        let (students, colleges) = random_market(3, 400, seed);
        let open = (0..3).map(|student| colleges.open(&students, student));
        let groups = QueryGroups::random_among(open, Unlisted::Implied, seed, 0.0);
        let shard =
            TrainingShard { period: PeriodIndex::LATEST, groups, students, candidates: Vec::new() };
        let students = [(&shard, 0), (&shard, 1), (&shard, 2)];
        let width = colleges.rows().width() + colleges.pair_width();
        let weights = random_matrix(shard.students.rows.width(), width, seed) * 0.2;
        let gradient = |colleges: &CollegeSet, tail, columns: &[u32]| {
            let (mut batch, mut whole) = (Batch::default(), Array2::<f32>::zeros(weights.dim()));
            let columns = || columns.iter().map(|&column| column as usize);
            batch.compute(loss, &students, colleges, tail, |row, out| {
                out.iter_mut().zip(columns()).for_each(|(out, at)| *out = weights[[row, at]]);
            });
            for (touched, row) in batch.gradient() {
                row.iter().zip(columns()).for_each(|(&x, at)| whole[[touched.row, at]] = x);
            }
            whole
        };
        let mut gaps = -gradient(&colleges, None, &Vec::from_iter(0..weights.ncols() as u32));
        let size = gaps.mapv(|x| x * x).sum().sqrt();
        for round in 0..2000 {
            let draws = &mut stream(seed, "", round);
            let sample = CollegeSample::draw(&students, &colleges, 128, draws).unwrap();
            assert!(sample.colleges.len() < 150);
            let sampled = gradient(&sample.colleges, Some(sample.tail), &sample.columns);
            gaps.scaled_add(1.0 / 2000.0, &sampled);
        }
        gaps.mapv(|x| x * x).sum().sqrt() / size
    }

    #[test]
    fn sampled_gradients_average_to_the_exact_one() {
        for seed in 0..4 {
            // Only RankNet is a plain sum over colleges; Plackett-Luce takes the log of one.
            let gaps = [Loss::Ranknet, Loss::PlackettLuce].map(|loss| gap(loss, seed));
            assert!(gaps[0] < 0.01 && gaps[1] < 0.02, "{gaps:?}");
        }
    }
}
