//! A short vector for each college, which is alike for colleges that are chosen together or that
//! share rare terms. It reaches colleges that no one student has chosen together.

use faer::Accum::Replace;
use ndarray::{Array2, Axis};
use rayon::prelude::*;

use super::neighbours::{Neighbour, strength};
use crate::kernels::{cholesky, multiply, scatter_terms, vectorized, view, view_mut};
use crate::ragged::Ragged;
use crate::random::{derived, uniform};

const DIMENSIONS: usize = 48;
const PASSES: usize = 6;
/// What shared terms count for beside the neighbours, whose largest eigenvalue is about 2.
const CONTENT_WEIGHT: f32 = 0.5;

/// The leading eigenvectors of N + w T Tᵀ by subspace iteration, as rows of length 1. N holds the
/// neighbours' strengths, and T the terms, divided by the roots of their rows' and columns' sums.
/// A college that has not opened yet gets a vector from its terms, and changes no other's.
pub fn embeddings(
    neighbours: &Ragged<Neighbour>,
    content: &Ragged<(u32, f32)>,
    has_opened: &[bool],
) -> Array2<f32> {
    let (terms, term_count) = balanced(content, has_opened);
    let dimensions = matchrank_base::knob!("DIM", DIMENSIONS) as usize;
    let times = |vectors: &Array2<f32>| {
        let mut by_term = Array2::zeros((term_count, dimensions));
        scatter_terms(&terms, vectors.view(), by_term.view_mut());
        let mut out = Array2::zeros(vectors.dim());
        let [vectors, by_term] = [vectors, &by_term].map(|x| x.as_slice().expect("row-major"));
        let rows = out.as_slice_mut().expect("row-major").par_chunks_mut(dimensions);
        rows.enumerate().for_each(|(college, out)| {
            let near = neighbours[college].iter().map(|x| (vectors, x.0.0, strength(x)));
            let sources = near.chain(terms[college].iter().map(|x| (by_term, x.0, x.1)));
            vectorized(
                #[inline(always)]
                || {
                    for (matrix, row, weight) in sources {
                        let source = &matrix[row as usize * dimensions..][..dimensions];
                        out.iter_mut().zip(source).for_each(|(sum, x)| *sum += weight * x);
                    }
                },
            );
        });
        out
    };
    let opened = Vec::from_iter((0..has_opened.len()).filter(|&college| has_opened[college]));
    let draw = |(row, column)| uniform(derived(derived(0, row), column)) - 0.5;
    let mut basis = Array2::from_shape_fn((opened.len(), dimensions), draw);
    let mut vectors = Array2::zeros((neighbours.len(), dimensions));
    for pass in 0..=matchrank_base::knob!("PASSES", PASSES) as usize {
        if pass > 0 {
            basis =
                orthonormal(&vectors.select(Axis(0), &opened).as_standard_layout().into_owned());
        }
        vectors.fill(0.0);
        opened
            .iter()
            .zip(basis.rows())
            .for_each(|(&college, row)| vectors.row_mut(college).assign(&row));
        vectors = times(&vectors);
    }
    for mut row in vectors.rows_mut() {
        let length = row.dot(&row).sqrt();
        row *= if length > 1e-12 { length.recip() } else { 0.0 };
    }
    vectors
}

/// √w T, and how many columns it has.
fn balanced(content: &Ragged<(u32, f32)>, has_opened: &[bool]) -> (Ragged<(u32, f32)>, usize) {
    let count = content.items().iter().map(|term| term.0 as usize + 1).max().unwrap_or(0);
    let mut totals = vec![0.0; count];
    let counted = content.iter().zip(has_opened).filter(|college| *college.1).flat_map(|x| x.0);
    counted.for_each(|&(term, weight)| totals[term as usize] += weight);
    let rows = content.iter().map(|terms| {
        let (own, totals) = (terms.iter().map(|term| term.1).sum::<f32>(), &totals);
        terms.iter().filter(|term| totals[term.0 as usize] > 0.0).map(move |&(term, x)| {
            (
                term,
                x * (matchrank_base::knob!("CW", CONTENT_WEIGHT) as f32
                    / (own * totals[term as usize]))
                    .sqrt(),
            )
        })
    });
    (rows.collect(), count)
}

/// Orthonormal columns with the span of `vectors`. A column that adds nothing to it becomes 0.
fn orthonormal(vectors: &Array2<f32>) -> Array2<f32> {
    let (all, mut gram) = (view(vectors.view()), Array2::zeros([vectors.ncols(); 2]));
    multiply(view_mut(gram.view_mut()), Replace, all.transpose(), all);
    let [_, inverse] = cholesky(gram.view(), 1e-6 * f64::from(gram.diag().sum()));
    let mut out = Array2::zeros(vectors.dim());
    multiply(view_mut(out.view_mut()), Replace, all, view(inverse.view()).transpose());
    out
}
