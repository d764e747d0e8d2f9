//! How one column becomes features, whatever its kind.

use ndarray::{ArrayViewMut2, Axis};
use serde::{Deserialize, Serialize};

use super::{category::CategoryRule, number::NumberRule, vector::VectorRule};
use crate::input::{MISSING, Values};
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
}

impl Rule {
    /// How many features hold a number.
    pub fn dense_width(&self) -> usize {
        match self {
            Self::Raw | Self::Number(_) => 1,
            Self::RawVector(width) => *width,
            Self::Vector(rule) => rule.width(),
            Self::Category(_) => 0,
        }
    }

    pub fn dense_names(&self, column: &str) -> Vec<String> {
        match self {
            Self::Raw | Self::Number(_) => vec![column.to_owned()],
            _ => (0..self.dense_width()).map(|at| format!("{column}[{at}]")).collect(),
        }
    }

    /// How many features there are of which at most one is 1.
    pub fn hot_width(&self) -> usize {
        match self {
            Self::Raw | Self::RawVector(_) => 0,
            Self::Number(rule) => rule.hot_width(),
            Self::Vector(rule) => rule.hot_width(),
            Self::Category(rule) => rule.hot_width(),
        }
    }

    pub fn hot_names(&self, column: &str) -> Vec<String> {
        match self {
            Self::Number(rule) => rule.hot_names(column),
            Self::Category(rule) => rule.hot_names(column),
            _ => vec![format!("{column} (missing)"); self.hot_width()],
        }
    }

    /// Fills `dense` with the numbers of `rows`, and returns which of the other features each has.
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
            _ => unreachable!("a column is of the kind that was fitted, or was made to conform"),
        }
    }
}
