//! Feature vectors: numbers first, held densely, then categories and terms, held by their
//! positions.

use std::sync::OnceLock;

use faer::Accum::Replace;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use crate::kernels::{
    Buffer, CoarseVectors, NO_FEATURE, PANEL, Panels, gather_rows, gather_terms, multiply,
    scatter_rows, scatter_terms, transpose, view, view_mut,
};
use crate::ragged::Ragged;

/// A matrix X with a row for each student, or each college.
#[derive(Debug, Clone, Default)]
pub struct Rows {
    /// The first features, which are numbers.
    pub dense: Array2<f32>,
    /// Which of the later features is 1 in each categorical column, counted from the first of them.
    pub hot: Array2<u32>,
    /// The later features that come from sets and text, with their values. No lists without those.
    pub terms: Ragged<(u32, f32)>,
    /// How many later features there are.
    pub hot_width: usize,
    panels: PanelCache,
}

/// The first features laid out for products once one needs them: transposed, as they are, and rounded.
/// The features must not change after that, and a clone starts afresh.
#[derive(derive_more::Debug, Default)]
struct PanelCache(
    #[debug(skip)] [OnceLock<Panels>; 2],
    #[debug(skip)] OnceLock<Option<CoarseVectors>>,
);

impl Clone for PanelCache {
    fn clone(&self) -> Self {
        Self::default()
    }
}

/// Working space for the products that need their operands transposed.
#[derive(Default)]
pub struct Scratch(Buffer, Buffer);

/// The given rows of a matrix, row-major.
pub fn select_rows<T: Copy>(matrix: &Array2<T>, rows: &[usize]) -> Array2<T> {
    let mut cells = Vec::with_capacity(rows.len() * matrix.ncols());
    rows.iter()
        .for_each(|&row| cells.extend_from_slice(matrix.row(row).to_slice().expect("row-major")));
    Array2::from_shape_vec((rows.len(), matrix.ncols()), cells).expect("sized to fit")
}

/// Sets a matrix to 0, several times as fast as ndarray's `fill`, which stores one float at a time.
fn clear(matrix: &mut ArrayViewMut2<f32>) {
    matrix.as_slice_mut().expect("row-major").fill(0.0);
}

impl From<Array2<f32>> for Rows {
    fn from(dense: Array2<f32>) -> Self {
        Self { hot: Array2::zeros((dense.nrows(), 0)), dense, ..Self::default() }
    }
}

impl Rows {
    pub fn new(
        dense: Array2<f32>,
        hot: Array2<u32>,
        terms: Ragged<(u32, f32)>,
        hot_width: usize,
    ) -> Self {
        Self { dense, hot, terms, hot_width, panels: PanelCache::default() }
    }

    fn panels(&self, is_transposed: bool) -> &Panels {
        let cell = &self.panels.0[usize::from(is_transposed)];
        // Made outside the lock, which a forked child could never take.
        if cell.get().is_none() {
            let dense = if is_transposed { self.dense.t() } else { self.dense.view() };
            _ = cell.set(Panels::new(dense));
        }
        cell.get().expect("set above")
    }

    /// The first features in 8 bits, if that makes products faster on this processor.
    pub fn coarse(&self) -> Option<&CoarseVectors> {
        if self.panels.1.get().is_none() {
            _ = self.panels.1.set(CoarseVectors::new(self.dense.view()));
        }
        self.panels.1.get()?.as_ref()
    }

    /// These rows without their last `count` features, which are those of the last categorical
    /// column, and which of those each row has.
    pub fn split_last_column(&self, count: usize) -> (Self, Vec<Option<usize>>) {
        let (width, (hot, last)) =
            (self.hot_width - count, self.hot.view().split_at(Axis(1), self.hot.ncols() - 1));
        let codes = last.iter().map(|&x| (x != NO_FEATURE).then(|| x as usize - width));
        let hot = hot.as_standard_layout().into_owned();
        (Self::new(self.dense.clone(), hot, self.terms.clone(), width), codes.collect())
    }

    pub fn len(&self) -> usize {
        self.dense.nrows()
    }

    pub fn width(&self) -> usize {
        self.dense.ncols() + self.hot_width
    }

    pub fn terms_of(&self, row: usize) -> &[(u32, f32)] {
        if self.terms.is_empty() { &[] } else { &self.terms[row] }
    }

    /// A row's later features that are not 0, counted from the first later feature.
    pub fn later_entries(&self, row: usize) -> impl Iterator<Item = (u32, f32)> {
        let ones = self.hot.row(row).into_iter().filter(|&&f| f != NO_FEATURE);
        ones.map(|&feature| (feature, 1.0)).chain(self.terms_of(row).iter().copied())
    }

    /// One row's features that may be other than 0, with their values, in no fixed order.
    pub fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f32)> {
        let numbers = self.dense.row(row).into_iter().copied().enumerate();
        numbers.chain(self.later_entries(row).map(|(f, x)| (self.dense.ncols() + f as usize, x)))
    }

    /// One row's dot product with `weights`. Features past their end count as 0.
    pub fn dot(&self, row: usize, weights: &[f32]) -> f32 {
        let (numbers, later) = weights.split_at(self.dense.ncols());
        let term = |(feature, x): (u32, f32)| later.get(feature as usize).map_or(0.0, |w| x * w);
        self.dense.row(row).dot(&ndarray::aview1(numbers))
            + self.later_entries(row).map(term).sum::<f32>()
    }

    /// out = row a − row b
    pub fn difference(&self, a: usize, b: usize, out: &mut [f32]) {
        let (numbers, ones) = out.split_at_mut(self.dense.ncols());
        let row = |row| self.dense.row(row).to_slice().expect("row-major");
        for ((out, a), b) in numbers.iter_mut().zip(row(a)).zip(row(b)) {
            *out = a - b;
        }
        ones.fill(0.0);
        for (row, sign) in [(a, 1.0), (b, -1.0)] {
            self.later_entries(row).for_each(|(feature, x)| ones[feature as usize] += sign * x);
        }
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let terms = self.terms.select(rows.iter().copied());
        let (dense, hot) = (select_rows(&self.dense, rows), select_rows(&self.hot, rows));
        Self::new(dense, hot, terms, self.hot_width)
    }

    /// Numbers the later features afresh, as they first occur, and returns their old numbers.
    pub fn compact(&mut self) -> Vec<u32> {
        let (mut slots, mut kept) = (vec![NO_FEATURE; self.hot_width], Vec::new());
        let mut renumber = |feature: &mut u32| {
            let slot = &mut slots[*feature as usize];
            if *slot == NO_FEATURE {
                *slot = kept.len() as u32;
                kept.push(*feature);
            }
            *feature = *slot;
        };
        for (row, ones) in self.hot.rows_mut().into_iter().enumerate() {
            ones.into_iter().filter(|feature| **feature != NO_FEATURE).for_each(&mut renumber);
            if !self.terms.is_empty() {
                self.terms.list_mut(row).iter_mut().for_each(|term| renumber(&mut term.0));
            }
        }
        self.hot_width = kept.len();
        kept
    }

    /// out += the later features of X, times `source`
    fn gather(&self, source: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        gather_rows(self.hot.view(), source, out.view_mut());
        gather_terms(&self.terms, source, out);
    }

    /// out += the later features of X, transposed, times `source`
    fn scatter(&self, source: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        scatter_rows(self.hot.view(), source, out.view_mut());
        scatter_terms(&self.terms, source, out);
    }

    /// out = X·m
    pub fn times(&self, m: ArrayView2<f32>, mut out: ArrayViewMut2<f32>) {
        let (numbers, ones) = m.split_at(Axis(0), self.dense.ncols());
        let dense = view(self.dense.view());
        multiply(view_mut(out.view_mut()), Replace, dense, view(numbers));
        self.gather(ones, out);
    }

    /// X·m
    pub fn mapped(&self, m: ArrayView2<f32>) -> Array2<f32> {
        let mut out = Array2::zeros((self.len(), m.ncols()));
        self.times(m, out.view_mut());
        out
    }

    /// out = Xᵀ·m
    pub fn transposed_times(&self, m: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
        let (numbers, mut ones) = out.split_at(Axis(0), self.dense.ncols());
        let dense = view(self.dense.view()).transpose();
        multiply(view_mut(numbers), Replace, dense, view(m));
        clear(&mut ones);
        self.scatter(m, ones);
    }

    /// out = m·Xᵀ. Columns of m past the width of X are passed over.
    pub fn project(&self, m: ArrayView2<f32>, mut out: ArrayViewMut2<f32>, scratch: &mut Scratch) {
        let numbers = self.dense.ncols();
        if self.hot_width > 0 {
            let mut turned = scratch.0.matrix(m.ncols(), m.nrows());
            transpose(m, turned.view_mut());
            let mut sums = scratch.1.matrix(self.len(), m.nrows());
            clear(&mut sums);
            self.gather(turned.slice(s![numbers.., ..]), sums.view_mut());
            transpose(sums.view(), out.view_mut());
        }
        self.panels(true).multiply(m, out, self.hot_width > 0);
    }

    /// out += m·Xᵀ, where X has numbers alone.
    pub fn add_projection(&self, m: ArrayView2<f32>, out: ArrayViewMut2<f32>) {
        self.panels(true).multiply(m, out, true);
    }

    /// out = m·X. Columns of out past the width of X are left undefined.
    pub fn back_project(
        &self,
        m: ArrayView2<f32>,
        mut out: ArrayViewMut2<f32>,
        scratch: &mut Scratch,
    ) {
        let numbers = self.dense.ncols();
        if self.hot_width > 0 {
            let mut turned = scratch.1.matrix(self.len(), m.nrows());
            transpose(m, turned.view_mut());
            let mut sums = scratch.0.matrix(out.ncols(), m.nrows());
            clear(&mut sums);
            self.scatter(turned.view(), sums.slice_mut(s![numbers.., ..]));
            transpose(sums.view(), out.view_mut());
        }
        // A panel that is mostly padding would waste its work.
        if 4 * numbers.next_multiple_of(PANEL) <= 5 * numbers {
            return self.panels(false).multiply(m, out, false);
        }
        let out = view_mut(out).subcols_mut(0, numbers);
        multiply(out, Replace, view(m), view(self.dense.view()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn sparse_products_equal_dense_ones(
            rows in 1usize..40, numbers in prop_oneof![0usize..4, Just(60)], categories in 0usize..4, k in 1usize..40,
            seed: u64,
        ) {
            let sparse = random_rows(rows, numbers, categories, seed);
            let (x, width) = (to_dense(&sparse), sparse.width());
            let stale = |rows, columns| Array2::from_elem((rows, columns), f32::NAN);
            let scratch = &mut Scratch::default();

            let mut out = vec![f32::NAN; width];
            sparse.difference(0, rows - 1, &mut out);
            prop_assert_eq!(out, (&x.row(0) - &x.row(rows - 1)).to_vec());

            let (m, mut out) = (random_matrix(width, k, !seed), stale(rows, k));
            sparse.times(m.view(), out.view_mut());
            prop_assert!(all_close(&out, &x.dot(&m), 1e-4));

            let (m, mut out) = (random_matrix(rows, k, !seed), stale(width, k));
            sparse.transposed_times(m.view(), out.view_mut());
            prop_assert!(all_close(&out, &x.t().dot(&m), 1e-4));

            let (m, mut out) = (random_matrix(k, width, !seed), stale(k, rows));
            sparse.project(m.view(), out.view_mut(), scratch);
            prop_assert!(all_close(&out, &m.dot(&x.t()), 1e-4));

            let (m, mut out) = (random_matrix(k, rows, !seed), stale(k, width));
            sparse.back_project(m.view(), out.view_mut(), scratch);
            prop_assert!(all_close(&out, &m.dot(&x), 1e-4));
        }
    }
}
