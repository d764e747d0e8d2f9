//! The colleges that a student of a log is trained against, with their pair features. A history's
//! features are costly, so they are worked out once, and only for the colleges that matter.

use faer::Accum::Add;
use ndarray::{Array2, ArrayView2, aview_mut1, aview1};
use rand::RngExt;
use rayon::prelude::*;

use super::loss::Tail;
use crate::features::{CollegeSet, Encoded, Rows};
use crate::kernels::{ABSENT, Buffer, multiply, top_k, vectorized, view, view_mut};
use crate::model::{BLOCK_STUDENTS, Weights};
use crate::random::{derived, stream};
use crate::{index::CollegeIndex, pairs::QueryGroups};

/// How many of the unlisted colleges are taken for their scores, and how many by lot.
const LIKELIEST: usize = 96;
const DRAWN: usize = 32;
/// A feature is held in 16 bits, as a multiple of this. That covers −32 to 32.
const STEP: f32 = 1.0 / 1024.0;

/// One student's listed colleges in the order of their entries, then the likeliest others, best
/// first, and then an even sample of the rest.
pub struct Candidates {
    pub colleges: Vec<CollegeIndex>,
    pub tail: Tail,
    /// The pair features of each college, end to end.
    features: Vec<i16>,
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
        let blocks = all.par_chunks(BLOCK_STUDENTS).map_init(Buffer::default, |buffer, rows| {
            let (block, mut picked) = (students.select(rows), Vec::new());
            let draws = &mut stream(derived(seed, rows[0]), "candidates", 0);
            let (mut best, mut features) = (Vec::<(CollegeIndex, f32)>::new(), Vec::new());
            let scores = buffer.matrix(rows.len(), colleges.len());
            weights.score_log(&block, colleges, scores, &mut |at, row, evidence| {
                let listed = groups.get(rows[at]).entries.iter().map(|entry| entry.college);
                let mut chosen = Vec::from_iter(listed);
                chosen.iter().for_each(|&college| row[college] = ABSENT);
                top_k(
                    row,
                    (matchrank_base::knob!("HEAD", LIKELIEST) as usize).min(row.len()),
                    &mut best,
                );
                best.iter().for_each(|&(college, _)| row[college] = ABSENT);
                chosen.extend(best.iter().map(|best| best.0));
                // Even steps from a random start give each other open college the same chance.
                let open = colleges.open(&block, at);
                let step = ((open.len() - chosen.len()) as f64
                    / matchrank_base::knob!("TAIL", DRAWN))
                .max(1.0);
                let (tail, start) =
                    (Tail { from: chosen.len(), weight: step as f32 }, draws.random::<f64>());
                let positions = (0..).map(|nth| ((f64::from(nth) + start) * step) as usize);
                let drawn = positions.take_while(|&x| x < open.len()).map(|x| open.nth(x));
                chosen.extend(drawn.filter(|&college| row[college] != ABSENT));
                features.clear();
                features.resize(chosen.len() * width, 0.0);
                for (&college, out) in chosen.iter().zip(features.chunks_mut(width)) {
                    evidence.features(college, &mut out[colleges.history_start()..]);
                }
                colleges.each_pair_feature(&block, at, &chosen, |college, feature, value| {
                    features[college * width + feature] += value;
                });
                picked.push(Self { colleges: chosen, tail, features: narrowed(&features) });
            });
            picked
        });
        blocks.flatten_iter().collect()
    }

    /// Fills `row` with the scores, from the student's row of X [W P].
    pub fn score(&self, colleges: &Rows, projection: &[f32], row: &mut [f32]) {
        let (of_colleges, of_pairs) = projection.split_at(colleges.width());
        let each = row.iter_mut().zip(self.features.chunks_exact(of_pairs.len()));
        vectorized(
            #[inline(always)]
            || {
                for (score, features) in each {
                    let ((body, rest), (weights, last)) =
                        (features.as_chunks::<16>(), of_pairs.as_chunks::<16>());
                    let mut sums = [0.0; 16];
                    for (x, w) in body.iter().zip(weights) {
                        sums = std::array::from_fn(|at| sums[at] + f32::from(x[at]) * w[at]);
                    }
                    let sums: [f32; 4] = std::array::from_fn(|at| {
                        (sums[at] + sums[at + 4]) + (sums[at + 8] + sums[at + 12])
                    });
                    let rest = rest.iter().zip(last).map(|(&x, w)| f32::from(x) * w);
                    *score = STEP * sums.into_iter().chain(rest).sum::<f32>();
                }
            },
        );
        row.iter_mut()
            .zip(&self.colleges)
            .for_each(|(x, &j)| *x += colleges.dot(j.into(), of_colleges));
    }

    /// out = Σⱼ gradientsⱼ [cⱼ φⱼ]
    pub fn gradient(&self, colleges: &Rows, gradients: &[f32], out: &mut [f32]) {
        out.fill(0.0);
        let (of_colleges, of_pairs) = out.split_at_mut(colleges.width());
        for (&gradient, &college) in gradients.iter().zip(&self.colleges) {
            colleges.entries(college.into()).for_each(|(at, x)| of_colleges[at] += gradient * x);
        }
        let each = gradients.iter().zip(self.features.chunks_exact(of_pairs.len()));
        vectorized(
            #[inline(always)]
            || {
                for (gradient, features) in each {
                    let sums = of_pairs.iter_mut().zip(features);
                    sums.for_each(|(sum, &x)| *sum += STEP * gradient * f32::from(x));
                }
            },
        );
    }

    /// Adds the covariance of the pair features to `sum`. The earlier a college stands, the more it
    /// counts, as it does in the curvature of a loss.
    pub fn add_covariance(&self, sum: &mut Array2<f32>) {
        let shape = (self.colleges.len(), sum.ncols());
        let mut features = ArrayView2::from_shape(shape, &self.features)
            .expect("sized to fit")
            .mapv(|x| STEP * f32::from(x));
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

fn narrowed(features: &[f32]) -> Vec<i16> {
    // Adding 1.5 · 2²³ leaves the nearest integer in the low bits, and needs no saturating cast.
    let narrow = |x: &f32| ((x / STEP).clamp(-32767.0, 32767.0) + 12_582_912.0).to_bits() as i16;
    let mut out = vec![0; features.len()];
    let each = out.iter_mut().zip(features);
    vectorized(
        #[inline(always)]
        || each.for_each(|(out, x)| *out = narrow(x)),
    );
    out
}
