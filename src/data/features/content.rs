//! The colleges' columns as weighted terms, by which a college is compared with those of a history.

use rayon::prelude::*;

use super::vocabulary::{Vocabulary, length};
use super::{encoder::Encoder, rule::Rule};
use crate::input::text::TermKind;
use crate::input::{Column, TermCounts, Values, category_key, cells_of};
use crate::ragged::Ragged;
use crate::random::{derived, uniform};

/// How many columns are compared. Each is a pass over the colleges for every student.
const MAX_COLUMNS: usize = 16;
/// How many terms of one cell are kept, the weightiest first.
const MAX_TERMS: usize = 64;
/// A number has a term for its quantile at each of these resolutions, so near numbers share more.
const QUANTILES: [usize; 3] = [4, 16, 64];
/// A vector has a term for its side of each of several sets of random planes.
const PLANE_SETS: usize = 24;
const PLANES: usize = 6;

/// The names of the columns to compare. Where there are too many, numbers are left out first.
pub fn content_columns(colleges: &Encoder) -> Vec<String> {
    let mut columns = Vec::from_iter(&colleges.columns);
    columns.sort_by_key(|column| matches!(column.rule, Rule::Number(_)));
    columns.iter().take(MAX_COLUMNS).map(|column| column.name.clone()).collect()
}

/// The terms of some `rows` in the columns `names`, as TF-IDF vectors of length 1 in each column. A
/// term's number is its code × the number of columns + the position of its column. Only the `known`
/// rows decide what the terms are and how rare.
pub fn encode_content(
    names: &[String],
    table: &[Column],
    rows: &[u32],
    known: &[u32],
) -> Ragged<(u32, f32)> {
    let counted = foldhash::HashSet::from_iter(known);
    let is_known = Vec::from_iter(rows.iter().map(|row| counted.contains(row)));
    let columns = names.par_iter().map(|name| {
        let column = table.iter().find(|column| column.name == *name).expect("it was fitted");
        weighted(terms(&column.values, rows, known), &is_known)
    });
    let (columns, count): (Vec<_>, _) = (columns.collect(), names.len() as u32);
    let of_row = |row: usize| {
        let each = columns.iter().zip(0..);
        each.flat_map(move |(all, at)| all[row].iter().map(move |x| (x.0 * count + at, x.1)))
    };
    (0..rows.len()).map(of_row).collect()
}

/// Each row's terms in order, with how much each stands in the cell.
fn terms(values: &Values, rows: &[u32], known: &[u32]) -> Vec<Vec<(u32, f32)>> {
    let each = |of_row: &(dyn Fn(usize) -> Vec<usize> + Sync)| {
        let present = |row| if values.is_missing(row) { Vec::new() } else { of_row(row) };
        let once =
            |&row: &u32| present(row as usize).into_iter().map(|x| (x as u32, 1.0)).collect();
        rows.par_iter().map(once).collect()
    };
    match values {
        Values::Terms { kind, cells } => {
            of_text(*kind, &cells_of(cells, rows), &cells_of(cells, known))
        }
        Values::Categories { codes, names } => {
            // The keys are numbered in their own order, so the order of the rows changes nothing.
            let keys = Vec::from_iter(names.iter().map(|name| category_key(name)));
            let mut sorted = keys.clone();
            sorted.sort_unstable();
            each(&|row| vec![sorted.partition_point(|key| *key < keys[codes[row] as usize])])
        }
        Values::Numbers(all) | Values::Dates(all) => {
            let mut sorted =
                Vec::from_iter(known.iter().map(|&x| all[x as usize]).filter(|x| x.is_finite()));
            sorted.sort_unstable_by(f64::total_cmp);
            each(&|row| {
                let below = sorted.partition_point(|&other| other < all[row]);
                QUANTILES.map(|parts| parts + below * parts / (sorted.len() + 1)).to_vec()
            })
        }
        Values::Vectors { width, values: all } => {
            let vector = |row: usize| &all[row * width..][..*width];
            let present = Vec::from_iter(
                known.iter().map(|&x| x as usize).filter(|&x| !values.is_missing(x)),
            );
            let mean =
                |at| present.iter().map(|&x| vector(x)[at] / present.len() as f32).sum::<f32>();
            let mean = Vec::from_iter((0..*width).map(mean));
            let planes = (0..PLANE_SETS * PLANES * width).map(|at| uniform(derived(0, at)) - 0.5);
            let planes = Vec::from_iter(planes);
            each(&|row| {
                let side = |plane: &[f32]| {
                    let terms = vector(row).iter().zip(&mean).zip(plane);
                    usize::from(terms.map(|((x, mean), w)| (x - mean) * w).sum::<f32>() > 0.0)
                };
                let sets = planes.chunks(PLANES * width).enumerate();
                sets.map(|(set, all)| all.chunks(*width).fold(set, |code, x| 2 * code + side(x)))
                    .collect()
            })
        }
    }
}

fn of_text(kind: TermKind, cells: &[&str], known: &[&str]) -> Vec<Vec<(u32, f32)>> {
    let counts = TermCounts::of(kind, known);
    let terms = counts.common(2).into_iter().map(|term| (term.0.to_owned(), 1.0));
    let vocabulary = Vocabulary::new(kind, terms.collect());
    cells.par_iter().map(|cell| vocabulary.read(cell).unwrap_or_default()).collect()
}

/// Weighs each term by its rarity. A term of one college alone can match nothing, and is dropped.
fn weighted(mut rows: Vec<Vec<(u32, f32)>>, is_known: &[bool]) -> Vec<Vec<(u32, f32)>> {
    let mut holders = foldhash::HashMap::<u32, f32>::default();
    let known = || rows.iter().zip(is_known).filter(|row| *row.1).map(|row| row.0);
    known().flatten().for_each(|term| *holders.entry(term.0).or_default() += 1.0);
    let count = known().count() as f32;
    for terms in &mut rows {
        terms.retain(|term| holders.get(&term.0).is_some_and(|&count| count > 1.0));
        terms.iter_mut().for_each(|term| term.1 *= 1.0 + (count / holders[&term.0]).ln());
        terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        terms.truncate(MAX_TERMS);
        terms.sort_unstable_by_key(|term| term.0);
        let length = length(&*terms);
        terms.iter_mut().for_each(|term| term.1 /= length);
    }
    rows
}
