//! Cuts both profile tables by period.

use std::collections::BTreeMap;

use arrow::array::LargeStringArray;

use super::{period_order::in_order_of_time, profiles::Side, roles::Roles};
use crate::error::Result;
use crate::input::{Field, Table, plain_spelling, text::Spelling};

/// The students of one period, and the colleges that they choose among.
pub struct Period {
    /// The period's name, which is empty without periods.
    pub name: String,
    pub students: Vec<u32>,
    /// Rows of the college table, in order of id. A college's index is its position here.
    pub colleges: Vec<u32>,
}

/// A table's period column, if the pipeline has one.
pub(super) struct PeriodColumn {
    pub field: Option<Field>,
    texts: Option<LargeStringArray>,
}

impl PeriodColumn {
    /// Reads the column `name`, in which each of `rows` must have a period.
    pub fn read(table: &Table, name: Option<&str>, rows: &[u32]) -> Result<Self> {
        let field = name.map(|name| table.find(name, "period")).transpose()?;
        let periods = Self { field, texts: field.map(|field| table.texts(field)).transpose()? };
        if let Some(field) = field {
            let rows = rows.iter().map(|&row| row as usize);
            let gaps = rows.filter(|&row| periods.of(row).is_empty()).map(|row| (row, ""));
            table.check(field, gaps, "have no period", "fill it in")?;
        }
        Ok(periods)
    }

    /// The periods of `rows`, the earliest first.
    pub fn in_order(&self, table: &Table, rows: &[u32], spelling: Spelling) -> Result<Vec<&str>> {
        let names = foldhash::HashSet::from_iter(rows.iter().map(|&row| self.of(row as usize)));
        let column = || table.name(self.field.unwrap_or_default());
        let ordered = in_order_of_time(names.into_iter().collect(), spelling);
        ordered.map_err(|problem| table.fault(format!("column `{}`: {problem}", column())))
    }

    pub fn of(&self, row: usize) -> &str {
        self.texts.as_ref().map_or("", |texts| plain_spelling(texts.value(row)))
    }
}

/// Every period that has students, the last first.
pub(super) fn read(sides: [Side; 2], roles: &Roles) -> Result<Vec<Period>> {
    let column = roles.period.as_deref();
    let [of_students, of_colleges] =
        sides.map(|x| PeriodColumn::read(x.table, column, &x.profiles.rows));
    let columns = [of_students?, of_colleges?];
    let [mut students, mut colleges] = [0, 1].map(|side| {
        let mut groups: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
        for &row in &sides[side].profiles.rows {
            groups.entry(columns[side].of(row as usize)).or_default().push(row);
        }
        groups
    });
    let one_of_each = Vec::from_iter(students.values().map(|rows| rows[0]));
    let (Side { table, profiles }, mut periods) = (sides[1], Vec::new());
    for name in columns[0].in_order(sides[0].table, &one_of_each, roles.spelling)?.into_iter().rev()
    {
        let mut colleges = colleges.remove(name).unwrap_or_default();
        if colleges.len() < 2 {
            let count = if colleges.is_empty() { "no" } else { "one" };
            let when = if column.is_some() { format!(" in period {name}") } else { String::new() };
            return Err(table.fault(format!("it has {count} college{when}; ranking needs two")));
        }
        profiles.ids.sort(&mut colleges);
        let students = students.remove(name).unwrap_or_default();
        periods.push(Period { name: name.to_owned(), students, colleges });
    }
    Ok(periods)
}
