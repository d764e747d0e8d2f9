//! Groups of students, by a column or by the length of their lists, to be measured apart.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, StringArray};
use serde::{Deserialize, Serialize};

use super::choice::Lists;
use crate::error::Result;
use crate::input::{Declared, MISSING, Table, Values, category_key, code_counts, coded, folded};
use crate::store::columns::{take, texts};
use crate::store::{Columns, TableBatch};

/// A mean over fewer students says little, and too much about each of them.
pub const MIN_SLICE: usize = 20;
pub const OTHER_SLICE: &str = "(other)";
const MISSING_SLICE: &str = "(missing)";
const LIST_LENGTH: &str = "list_length";
const ID: &str = "student_id";
/// A column with more numbers than this is cut at its quantiles.
const MAX_NUMBERS: usize = 10;
const QUANTILES: usize = 5;
const MAX_SLICES: usize = 1000;

/// Which of one column's slices, given with their sizes, are shown together as [`OTHER_SLICE`]: the
/// small ones, and then the next smallest until the pool is large enough too. Otherwise a few
/// students' mean would follow from all the others.
pub fn pooled<'a>(sizes: impl Iterator<Item = (&'a str, usize)>) -> Vec<&'a str> {
    let mut sizes = Vec::from_iter(sizes);
    sizes.sort_by_key(|&(name, size)| (name != OTHER_SLICE, size, std::cmp::Reverse(name)));
    let mut pool = 0;
    let joins = |&(name, size): &(&str, usize)| {
        let joins = name == OTHER_SLICE || size < MIN_SLICE || (1..MIN_SLICE).contains(&pool);
        pool += size;
        joins
    };
    sizes.into_iter().take_while(joins).map(|slice| slice.0).collect()
}

/// The ranges and common values that a grouping was fitted with, so that another part of the cohort
/// can be grouped alike.
#[derive(Clone, Serialize, Deserialize)]
pub struct SliceRule {
    column: String,
    edges: Option<Vec<f64>>,
    common: BTreeMap<String, String>,
}

impl SliceRule {
    /// How many slices it names.
    pub fn slices(&self) -> usize {
        self.common.len()
    }
}

/// One way to group the students.
pub struct Grouping {
    pub rule: SliceRule,
    names: ArrayRef,
    /// The position in `names` of each row of the student table.
    codes: Vec<u32>,
}

/// The groupings by `columns` and by list length, with quantiles and sizes among `rows`.
pub(super) fn read(
    table: &Table,
    columns: &[String],
    rules: &[SliceRule],
    rows: &[u32],
    lists: &Lists,
) -> Vec<Grouping> {
    let number: fn(f64) -> String = |edge| edge.to_string();
    let known = |column: &str| rules.iter().find(|rule| rule.column == column);
    let ranges = |column: &str, all: &[f64], spell| {
        let edges =
            known(column).map_or_else(|| quantiles(all, rows), |rule| rule.edges.clone())?;
        Some((by_range(all, &edges, spell), edges))
    };
    let grouping = |column: &str, (mut codes, mut names): (Vec<u32>, Vec<String>), edges| {
        codes.iter_mut().for_each(|code| *code = (*code).min(names.len() as u32));
        names.push(MISSING_SLICE.to_owned());
        let fit =
            || SliceRule { column: column.to_owned(), edges, common: common(&codes, &names, rows) };
        let rule = known(column).cloned().unwrap_or_else(fit);
        let shown = |name: &String| rule.common.get(&category_key(name)).map_or(OTHER_SLICE, |x| x);
        Grouping { names: texts(names.iter().map(shown)), rule, codes }
    };
    let by_column = |name: &String| {
        let field = table.find(name, "evaluate.slices")?;
        // Other students' table may spell the name otherwise, and their slices must be the same.
        let same = rules.iter().find(|rule| folded(&rule.column) == folded(table.name(field)));
        let column = same.map_or(table.name(field), |rule| &rule.column);
        let advice = "take it out of `evaluate.slices`";
        let unfit = || table.fault(format!("column `{column}` cannot group students; {advice}"));
        let cut = match table.values(field, Declared::Nothing) {
            Ok(None | Some(Values::Vectors { .. } | Values::Terms { .. })) => return Err(unfit()),
            _ if column == ID => return Err(unfit()),
            Ok(Some(Values::Numbers(all))) => ranges(column, &all, number),
            Ok(Some(Values::Dates(all))) => ranges(column, &all, day),
            // Numbers mixed with words are categories here.
            _ => None,
        };
        let (groups, edges) = cut.unzip();
        let groups =
            groups.map_or_else(|| table.feature_texts(field).map(|texts| coded(&texts)), Ok)?;
        Ok(grouping(column, groups, edges))
    };
    let mut groupings: Vec<_> =
        columns.iter().filter_map(|x| table.diagnostics.keep(by_column(x))).collect();

    let lengths =
        lists.iter().map(|list| if list.is_empty() { f64::NAN } else { list.len() as f64 });
    let lengths: Vec<_> = lengths.collect();
    let (groups, edges) = ranges(LIST_LENGTH, &lengths, number).unzip();
    let groups = groups.unwrap_or_else(|| {
        let longest = lists.iter().map(<[_]>::len).max().unwrap_or(0);
        let names = (0..=longest).map(|length| length.to_string()).collect();
        (lists.iter().map(|list| list.len() as u32).collect(), names)
    });
    groupings.push(grouping(LIST_LENGTH, groups, edges));
    let mut seen = foldhash::HashSet::default();
    groupings.retain(|grouping| seen.insert(grouping.rule.column.clone()));
    groupings
}

fn day(days: f64) -> String {
    let time = chrono::DateTime::from_timestamp((days * 86_400.0) as i64, 0);
    time.map_or(days.to_string(), |time| time.date_naive().to_string())
}

/// The edges between the quantiles of `rows`. `None` if there are few enough numbers to name each.
fn quantiles(all: &[f64], rows: &[u32]) -> Option<Vec<f64>> {
    let present = || rows.iter().map(|&row| all[row as usize]).filter(|x| x.is_finite());
    let mut seen = foldhash::HashSet::default();
    present().filter(|x| seen.insert(x.to_bits())).nth(MAX_NUMBERS)?;
    let mut sorted: Vec<_> = present().collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let above_least = sorted[sorted.partition_point(|&x| x == sorted[0])];
    let quantile = |part: usize| sorted[part * sorted.len() / QUANTILES].max(above_least);
    let mut edges: Vec<_> = (1..QUANTILES).map(quantile).collect();
    edges.dedup();
    Some(edges)
}

/// The range between `edges` that each number falls in, and the names of the ranges.
fn by_range(all: &[f64], edges: &[f64], spell: fn(f64) -> String) -> (Vec<u32>, Vec<String>) {
    let ends = Vec::from_iter(edges.iter().copied().map(spell));
    let mut names = vec![format!("< {}", ends[0])];
    names.extend(ends.windows(2).map(|ends| format!("{} to < {}", ends[0], ends[1])));
    names.push(format!(">= {}", ends[ends.len() - 1]));
    let range = |x: f64| edges.partition_point(|&edge| edge <= x) as u32;
    let code = |&x: &f64| if x.is_finite() { range(x) } else { MISSING };
    (all.iter().map(code).collect(), names)
}

/// The usual spelling of each name that is not rare, by its key.
fn common(codes: &[u32], names: &[String], rows: &[u32]) -> BTreeMap<String, String> {
    let counts = code_counts(rows.iter().map(|&row| codes[row as usize]), names);
    let mut alike: BTreeMap<String, (usize, (usize, &str))> = BTreeMap::new();
    for (name, &count) in names.iter().zip(&counts) {
        let (total, usual) = alike.entry(category_key(name)).or_default();
        (*total, *usual) = (*total + count, (*usual).max((count, name)));
    }
    let mut totals: Vec<_> = alike.values().map(|group| group.0).collect();
    totals.sort_unstable_by(|a, b| b.cmp(a));
    let least = totals.get(MAX_SLICES).map_or(0, |total| total + 1).max(MIN_SLICE);
    alike.into_iter().filter(|x| x.1.0 >= least).map(|(key, x)| (key, x.1.1.to_owned())).collect()
}

/// The slices of one shard's students: for each grouping, its column's name and their values.
#[derive(Default)]
pub struct Slices(Vec<(String, StringArray)>);

impl Slices {
    pub fn new(groupings: &[Grouping], rows: &[u32]) -> Self {
        let values = |grouping: &Grouping| {
            let codes: Vec<_> = rows.iter().map(|&row| grouping.codes[row as usize]).collect();
            (grouping.rule.column.clone(), take(&grouping.names, codes).as_string().clone())
        };
        Self(groupings.iter().map(values).collect())
    }

    pub fn of(&self, student: usize) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(move |(column, values)| (column.as_str(), values.value(student)))
    }

    /// These slices, with `others` in place of the one by list length.
    pub(super) fn with(
        mut self,
        others: impl IntoIterator<Item = (&'static str, Vec<&'static str>)>,
    ) -> Self {
        for (name, values) in others {
            self.0.retain(|column| column.0 != LIST_LENGTH && column.0 != name);
            self.0.push((name.to_owned(), values.into()));
        }
        self
    }

    /// A student's slices without the one by list length, which no column gives.
    pub fn by_columns(&self, student: usize) -> impl Iterator<Item = (&str, &str)> {
        self.of(student).filter(|slice| slice.0 != LIST_LENGTH)
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let pick = |all: &StringArray| rows.iter().map(|&row| Some(all.value(row))).collect();
        Self(self.0.iter().map(|(column, values)| (column.clone(), pick(values))).collect())
    }

    pub fn to_columns(&self, ids: &ArrayRef) -> Columns<'_> {
        let columns = self.0.iter().map(|x| (x.0.as_str(), Arc::new(x.1.clone()) as ArrayRef));
        [(ID, ids.clone())].into_iter().chain(columns).collect()
    }

    pub fn from_table(table: &TableBatch) -> Result<Self> {
        let column = |name: &str| Ok((name.to_owned(), table.typed::<StringArray>(name)?.clone()));
        table.names().filter(|&name| name != ID).map(column).collect::<Result<_>>().map(Self)
    }
}
