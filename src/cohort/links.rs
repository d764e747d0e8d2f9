//! Tables with a row for a student and a college, joined to the profiles.

use std::borrow::Cow;

use foldhash::HashMap;
use rayon::prelude::*;

use super::lookup::Lookup;
use super::periods::{Period, PeriodColumn};
use super::profiles::{Profiles, Side};
use super::roles::{Roles, UnknownIds};
use crate::features::PairColumns;
use crate::input::{Field, Ids, MISSING, Table};
use crate::{error::Result, index::CollegeIndex, input::text::is_gap, ragged::Ragged};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Link {
    /// A row of the student table.
    pub student: u32,
    /// An index among the colleges of the student's period.
    pub college: CollegeIndex,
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
    /// In order of student, and then of cell.
    pub links: Vec<Link>,
    /// Cells beside a student that name no college.
    pub without_college: usize,
    /// Cells that were dropped on request, for an id with no profile.
    pub dropped: usize,
    /// For each row, the student's row in their own table, or [`MISSING`].
    pub students: Vec<u32>,
    /// The columns that were joined on, the student's first.
    pub keys: Vec<Field>,
}

/// The last student to have named each college.
#[derive(Default)]
pub(super) struct Seen(Vec<u32>);

impl Seen {
    /// Each student's colleges must come together.
    pub fn is_first(&mut self, student: u32, college: CollegeIndex) -> bool {
        if usize::from(college) >= self.0.len() {
            self.0.resize(usize::from(college) + 1, MISSING);
        }
        std::mem::replace(&mut self.0[college], student) != student
    }
}

impl Joined {
    /// For a table with one row a pair.
    pub fn note_repeats(&self, table: &Table) {
        let mut seen = Seen::default();
        let repeats = self.links.iter().filter(|link| !seen.is_first(link.student, link.college));
        let repeats = repeats.map(|link| (link.cell as usize, ""));
        let advice = "keep one row for each pair";
        table.note(self.keys[0], repeats, "repeat the same student and college", advice);
    }
}

pub(super) struct Joiner<'a> {
    pub roles: &'a Roles,
    profiles: [&'a Profiles; 2],
    /// For each period, of its students and its colleges.
    lookups: Vec<[Lookup<'a>; 2]>,
    periods: HashMap<&'a str, usize>,
}

impl<'a> Joiner<'a> {
    pub fn new(sides: [Side<'a, '_>; 2], periods: &'a [Period], roles: &'a Roles) -> Self {
        let lookups = periods.iter().map(|period| {
            let rows = [&period.students, &period.colleges];
            [0, 1].map(|side| Lookup::new(sides[side].table, &sides[side].profiles.ids, rows[side]))
        });
        let (lookups, profiles) = (lookups.collect(), sides.map(|side| side.profiles));
        let periods = periods.iter().map(|period| period.name.as_str()).zip(0..).collect();
        Self { roles, profiles, lookups, periods }
    }

    /// Every linking table names its id columns as the preferences do.
    pub fn join(&self, table: &Table) -> Result<Joined> {
        self.join_cells(table, || {
            let field = table.find(&self.roles.preferences.college, "preferences.college")?;
            Ok(vec![CollegeCells { ids: Ids::read(table, field)?, rows: None }])
        })
    }

    /// `ids` are the columns of the students and of the colleges.
    pub fn join_on(&self, table: &Table, ids: [Field; 2], period: Option<&str>) -> Result<Joined> {
        let (students, ids) = rayon::join(|| Ids::read(table, ids[0]), || Ids::read(table, ids[1]));
        self.link(table, students?, vec![CollegeCells { ids: ids?, rows: None }], period)
    }

    pub fn join_cells(
        &self,
        table: &Table,
        columns: impl FnOnce() -> Result<Vec<CollegeCells>> + Send,
    ) -> Result<Joined> {
        let field = table.find(&self.roles.preferences.student, "preferences.student");
        match rayon::join(|| Ids::read(table, field?), columns) {
            (Err(first), Err(second)) => {
                table.diagnostics.reject(first);
                Err(second)
            }
            (students, columns) => {
                self.link(table, students?, columns?, self.roles.period.as_deref())
            }
        }
    }

    fn link(
        &self,
        table: &Table,
        students: Ids,
        columns: Vec<CollegeCells>,
        period: Option<&str>,
    ) -> Result<Joined> {
        let rows = period.iter().flat_map(|_| 0..table.height() as u32);
        let named = Vec::from_iter(rows.filter(|&row| students.has(row as usize)));
        let periods = PeriodColumn::read(table, period, &named)?;
        let lookups = |row| match period {
            Some(_) => self.periods.get(periods.of(row)).map(|&period| &self.lookups[period]),
            None => self.lookups.first(),
        };
        let student_of = |row| {
            let [known, _] = lookups(row)?;
            Some(known.rows[known.find(&students, row)? as usize])
        };
        let mut joined = Joined {
            students: resolve(table.height(), student_of),
            keys: [students.field].into_iter().chain(periods.field).collect(),
            ..Joined::default()
        };
        let drops = self.roles.preferences.unknown_ids == UnknownIds::Drop;
        let note_unknown = |field, side: usize, cells: Vec<(usize, Cow<str>)>| {
            let when = self.roles.period.as_ref().map_or("", |_| " for that period");
            let name = &self.profiles[side].origin.name;
            let problem = format!("hold an id that has no profile{when} in {name}");
            let advice = r#"add the profiles, or set `preferences.unknown_ids = "drop"`"#;
            table.note(field, cells.into_iter().filter(|_| !drops), &problem, advice);
        };
        let (mut unowned, mut earlier_cells) = (Vec::new(), 0);
        for CollegeCells { ids, rows } in columns {
            let row_of = |cell| rows.as_ref().map_or(cell, |rows| rows[cell] as usize);
            let colleges = resolve(ids.len(), |cell| lookups(row_of(cell))?[1].find(&ids, cell));
            let mut unknown = Vec::new();
            joined.links.reserve_exact(colleges.iter().filter(|&&x| x != MISSING).count());
            for (cell, college) in colleges.into_iter().enumerate() {
                let (row, student) = (row_of(cell), joined.students[row_of(cell)]);
                if student != MISSING && college != MISSING {
                    let cell = (earlier_cells + cell) as u32;
                    joined.links.push(Link { student, college: college.into(), cell });
                } else if let Some(id) = ids.get(cell).filter(|x| college != MISSING || !is_gap(x))
                {
                    joined.dropped += usize::from(drops);
                    unowned.extend((student == MISSING).then_some(row));
                    unknown.extend((college == MISSING).then_some((row, id)));
                } else {
                    joined.without_college += usize::from(students.has(row));
                }
            }
            note_unknown(ids.field, 1, unknown);
            joined.keys.push(ids.field);
            earlier_cells += ids.len();
        }
        unowned.sort_unstable();
        unowned.dedup();
        let unowned = unowned.into_iter().map(|row| (row, students.get(row).unwrap_or_default()));
        let (nameless, unknown): (Vec<_>, _) = unowned.partition(|cell| cell.1.is_empty());
        table.note(students.field, nameless, "have no student", "fill it in or drop the row");
        note_unknown(students.field, 0, unknown);
        if !joined.links.is_sorted_by_key(|link| link.student) {
            joined.links.par_sort_unstable_by_key(|link| (link.student, link.cell));
        }
        Ok(joined)
    }

    /// Makes a list for each row of the student table from that student's links.
    pub fn by_student<T>(
        &self,
        links: &[Link],
        mut list: impl FnMut(&[Link], &mut Vec<T>),
    ) -> Ragged<T> {
        let mut groups = links.chunk_by(|a, b| a.student == b.student).peekable();
        let students = self.profiles[0].rows.last().map_or(0, |row| row + 1);
        let (mut lists, mut items) =
            (Ragged::with_capacity(students as usize, links.len()), Vec::new());
        for student in 0..students {
            let own = groups.next_if(|links| links[0].student == student);
            list(own.unwrap_or_default(), &mut items);
            lists.push(items.drain(..));
        }
        lists
    }

    pub fn open_colleges(&self, table: &Table) -> Result<Ragged<CollegeIndex>> {
        let mut links = self.join(table)?.links;
        links.par_sort_unstable();
        links.dedup_by_key(|link| (link.student, link.college));
        Ok(self.by_student(&links, |links, out| out.extend(links.iter().map(|link| link.college))))
    }

    pub fn pair_columns(&self, table: &Table) -> Result<PairColumns> {
        let joined = self.join(table)?;
        joined.note_repeats(table);
        let Joined { mut links, keys, .. } = joined;
        links.par_sort_unstable();
        let read = |field| {
            Some((table.name(field).to_owned(), table.diagnostics.keep(table.numbers(field))?))
        };
        let fields = table.data_fields().filter(|field| !keys.contains(field));
        let mut columns: Vec<_> = fields.filter_map(read).collect();
        columns.sort_by_cached_key(|column| column.0.to_lowercase());
        let rows = self
            .by_student(&links, |links, out| out.extend(links.iter().map(|x| (x.college, x.cell))));
        Ok(PairColumns { rows, columns })
    }
}

/// What `find` gives for each of `count` cells, or [`MISSING`].
fn resolve(count: usize, find: impl Fn(usize) -> Option<u32> + Sync) -> Vec<u32> {
    let cells = (0..count).into_par_iter().with_min_len(1 << 14);
    cells.map(|cell| find(cell).unwrap_or(MISSING)).collect()
}
