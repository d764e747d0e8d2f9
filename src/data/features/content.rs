//! The colleges' columns as weighted terms, by which a college is compared with those of a history.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::vocabulary::{Vocabulary, length};
use super::{encoder::Encoder, rule::Rule};
use crate::input::{Column, TermCounts, Values, category_key, cells_of, code_counts};
use crate::ragged::Ragged;
use crate::random::{derived, uniform};

/// How many columns are compared. Each is a pass over the colleges for every student.
const MAX_COLUMNS: usize = 16;
/// How many terms of one cell are kept, the weightiest first.
const MAX_TERMS: usize = 64;
/// A number has a term for its quantile at each of these resolutions, so near numbers share more.
const QUANTILES: [usize; 3] = [4, 16, FINEST];
const FINEST: usize = 64;
/// A vector has a term for its side of each of several sets of random planes.
const PLANE_SETS: usize = 24;
const PLANES: usize = 6;

/// How the cells of one column become terms.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum ContentTerms {
    Text(Vocabulary),
    /// The keys of the categories, in order.
    Categories(Vec<String>),
    /// The edges between the finest quantiles.
    Quantiles(Vec<f64>),
    /// The mean vector, through which the planes pass.
    Planes(Vec<f32>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ContentRule {
    pub name: String,
    pub terms: ContentTerms,
    /// The weight of each term, by its rarity. It is 0 for a term of one college alone, which can
    /// match nothing.
    pub weights: Vec<f32>,
}

fn values_of<'a>(table: &'a [Column], name: &str) -> &'a Values {
    &table.iter().find(|column| column.name == name).expect("the encoder has it").values
}

/// Fits a rule for each column of the `encoder`, on some `rows`. Where there are too many columns,
/// numbers are left out first.
pub fn fit_content(encoder: &Encoder, table: &[Column], rows: &[u32]) -> Vec<ContentRule> {
    let mut columns = Vec::from_iter(&encoder.columns);
    columns.sort_by_key(|column| matches!(column.rule, Rule::Number(_)));
    let rules = columns.par_iter().take(MAX_COLUMNS).map(|column| {
        let values = values_of(table, &column.name);
        let (terms, mut holders) = (ContentTerms::fit(values, rows), Vec::new());
        for (term, _) in terms.read(values, rows).into_iter().flatten() {
            holders.resize(holders.len().max(term as usize + 1), 0f32);
            holders[term as usize] += 1.0;
        }
        let rarity = |x: f32| if x > 1.0 { 1.0 + (rows.len() as f32 / x).ln() } else { 0.0 };
        let weights = holders.into_iter().map(rarity).collect();
        ContentRule { name: column.name.clone(), terms, weights }
    });
    rules.collect()
}

/// The terms of some `rows`, as TF-IDF vectors of length 1 in each column. A term's number is its
/// code × the number of columns + the position of its column.
pub fn encode_content(rules: &[ContentRule], table: &[Column], rows: &[u32]) -> Ragged<(u32, f32)> {
    let columns = rules.par_iter().map(|rule| {
        let mut all = rule.terms.read(values_of(table, &rule.name), rows);
        all.iter_mut().for_each(|terms| rule.weigh(terms));
        all
    });
    let (columns, count): (Vec<_>, _) = (columns.collect(), rules.len() as u32);
    let of_row = |row: usize| {
        let each = columns.iter().zip(0..);
        each.flat_map(move |(all, at)| all[row].iter().map(move |x| (x.0 * count + at, x.1)))
    };
    (0..rows.len()).map(of_row).collect()
}

impl ContentRule {
    fn weigh(&self, terms: &mut Vec<(u32, f32)>) {
        terms.iter_mut().for_each(|x| x.1 *= self.weights.get(x.0 as usize).unwrap_or(&0.0));
        terms.retain(|term| term.1 > 0.0);
        terms.sort_by(|a, b| b.1.total_cmp(&a.1));
        terms.truncate(MAX_TERMS);
        terms.sort_unstable_by_key(|term| term.0);
        let length = length(&*terms);
        terms.iter_mut().for_each(|term| term.1 /= length);
    }
}

impl ContentTerms {
    fn fit(values: &Values, rows: &[u32]) -> Self {
        let present = || rows.iter().map(|&row| row as usize).filter(|&x| !values.is_missing(x));
        match values {
            Values::Terms { kind, cells } => {
                let counts = TermCounts::of(*kind, &cells_of(cells, rows));
                let terms = counts.common(2).into_iter().map(|term| (term.0.to_owned(), 1.0));
                Self::Text(Vocabulary::new(*kind, terms.collect()))
            }
            Values::Categories { codes, names } => {
                let counts = code_counts(present().map(|row| codes[row]), names);
                let mut totals = std::collections::BTreeMap::<_, usize>::new();
                for (name, count) in names.iter().zip(counts) {
                    *totals.entry(category_key(name)).or_default() += count;
                }
                Self::Categories(totals.into_iter().filter(|x| x.1 > 1).map(|x| x.0).collect())
            }
            Values::Numbers(all) | Values::Dates(all) => {
                let mut sorted = Vec::from_iter(present().map(|row| all[row]));
                sorted.sort_unstable_by(f64::total_cmp);
                let edges = (1..FINEST).filter_map(|x| sorted.get(x * sorted.len() / FINEST));
                Self::Quantiles(edges.copied().collect())
            }
            Values::Vectors { width, values: all } => {
                let count = present().count() as f32;
                let mean = |at| present().map(|row| all[row * width + at] / count).sum();
                Self::Planes((0..*width).map(mean).collect())
            }
        }
    }

    /// Each row's terms in order, with how much each stands in the cell.
    fn read(&self, values: &Values, rows: &[u32]) -> Vec<Vec<(u32, f32)>> {
        let each = |of_row: &(dyn Fn(usize) -> Vec<usize> + Sync)| {
            let present = |row| if values.is_missing(row) { Vec::new() } else { of_row(row) };
            let once =
                |&row: &u32| present(row as usize).into_iter().map(|x| (x as u32, 1.0)).collect();
            rows.par_iter().map(once).collect()
        };
        match (self, values) {
            (Self::Text(vocabulary), Values::Terms { cells, .. }) => {
                let read = |cell: &str| vocabulary.read(cell).unwrap_or_default();
                cells_of(cells, rows).into_par_iter().map(read).collect()
            }
            (Self::Categories(keys), Values::Categories { codes, names }) => {
                let find = |name: &String| keys.binary_search(&category_key(name)).ok();
                let found = Vec::from_iter(names.iter().map(find));
                each(&|row| found[codes[row] as usize].into_iter().collect())
            }
            (Self::Quantiles(edges), Values::Numbers(all) | Values::Dates(all)) => each(&|row| {
                let below = edges.partition_point(|&edge| edge < all[row]);
                QUANTILES.map(|parts| parts + below * parts / FINEST).to_vec()
            }),
            (Self::Planes(mean), Values::Vectors { width, values: all }) => {
                let planes = 0..PLANE_SETS * PLANES * width;
                let planes = Vec::from_iter(planes.map(|at| uniform(derived(0, at)) - 0.5));
                each(&|row| {
                    let side = |plane: &[f32]| {
                        let terms = all[row * width..].iter().zip(mean).zip(plane);
                        usize::from(terms.map(|((x, mean), w)| (x - mean) * w).sum::<f32>() > 0.0)
                    };
                    let code = |(set, all): (usize, &[f32])| {
                        all.chunks(*width).fold(set, |code, plane| 2 * code + side(plane))
                    };
                    planes.chunks(PLANES * width).enumerate().map(code).collect()
                })
            }
            _ => unreachable!("the column has been made the kind that the rule was fitted on"),
        }
    }
}
