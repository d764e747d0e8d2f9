//! A column of equally long lists of numbers, such as text embeddings: a block of features.

use serde::{Deserialize, Serialize};

use crate::kernels::NO_FEATURE;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct VectorRule {
    pub mean: Vec<f64>,
    /// One for the block, which keeps its angles and puts it on a par with one category.
    pub scale: f64,
    /// Whether a missing value is a feature.
    pub missing: bool,
}

fn is_whole(vector: &[f32]) -> bool {
    vector.iter().all(|x| x.is_finite())
}

impl VectorRule {
    /// The error is why the column is of no use.
    pub fn fit(mut vectors: Vec<&[f32]>) -> Result<Self, &'static str> {
        let all = vectors.len();
        vectors.retain(|vector| !vector.is_empty() && is_whole(vector));
        let mut mean = vec![0.0; vectors.first().ok_or("it is always missing")?.len()];
        if vectors.len() == all && vectors.iter().all(|vector| *vector == vectors[0]) {
            return Err("it is constant");
        }
        let count = vectors.len() as f64;
        for vector in &vectors {
            mean.iter_mut().zip(*vector).for_each(|(mean, &x)| *mean += f64::from(x) / count);
        }
        let gaps = vectors.iter().flat_map(|vector| vector.iter().zip(&mean));
        let squares: f64 = gaps.map(|(&x, mean)| (f64::from(x) - mean).powi(2)).sum();
        let scale = (squares / count).sqrt().max(f32::MIN_POSITIVE.into());
        Ok(Self { mean, scale, missing: vectors.len() < all })
    }

    pub fn width(&self) -> usize {
        self.mean.len()
    }

    /// The block's features; zeros for a missing value.
    pub fn standardised(&self, vector: &[f32]) -> impl Iterator<Item = f32> {
        // No entry of a fitted vector is this far out unless it stands alone among 10,000.
        const FARTHEST: f64 = 100.0;
        let is_whole = is_whole(vector);
        vector.iter().zip(&self.mean).map(move |(&x, mean)| match is_whole {
            true => ((f64::from(x) - mean) / self.scale).clamp(-FARTHEST, FARTHEST) as f32,
            false => 0.0,
        })
    }

    pub fn hot_width(&self) -> usize {
        self.missing.into()
    }

    pub fn code(&self, vector: &[f32]) -> u32 {
        if self.missing && !is_whole(vector) { 0 } else { NO_FEATURE }
    }
}
