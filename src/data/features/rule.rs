//! How one column becomes features, whatever its kind.

use ndarray::{ArrayViewMut2, Axis};
use serde::{Deserialize, Serialize};

use super::{category::CategoryRule, number::NumberRule, terms::TermRule, vector::VectorRule};
use crate::input::{Declared, MISSING, Values};
use crate::kernels::NO_FEATURE;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Rule {
    /// A number exactly as given.
    Raw,
    /// A list of this many numbers, exactly as given.
    RawVector(usize),
    Number(NumberRule),
    Vector(VectorRule),
    Category(CategoryRule),
    Terms(TermRule),
}

impl Rule {
    /// How to read the column again, whatever its values look like.
    pub fn declared(&self) -> Declared {
        match self {
            Self::Category(_) => Declared::Category,
            Self::Terms(rule) => Declared::Terms(rule.vocabulary.kind),
            _ => Declared::Nothing,
        }
    }

    /// How many features every row has a number for.
    pub fn dense_width(&self) -> usize {
        match self {
            Self::Raw | Self::Number(_) => 1,
            Self::RawVector(width) => *width,
            Self::Vector(rule) => rule.mean.len(),
            Self::Category(_) | Self::Terms(_) => 0,
        }
    }

    pub fn dense_names(&self, column: &str) -> Vec<String> {
        match self {
            Self::Raw | Self::Number(_) => vec![column.to_owned()],
            _ => (0..self.dense_width()).map(|at| format!("{column}[{at}]")).collect(),
        }
    }

    /// How many other features there are: terms, or those of which at most one is 1.
    pub fn hot_width(&self) -> usize {
        match self {
            Self::Raw | Self::RawVector(_) => 0,
            Self::Number(rule) => rule.hot_width(),
            Self::Vector(rule) => rule.missing.into(),
            Self::Category(rule) => rule.hot_width(),
            Self::Terms(rule) => rule.hot_width(),
        }
    }

    pub fn hot_names(&self, column: &str) -> Vec<String> {
        match self {
            Self::Number(rule) => rule.hot_names(column),
            Self::Category(rule) => rule.hot_names(column),
            Self::Terms(rule) => rule.hot_names(column),
            _ => vec![format!("{column} (missing)"); self.hot_width()],
        }
    }

    /// Fills `dense` with the numbers of `rows`, and returns which of the other features each has.
    /// Terms are [encoded apart](TermRule::encode).
    pub fn encode(&self, values: &Values, rows: &[u32], mut dense: ArrayViewMut2<f32>) -> Vec<u32> {
        let rows = rows.iter().map(|&row| row as usize);
        let raw = |x: f32| if x.is_finite() { x } else { 0.0 };
        match (self, values) {
            (Self::Raw, Values::Numbers(all)) => {
                let cells = dense.column_mut(0).into_iter().zip(rows);
                cells.for_each(|(out, row)| *out = raw(all[row] as f32));
                Vec::new()
            }
            (Self::Number(rule), Values::Numbers(all) | Values::Dates(all)) => {
                let encode = |(out, row): (&mut f32, usize)| {
                    *out = rule.standardised(all[row]);
                    rule.code(all[row])
                };
                dense.column_mut(0).into_iter().zip(rows).map(encode).collect()
            }
            (_, Values::Vectors { width, values }) => {
                let vectors = rows.map(|row| &values[row * width..][..*width]);
                let each = dense.axis_iter_mut(Axis(0)).zip(vectors).map(|(out, vector)| {
                    let Self::Vector(rule) = self else {
                        out.into_iter().zip(vector).for_each(|(out, &x)| *out = raw(x));
                        return NO_FEATURE;
                    };
                    out.into_iter().zip(rule.standardised(vector)).for_each(|(out, x)| *out = x);
                    rule.code(vector)
                });
                each.collect()
            }
            (Self::Category(rule), Values::Categories { codes, names }) => {
                let name = |code: u32| (code != MISSING).then(|| names[code as usize].as_str());
                let mut known = foldhash::HashMap::default();
                let mut code = |code| *known.entry(code).or_insert_with(|| rule.code(name(code)));
                rows.map(|row| code(codes[row])).collect()
            }
            (Self::Terms(_), _) => vec![NO_FEATURE; rows.len()],
            _ => unreachable!("a column is of the kind that was fitted, or was made to conform"),
        }
    }
}
