//! Tables with a row for a student and a college, joined to the profiles.

use foldhash::HashMap;
use rayon::prelude::*;

use super::ids::{Ids, Lookup};
use super::intakes::{Intake, Periods};
use super::profiles::Profiles;
use super::roles::Roles;
use super::table::{Field, Source, Table};
use crate::error::{Error, Result, first_few};
use crate::ragged::Ragged;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Link {
    /// A row of the student table.
    pub student: u32,
    /// An index among the colleges of the student's period.
    pub college: u32,
    /// A row of the linking table.
    pub row: u32,
}

pub(super) struct Joined {
    /// In order.
    pub links: Vec<Link>,
    /// Rows that name a student and no college, as unpivoting a wide table leaves.
    pub without_college: usize,
    keys: Vec<Field>,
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
        students: &'a Profiles,
        colleges: &'a Profiles,
        intakes: &'a [Intake],
        roles: Roles<'a>,
    ) -> Result<Self> {
        let lookups = intakes.iter().map(|intake| {
            let sides =
                [students.ids.lookup(&intake.students)?, colleges.ids.lookup(&intake.colleges)?];
            Ok((intake.period.as_str(), sides))
        });
        Ok(Self {
            roles,
            profiles: [students, colleges],
            by_period: lookups.collect::<Result<_>>()?,
        })
    }

    /// Every linking table names its id columns as the preferences do.
    pub fn join(&self, table: &Table) -> Result<Joined> {
        let student_field = table.find(&self.roles.preferences.student, "preferences.student")?;
        let college_field = table.find(&self.roles.preferences.college, "preferences.college")?;
        let ids = [Ids::read(table, student_field)?, Ids::read(table, college_field)?];
        let periods = Periods::read(table, self.roles.period)?;
        let mut joined = Joined {
            links: Vec::with_capacity(table.height()),
            without_college: 0,
            keys: vec![student_field, college_field],
        };
        joined.keys.extend(self.roles.period.map(|name| table.find(name, "period")).transpose()?);
        let mut strangers = [Vec::new(), Vec::new()];
        for row in 0..table.height() {
            let Some(college) = ids[1].get(row) else {
                joined.without_college += usize::from(ids[0].get(row).is_some());
                continue;
            };
            let Some(student) = ids[0].get(row) else {
                let problem = "the student is missing; fill it in or drop the row";
                return Err(table.fault_at(student_field, row, problem));
            };
            let (lookups, row) = (self.by_period.get(periods.of(row)?), row as u32);
            let student =
                lookups.and_then(|[x, _]| Some(x.rows[x.find(student, &ids[0])? as usize]));
            let college = lookups.and_then(|[_, x]| x.find(college, &ids[1]));
            strangers[0].extend(student.is_none().then_some(row));
            strangers[1].extend(college.is_none().then_some(row));
            let link = |(student, college)| Link { student, college, row };
            joined.links.extend(student.zip(college).map(link));
        }
        for side in 0..2 {
            self.refuse_strangers(&ids[side], &strangers[side], self.profiles[side])?;
        }
        joined.links.par_sort_unstable();
        Ok(joined)
    }

    fn refuse_strangers(&self, ids: &Ids, rows: &[u32], profiles: &Profiles) -> Result<()> {
        if rows.is_empty() {
            return Ok(());
        }
        let mut seen = foldhash::HashSet::default();
        let distinct = rows.iter().filter(|&&row| seen.insert(ids.key(row)));
        Err(Error::input(format!(
            "{}: {} row(s) hold an id that has no profile{} in {}: {}; add the profiles or drop the rows",
            ids.origin,
            rows.len(),
            self.roles.period.map_or("", |_| " for that period"),
            profiles.origin,
            first_few(distinct.map(|&row| format!("{} (row {})", ids.key(row), row + 1)))
        )))
    }

    /// Makes a list for each row of the student table from that student's links.
    pub fn by_student<T>(&self, links: &[Link], list: impl Fn(&[Link]) -> Vec<T>) -> Ragged<T> {
        let mut groups = links.chunk_by(|a, b| a.student == b.student).peekable();
        let students = 0..self.profiles[0].rows.last().map_or(0, |row| row + 1);
        let group = |student| groups.next_if(|links| links[0].student == student);
        students.map(group).map(|links| list(links.unwrap_or_default())).collect()
    }

    pub fn open_colleges(&self, source: Source) -> Result<Ragged<u32>> {
        let mut links = self.join(&Table::parse(source)?)?.links;
        links.dedup_by_key(|link| (link.student, link.college));
        Ok(self.by_student(&links, |links| links.iter().map(|link| link.college).collect()))
    }

    pub fn pair_columns(&self, source: Source) -> Result<PairColumns> {
        let table = Table::parse(source)?;
        let Joined { links, keys, .. } = self.join(&table)?;
        let is_repeat = |x: &&[Link]| (x[0].student, x[0].college) == (x[1].student, x[1].college);
        if let Some([first, second]) = links.windows(2).find(is_repeat) {
            return Err(table.fault(format!(
                "rows {} and {} are for the same student and college; keep one",
                first.row + 1,
                second.row + 1
            )));
        }
        let mut columns = Vec::new();
        for field in table.data_fields().filter(|field| !keys.contains(field)) {
            columns.push((table.name(field).to_owned(), table.parsed_numbers(field)?));
        }
        columns.sort_by_cached_key(|column| column.0.to_lowercase());
        let rows =
            self.by_student(&links, |links| links.iter().map(|x| (x.college, x.row)).collect());
        Ok(PairColumns { rows, columns })
    }
}
