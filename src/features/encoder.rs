//! The rules for all the columns of one side, and the order of their features.

use ndarray::Array2;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::category::CategoryRule;
use super::number::NumberRule;
use super::rows::Rows;
use crate::cohort::{Column, MISSING, Profiles, Values};
use crate::error::{Error, Result};
use crate::kernels::NO_FEATURE;

const BINS: usize = 8;
/// More number columns than this are an embedding or the like, where bins only cost time.
const MOST_BINNED_COLUMNS: usize = 16;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Students,
    Colleges,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Rule {
    /// A number exactly as given.
    Raw,
    Number(NumberRule),
    Category(CategoryRule),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct ColumnRule {
    pub name: String,
    pub rule: Rule,
}

/// The features that come after the columns' own.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Added {
    Nothing,
    /// 1 for every student, so that a college can be popular with all.
    Constant,
    /// One feature a college, for what its profile does not tell. In order of id.
    Ids {
        name: String,
        ids: Vec<String>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Encoder {
    pub(super) columns: Vec<ColumnRule>,
    added: Added,
}

impl Encoder {
    /// Fits on `rows` alone. Columns of no use are left out, each with a warning.
    pub fn fit(
        side: Side,
        profiles: &Profiles,
        rows: &[u32],
        raw: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let (section, least_count) = match side {
            Side::Students => ("students", (rows.len() / 500).clamp(3, 20)),
            Side::Colleges => ("colleges", 2),
        };
        let is_number = |column: &&Column| !matches!(column.values, Values::Categories { .. });
        let binned = profiles.columns.iter().filter(is_number).count() <= MOST_BINNED_COLUMNS;
        let bins = if binned { BINS } else { 1 };
        let fit = |column: &Column| match &column.values {
            Values::Numbers(_) if raw => Ok(Rule::Raw),
            _ if raw => Err("`features.raw` takes numbers only"),
            Values::Numbers(all) | Values::Dates(all) => {
                let values = rows.iter().map(|&row| all[row as usize]).collect();
                let is_date = matches!(column.values, Values::Dates(_));
                NumberRule::fit(values, is_date, bins).map(Rule::Number)
            }
            Values::Categories { codes, names } => {
                let codes = rows.iter().map(|&row| codes[row as usize]);
                CategoryRule::fit(codes, names, least_count).map(Rule::Category)
            }
        };
        let rules: Vec<_> = profiles.columns.par_iter().map(fit).collect();
        let mut columns = Vec::new();
        for (column, rule) in profiles.columns.iter().zip(rules) {
            let name = column.name.clone();
            match rule {
                Ok(rule) => columns.push(ColumnRule { name, rule }),
                Err(why) => warnings.push(format!("{section}: column `{name}` is left out: {why}")),
            }
        }
        let added = match side {
            _ if raw => check_raw(profiles).map(|()| Added::Nothing)?,
            Side::Students => Added::Constant,
            Side::Colleges => Added::Ids {
                name: profiles.id_name.clone(),
                ids: rows.iter().map(|&row| profiles.ids.key(row).to_owned()).collect(),
            },
        };
        Ok(Self { columns, added })
    }

    fn dense_columns(&self) -> impl Iterator<Item = &ColumnRule> {
        let columns = self.columns.iter();
        columns.filter(|column| !matches!(column.rule, Rule::Category(_)))
    }

    /// How many features each categorical slot chooses among; the last slot is the added one.
    fn slot_widths(&self) -> impl Iterator<Item = usize> {
        let columns = self.columns.iter().map(|column| match &column.rule {
            Rule::Raw => 0,
            Rule::Number(rule) => rule.hot_width(),
            Rule::Category(rule) => rule.hot_width(),
        });
        columns.chain([match &self.added {
            Added::Nothing => 0,
            Added::Constant => 1,
            Added::Ids { ids, .. } => ids.len(),
        }])
    }

    pub fn hot_width(&self) -> usize {
        self.slot_widths().sum()
    }

    pub fn width(&self) -> usize {
        self.dense_columns().count() + self.hot_width()
    }

    /// The student feature that is always 1.
    pub fn constant(&self) -> Option<usize> {
        matches!(self.added, Added::Constant).then(|| self.width() - 1)
    }

    /// The features' names, in the order of the vector.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.dense_columns().map(|c| c.name.clone()).collect();
        for ColumnRule { name, rule } in &self.columns {
            match rule {
                Rule::Raw => {}
                Rule::Number(rule) => names.extend(rule.hot_names(name)),
                Rule::Category(rule) => names.extend(rule.hot_names(name)),
            }
        }
        match &self.added {
            Added::Nothing => {}
            Added::Constant => names.push("(constant)".to_owned()),
            Added::Ids { name, ids } => names.extend(ids.iter().map(|id| format!("{name}={id}"))),
        }
        names
    }

    /// Encodes `rows` of a table that holds every fitted column.
    pub fn encode(&self, profiles: &Profiles, rows: &[u32]) -> Rows {
        self.encode_columns(&profiles.columns, rows, |row| profiles.ids.key(row))
    }

    pub(super) fn encode_columns<'a>(
        &self,
        table: &[Column],
        rows: &[u32],
        id_of: impl Fn(u32) -> &'a str,
    ) -> Rows {
        let mut numbers: Vec<Vec<f32>> = Vec::new();
        let mut slots: Vec<Vec<u32>> = Vec::new();
        let mut table = table.iter();
        for ColumnRule { name, rule } in &self.columns {
            let column = table.find(|column| column.name == *name);
            let rows = rows.iter().map(|&row| row as usize);
            slots.push(match (rule, &column.expect("fitted in this order").values) {
                (Rule::Raw, Values::Numbers(values)) => {
                    numbers.push(rows.map(|row| values[row] as f32).collect());
                    Vec::new()
                }
                (Rule::Number(rule), Values::Numbers(values) | Values::Dates(values)) => {
                    let values = rows.map(|row| values[row]);
                    numbers.push(values.clone().map(|x| rule.standardised(x)).collect());
                    values.map(|x| rule.code(x)).collect()
                }
                (Rule::Category(rule), Values::Categories { codes, names }) => {
                    let name = |code: u32| (code != MISSING).then(|| names[code as usize].as_str());
                    let mut known = foldhash::HashMap::default();
                    let mut code =
                        |code| *known.entry(code).or_insert_with(|| rule.code(name(code)));
                    rows.map(|row| code(codes[row])).collect()
                }
                _ => unreachable!("a column is encoded as the kind that it was fitted as"),
            });
        }
        slots.push(match &self.added {
            Added::Nothing | Added::Constant => vec![0; rows.len()],
            Added::Ids { ids, .. } => {
                let order = crate::cohort::id_order;
                let find = |id| ids.binary_search_by_key(&order(id), |known| order(known));
                let code = |&row| find(id_of(row)).map_or(NO_FEATURE, |code| code as u32);
                rows.iter().map(code).collect()
            }
        });

        let (mut used, mut hot_width) = (Vec::new(), 0);
        for (codes, width) in slots.iter().zip(self.slot_widths()) {
            used.extend((width > 0).then_some((codes, hot_width as u32)));
            hot_width += width;
        }
        // Saturation leaves `NO_FEATURE` as it is.
        let feature = |(row, slot): (usize, usize)| used[slot].0[row].saturating_add(used[slot].1);
        Rows {
            dense: Array2::from_shape_fn((rows.len(), numbers.len()), |(row, c)| numbers[c][row]),
            hot: Array2::from_shape_fn((rows.len(), used.len()), feature),
            hot_width,
        }
    }
}

/// Raw features have no way to stand for a missing value, and nothing added to fall back on.
fn check_raw(profiles: &Profiles) -> Result<()> {
    let mut problem = Some("it has no column of numbers; add one".to_owned());
    for Column { name, values } in &profiles.columns {
        let Values::Numbers(values) = values else {
            continue;
        };
        let mut rows = profiles.rows.iter();
        let gap = rows.find(|&&row| !(values[row as usize] as f32).is_finite());
        problem = gap.map(|row| {
            let row = row + 1;
            format!("column `{name}`, row {row}: the value is missing or out of range; fill it in")
        });
        if problem.is_some() {
            break;
        }
    }
    problem.map_or(Ok(()), |problem| {
        let message = format!("{}: {problem}, or turn `features.raw` off", profiles.origin);
        Err(Error::input(message))
    })
}
