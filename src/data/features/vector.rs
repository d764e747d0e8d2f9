//! A column of equally long lists of numbers, such as text embeddings: a block of features.

use serde::{Deserialize, Serialize};

use crate::kernels::NO_FEATURE;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct VectorRule {
    pub mean: Vec<f64>,
    /// One scale for the whole block, which keeps its angles and puts it on a par with one
    /// category.
    pub scale: f64,
    /// Whether a missing value is a feature.
    pub missing: bool,
    /// If outliers were left out of the fit, how far from the mean an entry of the other vectors
    /// lay, in units of `scale`.
    pub farthest: Option<f64>,
}

/// This many vectors are sampled to find the median.
const SAMPLE_VECTORS: usize = 101;
/// A vector is wild, or an outlier, if it lies this many times as far from the median as all but
/// the outermost 1%.
const WILD: f64 = 5.0;

/// Takes out the wild vectors, which would scale all the others to nothing. Returns whether any
/// were.
fn remove_wild(vectors: &mut Vec<&[f32]>) -> bool {
    let sample = Vec::from_iter(vectors.iter().step_by(vectors.len().div_ceil(SAMPLE_VECTORS)));
    let median = |at: usize| {
        let mut entries = Vec::from_iter(sample.iter().map(|vector| vector[at]));
        f64::from(*entries.select_nth_unstable_by(sample.len() / 2, f32::total_cmp).1)
    };
    let middle = Vec::from_iter((0..vectors[0].len()).map(median));
    let distance = |vector: &[f32]| {
        let gaps = vector.iter().zip(&middle).map(|(&x, middle)| f64::from(x) - middle);
        gaps.map(|gap| gap.powi(2)).sum::<f64>().sqrt()
    };
    let mut distances = Vec::from_iter(vectors.iter().map(|x| distance(x)));
    let count = vectors.len();
    let outermost = (count - 1).saturating_sub(count.div_ceil(100));
    let usual = *distances.select_nth_unstable_by(outermost, f64::total_cmp).1;
    vectors.retain(|vector| usual == 0.0 || distance(vector) <= WILD * usual);
    vectors.len() < count
}

fn is_whole(vector: &[f32]) -> bool {
    vector.iter().all(|x| x.is_finite())
}

impl VectorRule {
    /// Fits the rule. The error is why the column is of no use.
    pub fn fit(mut vectors: Vec<&[f32]>) -> Result<Self, &'static str> {
        let all = vectors.len();
        vectors.retain(|vector| !vector.is_empty() && is_whole(vector));
        let mut mean = vec![0.0; vectors.first().ok_or("it is always missing")?.len()];
        if vectors.len() == all && vectors.iter().all(|vector| *vector == vectors[0]) {
            return Err("it is constant");
        }
        let (missing, has_wild) = (vectors.len() < all, remove_wild(&mut vectors));
        let count = vectors.len() as f64;
        for vector in &vectors {
            mean.iter_mut().zip(*vector).for_each(|(mean, &x)| *mean += f64::from(x) / count);
        }
        let gaps = vectors.iter().flat_map(|vector| vector.iter().zip(&mean));
        let gaps = gaps.map(|(&x, mean)| (f64::from(x) - mean).abs());
        let squares: f64 = gaps.clone().map(|gap| gap.powi(2)).sum();
        let scale = (squares / count).sqrt().max(f32::MIN_POSITIVE.into());
        let farthest = has_wild.then(|| gaps.fold(0.0, f64::max) / scale);
        Ok(Self { mean, scale, missing, farthest })
    }

    /// The block's features; zeros for a missing value.
    pub fn standardised(&self, vector: &[f32]) -> impl Iterator<Item = f32> {
        // No entry of a fitted vector is this far out unless it stands alone among 10,000.
        const FARTHEST: f64 = 100.0;
        let (is_whole, farthest) = (is_whole(vector), self.farthest.map_or(FARTHEST, f64::abs));
        vector.iter().zip(&self.mean).map(move |(&x, mean)| match is_whole {
            true => ((f64::from(x) - mean) / self.scale).clamp(-farthest, farthest) as f32,
            false => 0.0,
        })
    }

    pub fn code(&self, vector: &[f32]) -> u32 {
        if self.missing && !is_whole(vector) { 0 } else { NO_FEATURE }
    }
}
