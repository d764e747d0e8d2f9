//! Cuts both profile tables by period.

use std::collections::BTreeMap;

use arrow::array::LargeStringArray;

use super::profiles::Side;
use crate::error::Result;
use crate::input::{Field, Table, id_order, plain_spelling};

/// The students of one period, and the colleges that they choose among.
pub struct Period {
    /// Empty without periods.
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
    /// `rows` must each have a period.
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

    pub fn of(&self, row: usize) -> &str {
        self.texts.as_ref().map_or("", |texts| plain_spelling(texts.value(row)))
    }
}

/// Every period that has students, the last first.
pub(super) fn read(sides: [Side; 2], column: Option<&str>) -> Result<Vec<Period>> {
    let [students, colleges] = sides.map(|Side { table, profiles }| -> Result<_> {
        let periods = PeriodColumn::read(table, column, &profiles.rows)?;
        let mut groups: BTreeMap<&str, Vec<u32>> = BTreeMap::new();
        for &row in &profiles.rows {
            groups.entry(periods.of(row as usize)).or_default().push(row);
        }
        Ok(groups.into_iter().map(|(period, rows)| (period.to_owned(), rows)).collect())
    });
    let (students, mut colleges): (BTreeMap<_, _>, BTreeMap<_, _>) = (students?, colleges?);
    let Side { table, profiles } = sides[1];
    let mut periods = Vec::new();
    for (name, students) in students {
        let mut colleges = colleges.remove(&name).unwrap_or_default();
        if colleges.len() < 2 {
            let count = if colleges.is_empty() { "no" } else { "one" };
            let when = if column.is_some() { format!(" in period {name}") } else { String::new() };
            return Err(table.fault(format!("it has {count} college{when}; ranking needs two")));
        }
        profiles.ids.sort(&mut colleges);
        periods.push(Period { name, students, colleges });
    }
    periods.sort_by(|a, b| id_order(&b.name).cmp(&id_order(&a.name)));

    let last = &periods[0].name;
    let starts_with_year = last.bytes().take_while(u8::is_ascii_digit).count() >= 4;
    if periods.len() > 1 && id_order(last).0.is_none() && !starts_with_year {
        table.diagnostics.warn(format!(
            "periods are in alphabetical order, so `{last}` is taken as the last; \
             if it is not, start each with its year"
        ));
    }
    Ok(periods)
}
