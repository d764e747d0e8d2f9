//! The rules by which seats are given out, as `[assign]` or a scenario states them.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::input::folded;

/// The entry of `priority_by` that stands for the table of priorities.
const TABLE: &str = "priorities";

/// What a college makes of a student who is missing from its priorities.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unranked {
    #[default]
    Last,
    Unacceptable,
}

/// What a student gets who has stated no list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Blank {
    /// No seat.
    Unplaced,
    /// A list that is drawn from the model.
    Drawn,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Lottery {
    /// A student has one number for all colleges.
    #[default]
    Single,
    /// A student has a new number at each college.
    College,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Mechanism {
    /// A college goes by its priorities alone.
    #[default]
    DeferredAcceptance,
    /// A college takes those who put it first, then those who put it second, and so on.
    ImmediateAcceptance,
}

/// What becomes of a student who gets no seat from their list.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Fallback {
    #[default]
    None,
    /// They get the nearest open college that has room.
    Nearest,
}

/// Seats that go to a group first.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Reserve {
    /// A column of the students that is true for the group.
    pub students: String,
    /// The share of each college's seats, which is rounded down.
    pub share: Option<f64>,
    /// A column of the colleges that holds the number of seats, in place of `share`.
    pub seats: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected a column's name, or a pair of names")]
pub enum PriorityEntry {
    Name(String),
    Pair([String; 2]),
}

/// What an entry of `priority_by` means.
#[derive(Clone, Copy, PartialEq)]
pub enum PriorityKey<'a> {
    /// A column of the students, and whether its sign, if it has one, puts the lowest first.
    Column(&'a str, Option<bool>),
    Distance {
        is_near_first: bool,
    },
    /// A column of the students and one of the colleges. Those for whom they are equal come first.
    Same(&'a [String; 2]),
    Table,
}

impl PriorityEntry {
    pub fn table() -> Self {
        Self::Name(TABLE.to_owned())
    }

    pub fn key(&self) -> PriorityKey<'_> {
        let (text, signs) = match self {
            Self::Name(text) => (text.trim(), ['+', '-', '−']),
            Self::Pair(names) => return PriorityKey::Same(names),
        };
        let is_low_first = text.starts_with(signs).then(|| !text.starts_with('+'));
        let name = text.strip_prefix(signs).unwrap_or(text).trim_start();
        match &*folded(name) {
            "distance" => PriorityKey::Distance { is_near_first: is_low_first.unwrap_or(true) },
            TABLE if is_low_first.is_none() => PriorityKey::Table,
            _ => PriorityKey::Column(name, is_low_first),
        }
    }
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct SeatRules {
    /// It names the table of priorities whenever one is used.
    pub priority_by: Vec<PriorityEntry>,
    pub unranked: Unranked,
    pub blank: Option<Blank>,
    pub lottery: Lottery,
    pub family: Option<String>,
    pub guarantee: Option<String>,
    pub mechanism: Mechanism,
    pub swaps: bool,
    pub fallback: Fallback,
    pub reserve: Vec<Reserve>,
}

impl SeatRules {
    pub fn keys(&self) -> impl Iterator<Item = PriorityKey<'_>> + Clone {
        self.priority_by.iter().map(PriorityEntry::key)
    }

    pub fn has_table(&self) -> bool {
        self.keys().any(|key| key == PriorityKey::Table)
    }

    /// Whether some seats are promised to students, so that a college may have too few.
    pub fn promises_seats(&self) -> bool {
        self.guarantee.is_some() || !self.reserve.is_empty()
    }
}

/// The columns that some sets of rules read.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct RuleRoles {
    /// The students' columns to sort by, each with what its sign says.
    pub(super) orders: Vec<(String, Option<bool>)>,
    pub(super) pairs: Vec<[String; 2]>,
    pub(super) groups: Vec<String>,
    pub(super) families: Vec<String>,
    pub(super) guarantees: Vec<String>,
    /// The colleges' columns of reserved seats.
    pub quotas: Vec<String>,
}

impl RuleRoles {
    pub fn of<'a>(all: impl IntoIterator<Item = &'a SeatRules>) -> Self {
        fn add<T: PartialEq>(known: &mut Vec<T>, more: impl IntoIterator<Item = T>) {
            for item in more {
                if !known.contains(&item) {
                    known.push(item);
                }
            }
        }
        let mut roles = Self::default();
        for rules in all {
            for key in rules.keys() {
                match key {
                    PriorityKey::Column(name, sign) => {
                        add(&mut roles.orders, [(name.into(), sign)])
                    }
                    PriorityKey::Same(names) => add(&mut roles.pairs, [names.clone()]),
                    PriorityKey::Distance { .. } | PriorityKey::Table => {}
                }
            }
            add(&mut roles.groups, rules.reserve.iter().map(|x| x.students.clone()));
            add(&mut roles.quotas, rules.reserve.iter().filter_map(|x| x.seats.clone()));
            add(&mut roles.families, rules.family.clone());
            add(&mut roles.guarantees, rules.guarantee.clone());
        }
        roles
    }

    pub(super) fn of_students(&self) -> impl Iterator<Item = &str> {
        let named = self.orders.iter().map(|x| &x.0).chain(self.pairs.iter().map(|x| &x[0]));
        named.chain(&self.groups).chain(&self.families).chain(&self.guarantees).map(String::as_str)
    }

    pub(super) fn of_colleges(&self) -> impl Iterator<Item = &str> {
        self.pairs.iter().map(|x| &x[1]).chain(&self.quotas).map(String::as_str)
    }
}
