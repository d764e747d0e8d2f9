//! The score matrix, a block of students at a time, so that it is never whole in memory.

use std::ops::Range;

use faer::Accum::Replace;
use ndarray::{Array2, ArrayView2, s};

use crate::error::Result;
use crate::kernels::{Buffer, multiply, view, view_mut};

const BLOCK_STUDENTS: usize = 128;

/// Calls `visit` with each range of students and their scores. The same embeddings always give
/// the same bits, so metrics computed here are those of the published scores.
pub fn for_each_block(
    students: &Array2<f32>,
    colleges: &Array2<f32>,
    mut visit: impl FnMut(Range<usize>, ArrayView2<f32>) -> Result<()>,
) -> Result<()> {
    let mut buffer = Buffer::default();
    for start in (0..students.nrows()).step_by(BLOCK_STUDENTS) {
        let rows = start..students.nrows().min(start + BLOCK_STUDENTS);
        let mut scores = buffer.matrix(rows.len(), colleges.nrows());
        let block = view(students.slice(s![rows.clone(), ..]));
        multiply(view_mut(scores.view_mut()), Replace, block, view(colleges.view()).transpose());
        visit(rows, scores.view())?;
    }
    Ok(())
}
