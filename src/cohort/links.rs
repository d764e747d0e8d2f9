//! Tables with a row for a student and a college, joined to the profiles.

use foldhash::HashMap;
use rayon::prelude::*;

use super::ids::{Ids, Lookup};
use super::intakes::{Intake, Periods};
use super::profiles::Profiles;
use super::roles::{Roles, UnknownIds};
use super::table::{Field, Table};
use super::text::is_gap;
use crate::error::Result;
use crate::ragged::Ragged;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Link {
    /// A row of the student table.
    pub student: u32,
    /// An index among the colleges of the student's period.
    pub college: u32,
    /// Which of the table's cells named the college: its row, where there is one such column.
    pub cell: u32,
}

/// One column's college ids.
pub(super) struct CollegeCells {
    pub ids: Ids,
    /// Each id's row, where the column holds lists.
    pub rows: Option<Vec<u32>>,
}

#[derive(Default)]
pub(super) struct Joined {
    /// In order.
    pub links: Vec<Link>,
    /// Cells beside a student that name no college.
    pub without_college: usize,
    /// Cells that were dropped on request, for an id with no profile.
    pub dropped: usize,
    /// For each row, the student's row in their own table.
    pub students: Vec<Option<u32>>,
    /// The columns that were joined on, the student's first.
    pub keys: Vec<Field>,
}

/// The numbers that a table gives for some pairs of a student and a college.
pub struct PairColumns {
    /// For each student, colleges in order, each with its row in `columns`.
    pub rows: Ragged<(u32, u32)>,
    /// In order of name.
    pub columns: Vec<(String, Vec<f64>)>,
}

pub(super) struct Joiner<'a> {
    pub roles: Roles<'a>,
    profiles: [&'a Profiles; 2],
    by_period: HashMap<&'a str, [Lookup<'a>; 2]>,
}

impl<'a> Joiner<'a> {
    pub fn new(
        sides: [(&Table, &'a Profiles); 2],
        intakes: &'a [Intake],
        roles: Roles<'a>,
    ) -> Self {
        let lookups = intakes.iter().map(|intake| {
            let rows = [&intake.students, &intake.colleges];
            let lookups = [0, 1].map(|side| sides[side].1.ids.lookup(sides[side].0, rows[side]));
            (intake.period.as_str(), lookups)
        });
        Self { roles, profiles: sides.map(|side| side.1), by_period: lookups.collect() }
    }

    /// Every linking table names its id columns as the preferences do.
    pub fn join(&self, table: &Table) -> Result<Joined> {
        let field = table.find(&self.roles.preferences.college, "preferences.college");
        let ids = field.and_then(|field| Ids::read(table, field));
        self.join_cells(table, ids.map(|ids| vec![CollegeCells { ids, rows: None }]))
    }

    pub fn join_cells(&self, table: &Table, columns: Result<Vec<CollegeCells>>) -> Result<Joined> {
        let field = table.find(&self.roles.preferences.student, "preferences.student");
        let students = field.and_then(|field| Ids::read(table, field));
        let (students, columns) = match (students, columns) {
            (Err(first), Err(second)) => {
                table.findings.reject(first);
                return Err(second);
            }
            (students, columns) => (students?, columns?),
        };
        let named = (0..table.height()).filter(|&row| students.get(row).is_some());
        let periods = Periods::read(table, self.roles.period, named)?;
        let lookups = |row| self.by_period.get(periods.of(row));
        let student_of = |row| {
            let [known, _] = lookups(row)?;
            Some(known.rows[known.find(students.get(row)?, &students)? as usize])
        };
        let mut joined = Joined {
            students: (0..table.height()).map(student_of).collect(),
            keys: [students.field].into_iter().chain(periods.field).collect(),
            ..Joined::default()
        };
        let (mut unowned, mut earlier_cells) = (Vec::new(), 0);
        for CollegeCells { ids, rows } in &columns {
            let mut strangers = Vec::new();
            for cell in 0..ids.len() {
                let row = rows.as_ref().map_or(cell, |rows| rows[cell] as usize);
                let find = |id| lookups(row).and_then(|[_, known]| known.find(id, ids));
                let found = ids.get(cell).map(|id| (id, find(id)));
                let Some((id, college)) = found.filter(|x| x.1.is_some() || !is_gap(x.0)) else {
                    joined.without_college += usize::from(students.get(row).is_some());
                    continue;
                };
                if let Some((student, college)) = joined.students[row].zip(college) {
                    joined.links.push(Link {
                        student,
                        college,
                        cell: (earlier_cells + cell) as u32,
                    });
                    continue;
                }
                joined.dropped += 1;
                unowned.extend(joined.students[row].is_none().then_some(row));
                strangers.extend(college.is_none().then_some((row, id)));
            }
            self.note_strangers(table, (1, ids.field), strangers);
            joined.keys.push(ids.field);
            earlier_cells += ids.len();
        }
        unowned.sort_unstable();
        unowned.dedup();
        let unowned = unowned.into_iter().map(|row| (row, students.get(row).unwrap_or("")));
        let (nameless, strangers): (Vec<_>, _) = unowned.partition(|cell| cell.1.is_empty());
        table.note(students.field, nameless, ("have no student", "fill it in or drop the row"));
        self.note_strangers(table, (0, students.field), strangers);
        joined.links.par_sort_unstable();
        Ok(joined)
    }

    fn note_strangers(
        &self,
        table: &Table,
        (side, field): (usize, Field),
        cells: Vec<(usize, &str)>,
    ) {
        if self.roles.preferences.unknown_ids == UnknownIds::Refuse {
            let problem = format!(
                "hold an id that has no profile{} in {}",
                self.roles.period.map_or("", |_| " for that period"),
                self.profiles[side].origin.path.display()
            );
            let advice = r#"add the profiles, or set `preferences.unknown_ids = "drop"`"#;
            table.note(field, cells, (&problem, advice));
        }
    }

    /// Makes a list for each row of the student table from that student's links.
    pub fn by_student<T>(&self, links: &[Link], list: impl Fn(&[Link]) -> Vec<T>) -> Ragged<T> {
        let mut groups = links.chunk_by(|a, b| a.student == b.student).peekable();
        let students = 0..self.profiles[0].rows.last().map_or(0, |row| row + 1);
        let group = |student| groups.next_if(|links| links[0].student == student);
        students.map(group).map(|links| list(links.unwrap_or_default())).collect()
    }

    pub fn open_colleges(&self, table: &Table) -> Result<Ragged<u32>> {
        let mut links = self.join(table)?.links;
        links.dedup_by_key(|link| (link.student, link.college));
        Ok(self.by_student(&links, |links| links.iter().map(|link| link.college).collect()))
    }

    pub fn pair_columns(&self, table: &Table) -> Result<PairColumns> {
        let Joined { links, keys, .. } = self.join(table)?;
        let is_repeat = |x: &&[Link]| (x[0].student, x[0].college) == (x[1].student, x[1].college);
        let repeats = links.windows(2).filter(is_repeat).map(|pair| (pair[1].cell as usize, ""));
        table.note(
            keys[0],
            repeats,
            ("repeat the same student and college", "keep one row for each pair"),
        );
        let read = |field| {
            Some((table.name(field).to_owned(), table.findings.keep(table.numbers(field))?))
        };
        let fields = table.data_fields().filter(|field| !keys.contains(field));
        let mut columns: Vec<_> = fields.filter_map(read).collect();
        columns.sort_by_cached_key(|column| column.0.to_lowercase());
        let rows =
            self.by_student(&links, |links| links.iter().map(|x| (x.college, x.cell)).collect());
        Ok(PairColumns { rows, columns })
    }
}
