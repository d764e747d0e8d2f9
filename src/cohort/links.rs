//! Tables with a row for a student and a college, joined to the profiles.

use std::borrow::Cow;

use foldhash::HashMap;
use rayon::prelude::*;

use super::periods::{Period, PeriodColumn};
use super::profiles::{Profiles, Side};
use super::roles::{CollegeKey, Repeats, Roles, UnknownIds};
use super::{labels::Labels, lookup::Lookup, marks::Marks};
use crate::error::nearest;
use crate::features::PairColumns;
use crate::input::{Field, Ids, MISSING, Table};
use crate::input::{category_key, whole_number};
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
    /// Each id's row, unless there is one a row.
    pub rows: Option<Vec<u32>>,
    /// Whether these are choices, which may name a college by its label, or hold a mark for none.
    pub are_choices: bool,
}

impl CollegeCells {
    pub fn of_column(table: &Table, field: Field, are_choices: bool) -> Result<Self> {
        Ok(Self { ids: Ids::read(table, field)?, rows: None, are_choices })
    }
}

#[derive(Default)]
pub(super) struct Joined {
    /// In order of student, and then of cell.
    pub links: Vec<Link>,
    /// Cells beside a student that name no college.
    pub without_college: usize,
    /// Cells that were dropped on request, for an id with no profile.
    pub dropped: usize,
    /// For each row, the student's row in their own table, or [`MISSING`]. It may be left empty for a
    /// table with one college a row.
    pub students: Vec<u32>,
    /// With `repeats = "last"`, each cell's row.
    pub cell_rows: Vec<u32>,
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
    fn in_order(mut self) -> Self {
        if !self.links.is_sorted_by_key(|link| link.student) {
            self.links.par_sort_unstable_by_key(|link| (link.student, link.cell));
        }
        self
    }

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
    /// For each period, where choices name colleges by label.
    labels: Vec<Labels<'a>>,
    periods: HashMap<&'a str, usize>,
}

impl<'a> Joiner<'a> {
    pub fn new(sides: [Side<'a, '_>; 2], periods: &'a [Period], roles: &'a Roles) -> Self {
        let lookups = periods.iter().map(|period| {
            let rows = [&period.students, &period.colleges];
            [0, 1].map(|side| Lookup::new(sides[side].table, &sides[side].profiles.ids, rows[side]))
        });
        let (lookups, profiles) = (lookups.collect(), sides.map(|side| side.profiles));
        let labelled = periods.iter().filter(|_| roles.preferences.by == CollegeKey::Label);
        let labels = labelled
            .map(|x| Labels::new(x.colleges.iter().map(|&row| profiles[1].label(row)).collect()));
        let (labels, periods) =
            (labels.collect(), periods.iter().map(|x| x.name.as_str()).zip(0..).collect());
        Self { roles, profiles, lookups, labels, periods }
    }

    /// What choices may call the colleges of any period.
    pub fn college_names(&self) -> Vec<&'a str> {
        let colleges = self.profiles[1];
        let name = |&row: &u32| {
            if self.labels.is_empty() { colleges.ids.key(row) } else { colleges.label(row) }
        };
        colleges.rows.iter().map(name).collect()
    }

    /// How many colleges the latest period has.
    pub fn colleges(&self) -> usize {
        self.lookups[0][1].rows.len()
    }

    /// Whether choices may call a college so, in some period.
    pub fn is_college(&self, name: &str) -> bool {
        match self.labels.is_empty() {
            true => self.lookups.iter().any(|[_, known]| known.find_spelled(name, true).is_some()),
            false => self.labels.iter().any(|labels| !labels.matches(name).is_empty()),
        }
    }

    /// What to say beside a name that is no one college's.
    pub fn hint(&self, name: &str) -> String {
        let (colleges, rows) = (self.profiles[1], self.lookups[0][1].rows);
        let id = |at: u32| colleges.ids.key(rows[at as usize]);
        match self.labels.first() {
            Some(labels) => labels.hint(name, id),
            None if rows
                .iter()
                .any(|&row| category_key(colleges.label(row)) == category_key(name.trim())) =>
            {
                format!("`{name:.80}` is a label, which needs `preferences.by = \"label\"`")
            }
            None => format!(
                "the nearest is `{:.80}`",
                nearest(name, (0..rows.len() as u32).map(id)).unwrap_or_default()
            ),
        }
    }

    /// Every linking table names its id columns as the preferences do.
    pub fn join(&self, table: &Table) -> Result<Joined> {
        self.join_rows(table, false)
    }

    pub fn join_rows(&self, table: &Table, are_choices: bool) -> Result<Joined> {
        self.join_cells(table, || {
            let field = table.find(&self.roles.preferences.college, "preferences.college")?;
            let cells = CollegeCells::of_column(table, field, are_choices)?;
            // Another table may name colleges as the choices do, or by id.
            let is_label = |name: Cow<str>| {
                self.is_college(&name)
                    && self.lookups.iter().all(|x| x[1].find_spelled(&name, true).is_none())
            };
            let by_label = !self.labels.is_empty()
                && (0..cells.ids.len()).find_map(|x| cells.ids.get(x)).is_some_and(is_label);
            Ok(vec![CollegeCells { are_choices: are_choices || by_label, ..cells }])
        })
    }

    /// `ids` are the columns of the students and of the colleges.
    pub fn join_on(&self, table: &Table, ids: [Field; 2], period: Option<&str>) -> Result<Joined> {
        let (students, colleges) = rayon::join(
            || Ids::read(table, ids[0]),
            || CollegeCells::of_column(table, ids[1], false),
        );
        self.link(table, students?, vec![colleges?], period)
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
        let period_of =
            |row| period.map_or(Some(0), |_| self.periods.get(periods.of(row)).copied());
        let student_of = |row| {
            let [known, _] = &self.lookups[period_of(row)?];
            Some(known.rows[known.find(&students, row)? as usize])
        };
        let mut joined = Joined {
            students: resolve(table.height(), student_of),
            keys: [students.field].into_iter().chain(periods.field).collect(),
            ..Joined::default()
        };
        let is_only = columns.len() == 1;
        let drops = self.roles.preferences.unknown_ids == UnknownIds::Drop;
        let (mut unowned, mut earlier_cells) = (Vec::new(), 0);
        let marks = Marks::new(
            self.roles
                .preferences
                .choices
                .as_ref()
                .map_or(&[], |_| &self.roles.preferences.not_chosen),
        );
        for CollegeCells { ids, rows, are_choices } in columns {
            let row_of = |cell| rows.as_ref().map_or(cell, |rows| rows[cell] as usize);
            let by_label = are_choices && !self.labels.is_empty();
            let labelled =
                |cell| Some(self.labels[period_of(row_of(cell))?].matches(&ids.get(cell)?));
            let is_mark = |cell| {
                are_choices
                    && !marks.is_empty()
                    && ids.get(cell).is_some_and(|x| marks.has_text(&x))
            };
            let colleges = resolve(ids.len(), |cell| match by_label {
                _ if is_mark(cell) => None,
                true => labelled(cell).filter(|found| found.len() == 1).map(|found| found[0]),
                false => self.lookups[period_of(row_of(cell))?][1].find(&ids, cell),
            });
            let is_long = is_only && rows.is_none() && self.roles.preferences.is_long();
            if is_long && !colleges.contains(&MISSING) && !joined.students.contains(&MISSING) {
                // No message will quote an id, and a large table's are most of its memory.
                joined.keys.push(ids.field);
                drop((ids, students));
                let cells = std::mem::take(&mut joined.students).into_par_iter().zip(colleges);
                let link = |(cell, (student, college)): (usize, (u32, u32))| Link {
                    student,
                    college: college.into(),
                    cell: cell as u32,
                };
                joined.links = cells.enumerate().map(link).collect();
                return Ok(joined.in_order());
            }
            let (mut unknown, mut shared) = (Vec::new(), Vec::new());
            joined.links.reserve_exact(colleges.iter().filter(|&&x| x != MISSING).count());
            for (cell, college) in colleges.into_iter().enumerate() {
                let (row, student) = (row_of(cell), joined.students[row_of(cell)]);
                if student != MISSING && college != MISSING {
                    let cell = (earlier_cells + cell) as u32;
                    joined.links.push(Link { student, college: college.into(), cell });
                } else if student == MISSING
                    && self.roles.skips_other_students[usize::from(are_choices)]
                {
                    continue;
                } else if by_label && labelled(cell).is_some_and(|found| found.len() > 1) {
                    shared.extend(ids.get(cell).map(|label| (row, label)));
                } else if let Some(id) =
                    ids.get(cell).filter(|x| college != MISSING || !is_gap(x) && !is_mark(cell))
                {
                    joined.dropped += usize::from(drops);
                    unowned.extend((student == MISSING).then_some(row));
                    unknown.extend((college == MISSING).then_some((row, id)));
                } else {
                    joined.without_college += usize::from(students.has(row));
                }
            }
            let advice = format!("{}; give each college a label of its own", self.hints(&shared));
            table.note(ids.field, shared, "hold a label that several colleges have", &advice);
            self.note_unknown(table, ids.field, 1, unknown, by_label);
            if self.roles.preferences.repeats == Repeats::Last {
                joined.cell_rows.extend((0..ids.len()).map(|cell| row_of(cell) as u32));
            }
            joined.keys.push(ids.field);
            earlier_cells += ids.len();
        }
        unowned.sort_unstable();
        unowned.dedup();
        let unowned = unowned.into_iter().map(|row| (row, students.get(row).unwrap_or_default()));
        let (nameless, unknown): (Vec<_>, _) = unowned.partition(|cell| cell.1.is_empty());
        table.note(students.field, nameless, "have no student", "fill it in or drop the row");
        self.note_unknown(table, students.field, 0, unknown, false);
        Ok(joined.in_order())
    }

    /// For the first few distinct names.
    fn hints(&self, cells: &[(usize, Cow<str>)]) -> String {
        let mut seen = foldhash::HashSet::default();
        let hints =
            cells.iter().filter(|cell| seen.insert(&cell.1)).take(5).map(|cell| self.hint(&cell.1));
        let mut hints = Vec::from_iter(hints);
        hints.dedup();
        hints.join(", ")
    }

    fn note_unknown(
        &self,
        table: &Table,
        field: Field,
        side: usize,
        cells: Vec<(usize, Cow<str>)>,
        by_label: bool,
    ) {
        if cells.is_empty() || self.roles.preferences.unknown_ids == UnknownIds::Drop {
            return;
        }
        let when = self.roles.period.as_ref().map_or("", |_| " for that period");
        let (name, what) =
            (&self.profiles[side].origin.name, if by_label { "a label" } else { "an id" });
        // Of two numbers, the one that is spelled most alike is no nearer than any other.
        let is_worded = side == 1 && whole_number(&cells[0].1).is_none();
        let hints = if by_label || is_worded { self.hints(&cells) + "; " } else { String::new() };
        let has_marks = side == 1 && self.roles.preferences.choices.is_some();
        let hints = hints
            + if has_marks { "put a mark for no choice in `preferences.not_chosen`, " } else { "" };
        let advice =
            format!(r#"{hints}add the profiles, or set `preferences.unknown_ids = "drop"`"#);
        table.note(
            field,
            cells,
            &format!("hold {what} that has no profile{when} in {name}"),
            &advice,
        );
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
