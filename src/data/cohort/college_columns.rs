//! The colleges' columns that the rules for seats read, and their published cut-offs.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::roles::{Roles, Seats};
use crate::input::{NO_KEY, Table, cells_of, folded};
use crate::{error::Result, features::own_key, ragged::Ragged, random::named};

/// What may stand between several values in one cell.
pub(super) const SEPARATORS: [char; 4] = [';', ',', '|', '\n'];

fn keys_of_cell(cell: &str) -> Vec<u64> {
    let parts = cell.split(SEPARATORS).filter(|part| part.len() < cell.len());
    parts.map(str::trim).chain([cell]).map(own_key).filter(|&key| key != NO_KEY).collect()
}

/// Each vector has an entry for each college.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct CollegeColumns {
    /// The match keys of each cell and of its parts, for each column in a pair of `priority_by`.
    compared: BTreeMap<String, Vec<Vec<u64>>>,
    /// The columns of reserved seats, by their folded names.
    quotas: BTreeMap<String, Vec<Option<f64>>>,
    /// `colleges.minimum_cutoff`, if that is set.
    pub least_scores: Option<Vec<Option<f64>>>,
    /// `colleges.cutoff`, if that is set.
    pub published: Option<Vec<Option<f64>>>,
}

impl CollegeColumns {
    /// Reads some `rows`, and notes any problem. Unless the table `is_whole`, it may lack columns.
    pub(super) fn read(table: &Table, roles: &Roles, rows: &[u32], is_whole: bool) -> Self {
        let (mut columns, diagnostics) = (Self::default(), table.diagnostics);
        let is_read =
            |name: &&String| roles.seats != Seats::Unread && (is_whole || table.has(name));
        let amounts = |name: &str, key: &str| -> Result<Vec<Option<f64>>> {
            let field = table.find(name, key)?;
            let all = table.dates(field).map_or_else(|| table.numbers(field), Ok)?;
            table.check_finite(field, &all, "give a number, or leave the cell empty")?;
            let cells = || rows.iter().map(|&row| (row as usize, all[row as usize]));
            let is_wrong = |x: f64| key == "reserve.seats" && (x < 0.0 || x.fract() > 0.0);
            let wrong = cells().filter(|x| is_wrong(x.1)).map(|(row, x)| (row, x.to_string()));
            table.check(
                field,
                wrong,
                "are not a number of seats",
                "give whole numbers from 0 up",
            )?;
            Ok(cells().map(|(_, x)| Some(x).filter(|x| !x.is_nan())).collect())
        };
        for name in roles.college_rules.pairs.iter().map(|names| &names[1]).filter(is_read) {
            let cells = table.find(name, "priority_by").and_then(|field| table.texts(field));
            let keys = cells.map(|x| cells_of(&x, rows).into_iter().map(keys_of_cell).collect());
            columns.compared.extend(diagnostics.keep(keys).map(|keys| (folded(name), keys)));
        }
        for name in roles.college_rules.quotas.iter().filter(is_read) {
            let seats = diagnostics.keep(amounts(name, "reserve.seats"));
            columns.quotas.extend(seats.map(|seats| (folded(name), seats)));
        }
        let optional = |name: &Option<String>, key| {
            diagnostics.keep(amounts(name.as_ref().filter(is_read)?, key))
        };
        columns.least_scores = optional(&roles.colleges.minimum_cutoff, "colleges.minimum_cutoff");
        columns.published = optional(&roles.colleges.cutoff, "colleges.cutoff");
        columns
    }

    /// Gives the college at `place` the cells that `other` has in one `row`. A college may be the next
    /// one, which is blank in any other column.
    pub(super) fn set(&mut self, place: usize, other: &Self, row: usize) {
        fn set<T: Clone + Default>(column: &mut Vec<T>, place: usize, cell: Option<&T>) {
            column.resize(column.len().max(place + 1), T::default());
            cell.into_iter().for_each(|cell| column[place] = cell.clone());
        }
        for (name, column) in &mut self.compared {
            set(column, place, other.compared.get(name).map(|x| &x[row]));
        }
        for (name, column) in &mut self.quotas {
            set(column, place, other.quotas.get(name).map(|x| &x[row]));
        }
        if let Some(column) = &mut self.least_scores {
            set(column, place, other.least_scores.as_ref().map(|x| &x[row]));
        }
    }

    pub(super) fn match_keys(&self, name: &str) -> Ragged<u64> {
        self.compared.get(&folded(name)).into_iter().flatten().cloned().collect()
    }

    /// A digest of all that the rules read of one college.
    pub fn digest(&self, college: usize) -> u64 {
        let keys = Vec::from_iter(self.compared.values().map(|column| &column[college]));
        let amounts = self.quotas.values().chain(&self.least_scores).map(|column| column[college]);
        named(0, &format!("{keys:?} {:?}", Vec::from_iter(amounts)))
    }

    /// Whether no college has a value in the column of reserved seats `name`.
    pub(super) fn lacks_quotas(&self, name: &str) -> bool {
        self.quotas[&folded(name)].iter().all(Option::is_none)
    }

    /// A college's seats in the column `name`, where an empty cell is 0.
    pub(super) fn quota(&self, name: &str, college: usize) -> u64 {
        self.quotas[&folded(name)][college].unwrap_or(0.0) as u64
    }
}
