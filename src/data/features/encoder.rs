//! The rules for all the columns of one side, and the order of their features.

use ndarray::{Array2, s};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::category::{CategoryRule, MAX_VALUES};
use super::{number::NumberRule, rows::Rows, rule::Rule, terms::TermRule, vector::VectorRule};
use crate::input::{Column, Declared, Origin, TimeReading, Values, cells_of, folded, id_order};
use crate::{error::Result, history::CONTEXT, kernels::NO_FEATURE, monitor::Monitor};

/// The most features of one side that hold a number. Whitening takes their cube in time.
const MAX_DENSE: usize = 10_000;
const BINS: usize = 8;
/// More number columns than this are an embedding or the like, where bins only cost time.
const MAX_BINNED_COLUMNS: usize = 16;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnRule {
    pub name: String,
    pub rule: Rule,
}

/// The features that come after the columns' own.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Added {
    #[default]
    Nothing,
    /// 1 for every student, so that a college can be popular with all.
    Constant,
    /// One feature a college, for what its profile does not tell. In order of id.
    Ids { name: String, ids: Vec<String> },
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Encoder {
    pub columns: Vec<ColumnRule>,
    pub added: Added,
    /// Whether durations and Periods were read with their units. Earlier releases dropped those.
    pub has_time_units: bool,
    /// Whether the numbers end with the [`CONTEXT`] of a student's history. These are encoded as 0,
    /// and filled in when the student is scored.
    pub has_context: bool,
}

impl Encoder {
    /// Fits on `rows` of `table` alone. `added` tells the side, and is left out of `raw` features.
    /// Columns of no use are left out, each with a warning.
    pub fn fit(
        origin: &Origin,
        table: &[Column],
        rows: &[u32],
        added: Added,
        raw: bool,
        monitor: &Monitor,
    ) -> Result<Self> {
        let (section, least_count) = match added {
            Added::Ids { .. } => ("colleges", 2),
            _ => ("students", (rows.len() / 500).clamp(3, 20)),
        };
        // Later students are other people, and a value that only just recurs may not come again.
        // Later colleges are mostly the same ones.
        let sure_count = least_count + usize::from(!matches!(added, Added::Ids { .. }));
        let is_number =
            |column: &&Column| matches!(column.values, Values::Numbers(_) | Values::Dates(_));
        let binned = table.iter().filter(is_number).count() <= MAX_BINNED_COLUMNS;
        let bins = if binned { BINS } else { 1 };
        let fit = |column: &Column| match &column.values {
            Values::Numbers(_) if raw => Ok(Rule::Raw),
            Values::Vectors { width, .. } if raw => Ok(Rule::RawVector(*width)),
            _ if raw => Err("`features.raw` takes numbers only"),
            Values::Numbers(all) | Values::Dates(all) => {
                let values = rows.iter().map(|&row| all[row as usize]).collect();
                let is_date = matches!(column.values, Values::Dates(_));
                NumberRule::fit(values, is_date, bins).map(Rule::Number)
            }
            Values::Vectors { width, values } => {
                let vectors = rows.iter().map(|&row| &values[row as usize * width..][..*width]);
                VectorRule::fit(vectors.collect()).map(Rule::Vector)
            }
            Values::Categories { codes, names } => {
                let codes = Vec::from_iter(rows.iter().map(|&row| codes[row as usize]));
                CategoryRule::fit(&codes, names, least_count, sure_count).map(Rule::Category)
            }
            Values::Terms { kind, cells } => {
                TermRule::fit(*kind, &cells_of(cells, rows), least_count).map(Rule::Terms)
            }
        };
        let rules: Vec<_> = table.par_iter().map(fit).collect();
        let mut columns = Vec::new();
        for (column, rule) in table.iter().zip(rules) {
            let name = column.name.clone();
            if matches!(&rule, Ok(Rule::Category(rule)) if rule.is_full()) {
                monitor.warn(format!(
                    "{section}: column `{name}` is past the limit of {MAX_VALUES} categories, so the \
                     rarest share one feature; group its values, or put it in `{section}.ignore`"
                ));
            }
            if matches!(&rule, Ok(Rule::Terms(rule)) if rule.is_full()) {
                monitor.warn(format!(
                    "{section}: column `{name}` is at the limit of {MAX_VALUES} items, so any \
                     that are rarer count only in `features.overlap`"
                ));
            }
            match rule {
                Ok(rule) => columns.push(ColumnRule { name, rule }),
                Err(why) => monitor.warn(format!("{section}: column `{name}` is left out: {why}")),
            }
        }
        if raw && columns.is_empty() {
            let advice = "add one, or turn `features.raw` off";
            return Err(origin.fault(format!("it has no column of numbers; {advice}")));
        }
        let encoder = Self {
            columns,
            added: if raw { Added::Nothing } else { added },
            has_time_units: true,
            has_context: false,
        };
        match encoder.dense_width() {
            ..=MAX_DENSE => Ok(encoder),
            width => Err(origin.fault(format!(
                "it has {width} numbers a row, past the limit of {MAX_DENSE}; put some columns in `{section}.ignore`"
            ))),
        }
    }

    pub(super) fn dense_width(&self) -> usize {
        self.columns.iter().map(|column| column.rule.dense_width()).sum::<usize>()
            + self.context().len()
    }

    /// The positions of the features that describe a student's history; none without a log.
    pub fn context(&self) -> std::ops::Range<usize> {
        let start = self.columns.iter().map(|column| column.rule.dense_width()).sum();
        start..start + if self.has_context { CONTEXT.len() } else { 0 }
    }

    /// How a table must be read to give the values that the encoder was fitted on.
    pub fn time_reading(&self) -> TimeReading {
        if self.has_time_units { TimeReading::Units } else { TimeReading::Counts }
    }

    /// Whether the column `name` is a feature, however its name is spelled.
    pub fn uses(&self, name: &str) -> bool {
        self.columns.iter().any(|column| folded(&column.name) == folded(name))
    }

    /// The names of the feature columns that are of one kind.
    pub fn columns_of(&self, kind: Declared) -> impl Iterator<Item = String> {
        self.columns.iter().filter(move |x| x.rule.declared() == kind).map(|x| x.name.clone())
    }

    /// How many features each categorical slot chooses among; the last slot is the added one.
    fn slot_widths(&self) -> impl Iterator<Item = usize> {
        let columns = self.columns.iter().map(|column| column.rule.hot_width());
        columns.chain([self.ids().len() + usize::from(matches!(self.added, Added::Constant))])
    }

    pub fn hot_width(&self) -> usize {
        self.slot_widths().sum()
    }

    pub fn width(&self) -> usize {
        self.dense_width() + self.hot_width()
    }

    /// The colleges' ids, which are the last features; none on the students' side.
    pub fn ids(&self) -> &[String] {
        if let Added::Ids { ids, .. } = &self.added { ids } else { &[] }
    }

    /// Clears the id feature of `rows`, as if the encoder had never seen these colleges.
    pub fn without_ids(&self, mut rows: Rows) -> Rows {
        if !self.ids().is_empty() {
            rows.hot.slice_mut(s![.., -1]).fill(NO_FEATURE);
        }
        rows
    }

    /// How many features each column has in turn, first of the dense kind and then of the other.
    pub fn group_widths(&self) -> impl Iterator<Item = usize> {
        let dense = self.columns.iter().map(|column| column.rule.dense_width());
        dense.chain(self.columns.iter().map(|column| column.rule.hot_width())).filter(|&x| x > 0)
    }

    /// Each column's name, with the positions of its features.
    pub fn features_by_column(&self) -> Vec<(&str, Vec<usize>)> {
        let mut starts = [0, self.dense_width()];
        let mut next = |kind: usize, width: usize| {
            starts[kind] += width;
            starts[kind] - width..starts[kind]
        };
        let each = self.columns.iter().map(|ColumnRule { name, rule, .. }| {
            (name.as_str(), next(0, rule.dense_width()).chain(next(1, rule.hot_width())).collect())
        });
        each.collect()
    }

    /// The student feature that is always 1.
    pub fn constant(&self) -> Option<usize> {
        matches!(self.added, Added::Constant).then(|| self.width() - 1)
    }

    /// The features' names, in the order of the vector.
    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> =
            self.columns.iter().flat_map(|x| x.rule.dense_names(&x.name)).collect();
        names.extend(CONTEXT[..self.context().len()].iter().map(|&name| name.to_owned()));
        names.extend(self.columns.iter().flat_map(|x| x.rule.hot_names(&x.name)));
        match &self.added {
            Added::Nothing => {}
            Added::Constant => names.push("(constant)".to_owned()),
            Added::Ids { name, ids } => names.extend(ids.iter().map(|id| format!("{name}={id}"))),
        }
        names
    }

    /// Encodes `rows` of a table that holds every fitted column.
    pub fn encode_columns<'a>(
        &self,
        table: &[Column],
        rows: &[u32],
        id_of: impl Fn(u32) -> &'a str,
    ) -> Rows {
        let mut dense = Array2::zeros((rows.len(), self.dense_width()));
        let (mut slots, mut start, mut table) = (Vec::new(), 0, table.iter());
        let (mut with_terms, mut first_feature) = (Vec::new(), 0);
        for ColumnRule { name, rule } in &self.columns {
            let column = table.find(|column| column.name == *name).expect("fitted in this order");
            let block = dense.slice_mut(s![.., start..start + rule.dense_width()]);
            slots.push(rule.encode(&column.values, rows, block));
            if let (Rule::Terms(rule), Values::Terms { cells, .. }) = (rule, &column.values) {
                with_terms.push((rule, cells_of(cells, rows), first_feature));
            }
            start += rule.dense_width();
            first_feature += rule.hot_width() as u32;
        }
        slots.push(match &self.added {
            Added::Nothing | Added::Constant => vec![0; rows.len()],
            Added::Ids { ids, .. } => {
                let find = |id| ids.binary_search_by_key(&id_order(id), |known| id_order(known));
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
        let hot = Array2::from_shape_fn((rows.len(), used.len()), feature);
        let terms_of = |row: usize| {
            with_terms.iter().flat_map(move |(rule, cells, first)| {
                rule.encode(cells[row]).into_iter().map(move |(code, value)| (first + code, value))
            })
        };
        let terms = (0..rows.len()).filter(|_| !with_terms.is_empty()).map(terms_of).collect();
        Rows::new(dense, hot, terms, hot_width)
    }
}

/// Refuses a missing value, which raw features cannot stand for. Each of `rows` is a position in
/// `columns`, and a row of the profiles' table.
pub fn check_raw(
    origin: &Origin,
    columns: &[Column],
    rows: impl Iterator<Item = (usize, u32)> + Clone,
) -> Result<()> {
    for Column { name, values } in columns {
        let is_gap = |&(at, _): &(usize, u32)| match values {
            Values::Numbers(all) => !(all[at] as f32).is_finite(),
            Values::Vectors { .. } => values.is_missing(at),
            _ => false,
        };
        if let Some((_, row)) = rows.clone().find(is_gap) {
            let place = origin.place(row as usize);
            return Err(origin.fault(format!(
                "column `{name}`, {place}: the value is missing or out of range; fill it in, or turn `features.raw` off"
            )));
        }
    }
    Ok(())
}
