//! Joins a table of pairs to the profiles: the preferences, the priorities, or any other.

use std::borrow::Cow;

use foldhash::HashMap;
use rayon::prelude::*;

use super::joiner::{COLLEGES, Joiner, OtherRows, STUDENTS};
use super::reading::{Repeats, UnknownIds};
use super::{marks::Marks, periods::PeriodColumn};
use crate::features::PairColumns;
use crate::input::{Field, Ids, MISSING, RowOrder, Table, whole_number};
use crate::{error::Result, index::CollegeIndex, input::text::is_gap, ragged::Ragged};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Link {
    /// A row of the student table.
    pub student: u32,
    /// An index among the colleges of the student's period.
    pub college: CollegeIndex,
    /// Which of the table's cells made the pair: its row, where there is one such column.
    pub cell: u32,
}

/// The cells that were dropped on request, for an id with no profile.
#[derive(Default)]
pub struct Dropped {
    pub count: usize,
    /// The students who named a college that was dropped, as rows of their table.
    pub students: Vec<u32>,
}

#[derive(Default)]
pub(super) struct Joined {
    /// The pairs, in order of student and then of cell.
    pub links: Vec<Link>,
    /// How many cells name nobody, in rows that have an owner.
    pub blank: usize,
    pub dropped: Dropped,
    /// Whose each row is, as a row of their profile table, or [`MISSING`]. It may be left empty for
    /// a table with one pair a row.
    pub owners: Vec<u32>,
    /// The row of each cell. It is filled only with `repeats = "last"`.
    pub cell_rows: Vec<u32>,
    /// The columns that were joined on. The first says whose a row is.
    pub keys: Vec<Field>,
}

/// The last student to have named each college.
#[derive(Default)]
pub(super) struct Named(Vec<u32>);

impl Named {
    /// Whether the student names this college for the first time. All the calls for one student
    /// must come together.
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

    /// Leaves one link for each pair, in a table with one pair a row: the last, where `joiner`
    /// allows several.
    pub fn settle_repeats(&mut self, table: &Table, joiner: &Joiner) -> Result<()> {
        if joiner.keys.repeats == Repeats::Last {
            return self.keep_last_pairs(table);
        }
        let mut seen = Named::default();
        let repeats = self.links.iter().filter(|link| !seen.is_first(link.student, link.college));
        let repeats = repeats.map(|link| (link.cell as usize, ""));
        let advice = "keep one row for each pair";
        table.note(self.keys[0], repeats, "repeat the same student and college", advice);
        Ok(())
    }

    fn keep_last_pairs(&mut self, table: &Table) -> Result<()> {
        let (order, mut last, mut kept) = (RowOrder::new(table), HashMap::default(), Vec::new());
        for links in self.links.chunk_by(|a, b| a.student == b.student) {
            last.clear();
            for link in links {
                let row = last.entry(link.college).or_insert(link.cell as usize);
                *row = order.later(self.keys[0], *row, link.cell as usize)?;
            }
            kept.extend(links.iter().filter(|link| last[&link.college] == link.cell as usize));
        }
        self.links = kept;
        Ok(())
    }
}

impl Joiner<'_> {
    /// Joins a table with one pair a row.
    pub fn join(&self, table: &Table) -> Result<Joined> {
        self.join_cells(table, || {
            let field = table.find(&self.keys.college, &self.key("college"))?;
            Ok(vec![Ids::read(table, field)?])
        })
    }

    /// Joins the ids that `columns` reads: colleges if each row is a student's, and else students.
    pub fn join_cells(
        &self,
        table: &Table,
        columns: impl FnOnce() -> Result<Vec<Ids>> + Send,
    ) -> Result<Joined> {
        let field = table.find(self.owner_column(), &self.key(self.nouns()[0]));
        match rayon::join(|| Ids::read(table, field?), columns) {
            (Err(first), Err(second)) => {
                table.diagnostics.reject(first);
                Err(second)
            }
            (owners, columns) => self.link(table, owners?, columns?),
        }
    }

    pub fn link(&self, table: &Table, owners: Ids, columns: Vec<Ids>) -> Result<Joined> {
        let (index, [own, other]) = (&*self.index, self.sides());
        let rows = self.period.iter().flat_map(|_| 0..table.height() as u32);
        let named = Vec::from_iter(rows.filter(|&row| owners.has(row as usize)));
        let periods = PeriodColumn::read(table, self.period, &named)?;
        let period_of =
            |row| self.period.map_or(Some(0), |_| index.periods.get(periods.of(row)).copied());
        let of_colleges = columns.iter().filter(|_| other == COLLEGES);
        let of_colleges = of_colleges.chain((own == COLLEGES).then_some(&owners));
        let by_label =
            self.is_by_label(of_colleges.flat_map(|x| (0..x.len()).filter_map(|at| x.get(at))));
        let is_labelled = |side| by_label && side == COLLEGES;
        let labelled =
            |row, name: &str| period_of(row).map_or(&[][..], |x| index.labels[x].matches(name));
        // A member's position in the row's period.
        let find = |side: usize, ids: &Ids, cell: usize, row: usize| match is_labelled(side) {
            true => Some(labelled(row, &ids.get(cell)?)).filter(|x| x.len() == 1).map(|x| x[0]),
            false => index.lookups[period_of(row)?][side].find(ids, cell),
        };
        let profile_row = |side: usize, row, at: u32| {
            Some(index.lookups[period_of(row)?][side].rows[at as usize])
        };
        let is_shared = |side, row, name: &str| is_labelled(side) && labelled(row, name).len() > 1;
        let mut joined = Joined {
            owners: resolve(table.height(), |row| {
                profile_row(own, row, find(own, &owners, row, row)?)
            }),
            keys: [owners.field].into_iter().chain(periods.field).collect(),
            ..Joined::default()
        };
        let rows_of_colleges = if self.is_by_college { table.height() } else { 0 };
        let owning_colleges = resolve(rows_of_colleges, |row| find(own, &owners, row, row));
        let is_only = columns.len() == 1;
        let drops = self.keys.unknown_ids == UnknownIds::Drop;
        let skips = self.other_rows == OtherRows::InAllTables
            || self.other_rows == OtherRows::InPairTables && !self.has_choices;
        let skips_periods = self.other_rows == OtherRows::OfOtherPeriods;
        let (mut unowned, mut earlier_cells) = (Vec::new(), 0);
        let marks = Marks::new(self.keys.choices.as_ref().map_or(&[], |_| self.keys.marks()));
        for ids in columns {
            let row_of = |cell| ids.rows.as_ref().map_or(cell, |rows| rows[cell] as usize);
            let is_mark =
                |cell| !marks.is_empty() && ids.get(cell).is_some_and(|x| marks.has_text(&x));
            let members = resolve(ids.len(), |cell| {
                let member = find(other, &ids, cell, row_of(cell)).filter(|_| !is_mark(cell))?;
                if !self.is_by_college {
                    return Some(member);
                }
                profile_row(other, row_of(cell), member)
            });
            let is_long = is_only && ids.rows.is_none() && self.keys.is_long();
            if is_long && !members.contains(&MISSING) && !joined.owners.contains(&MISSING) {
                // No message will quote an id, and a large table's are most of its memory.
                joined.keys.push(ids.field);
                drop((ids, owners));
                let colleges = members.into_par_iter().map(CollegeIndex);
                let pairs = std::mem::take(&mut joined.owners).into_par_iter().zip(colleges);
                let link =
                    |(cell, (student, college))| Link { student, college, cell: cell as u32 };
                joined.links = pairs.enumerate().map(link).collect();
                return Ok(joined.in_order());
            }
            let (mut unknown, mut shared) = (Vec::new(), Vec::new());
            joined.links.reserve_exact(members.iter().filter(|&&x| x != MISSING).count());
            for (cell, member) in members.into_iter().enumerate() {
                let (row, owner) = (row_of(cell), joined.owners[row_of(cell)]);
                let student = if self.is_by_college { member } else { owner };
                let college = if self.is_by_college { owning_colleges[row] } else { member };
                if student != MISSING && college != MISSING {
                    let cell = (earlier_cells + cell) as u32;
                    joined.links.push(Link { student, college: college.into(), cell });
                } else if student == MISSING && (skips || skips_periods && period_of(row).is_none())
                {
                    continue;
                } else if let Some(id) =
                    ids.get(cell).filter(|x| member != MISSING || !is_gap(x) && !is_mark(cell))
                {
                    joined.dropped.count += usize::from(drops);
                    joined.dropped.students.extend((student != MISSING).then_some(student));
                    unowned.extend((owner == MISSING).then_some(row));
                    let faults =
                        if is_shared(other, row, &id) { &mut shared } else { &mut unknown };
                    faults.extend((member == MISSING).then_some((row, id)));
                } else {
                    joined.blank += usize::from(owners.has(row));
                }
            }
            self.note_shared(table, ids.field, shared);
            self.note_unknown(table, ids.field, other, unknown, is_labelled(other));
            if self.keys.repeats == Repeats::Last {
                joined.cell_rows.extend((0..ids.len()).map(|cell| row_of(cell) as u32));
            }
            joined.keys.push(ids.field);
            earlier_cells += ids.len();
        }
        unowned.sort_unstable();
        unowned.dedup();
        let unowned = unowned.into_iter().map(|row| (row, owners.get(row).unwrap_or_default()));
        let (nameless, named): (Vec<_>, Vec<_>) = unowned.partition(|cell| cell.1.is_empty());
        let (shared, unknown) = named.into_iter().partition(|cell| is_shared(own, cell.0, &cell.1));
        let problem = format!("have no {}", self.nouns()[0]);
        table.note(owners.field, nameless, &problem, "fill it in or drop the row");
        self.note_shared(table, owners.field, shared);
        self.note_unknown(table, owners.field, own, unknown, is_labelled(own));
        Ok(joined.in_order())
    }

    fn note_shared(&self, table: &Table, field: Field, cells: Vec<(usize, Cow<str>)>) {
        let advice = format!("{}; give each college a label of its own", self.hints(&cells, true));
        table.note(field, cells, "hold a label that several colleges have", &advice);
    }

    /// Hints for the first few distinct names of colleges.
    fn hints(&self, cells: &[(usize, Cow<str>)], by_label: bool) -> String {
        let mut seen = foldhash::HashSet::default();
        let names = cells.iter().map(|cell| &cell.1).filter(|&name| seen.insert(name)).take(5);
        let mut hints = Vec::from_iter(names.map(|name| self.hint_among(COLLEGES, by_label, name)));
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
        if cells.is_empty() || self.keys.unknown_ids == UnknownIds::Drop {
            return;
        }
        let when = self.roles.period.as_ref().map_or("", |_| " for that period");
        let name = &self.profiles[side].origin.name;
        let what = if by_label { "a label" } else { "an id" };
        // A hint at the nearest spelling is of no help for an id that is a number.
        let is_worded = side == COLLEGES && whole_number(&cells[0].1).is_none();
        let mut advice = String::new();
        if by_label || is_worded {
            advice = self.hints(&cells, by_label) + "; ";
        }
        if side == self.sides()[1] && self.keys.choices.is_some() {
            advice += &format!("put a mark for no choice in `{}`, ", self.key("not_chosen"));
        }
        advice += &format!(r#"add the profiles, or set `{} = "drop"`"#, self.key("unknown_ids"));
        let problem = format!("hold {what} that has no profile{when} in {name}");
        table.note(field, cells, &problem, &advice);
    }

    /// Makes a list for each row of the student table from that student's links.
    pub fn by_student<T>(
        &self,
        links: &[Link],
        mut list: impl FnMut(&[Link], &mut Vec<T>),
    ) -> Ragged<T> {
        let mut groups = links.chunk_by(|a, b| a.student == b.student).peekable();
        let students = self.profiles[STUDENTS].rows.last().map_or(0, |row| row + 1);
        let mut lists = Ragged::with_capacity(students as usize, links.len());
        let mut items = Vec::new();
        for student in 0..students {
            let own = groups.next_if(|links| links[0].student == student);
            list(own.unwrap_or_default(), &mut items);
            lists.push(items.drain(..));
        }
        lists
    }

    pub fn pair_columns(&self, table: &Table) -> Result<PairColumns> {
        let joiner = self.with_keys("features.table", &self.roles.pair_keys);
        let mut joined = joiner.join(table)?;
        joined.settle_repeats(table, &joiner)?;
        let Joined { mut links, keys, .. } = joined;
        links.par_sort_unstable();
        let read = |field| {
            let numbers = table.diagnostics.keep(table.feature_numbers(field))?;
            Some((table.name(field).to_owned(), numbers))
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
