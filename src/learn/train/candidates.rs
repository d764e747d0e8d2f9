//! The colleges that a student of a log is trained against, with their pair features. A history's
//! features are costly, so they are worked out once, and only for the colleges that matter.

use faer::Accum::Add;
use ndarray::{Array2, aview_mut1, aview1, s};
use rand::RngExt;
use rayon::prelude::*;

use super::loss::Tail;
use crate::features::{CollegeSet, Encoded, Rows};
use crate::kernels::{
    ABSENT, Buffer, NARROW_BLOCK, multiply, narrow, narrow_dots, narrow_sum, top_k, view, view_mut,
    widen,
};
use crate::model::{BLOCK_STUDENTS, Weights, WeightsScorer};
use crate::random::{derived, stream};
use crate::{index::CollegeIndex, pairs::QueryGroups, ragged::Ragged};

/// How many of the unlisted colleges are taken for their scores, and how many by lot.
const LIKELIEST: usize = 64;
const DRAWN: usize = 32;
/// The likeliest are found so many at a time, since a search for more is several times as slow.
const SEARCHED: usize = 32;

/// One student's listed colleges in the order of their entries, then the likeliest others, best
/// first, and then an even sample of the rest.
pub struct Candidates {
    pub colleges: Vec<CollegeIndex>,
    pub tail: Tail,
    /// The pair features of each college in 16 bits, end to end, each row padded to whole blocks.
    features: Vec<u32>,
}

/// The colleges' features that are not 0, as plain lists. A few colleges at a time are read from
/// these several times as fast as from their [`Rows`].
pub struct CollegeEntries {
    rows: Ragged<(u32, f32)>,
    width: usize,
}

impl CollegeEntries {
    pub fn of(colleges: &Rows) -> Self {
        let rows =
            (0..colleges.len()).map(|row| colleges.entries(row).map(|(at, x)| (at as u32, x)));
        Self { rows: rows.collect(), width: colleges.width() }
    }
}

impl Candidates {
    /// The candidates of `students`, who have their context, under the scores that `weights` give.
    pub fn pick(
        students: &Encoded,
        groups: &QueryGroups,
        colleges: &CollegeSet,
        weights: &Weights,
        seed: u64,
    ) -> Vec<Self> {
        let (all, width) = (Vec::from_iter(0..students.len()), colleges.pair_width());
        let (scorer, stride) =
            (WeightsScorer::new(weights, colleges), width.next_multiple_of(NARROW_BLOCK));
        let blocks = all.par_chunks(BLOCK_STUDENTS).map_init(Buffer::default, |buffer, rows| {
            let (block, mut picked) = (students.select(rows), Vec::new());
            let draws = &mut stream(derived(seed, rows[0]), "candidates", 0);
            let (mut best, mut features) = (Vec::<(CollegeIndex, f32)>::new(), Vec::new());
            let scores = buffer.matrix(rows.len(), colleges.len());
            scorer.fill(&block, scores, &mut |at, row, evidence| {
                let listed = groups.get(rows[at]).entries.iter().map(|entry| entry.college);
                let mut chosen = Vec::from_iter(listed);
                chosen.iter().for_each(|&college| row[college] = ABSENT);
                for _ in 0..LIKELIEST / SEARCHED {
                    top_k(row, SEARCHED.min(row.len()), &mut best);
                    best.iter().for_each(|&(college, _)| row[college] = ABSENT);
                    chosen.extend(best.iter().map(|best| best.0));
                }
                // Even steps from a random start give each other open college the same chance.
                let open = colleges.open(&block, at);
                let step = ((open.len() - chosen.len()) as f64 / DRAWN as f64).max(1.0);
                let (tail, start) =
                    (Tail { from: chosen.len(), weight: step as f32 }, draws.random::<f64>());
                let positions = (0..).map(|nth| ((f64::from(nth) + start) * step) as usize);
                let drawn = positions.take_while(|&x| x < open.len()).map(|x| open.nth(x));
                chosen.extend(drawn.filter(|&college| row[college] != ABSENT));
                features.clear();
                features.resize(chosen.len() * stride, 0.0);
                for (&college, out) in chosen.iter().zip(features.chunks_mut(stride)) {
                    evidence.features(college, &mut out[colleges.history_start()..width]);
                }
                colleges.each_pair_feature(&block, at, &chosen, |college, feature, value| {
                    features[college * stride + feature] += value;
                });
                picked.push(Self { colleges: chosen, tail, features: narrow(&features) });
            });
            picked
        });
        blocks.flatten_iter().collect()
    }

    /// Fills `row` with the scores, from the student's row of X [W P].
    pub fn score(&self, colleges: &CollegeEntries, projection: &[f32], row: &mut [f32]) {
        let (of_colleges, of_pairs) = projection.split_at(colleges.width);
        let mut padded = of_pairs.to_vec();
        padded.resize(of_pairs.len().next_multiple_of(NARROW_BLOCK), 0.0);
        narrow_dots(&self.features, &padded, row);
        for (score, &college) in row.iter_mut().zip(&self.colleges) {
            *score += colleges.rows[college]
                .iter()
                .map(|&(at, x)| of_colleges[at as usize] * x)
                .sum::<f32>();
        }
    }

    /// out = Σⱼ gradientsⱼ [cⱼ φⱼ]
    pub fn gradient(&self, colleges: &CollegeEntries, gradients: &[f32], out: &mut [f32]) {
        let (of_colleges, of_pairs) = out.split_at_mut(colleges.width);
        of_colleges.fill(0.0);
        for (&gradient, &college) in gradients.iter().zip(&self.colleges) {
            colleges.rows[college]
                .iter()
                .for_each(|&(at, x)| of_colleges[at as usize] += gradient * x);
        }
        let mut padded = vec![0.0; of_pairs.len().next_multiple_of(NARROW_BLOCK)];
        narrow_sum(&self.features, gradients, &mut padded);
        of_pairs.copy_from_slice(&padded[..of_pairs.len()]);
    }

    /// Adds the covariance of the pair features to `sum`. The earlier a college stands, the more it
    /// counts, as it does in the curvature of a loss.
    pub fn add_covariance(&self, sum: &mut Array2<f32>) {
        let shape = (self.colleges.len(), sum.ncols().next_multiple_of(NARROW_BLOCK));
        let padded =
            Array2::from_shape_vec(shape, widen(&self.features).collect()).expect("sized to fit");
        let mut features = padded.slice(s![.., ..sum.ncols()]).as_standard_layout().into_owned();
        let mut shares =
            Vec::from_iter((0..shape.0).map(|at| 1.0 / (at.min(LIKELIEST) + 10) as f32));
        let total: f32 = shares.iter().sum();
        aview_mut1(&mut shares).mapv_inplace(|share| share / total);
        let mean = aview1(&shares).dot(&features);
        for (mut row, share) in features.outer_iter_mut().zip(shares) {
            row.zip_mut_with(&mean, |x, mean| *x = (*x - mean) * share.sqrt());
        }
        let centred = view(features.view());
        multiply(view_mut(sum.view_mut()), Add, centred.transpose(), centred);
    }
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;

    use super::*;
    use crate::cohort::{VALIDATION_PERIOD, View};
    use crate::{index::indexes, pairs::PairOptions, testing::*};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, ..seeded() })]

        #[test]
        fn a_logs_scores_and_gradients_are_those_of_its_plain_features(count in 10i64..200, seed: u64) {
            let cohort = &random_log(count, seed);
            let set = &cohort.colleges_at(VALIDATION_PERIOD).unwrap().set;
            let (rows, entries) = (to_dense(set.rows()), &CollegeEntries::of(set.rows()));
            let random = |columns| random_matrix(cohort.encoders.students.width(), columns, seed);
            let weights = Weights { colleges: random(rows.ncols()), pairs: random(set.pair_width()), ids: None };
            let view = View::all(cohort).period(VALIDATION_PERIOD);
            for shard in view.shards.iter().map(|&number| view.shard(number).unwrap()) {
                let students = &*set.with_context(&shard.students);
                let groups = PairOptions::default().groups(&shard, seed).unwrap();
                let mut scores = Array2::zeros((students.len(), set.len()));
                weights.scorer(set)(students, scores.view_mut());
                let projections = students.rows.mapped(weights.joined().view());
                let picked = Candidates::pick(students, &groups, set, &weights, seed);
                // The step reaches students of both blocks of cosines, and keeps the test quick.
                for (student, own) in picked.iter().enumerate().step_by(5) {
                    let of_college = |college: CollegeIndex| {
                        let of_pair = set.pair_features(students, student, college);
                        Array1::from_iter(rows.row(college.into()).iter().copied().chain(of_pair))
                    };
                    let features: Vec<Array1<f32>> = indexes(set.len()).map(of_college).collect();
                    let (open, projection) = (set.open(students, student), projections.row(student));
                    for (college, &score) in indexes(set.len()).zip(scores.row(student)) {
                        let plain: f32 = (&features[college] * &projection).sum();
                        let agrees = if open.contains(college) { close(score, plain, 1e-3) } else { score == ABSENT };
                        prop_assert!(agrees, "{score} {plain}");
                    }

                    let distinct = std::collections::BTreeSet::from_iter(&own.colleges);
                    prop_assert!(distinct.len() == own.colleges.len() && distinct.iter().all(|x| open.contains(**x)));
                    let (mut row, mut gradient) = (vec![0.0; own.colleges.len()], vec![0.0; projection.len()]);
                    own.score(entries, &projection.to_vec(), &mut row);
                    own.gradient(entries, &row, &mut gradient);
                    // A feature in 16 bits is within 0.4% of its value.
                    let (mut plain, mut sizes) = (Array1::zeros(gradient.len()), Array1::zeros(gradient.len()));
                    for (&college, &score) in own.colleges.iter().zip(&row) {
                        let terms = &features[college] * &projection;
                        prop_assert!((score - terms.sum()).abs() <= 0.005 * terms.abs().sum());
                        plain.scaled_add(score, &features[college]);
                        sizes.scaled_add(score.abs(), &features[college].abs());
                    }
                    let gaps = (Array1::from(gradient) - plain).abs();
                    prop_assert!(gaps.iter().zip(sizes).all(|(gap, size)| *gap <= 0.005 * size + 1e-5));
                }
            }
        }
    }
}
