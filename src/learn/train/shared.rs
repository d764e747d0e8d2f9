//! The weights that all workers read and update, without locks.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use ndarray::Array2;
use rayon::prelude::*;

use crate::kernels::{AdaGrad, Buffer, adagrad_step};

/// W, and AdaGrad's sum of squared gradients for each weight. When two workers update one row at
/// once, a step may be lost; Hogwild tolerates that, and no float is ever torn.
pub struct SharedWeights {
    /// Two floats a cell, since atomics are moved one at a time. No cell spans two rows.
    weights: Vec<AtomicU64>,
    squares: Vec<AtomicU64>,
    shape: (usize, usize),
}

fn get(cell: &AtomicU64) -> [f32; 2] {
    bytemuck::cast(cell.load(Relaxed))
}

fn put(cell: &AtomicU64, pair: [f32; 2]) {
    cell.store(bytemuck::cast(pair), Relaxed);
}

/// How many of `columns` are the row's first ones, in whole cells, as a student's numbers are.
fn leading(columns: &[u32]) -> usize {
    columns.iter().zip(0..).take_while(|(column, at)| *column == at).count() & !1
}

fn gather(cells: &[AtomicU64], columns: Option<&[u32]>, out: &mut [f32]) {
    let Some(columns) = columns else {
        let (pairs, last) = out.as_chunks_mut();
        last.iter_mut().for_each(|out| *out = get(&cells[pairs.len()])[0]);
        return pairs.iter_mut().zip(cells).for_each(|(out, cell)| *out = get(cell));
    };
    let (first, rest) = out.split_at_mut(leading(columns));
    first.as_chunks_mut().0.iter_mut().zip(cells).for_each(|(out, cell)| *out = get(cell));
    for (out, &column) in rest.iter_mut().zip(&columns[first.len()..]) {
        *out =
            f32::from_bits((cells[column as usize / 2].load(Relaxed) >> (column % 2 * 32)) as u32);
    }
}

fn scatter(cells: &[AtomicU64], columns: Option<&[u32]>, values: &[f32]) {
    let Some(columns) = columns else {
        let (pairs, last) = values.as_chunks();
        last.iter().for_each(|&value| put(&cells[pairs.len()], [value, 0.0]));
        return pairs.iter().zip(cells).for_each(|(&pair, cell)| put(cell, pair));
    };
    let (first, rest) = values.split_at(leading(columns));
    first.as_chunks().0.iter().zip(cells).for_each(|(&pair, cell)| put(cell, pair));
    for (value, &column) in rest.iter().zip(&columns[first.len()..]) {
        let (cell, shift) = (&cells[column as usize / 2], column % 2 * 32);
        let other = cell.load(Relaxed) & !(u64::from(u32::MAX) << shift);
        cell.store(other | u64::from(value.to_bits()) << shift, Relaxed);
    }
}

impl SharedWeights {
    pub fn new(state: &[Array2<f32>; 2]) -> Self {
        let shape = state[0].dim();
        let zeros = || (0..shape.0 * shape.1.div_ceil(2)).map(|_| AtomicU64::new(0)).collect();
        let shared = Self { weights: zeros(), squares: zeros(), shape };
        for (cells, matrix) in [&shared.weights, &shared.squares].into_iter().zip(state) {
            for (at, row) in matrix.outer_iter().enumerate() {
                scatter(shared.row(cells, at), None, row.to_slice().expect("row-major"));
            }
        }
        shared
    }

    fn row<'a>(&self, cells: &'a [AtomicU64], row: usize) -> &'a [AtomicU64] {
        &cells[row * self.shape.1.div_ceil(2)..]
    }

    /// Copies a row of W into `out`, or only the given `columns` of it.
    pub fn read_row(&self, row: usize, columns: Option<&[u32]>, out: &mut [f32]) {
        gather(self.row(&self.weights, row), columns, out);
    }

    pub fn step_row(
        &self,
        row: usize,
        columns: Option<&[u32]>,
        step: AdaGrad,
        gradient: &[f32],
        scratch: &mut Buffer,
    ) {
        let cells = [&self.weights, &self.squares].map(|cells| self.row(cells, row));
        let (weights, squares) = scratch.slice(2 * gradient.len()).split_at_mut(gradient.len());
        gather(cells[0], columns, weights);
        gather(cells[1], columns, squares);
        adagrad_step(step, gradient, weights, squares);
        scatter(cells[0], columns, weights);
        scatter(cells[1], columns, squares);
    }

    /// w ← w / (1 + strength / √G), with the `strengths` of each row's weights. This is the penalty's
    /// step, in a form that cannot overshoot however much of an epoch it stands for.
    pub fn shrink(&self, strengths: impl Fn(usize, &mut [f32]) + Sync) {
        let scratch = || [(); 3].map(|()| vec![0.0; self.shape.1]);
        (0..self.shape.0).into_par_iter().for_each_init(scratch, |[weights, squares, by], row| {
            gather(self.row(&self.weights, row), None, weights);
            gather(self.row(&self.squares, row), None, squares);
            strengths(row, by);
            let cells = weights.iter_mut().zip(&*squares).zip(&*by);
            cells
                .for_each(|((weight, square), strength)| *weight /= 1.0 + strength / square.sqrt());
            scatter(self.row(&self.weights, row), None, weights);
        });
    }

    fn matrix(&self, cells: &[AtomicU64]) -> Array2<f32> {
        let mut matrix = Array2::zeros(self.shape);
        for (at, row) in matrix.outer_iter_mut().enumerate() {
            gather(self.row(cells, at), None, row.into_slice().expect("row-major"));
        }
        matrix
    }

    pub fn weights(&self) -> Array2<f32> {
        self.matrix(&self.weights)
    }

    /// The weights, and their sums of squares.
    pub fn state(&self) -> [Array2<f32>; 2] {
        [&self.weights, &self.squares].map(|cells| self.matrix(cells))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_step_on_shared_cells_equals_one_on_plain_floats(width in 1u32..9, is_whole: bool, seed: u64) {
            let columns = Vec::from_iter((0..width).filter(|x| is_whole || seed >> x & 1 == 1));
            let mut plain = [random_matrix(3, width as usize, seed), Array2::ones((3, width as usize))];
            let (shared, step) = (SharedWeights::new(&plain), AdaGrad { rate: 0.1, scale: 1.0, decay: 0.5 });
            let gradient = Vec::from_iter(columns.iter().map(|&x| x as f32));
            shared.step_row(1, (!is_whole).then_some(&columns), step, &gradient, &mut Buffer::default());
            for &column in &columns {
                let [weight, square] = plain.each_mut().map(|x| std::slice::from_mut(&mut x[[1, column as usize]]));
                adagrad_step(step, &[column as f32], weight, square);
            }
            prop_assert!(shared.state().iter().zip(&plain).all(|(a, b)| all_close(a, b, 1e-6)));
        }
    }
}
