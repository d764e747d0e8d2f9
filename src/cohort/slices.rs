//! Groups of students, by a column or by the length of their lists, for separate figures.

use std::collections::BTreeMap;
use std::path::Path;

use arrow::array::{ArrayRef, AsArray, StringArray};

use super::column::{MISSING, Values, category_key, coded};
use super::lists::Lists;
use super::table::Table;
use crate::error::Result;
use crate::store::columns::{take, texts};
use crate::store::{read_whole, write_table};

/// A figure of fewer students says little, and too much about each of them.
pub const LEAST_SLICE: usize = 20;
pub const OTHER_SLICE: &str = "(other)";
const MISSING_SLICE: &str = "(missing)";
const LIST_LENGTH: &str = "list_length";
const ID: &str = "student_id";
/// A column with more numbers than this is cut at its quantiles.
const MOST_NUMBERS: usize = 10;
const QUANTILES: usize = 5;
const MOST_SLICES: usize = 1000;

/// One way to group the students.
pub struct Grouping {
    column: String,
    names: ArrayRef,
    /// For each row of the student table, a position in `names`.
    codes: Vec<u32>,
}

/// The groupings by `columns` and by list length, with quantiles and sizes among `rows`.
pub(super) fn read(
    table: &Table,
    columns: &[String],
    rows: &[u32],
    lists: &Lists,
) -> Vec<Grouping> {
    let by_column = |name: &String| {
        let field = table.find(name, "evaluate.slices")?;
        let column = table.name(field);
        let unfit = || {
            table.fault(format!(
                "column `{column}` cannot group students; take it out of `evaluate.slices`"
            ))
        };
        let ranges = match table.values(field, false) {
            Ok(None | Some(Values::Vectors { .. })) => return Err(unfit()),
            _ if column == ID => return Err(unfit()),
            Ok(Some(Values::Numbers(all))) => by_range(&all, rows, |edge| edge.to_string()),
            Ok(Some(Values::Dates(all))) => by_range(&all, rows, day),
            // Numbers mixed with words are categories here.
            _ => None,
        };
        let groups = ranges.map_or_else(|| table.texts(field).map(|texts| coded(&texts)), Ok)?;
        Ok(Grouping::new(column, groups, rows))
    };
    let mut groupings: Vec<_> =
        columns.iter().filter_map(|x| table.findings.keep(by_column(x))).collect();

    let lengths =
        lists.iter().map(|list| if list.is_empty() { f64::NAN } else { list.len() as f64 });
    let lengths: Vec<_> = lengths.collect();
    let groups = by_range(&lengths, rows, |edge| edge.to_string()).unwrap_or_else(|| {
        let longest = lists.iter().map(<[_]>::len).max().unwrap_or(0);
        (
            lists.iter().map(|list| list.len() as u32).collect(),
            (0..=longest).map(|x| x.to_string()).collect(),
        )
    });
    groupings.push(Grouping::new(LIST_LENGTH, groups, rows));
    let mut seen = foldhash::HashSet::default();
    groupings.retain(|grouping| seen.insert(grouping.column.clone()));
    groupings
}

fn day(days: f64) -> String {
    let time = chrono::DateTime::from_timestamp((days * 86_400.0) as i64, 0);
    time.map_or(days.to_string(), |time| time.date_naive().to_string())
}

/// Codes and names; `None` if there are few enough numbers to name each.
fn by_range(
    all: &[f64],
    rows: &[u32],
    spell: fn(f64) -> String,
) -> Option<(Vec<u32>, Vec<String>)> {
    let present = || rows.iter().map(|&row| all[row as usize]).filter(|x| x.is_finite());
    let mut seen = foldhash::HashSet::default();
    present().filter(|x| seen.insert(x.to_bits())).nth(MOST_NUMBERS)?;
    let mut sorted: Vec<_> = present().collect();
    sorted.sort_unstable_by(f64::total_cmp);
    let above_least = sorted[sorted.partition_point(|&x| x == sorted[0])];
    let quantile = |part: usize| sorted[part * sorted.len() / QUANTILES].max(above_least);
    let mut edges: Vec<_> = (1..QUANTILES).map(quantile).collect();
    edges.dedup();
    let mut names = vec![format!("< {}", spell(edges[0]))];
    names
        .extend(edges.windows(2).map(|ends| format!("{} to < {}", spell(ends[0]), spell(ends[1]))));
    names.push(format!(">= {}", spell(edges[edges.len() - 1])));
    let code = |&x: &f64| {
        if x.is_finite() { edges.partition_point(|&edge| edge <= x) as u32 } else { MISSING }
    };
    Some((all.iter().map(code).collect(), names))
}

impl Grouping {
    /// The spellings of a name become its usual one, and rare ones are pooled.
    fn new(column: &str, (mut codes, mut names): (Vec<u32>, Vec<String>), rows: &[u32]) -> Self {
        codes.iter_mut().for_each(|code| *code = (*code).min(names.len() as u32));
        names.push(MISSING_SLICE.to_owned());
        let mut counts = vec![0usize; names.len()];
        rows.iter().for_each(|&row| counts[codes[row as usize] as usize] += 1);
        let mut alike: BTreeMap<String, (usize, (usize, &str))> = BTreeMap::new();
        for (name, &count) in names.iter().zip(&counts) {
            let (total, usual) = alike.entry(category_key(name)).or_default();
            (*total, *usual) = (*total + count, (*usual).max((count, name)));
        }
        let mut totals: Vec<_> = alike.values().map(|group| group.0).collect();
        totals.sort_unstable_by(|a, b| b.cmp(a));
        let least = totals.get(MOST_SLICES).map_or(0, |total| total + 1).max(LEAST_SLICE);
        let shown = names.iter().map(|name| match alike[&category_key(name)] {
            (total, (_, usual)) if total >= least => usual,
            _ => OTHER_SLICE,
        });
        Self { column: column.to_owned(), names: texts(shown), codes }
    }
}

/// The slices of one shard's students: for each grouping, its column's name and their values.
#[derive(Default)]
pub struct Slices(Vec<(String, StringArray)>);

impl Slices {
    pub fn new(groupings: &[Grouping], rows: &[u32]) -> Self {
        let values = |grouping: &Grouping| {
            let codes: Vec<_> = rows.iter().map(|&row| grouping.codes[row as usize]).collect();
            (grouping.column.clone(), take(&grouping.names, codes).as_string().clone())
        };
        Self(groupings.iter().map(values).collect())
    }

    pub fn of(&self, student: usize) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(move |(column, values)| (column.as_str(), values.value(student)))
    }

    pub fn write(&self, path: &Path, ids: &ArrayRef) -> Result<()> {
        let columns =
            self.0.iter().map(|x| (x.0.as_str(), std::sync::Arc::new(x.1.clone()) as ArrayRef));
        write_table(path, [(ID, ids.clone())].into_iter().chain(columns).collect())
    }

    /// The students' ids, and their slices.
    pub fn read(path: &Path) -> Result<(ArrayRef, Self)> {
        let table = read_whole(path)?;
        let column = |name: &str| Ok((name.to_owned(), table.typed::<StringArray>(name)?.clone()));
        let columns =
            table.names().filter(|&name| name != ID).map(column).collect::<Result<_>>()?;
        Ok((table.column(ID)?.clone(), Self(columns)))
    }
}
