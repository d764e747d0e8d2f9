//! The weights that all workers read and update, without locks.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use ndarray::Array2;

use crate::kernels::{AdaGrad, Buffer, adagrad_step};

/// W, and AdaGrad's sum of squared gradients for each weight. When two workers update one row at
/// once, a step may be lost; Hogwild tolerates that, and no float is ever torn.
pub struct SharedWeights {
    weights: Vec<AtomicU32>,
    squares: Vec<AtomicU32>,
    shape: (usize, usize),
}

fn load(cells: &[AtomicU32], out: &mut [f32]) {
    for (out, cell) in out.iter_mut().zip(cells) {
        *out = f32::from_bits(cell.load(Relaxed));
    }
}

fn store(cells: &[AtomicU32], values: &[f32]) {
    for (cell, value) in cells.iter().zip(values) {
        cell.store(value.to_bits(), Relaxed);
    }
}

fn gather(cells: &[AtomicU32], columns: Option<&[u32]>, out: &mut [f32]) {
    let Some(columns) = columns else { return load(cells, out) };
    for (out, &column) in out.iter_mut().zip(columns) {
        *out = f32::from_bits(cells[column as usize].load(Relaxed));
    }
}

fn scatter(cells: &[AtomicU32], columns: Option<&[u32]>, values: &[f32]) {
    let Some(columns) = columns else { return store(cells, values) };
    for (value, &column) in values.iter().zip(columns) {
        cells[column as usize].store(value.to_bits(), Relaxed);
    }
}

impl SharedWeights {
    /// W = 0
    pub fn new(shape: (usize, usize), first_square: f32) -> Self {
        let filled = |value: f32| {
            let cells = 0..shape.0 * shape.1;
            cells.map(|_| AtomicU32::new(value.to_bits())).collect()
        };
        Self { weights: filled(0.0), squares: filled(first_square), shape }
    }

    /// With `columns`, just those of the row.
    pub fn read_row(&self, row: usize, columns: Option<&[u32]>, out: &mut [f32]) {
        gather(&self.weights[row * self.shape.1..], columns, out);
    }

    pub fn step_row(
        &self,
        row: usize,
        columns: Option<&[u32]>,
        step: AdaGrad,
        gradient: &[f32],
        scratch: &mut Buffer,
    ) {
        let cells = [&self.weights, &self.squares].map(|cells| &cells[row * self.shape.1..]);
        let (weights, squares) = scratch.slice(2 * gradient.len()).split_at_mut(gradient.len());
        gather(cells[0], columns, weights);
        gather(cells[1], columns, squares);
        adagrad_step(step, gradient, weights, squares);
        scatter(cells[0], columns, weights);
        scatter(cells[1], columns, squares);
    }

    pub fn set(&self, weights: &Array2<f32>, squares: &Array2<f32>) {
        store(&self.weights, weights.as_slice().expect("row-major"));
        store(&self.squares, squares.as_slice().expect("row-major"));
    }

    pub fn snapshot(&self) -> Array2<f32> {
        self.copy(&self.weights)
    }

    /// W and the squares.
    pub fn state(&self) -> [Array2<f32>; 2] {
        [self.snapshot(), self.copy(&self.squares)]
    }

    fn copy(&self, cells: &[AtomicU32]) -> Array2<f32> {
        let mut matrix = Array2::zeros(self.shape);
        load(cells, matrix.as_slice_mut().expect("row-major"));
        matrix
    }
}
