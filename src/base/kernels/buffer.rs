//! Reusable scratch memory.

use ndarray::{ArrayView2, ArrayViewMut2};

/// The number of floats in a cache line, and in the widest vector.
pub(super) const LINE: usize = 16;

/// Scratch space that starts on a cache line, since vectors that straddle two load at half speed.
#[derive(Default)]
pub struct Buffer {
    floats: Vec<f32>,
    start: usize,
    shape: (usize, usize),
}

impl Buffer {
    /// `len` floats, holding whatever the last use left.
    #[inline]
    pub fn slice(&mut self, len: usize) -> &mut [f32] {
        if self.floats.len() < len + LINE {
            self.floats.resize(len + LINE, 0.0);
            self.start = self.floats.as_ptr().align_offset(LINE * 4) % LINE;
        }
        &mut self.floats[self.start..][..len]
    }

    /// A row-major matrix, holding whatever the last use left.
    pub fn matrix(&mut self, rows: usize, columns: usize) -> ArrayViewMut2<'_, f32> {
        self.shape = (rows, columns);
        ArrayViewMut2::from_shape(self.shape, self.slice(rows * columns)).expect("sized to fit")
    }

    /// The matrix last handed out.
    pub fn last_matrix(&self) -> ArrayView2<'_, f32> {
        ArrayView2::from_shape(self.shape, &self.floats[self.start..]).expect("sized to fit")
    }
}
