//! A mean over students, with its uncertainty.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Mean {
    pub count: u64,
    sum: f64,
    squares: f64,
}

impl Mean {
    pub fn add(&mut self, value: f64) {
        self.count += 1;
        self.sum += value;
        self.squares += value * value;
    }

    pub fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.sum += other.sum;
        self.squares += other.squares;
    }

    pub fn value(&self) -> f64 {
        self.sum / self.count as f64
    }

    /// mean ± 1.96 s / √n, within [0, 1]: a 95% interval. One student gives none.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let (n, mean) = (self.count as f64, self.value());
        let variance = (self.squares - n * mean * mean).max(0.0) / (n - 1.0);
        let margin = 1.96 * (variance / n).sqrt();
        (self.count > 1).then(|| ((mean - margin).max(0.0), (mean + margin).min(1.0)))
    }
}
