//! A short vector for each college, which is alike for colleges that are chosen together or that
//! share rare terms. It reaches colleges that no one student has chosen together.

use faer::Accum::Replace;
use ndarray::{Array1, Array2, ArrayViewMut1};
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
/// Only the colleges that have been chosen take part, so a new one changes no other's vector.
pub fn embeddings(
    neighbours: &Ragged<Neighbour>,
    content: &Ragged<(u32, f32)>,
    is_chosen: &[bool],
) -> Array2<f32> {
    let (terms, term_count) = balanced(content, is_chosen);
    let times = |vectors: &Array2<f32>| {
        let mut by_term = Array2::zeros((term_count, DIMENSIONS));
        scatter_terms(&terms, vectors.view(), by_term.view_mut());
        let mut out = Array2::zeros(vectors.dim());
        let [vectors, by_term] = [vectors, &by_term].map(|x| x.as_slice().expect("row-major"));
        let rows = out.as_slice_mut().expect("row-major").par_chunks_mut(DIMENSIONS);
        rows.enumerate().for_each(|(college, out)| {
            let near = neighbours[college].iter().map(|x| (vectors, x.0.0, strength(x)));
            let sources = near.chain(terms[college].iter().map(|x| (by_term, x.0, x.1)));
            vectorized(
                #[inline(always)]
                || {
                    for (matrix, row, weight) in sources {
                        let source = &matrix[row as usize * DIMENSIONS..][..DIMENSIONS];
                        out.iter_mut().zip(source).for_each(|(sum, x)| *sum += weight * x);
                    }
                },
            );
        });
        out
    };
    let (chosen, others): (Vec<_>, Vec<_>) = (0..is_chosen.len()).partition(|&x| is_chosen[x]);
    let mut vectors = Array2::zeros((neighbours.len(), DIMENSIONS));
    for (nth, &college) in chosen.iter().enumerate() {
        let draws = (0..DIMENSIONS).map(|at| uniform(derived(derived(0, nth), at)) - 0.5);
        vectors.row_mut(college).assign(&Array1::from_iter(draws));
    }
    vectors = times(&vectors);
    for _ in 0..PASSES {
        vectors = times(&orthonormal(&vectors));
    }
    vectors.rows_mut().into_iter().for_each(normalise);
    embed_by_terms(&mut vectors, content, &chosen, &others);
    vectors
}

/// Gives each of the `others` a vector from its terms. A term stands for the mean vector of the
/// `chosen` colleges that hold it.
pub fn embed_by_terms(
    vectors: &mut Array2<f32>,
    content: &Ragged<(u32, f32)>,
    chosen: &[usize],
    others: &[usize],
) {
    let mut means = Vec::new();
    for &(term, _) in others.iter().flat_map(|&college| &content[college]) {
        means.resize(means.len().max(term as usize + 1), None);
        means[term as usize].get_or_insert_with(|| (Array1::<f32>::zeros(vectors.ncols()), 0.0));
    }
    for &college in chosen {
        for &(term, weight) in &content[college] {
            if let Some(Some((sum, total))) = means.get_mut(term as usize) {
                sum.scaled_add(weight, &vectors.row(college));
                *total += weight;
            }
        }
    }
    for &college in others {
        let mut row = vectors.row_mut(college);
        row.fill(0.0);
        for &(term, weight) in &content[college] {
            let mean = means[term as usize].iter().filter(|mean| mean.1 > 0.0);
            mean.for_each(|(sum, total)| row.scaled_add(weight / total, sum));
        }
        normalise(row);
    }
}

fn normalise(mut row: ArrayViewMut1<f32>) {
    let length = row.dot(&row).sqrt();
    row *= if length > 1e-12 { length.recip() } else { 0.0 };
}

/// √w T, and how many columns it has.
fn balanced(content: &Ragged<(u32, f32)>, is_chosen: &[bool]) -> (Ragged<(u32, f32)>, usize) {
    let count = content.items().iter().map(|term| term.0 as usize + 1).max().unwrap_or(0);
    let mut totals = vec![0.0; count];
    let rows = || {
        content.iter().zip(is_chosen).map(|(terms, &is_chosen)| if is_chosen { terms } else { &[] })
    };
    rows().flatten().for_each(|&(term, weight)| totals[term as usize] += weight);
    let rows = rows().map(|terms| {
        let (own, totals) = (terms.iter().map(|term| term.1).sum::<f32>(), &totals);
        terms.iter().map(move |&(term, x)| {
            (term, x * (CONTENT_WEIGHT / (own * totals[term as usize])).sqrt())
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
