//! What training finds.

use ndarray::{Array2, ArrayView2, Axis};

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Weights {
    /// W: a row for each student feature, and a column for each college feature.
    pub colleges: Array2<f32>,
    /// P: a row for each student feature, and a column for each pair feature.
    pub pairs: Array2<f32>,
}

impl Weights {
    /// Splits the matrix [W P], in which an optimizer keeps a student feature's weights together.
    pub fn split(joined: ArrayView2<f32>, college_features: usize) -> Self {
        let (colleges, pairs) = joined.split_at(Axis(1), college_features);
        let [colleges, pairs] = [colleges, pairs].map(|x| x.as_standard_layout().into_owned());
        Self { colleges, pairs }
    }

    /// [W P]
    pub fn joined(&self) -> Array2<f32> {
        let joined = ndarray::concatenate![Axis(1), self.colleges, self.pairs];
        joined.as_standard_layout().into_owned()
    }
}

/// An earlier model's matrix over today's `rows` and `columns`, with 0 for a new feature.
pub fn remapped(earlier: &Array2<f32>, [rows, columns]: [&[Option<usize>]; 2]) -> Array2<f32> {
    let weight = |(i, j): (usize, usize)| rows[i].zip(columns[j]).map_or(0.0, |at| earlier[at]);
    Array2::from_shape_fn((rows.len(), columns.len()), weight)
}
