//! What training finds.

use ndarray::{Array2, ArrayView2, Axis, concatenate};

use crate::features::Encoders;

/// Past this many weights for the colleges' ids, those are held as [`IdMaps`].
const MANY_ID_WEIGHTS: usize = 1 << 23;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Weights {
    /// W: a row for each student feature, and a column for each college feature. With `ids`, it
    /// lacks the last columns, which are those of the colleges' ids.
    pub colleges: Array2<f32>,
    /// P: a row for each student feature, and a column for each pair feature.
    pub pairs: Array2<f32>,
    pub ids: Option<IdMaps>,
}

/// The ids' columns of W as the product A Bᵀ. The first dimension is each college's own appeal: in
/// A it is 1 for the constant feature, and 0 for the others.
#[derive(Debug, Clone, PartialEq)]
pub struct IdMaps {
    /// A: a row for each student feature.
    pub students: Array2<f32>,
    /// B: a row for each id.
    pub colleges: Array2<f32>,
}

/// Whether a weight for each student feature and each college's id would be too many to hold.
pub fn has_many_id_weights(Encoders { students, colleges, .. }: &Encoders) -> bool {
    students.width() * colleges.ids().len() > MANY_ID_WEIGHTS
}

/// Matrices of one height, side by side.
pub fn side_by_side(parts: &[ArrayView2<f32>]) -> Array2<f32> {
    concatenate(Axis(1), parts).expect("equally high").as_standard_layout().into_owned()
}

impl Weights {
    /// The rows and columns of the whole W.
    pub fn shape(&self) -> (usize, usize) {
        let ids = self.ids.as_ref().map_or(0, |ids| ids.colleges.nrows());
        (self.colleges.nrows(), self.colleges.ncols() + ids)
    }

    /// W and P, and then A and B if there are those.
    pub fn matrices(&self) -> impl Iterator<Item = &Array2<f32>> {
        let maps = self.ids.iter().flat_map(|ids| [&ids.students, &ids.colleges]);
        [&self.colleges, &self.pairs].into_iter().chain(maps)
    }

    /// The inverse of [`matrices`](Self::matrices).
    pub fn of_matrices(mut all: impl Iterator<Item = Array2<f32>>) -> Option<Self> {
        let (colleges, pairs) = (all.next()?, all.next()?);
        let ids =
            all.next().zip(all.next()).map(|(students, colleges)| IdMaps { students, colleges });
        Some(Self { colleges, pairs, ids })
    }

    /// [W P], in which an optimizer keeps a student feature's weights together.
    pub fn joined(&self) -> Array2<f32> {
        side_by_side(&[self.colleges.view(), self.pairs.view()])
    }

    /// These weights, with the ids' columns in W.
    pub fn expanded(self) -> Self {
        let Some(IdMaps { students, colleges }) = &self.ids else { return self };
        let colleges = side_by_side(&[self.colleges.view(), students.dot(&colleges.t()).view()]);
        Self { colleges, pairs: self.pairs, ids: None }
    }

    /// The form in which a model with these `encoders` keeps its weights.
    pub fn for_keeping(self, encoders: &Encoders) -> Self {
        if has_many_id_weights(encoders) { self } else { self.expanded() }
    }
}

/// An earlier model's matrix over today's `rows` and `columns`, with 0 for a new feature.
pub fn remapped(earlier: &Array2<f32>, [rows, columns]: [&[Option<usize>]; 2]) -> Array2<f32> {
    let weight =
        |(i, j): (usize, usize)| rows[i].zip(columns[j]).and_then(|at| earlier.get(at).copied());
    Array2::from_shape_fn((rows.len(), columns.len()), |at| weight(at).unwrap_or(0.0))
}
