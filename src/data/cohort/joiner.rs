//! How one table of pairs names students and colleges, and where those are among the profiles.

use std::borrow::Cow;
use std::sync::Arc;

use foldhash::HashMap;

use super::profiles::{Profiles, Side};
use super::reading::{CollegeKey, PreferenceRoles};
use super::{labels::Labels, lookup::Lookup, periods::Period, roles::Roles, table_keys::TableKeys};
use crate::error::nearest;

/// Positions in the arrays that hold something for each side.
pub(super) const STUDENTS: usize = 0;
pub(super) const COLLEGES: usize = 1;
/// This many cells are sampled to tell whether a column names colleges by id or by label.
const SAMPLE_CELLS: usize = 1000;

/// Finds ids and labels among the profiles of each period.
pub(super) struct ProfileIndex<'a> {
    /// The lookups of each period's students and of its colleges.
    pub lookups: Vec<[Lookup<'a>; 2]>,
    pub labels: Vec<Labels<'a>>,
    pub periods: HashMap<&'a str, usize>,
}

/// Which rows that name a student with no profile are expected, and are passed over in silence.
#[derive(Clone, Copy, PartialEq, serde::Serialize)]
pub enum OtherRows {
    /// No such row is expected. Each is an error, unless `unknown_ids` drops it.
    Refused,
    /// The profiles are those of one period, and the table may cover others.
    OfOtherPeriods,
    /// The tables of pairs may be those of a larger cohort.
    InPairTables,
    /// The tables of pairs and the preferences may both be those of a larger cohort.
    InAllTables,
}

/// Joins one table, by that table's keys.
#[derive(Clone)]
pub(super) struct Joiner<'a> {
    pub roles: &'a Roles,
    pub keys: PreferenceRoles,
    /// The setting under which `keys` stand.
    pub section: String,
    /// Whether the table holds the students' own choices.
    pub has_choices: bool,
    /// Whether each row is a college's and names students, and not the other way round.
    pub is_by_college: bool,
    /// The column of periods. Without one, every row is of the latest.
    pub period: Option<&'a str>,
    pub other_rows: OtherRows,
    pub profiles: [&'a Profiles; 2],
    pub index: Arc<ProfileIndex<'a>>,
}

impl<'a> Joiner<'a> {
    /// The joiner of the preferences.
    pub fn new(sides: [Side<'a, '_>; 2], periods: &'a [Period], roles: &'a Roles) -> Self {
        let lookups = periods.iter().map(|period| {
            let rows = [&period.students, &period.colleges];
            [0, 1].map(|side| Lookup::new(sides[side].table, &sides[side].profiles.ids, rows[side]))
        });
        let profiles = sides.map(|side| side.profiles);
        let labels = |x: &Period| {
            Labels::new(x.colleges.iter().map(|&row| profiles[COLLEGES].label(row)).collect())
        };
        let index = ProfileIndex {
            lookups: lookups.collect(),
            labels: periods.iter().map(labels).collect(),
            periods: periods.iter().map(|x| x.name.as_str()).zip(0..).collect(),
        };
        Self {
            roles,
            keys: roles.preferences.clone(),
            section: "preferences".to_owned(),
            has_choices: true,
            is_by_college: false,
            period: roles.period.as_deref(),
            other_rows: OtherRows::Refused,
            profiles,
            index: index.into(),
        }
    }

    /// The joiner of another table, which the setting `section` names.
    pub fn with_keys(&self, section: &str, keys: &TableKeys) -> Self {
        let keys = keys.with_defaults(&self.roles.preferences);
        Self { keys, section: section.to_owned(), has_choices: false, ..self.clone() }
    }

    /// The full name of one of the table's keys.
    pub fn key(&self, name: &str) -> String {
        format!("{}.{name}", self.section)
    }

    /// The side whose rows the table has, and the side that its cells name.
    pub fn sides(&self) -> [usize; 2] {
        if self.is_by_college { [COLLEGES, STUDENTS] } else { [STUDENTS, COLLEGES] }
    }

    /// What messages call a member of each of the [`sides`](Self::sides).
    pub fn nouns(&self) -> [&'static str; 2] {
        self.sides().map(|side| ["student", "college"][side])
    }

    /// The name of the column that says whose a row is.
    pub fn owner_column(&self) -> &str {
        if self.is_by_college { &self.keys.college } else { &self.keys.student }
    }

    /// Whether the table names colleges by label. If it has no `by` key and the preferences use
    /// labels, its own `names` decide.
    pub fn is_by_label<'n>(&self, names: impl Iterator<Item = Cow<'n, str>>) -> bool {
        if self.keys.by.is_some() || !self.roles.preferences.is_by_label() {
            return self.keys.by == Some(CollegeKey::Label);
        }
        let lead = names.take(SAMPLE_CELLS).map(|name| {
            i64::from(self.is_known(COLLEGES, true, &name))
                - i64::from(self.is_known(COLLEGES, false, &name))
        });
        lead.sum::<i64>() > 0
    }

    fn is_known(&self, side: usize, by_label: bool, name: &str) -> bool {
        match by_label {
            true => self.index.labels.iter().any(|labels| !labels.matches(name).is_empty()),
            false => self.index.lookups.iter().any(|x| x[side].find_spelled(name, true).is_some()),
        }
    }

    /// Whether the cells may name colleges by id, and whether by label.
    fn spellings(&self) -> [bool; 2] {
        let by_label = self.keys.by.or(self.roles.preferences.by) == Some(CollegeKey::Label);
        let by_label = by_label && !self.is_by_college;
        [!by_label || self.keys.by.is_none(), by_label]
    }

    /// Every id or label by which the cells may name a member of any period.
    pub fn names(&self) -> Vec<&'a str> {
        let (profiles, [by_id, by_label]) = (self.profiles[self.sides()[1]], self.spellings());
        let ids = profiles.rows.iter().filter(|_| by_id).map(|&row| profiles.ids.key(row));
        ids.chain(profiles.rows.iter().filter(|_| by_label).map(|&row| profiles.label(row)))
            .collect()
    }

    /// Whether `name` is one by which the cells may name a member of some period.
    pub fn is_name(&self, name: &str) -> bool {
        let (side, [by_id, by_label]) = (self.sides()[1], self.spellings());
        by_id && self.is_known(side, false, name) || by_label && self.is_known(side, true, name)
    }

    /// How many members the cells can name in the latest period.
    pub fn members(&self) -> usize {
        self.index.lookups[0][self.sides()[1]].rows.len()
    }

    /// Whether a row of the student table is of the latest period.
    pub fn is_latest(&self, student: u32) -> bool {
        self.index.lookups.len() == 1
            || self.index.lookups[0][STUDENTS].rows.binary_search(&student).is_ok()
    }

    /// Advice for a cell whose `name` matches no member, or several.
    pub fn hint(&self, name: &str) -> String {
        self.hint_among(self.sides()[1], self.spellings()[1], name)
    }

    pub fn hint_among(&self, side: usize, by_label: bool, name: &str) -> String {
        let (profiles, rows) = (self.profiles[side], self.index.lookups[0][side].rows);
        let id = |at: u32| profiles.ids.key(rows[at as usize]);
        if by_label {
            self.index.labels[0].hint(name, id)
        } else if side == COLLEGES && self.is_known(side, true, name) {
            format!("`{name:.80}` is a label, which needs `{} = \"label\"`", self.key("by"))
        } else {
            let near = nearest(name, (0..rows.len() as u32).map(id));
            format!("the nearest is `{:.80}`", near.unwrap_or_default())
        }
    }
}
