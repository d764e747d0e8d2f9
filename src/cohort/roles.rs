//! What each column is for: the tables' sections of the pipeline file.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use crate::input::text::Spelling;

/// Declares a profile table's section: the keys of both sides, then that side's own columns.
/// (serde's `flatten` would hide which key is at fault.)
macro_rules! profile_roles {
    ($name:ident, $id:literal $(, $role:ident)*) => {
        #[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
        #[serde(default)]
        pub struct $name {
            pub path: PathBuf,
            #[default($id.to_owned())]
            pub id: String,
            pub columns: Option<Vec<String>>,
            pub ignore: Vec<String>,
            pub categorical: Vec<String>,
            pub location: Option<[String; 2]>,
            $(pub $role: Option<String>,)*
        }

        impl $name {
            fn side<'a>(
                &'a self,
                section: &'static str,
                reserved: &[(&'static str, &'a Option<String>)],
                compared: Vec<(&'static str, &'a str)>,
            ) -> SideRoles<'a> {
                SideRoles {
                    section,
                    id: &self.id,
                    columns: self.columns.as_deref(),
                    ignore: &self.ignore,
                    categorical: &self.categorical,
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

/// Two ways to say something of a student and a college together.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PairRoles {
    /// A student column and a college column, compared for equality.
    pub same: Vec<[String; 2]>,
    pub table: Option<PathBuf>,
}

/// What a run needs of `colleges.capacity`.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Seats {
    Unread,
    Optional,
    Required,
}

/// Everything that says how to read and encode a cohort. Its paths are blank.
#[derive(Clone, Serialize, Deserialize)]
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
    /// `eligibility.same`
    pub required: Vec<[String; 2]>,
    /// `evaluate.slices`
    pub slices: Vec<String>,
    pub seats: Seats,
}

/// The roles in either profile table.
pub(super) struct SideRoles<'a> {
    pub section: &'static str,
    pub id: &'a str,
    pub columns: Option<&'a [String]>,
    pub ignore: &'a [String],
    pub categorical: &'a [String],
    pub location: Option<&'a [String]>,
    /// This side's half of `matched`, then of `required`, each after the key that names it.
    pub compared: Vec<(&'static str, &'a str)>,
    /// Columns with another role, each after the key that names it.
    pub reserved: Vec<(&'static str, &'a str)>,
}

impl Roles {
    pub(super) fn of_students(&self) -> SideRoles<'_> {
        let reserved = [("period", &self.period), ("split.column", &self.split.column)];
        self.students.side("students", &reserved, self.compared(0))
    }

    pub(super) fn of_colleges(&self) -> SideRoles<'_> {
        let (period, CollegeRoles { label, capacity, .. }) = (&self.period, &self.colleges);
        let reserved =
            [("period", period), ("colleges.label", label), ("colleges.capacity", capacity)];
        self.colleges.side("colleges", &reserved, self.compared(1))
    }

    fn compared(&self, side: usize) -> Vec<(&'static str, &str)> {
        let named = [("features.same", &self.matched), ("eligibility.same", &self.required)];
        let halves = named.map(|(key, pairs)| pairs.iter().map(move |x| (key, x[side].as_str())));
        halves.into_iter().flatten().collect()
    }
}
