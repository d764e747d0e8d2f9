//! What each column is for: the tables' sections of the pipeline file.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::reading::{Mark, PreferenceRoles};
use super::seat_rules::RuleRoles;
use super::table_keys::{NamedTable, TableKeys};
use crate::features::{COMPARISON_KEYS, Encoder};
use crate::history::TimeScale;
use crate::input::text::{Spelling, TermKind};
use crate::input::{Declared, Expected, Location, TimeReading, folded};

/// A key of the pipeline file, the kind that it declares, and the columns that it names.
pub type DeclaredColumns<'a> = (&'static str, Declared, &'a [String]);

/// Declares a profile table's section: the keys of both sides, then that side's own columns.
/// (serde's `flatten` would hide which key is at fault.)
macro_rules! profile_roles {
    ($name:ident, $id:literal $(, $role:ident)*) => {
        #[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        pub struct $name {
            pub path: Location,
            pub sheet: Option<String>,
            pub version: Option<u64>,
            pub header: Option<Vec<String>>,
            #[default($id.to_owned())]
            pub id: String,
            pub columns: Option<Vec<String>>,
            pub ignore: Vec<String>,
            pub categorical: Vec<String>,
            pub numeric: Vec<String>,
            /// Columns with several categories a cell.
            pub sets: Vec<String>,
            /// Columns of free text.
            pub text: Vec<String>,
            pub location: Option<[String; 2]>,
            $(pub $role: Option<String>,)*
        }

        impl $name {
            /// The keys that say what columns are, and the columns that each names.
            pub fn declared(&self) -> [DeclaredColumns<'_>; 4] {
                [
                    ("sets", Declared::Terms(TermKind::Set), &self.sets),
                    ("text", Declared::Terms(TermKind::Words), &self.text),
                    ("categorical", Declared::Category, &self.categorical),
                    ("numeric", Declared::Number, &self.numeric),
                ]
            }

            /// Declares an encoder's columns to be of their fitted kinds, whatever their values
            /// look like.
            pub(super) fn declare(&mut self, encoder: &Encoder) {
                self.categorical.extend(encoder.columns_of(Declared::Category));
                self.sets.extend(encoder.columns_of(Declared::Terms(TermKind::Set)));
                self.text.extend(encoder.columns_of(Declared::Terms(TermKind::Words)));
            }

            /// Makes an encoder's columns the only features, in place of any that are named.
            pub(super) fn restrict(&mut self, encoder: &Encoder) {
                self.columns = Some(encoder.columns.iter().map(|x| x.name.clone()).collect());
                (self.categorical, self.sets, self.text) = Default::default();
                self.numeric.retain(|name| encoder.uses(name));
            }

            fn side<'a>(
                &'a self,
                all: &'a Roles,
                side: usize,
                reserved: &[(&'static str, &'a Option<String>)],
            ) -> SideRoles<'a> {
                SideRoles {
                    section: ["students", "colleges"][side],
                    id: &self.id,
                    columns: self.columns.as_deref(),
                    ignore: &self.ignore,
                    declared: self.declared(),
                    overlap: all.overlap.iter().map(|names| names[side].as_str()).collect(),
                    location: self.location.as_ref().map(|names| &names[..]),
                    compared: all.compared(side),
                    reserved: reserved.iter().filter_map(|x| Some((x.0, x.1.as_deref()?))).collect(),
                }
            }
        }
    };
}

profile_roles!(StudentRoles, "student_id");
profile_roles!(CollegeRoles, "college_id", label, capacity, opens, closes, minimum_cutoff, cutoff);

/// How the students are split: by one of their columns, or else by these shares.
#[derive(Debug, Clone, PartialEq, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SplitRule {
    pub column: Option<String>,
    #[default = 0.1]
    pub validation: f64,
    #[default = 0.1]
    pub test: f64,
    /// The last period is the test split, and the earlier ones train and validate.
    pub by_period: bool,
    /// How far ahead a log is predicted: a span such as "14d", or a number where time is one.
    pub horizon: Option<Mark>,
}

/// Whether a college that is in a student's log can be recommended to them.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Seen {
    #[default]
    Exclude,
    Keep,
}

/// Which colleges are open to a student.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EligibilityRoles {
    /// A student column and a college column that must be equal.
    pub same: Vec<[String; 2]>,
    pub table: Option<NamedTable>,
    /// A student column and a college column that must differ.
    pub different: Vec<[String; 2]>,
    pub open: Option<OpenPairs>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a column's name, or true")]
pub enum OpenPairs {
    /// A column of `eligibility.table`, in which false or 0 closes the pair.
    Column(String),
    /// True confirms that every pair is open which no other key closes.
    All(bool),
}

impl OpenPairs {
    pub fn column(&self) -> Option<&String> {
        if let Self::Column(name) = self { Some(name) } else { None }
    }
}

/// What a run needs of `colleges.capacity`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Seats {
    #[default]
    Unread,
    Optional,
    Required,
}

/// A table of the colleges' order of the students.
#[derive(Clone, Serialize, Deserialize)]
pub struct PriorityRoles {
    /// The setting that names it.
    pub key: String,
    pub keys: TableKeys,
    /// Whether a college refuses a student whom it has not ranked.
    pub refuses_unranked: bool,
}

impl PriorityRoles {
    pub fn expected(&self, preferences: &PreferenceRoles) -> Expected {
        let keys = self.keys.with_defaults(preferences);
        let with = match keys.is_long() {
            true => self.keys.student.iter().chain(&self.keys.rank).cloned().collect(),
            false => keys.college_columns(),
        };
        let id = if keys.options.is_some() { keys.student } else { keys.college };
        Expected { section: self.key.clone(), id, with, without: Vec::new() }
    }
}

/// Everything that says how to read and encode a cohort. Its paths are blank.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Roles {
    pub students: StudentRoles,
    pub colleges: CollegeRoles,
    pub preferences: PreferenceRoles,
    pub split: SplitRule,
    pub period: Option<String>,
    pub spelling: Spelling,
    pub times: TimeReading,
    /// `features.raw`
    pub raw: bool,
    /// `features.same`
    pub matched: Vec<[String; 2]>,
    /// `features.overlap`
    pub overlap: Vec<[String; 2]>,
    /// `eligibility.same`
    pub required: Vec<[String; 2]>,
    /// `eligibility.different`
    pub different: Vec<[String; 2]>,
    /// `eligibility.open`
    pub open: Option<OpenPairs>,
    /// How `features.table` is read.
    pub pair_keys: TableKeys,
    /// How `eligibility.table` is read.
    pub eligibility_keys: TableKeys,
    /// How the table of scores is read. Unset, it holds another model's scores and not priorities.
    pub priorities: Option<PriorityRoles>,
    /// `evaluate.slices`
    pub slices: Vec<String>,
    pub seats: Seats,
    /// The columns that are read by `[assign]` and by each scenario that keeps the students.
    pub student_rules: RuleRoles,
    /// The columns that are read by `[assign]` and by any scenario.
    pub college_rules: RuleRoles,
    /// Whether the markets of earlier periods are wanted.
    pub has_earlier_markets: bool,
    /// Whether no column is a feature, since nothing is to be learned.
    pub has_no_features: bool,
    /// Whether a trained model has the column of seats among its features.
    pub seats_are_a_feature: bool,
    /// `score.seen`
    pub seen: Seen,
    /// A trained model's scale of time, if only the events of a log are wanted, and no backtest.
    pub event_scale: Option<TimeScale>,
}

/// The roles in either profile table.
pub(super) struct SideRoles<'a> {
    pub section: &'static str,
    pub id: &'a str,
    pub columns: Option<&'a [String]>,
    pub ignore: &'a [String],
    pub declared: [DeclaredColumns<'a>; 4],
    /// This side's half of `overlap`.
    pub overlap: Vec<&'a str>,
    pub location: Option<&'a [String]>,
    /// This side's half of `matched`, `required` and `different`, as pairs of a key and a column.
    pub compared: Vec<(&'static str, &'a str)>,
    /// The columns with another role, as pairs of a key and a column.
    pub reserved: Vec<(&'static str, &'a str)>,
}

impl<'a> SideRoles<'a> {
    /// The columns that are set against the other side's: locations, compared columns and overlaps.
    pub fn paired(&self) -> impl Iterator<Item = &'a str> {
        let located = self.location.unwrap_or_default().iter().map(String::as_str);
        located.chain(self.compared.iter().map(|role| role.1)).chain(self.overlap.iter().copied())
    }

    /// Every column that is read whether or not it is a feature.
    pub fn with_a_role(&self) -> impl Iterator<Item = &'a str> {
        self.paired().chain(self.reserved.iter().map(|role| role.1)).chain([self.id])
    }
}

impl Roles {
    /// What is expected of the table that a manifest calls `section`.
    pub fn expected(&self, section: &str) -> Expected {
        let preferences = &self.preferences;
        let expect = |section: &str, id: &str, with, without| Expected {
            section: section.to_owned(),
            id: id.to_owned(),
            with,
            without,
        };
        let of_pairs = |keys: &TableKeys, more: Option<&String>| {
            let keys = keys.with_defaults(preferences);
            let with = keys.college_columns().into_iter().chain(more.cloned()).collect();
            expect(&format!("{section}.table"), &keys.student, with, vec![])
        };
        let (student, colleges) = (&preferences.student, preferences.college_columns());
        let open = self.open.as_ref().and_then(OpenPairs::column);
        match (section, &self.priorities) {
            ("students", _) => expect(section, &self.students.id, vec![], colleges),
            ("colleges", _) => expect(section, &self.colleges.id, vec![], vec![student.clone()]),
            ("preferences", _) => expect(section, student, colleges, vec![]),
            ("features", _) => of_pairs(&self.pair_keys, None),
            ("eligibility", _) => of_pairs(&self.eligibility_keys, open),
            (_, Some(priorities)) => priorities.expected(preferences),
            (_, None) => expect("", "student_id", vec!["score".into()], vec![]),
        }
    }

    pub(super) fn of_students(&self) -> SideRoles<'_> {
        let reserved = [("period", &self.period), ("split.column", &self.split.column)];
        self.students.side(self, 0, &reserved)
    }

    pub(super) fn of_colleges(&self) -> SideRoles<'_> {
        let (period, CollegeRoles { label, capacity, opens, closes, .. }) =
            (&self.period, &self.colleges);
        let capacity = if self.seats_are_a_feature { &None } else { capacity };
        let reserved = [
            ("period", period),
            ("colleges.label", label),
            ("colleges.capacity", capacity),
            ("colleges.opens", opens),
            ("colleges.closes", closes),
            ("colleges.minimum_cutoff", &self.colleges.minimum_cutoff),
            ("colleges.cutoff", &self.colleges.cutoff),
        ];
        let mut side = self.colleges.side(self, 1, &reserved);
        // A number of reserved seats is no part of a profile, unless it is named as a feature.
        let is_feature =
            |name: &str| self.colleges.columns.iter().flatten().any(|x| folded(x) == folded(name));
        let quotas = self.college_rules.quotas.iter().filter(|name| !is_feature(name));
        side.reserved.extend(quotas.map(|name| ("reserve.seats", name.as_str())));
        side
    }

    /// Two columns overlap by their words if either is text, and else as sets.
    pub(super) fn overlap_kind(&self, [ours, theirs]: &[String; 2]) -> TermKind {
        let is_in = |names: &[String], name: &str| names.iter().any(|x| folded(x) == folded(name));
        let has_text = is_in(&self.students.text, ours) || is_in(&self.colleges.text, theirs);
        if has_text { TermKind::Words } else { TermKind::Set }
    }

    fn compared(&self, side: usize) -> Vec<(&'static str, &str)> {
        let named =
            COMPARISON_KEYS.into_iter().zip([&self.matched, &self.required, &self.different]);
        named.flat_map(|(key, pairs)| pairs.iter().map(move |x| (key, x[side].as_str()))).collect()
    }
}
