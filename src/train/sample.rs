//! The colleges that one batch meets, where there are too many to meet them all.

use std::ops::Range;

use rand::seq::index::sample;

use super::batch::Student;
use super::loss::Tail;
use crate::features::Market;
use crate::kernels::NO_FEATURE;
use crate::random::Stream;

/// Neighbouring colleges are drawn together, since their weights share a cache line.
const RUN: usize = 16;

/// Every college that the batch's students name, and then a uniform sample of the others. Each of
/// those counts for one over its chance, so a sum over them is that over all, on average.
pub struct Sample {
    pub market: Market,
    pub tail: Tail,
    /// The column of W behind each of the batch's own.
    pub columns: Vec<u32>,
    /// Those of `columns` that only sampled colleges have.
    pub tail_columns: Range<usize>,
}

impl Sample {
    /// `None` where a sample of about `size` would save less than half.
    pub fn draw(
        students: &[Student],
        whole: &Market,
        size: usize,
        stream: &mut Stream,
    ) -> Option<Self> {
        let (runs, drawn) = (whole.len().div_ceil(RUN), size.div_ceil(RUN));
        if runs <= 2 * drawn {
            return None;
        }
        let mut is_named = vec![false; whole.len()];
        let entries =
            students.iter().flat_map(|&(shard, student)| shard.contests.get(student).entries);
        entries.for_each(|entry| is_named[entry.college as usize] = true);
        let mut chosen: Vec<_> = (0..whole.len()).filter(|&college| is_named[college]).collect();
        let tail = Tail { from: chosen.len(), weight: runs as f32 / drawn as f32 };
        let sampled =
            sample(stream, runs, drawn).into_iter().flat_map(|run| RUN * run..RUN * (run + 1));
        chosen.extend(sampled.filter(|&college| is_named.get(college) == Some(&false)));

        let ((market, features), rows) = (whole.part(&chosen), &whole.colleges.rows);
        let numbers = rows.dense.ncols();
        let of_named = market.colleges.rows.hot.outer_iter().take(tail.from).flatten();
        let shared = of_named
            .filter(|&&feature| feature != NO_FEATURE)
            .max()
            .map_or(0, |&last| last as usize + 1);
        let tail_columns = numbers + shared..numbers + features.len();
        let columns =
            (0..numbers).chain(features.iter().map(|&feature| numbers + feature as usize));
        let columns = columns.chain(rows.width()..rows.width() + whole.pair_width());
        Some(Self {
            market,
            tail,
            columns: columns.map(|column| column as u32).collect(),
            tail_columns,
        })
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;
    use crate::pairs::{Contests, Unlisted};
    use crate::random::stream;
    use crate::testing::random_matrix;
    use crate::train::batch::Batch;
    use crate::train::{Loss, Shard};

    /// How far the mean of many sampled gradients lies from the exact one, as a share of that.
    fn gap(loss: Loss, seed: u64) -> f32 {
        let (students, market) = Market::random(3, 400, seed);
        let open = (0..3).map(|student| market.open(&students, student));
        let shard = Shard {
            market: 0,
            contests: Contests::random_short(open, Unlisted::Implied, seed),
            students,
        };
        let students = [(&shard, 0), (&shard, 1), (&shard, 2)];
        let weights = random_matrix(
            shard.students.rows.width(),
            market.colleges.rows.width() + market.pair_width(),
            seed,
        ) * 0.2;
        let gradient = |market: &Market, tail, columns: &[u32]| {
            let (mut batch, mut gradient) = (Batch::default(), Array2::<f32>::zeros(weights.dim()));
            batch.compute(loss, &students, (market, tail), |row, out| {
                out.iter_mut()
                    .zip(columns)
                    .for_each(|(out, &column)| *out = weights[[row, column as usize]]);
            });
            for (touched, row) in batch.gradient() {
                row.iter()
                    .zip(columns)
                    .for_each(|(&slope, &column)| gradient[[touched.row, column as usize]] = slope);
            }
            gradient
        };
        let mut gaps = -gradient(&market, None, &Vec::from_iter(0..weights.ncols() as u32));
        let size = gaps.mapv(|x| x * x).sum().sqrt();
        for round in 0..2000 {
            let sample =
                Sample::draw(&students, &market, 128, &mut stream(seed, "", round)).unwrap();
            assert!(sample.market.len() < 150);
            gaps.scaled_add(
                1.0 / 2000.0,
                &gradient(&sample.market, Some(sample.tail), &sample.columns),
            );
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
