//! What each column is for: the tables' sections of the pipeline file.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::features::Encoder;
use crate::input::text::{Spelling, TermKind};
use crate::input::{Declared, Expected, folded};

/// A key, what it declares, and of which columns.
pub type DeclaredColumns<'a> = (&'static str, Declared, &'a [String]);

/// A key that a release lacked is left out while unset, since stored outputs know a rolled-back run
/// by its settings' digest.
fn is_unset<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// Declares a profile table's section: the keys of both sides, then that side's own columns.
/// (serde's `flatten` would hide which key is at fault.)
macro_rules! profile_roles {
    ($name:ident, $id:literal $(, $role:ident)*) => {
        #[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        pub struct $name {
            pub path: PathBuf,
            #[serde(skip_serializing_if = "is_unset")]
            pub sheet: Option<String>,
            #[serde(skip_serializing_if = "is_unset")]
            pub version: Option<u64>,
            #[serde(skip_serializing_if = "is_unset")]
            pub header: Option<Vec<String>>,
            #[default($id.to_owned())]
            pub id: String,
            pub columns: Option<Vec<String>>,
            pub ignore: Vec<String>,
            pub categorical: Vec<String>,
            #[serde(skip_serializing_if = "is_unset")]
            pub numeric: Vec<String>,
            /// Columns with several categories a cell.
            #[serde(skip_serializing_if = "is_unset")]
            pub sets: Vec<String>,
            /// Columns of free text.
            #[serde(skip_serializing_if = "is_unset")]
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

            /// Has the columns of an encoder read as it was fitted, whatever their values look like.
            pub(super) fn declare(&mut self, encoder: &Encoder) {
                self.categorical.extend(encoder.columns_of(Declared::Category));
                self.sets.extend(encoder.columns_of(Declared::Terms(TermKind::Set)));
                self.text.extend(encoder.columns_of(Declared::Terms(TermKind::Words)));
            }

            /// Has just the columns of an encoder read, whichever are named.
            pub(super) fn restrict(&mut self, encoder: &Encoder) {
                self.columns = Some(encoder.columns.iter().map(|x| x.name.clone()).collect());
                (self.categorical, self.sets, self.text) = Default::default();
            }

            fn side<'a>(
                &'a self,
                section: &'static str,
                reserved: &[(&'static str, &'a Option<String>)],
                compared: Vec<(&'static str, &'a str)>,
                overlap: Vec<&'a str>,
            ) -> SideRoles<'a> {
                SideRoles {
                    section,
                    id: &self.id,
                    columns: self.columns.as_deref(),
                    ignore: &self.ignore,
                    declared: self.declared(),
                    overlap,
                    location: self.location.as_ref().map(|names| &names[..]),
                    compared,
                    reserved: reserved.iter().filter_map(|x| Some((x.0, x.1.as_deref()?))).collect(),
                }
            }
        }
    };
}

profile_roles!(StudentRoles, "student_id");
profile_roles!(CollegeRoles, "college_id", label, capacity);

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PreferenceRoles {
    pub path: PathBuf,
    #[serde(skip_serializing_if = "is_unset")]
    pub sheet: Option<String>,
    #[serde(skip_serializing_if = "is_unset")]
    pub version: Option<u64>,
    #[serde(skip_serializing_if = "is_unset")]
    pub header: Option<Vec<String>>,
    #[default = "student_id"]
    pub student: String,
    #[default = "college_id"]
    pub college: String,
    #[default = "rank"]
    pub rank: String,
    /// Whether `rank` is a score, of which the highest is the best.
    pub high_first: bool,
    /// Set for one row a student; `college` and `rank` are then not read.
    pub choices: Option<Choices>,
    pub unknown_ids: UnknownIds,
    /// Set for one row a student and one column a college, which the `*` in its name stands for.
    #[serde(skip_serializing_if = "is_unset")]
    pub options: Option<String>,
    #[serde(skip_serializing_if = "is_unset")]
    pub by: CollegeKey,
    /// If not, each list is one tie.
    #[default = true]
    #[serde(skip_serializing_if = "Clone::clone")]
    pub ranked: bool,
    /// Ranks that mean "not on the list".
    #[serde(skip_serializing_if = "is_unset")]
    pub not_chosen: Vec<Mark>,
    /// With `high_first`, a lower score is not a choice.
    #[serde(skip_serializing_if = "is_unset")]
    pub least: Option<f64>,
    #[serde(skip_serializing_if = "is_unset")]
    pub repeats: Repeats,
}

impl PreferenceRoles {
    /// Whether the table has a row for each choice.
    pub(super) fn is_long(&self) -> bool {
        self.options.is_none() && self.choices.is_none()
    }

    /// The columns by which the table names colleges.
    fn college_columns(&self) -> Vec<String> {
        match (&self.options, &self.choices) {
            (Some(name), _) | (_, Some(Choices::One(name))) => vec![name.clone()],
            (_, Some(Choices::Many(names))) => names.clone(),
            (None, None) => vec![self.college.clone()],
        }
    }
}

/// How choices name a college.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CollegeKey {
    #[default]
    Id,
    Label,
}

/// What becomes of a student's several rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Repeats {
    #[default]
    Refuse,
    Last,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a number or a text")]
pub enum Mark {
    Number(f64),
    Text(String),
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a column's name, a glob, or an array of names")]
pub enum Choices {
    /// A column of lists, or a glob.
    One(String),
    Many(Vec<String>),
}

/// What becomes of a row that names a student or a college with no profile.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum UnknownIds {
    #[default]
    Refuse,
    Drop,
}

/// By a column of the students, or else by these shares.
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
}

/// Which colleges are open to a student.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct EligibilityRoles {
    /// A student column and a college column that must be equal.
    pub same: Vec<[String; 2]>,
    pub table: Option<PathBuf>,
    /// A student column and a college column that must differ.
    #[serde(skip_serializing_if = "is_unset")]
    pub different: Vec<[String; 2]>,
    /// A column of `table`, in which false or 0 closes the pair.
    #[serde(skip_serializing_if = "is_unset")]
    pub open: Option<String>,
}

/// What a run needs of `colleges.capacity`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Seats {
    #[default]
    Unread,
    Optional,
    Required,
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
    pub open: Option<String>,
    /// `evaluate.slices`
    pub slices: Vec<String>,
    pub seats: Seats,
    /// The keys of `assign.priority_by`, and of every scenario's that keeps the students.
    pub priority_by: Vec<String>,
    /// Whether a trained model has the column of seats among its features.
    pub seats_are_a_feature: bool,
    /// Whether the rows of students with no profile are passed over in silence: in the tables of
    /// pairs, and among the choices.
    pub skips_other_students: [bool; 2],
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
    /// This side's half of `matched`, `required` and `different`, each after the key that names it.
    pub compared: Vec<(&'static str, &'a str)>,
    /// Columns with another role, each after the key that names it.
    pub reserved: Vec<(&'static str, &'a str)>,
}

impl Roles {
    /// Of the table that goes by `section` in a manifest.
    pub fn expected(&self, section: &'static str) -> Expected {
        let PreferenceRoles { student, college, .. } = &self.preferences;
        let (none, lists) = (Vec::new(), self.preferences.college_columns());
        let (id, with, without) = match section {
            "students" => (&*self.students.id, none, lists),
            "colleges" => (&*self.colleges.id, none, vec![student.clone()]),
            "preferences" => (&**student, lists, none),
            "priorities" => ("student_id", vec!["score".to_owned()], none),
            "eligibility" => {
                (&**student, [college].into_iter().chain(&self.open).cloned().collect(), none)
            }
            _ => (&**student, vec![college.clone()], none),
        };
        Expected { section, id: id.to_owned(), with, without }
    }
    pub(super) fn of_students(&self) -> SideRoles<'_> {
        let reserved = [("period", &self.period), ("split.column", &self.split.column)];
        self.students.side("students", &reserved, self.compared(0), self.overlapping(0))
    }

    pub(super) fn of_colleges(&self) -> SideRoles<'_> {
        let (period, CollegeRoles { label, capacity, .. }) = (&self.period, &self.colleges);
        let capacity = if self.seats_are_a_feature { &None } else { capacity };
        let reserved =
            [("period", period), ("colleges.label", label), ("colleges.capacity", capacity)];
        self.colleges.side("colleges", &reserved, self.compared(1), self.overlapping(1))
    }

    fn overlapping(&self, side: usize) -> Vec<&str> {
        self.overlap.iter().map(|columns| columns[side].as_str()).collect()
    }

    /// Two columns overlap by their words if either is text, and else as sets.
    pub(super) fn overlap_kind(&self, [ours, theirs]: &[String; 2]) -> TermKind {
        let is_in = |names: &[String], name: &str| names.iter().any(|x| folded(x) == folded(name));
        let has_text = is_in(&self.students.text, ours) || is_in(&self.colleges.text, theirs);
        if has_text { TermKind::Words } else { TermKind::Set }
    }

    fn compared(&self, side: usize) -> Vec<(&'static str, &str)> {
        let named = [
            ("features.same", &self.matched),
            ("eligibility.same", &self.required),
            ("eligibility.different", &self.different),
        ];
        let halves = named.map(|(key, pairs)| pairs.iter().map(move |x| (key, x[side].as_str())));
        halves.into_iter().flatten().collect()
    }
}
