//! Every key of the pipeline file, with its default and its range.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cohort::text::Spelling;
use crate::cohort::{
    CollegeRoles, PairRoles, PreferenceRoles, Roles, Seats, SplitRule, StudentRoles,
};
use crate::evaluate::Protocol;
use crate::model::Similarity;
use crate::pairs::Unlisted;
use crate::store::s3::{as_url, check_url};
use crate::train::{self, Loss, Mode};

const MOST_LEVELS: u32 = 1_000_000;
const MOST_CUTOFFS: usize = 100;
const MOST_SLICES: usize = 100;
const MOST_FOLDS: u32 = 100;
const TEN: NonZeroU32 = NonZeroU32::new(10).unwrap();

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "A matchrank pipeline file")]
pub struct Settings {
    pub output: PathBuf,
    pub seed: u64,
    pub keep: Keep,
    pub period: Option<String>,
    /// A run whose model scores this cohort, with no training.
    pub model: Option<PathBuf>,
    pub input: Spelling,
    pub students: StudentRoles,
    pub colleges: CollegeRoles,
    pub preferences: PreferenceRoles,
    pub split: SplitRule,
    pub features: Features,
    pub eligibility: PairRoles,
    pub pairs: Pairs,
    pub train: train::Options,
    pub factorize: Factorize,
    pub score: Score,
    pub evaluate: Protocol,
    pub gate: Option<Gate>,
    pub demand: Option<Demand>,
    pub assign: Option<Assign>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Demand {
    /// How many students to name for each college.
    pub prospects: NonZeroU32,
}

impl Default for Demand {
    fn default() -> Self {
        Self { prospects: NonZeroU32::new(100).expect("above 0") }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Assign {
    /// A table, or a run with the sides swapped.
    pub priorities: Option<PathBuf>,
    pub unranked: Unranked,
}

/// What a college makes of a student who is missing from its priorities.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Unranked {
    #[default]
    Last,
    Unacceptable,
}

/// How many published runs stay.
#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Keep(pub NonZeroU32);

impl Default for Keep {
    fn default() -> Self {
        Self(NonZeroU32::new(7).expect("above 0"))
    }
}

#[derive(Debug, Clone, Copy, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Gate {
    pub max_drop: f64,
    pub max_row_drop: f64,
}

impl Default for Gate {
    fn default() -> Self {
        Self { max_drop: 0.05, max_row_drop: 0.2 }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Features {
    pub raw: bool,
    pub same: Vec<[String; 2]>,
    pub table: Option<PathBuf>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pairs {
    pub levels: NonZeroU32,
    pub unlisted: Unlisted,
}

impl Default for Pairs {
    fn default() -> Self {
        Self { levels: TEN, unlisted: Unlisted::Implied }
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Factorize {
    pub dimensions: Option<NonZeroU32>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Score {
    pub top_k: NonZeroU32,
    pub matrix: bool,
    pub completions: bool,
    pub similarity: Similarity,
}

impl Default for Score {
    fn default() -> Self {
        Self { top_k: TEN, matrix: true, completions: false, similarity: Similarity::Dot }
    }
}

impl Settings {
    /// The defaults, with the sections that are absent by default.
    pub(super) fn every_key() -> Self {
        Self {
            gate: Some(Gate::default()),
            demand: Some(Demand::default()),
            assign: Some(Assign::default()),
            ..Self::default()
        }
    }

    /// What decides a run's result, given the content of its inputs.
    pub fn recipe(&self) -> Self {
        let mut recipe = Self { keep: Keep::default(), gate: None, ..self.clone() };
        recipe.paths().for_each(|(_, path)| *path = PathBuf::new());
        recipe
    }

    fn paths(&mut self) -> impl Iterator<Item = (&'static str, &mut PathBuf)> {
        let needs_lists = self.model.is_none() || self.preferences.path != Path::new("");
        let paths = [
            ("output", Some(&mut self.output)),
            ("students.path", Some(&mut self.students.path)),
            ("colleges.path", Some(&mut self.colleges.path)),
            ("preferences.path", Some(&mut self.preferences.path).filter(|_| needs_lists)),
            ("features.table", self.features.table.as_mut()),
            ("eligibility.table", self.eligibility.table.as_mut()),
            ("model", self.model.as_mut()),
            ("assign.priorities", self.assign.as_mut().and_then(|x| x.priorities.as_mut())),
        ];
        paths.into_iter().filter_map(|(key, path)| Some((key, path?)))
    }

    pub fn roles(&self) -> Roles<'_> {
        Roles {
            students: &self.students,
            colleges: &self.colleges,
            preferences: &self.preferences,
            split: &self.split,
            period: self.period.as_deref(),
            spelling: self.input,
            matched: &self.features.same,
            required: &self.eligibility.same,
            slices: &self.evaluate.slices,
            slice_rules: &[],
            seats: match (&self.assign, &self.demand) {
                (Some(_), _) => Seats::Required,
                (_, Some(_)) => Seats::Optional,
                _ => Seats::Unread,
            },
        }
    }

    /// Checks what the types cannot, and anchors the paths at `folder`.
    pub(super) fn checked(mut self, folder: &Path) -> Result<Self, String> {
        for (key, path) in self.paths() {
            if path.as_os_str().is_empty() {
                return Err(format!("`{key}` is missing; give it a path"));
            }
            check_url(path).map_err(|problem| format!("`{key}`: {problem}"))?;
            *path = as_url(path).unwrap_or_else(|| folder.join(&*path));
        }
        let cutoffs = &mut self.evaluate.cutoffs;
        cutoffs.sort_unstable();
        cutoffs.dedup();

        let SplitRule { validation, test, .. } = self.split;
        let (rate, l2) = (self.train.learning_rate, self.train.l2);
        let fits_f32 = |value: f64| value >= 0.0 && (value as f32).is_finite();
        let require = |holds: bool, rule: &str| if holds { Ok(()) } else { Err(rule.to_owned()) };
        require(
            validation >= 0.0 && test >= 0.0 && validation + test < 1.0,
            "`split.validation` and `split.test` are shares, such as 0.1, that must sum to under 1",
        )?;
        require(
            rate.is_none_or(|rate| fits_f32(rate) && rate > 0.0),
            "`train.learning_rate` must be a number above 0, such as 0.05",
        )?;
        require(l2.is_none_or(fits_f32), "`train.l2` must be a number from 0 up")?;
        require(
            self.train.mode != Mode::Reference || l2.is_none_or(|l2| l2 == 0.0),
            "`train.mode = \"reference\"` has no penalty; remove `train.l2`",
        )?;
        require(
            self.train.mode != Mode::Reference || self.train.loss == Loss::Ranknet,
            "`train.mode = \"reference\"` steps on RankNet pairs only; remove `train.loss`",
        )?;
        let shares = self.gate.iter().flat_map(|gate| [gate.max_drop, gate.max_row_drop]);
        require(
            shares.into_iter().all(|share| (0.0..=1.0).contains(&share)),
            "`gate.max_drop` and `gate.max_row_drop` are shares from 0 to 1, such as 0.05",
        )?;
        require(
            self.model.is_none() || !(self.train.warm_start || self.train.refit),
            "`model` scores with no training; remove it, or `train.warm_start` and `train.refit`",
        )?;
        require(
            !self.split.by_period || self.period.is_some() && self.split.column.is_none(),
            "`split.by_period` needs `period`, and no `split.column`",
        )?;
        require(
            self.evaluate.folds.is_none_or(|folds| (2..=MOST_FOLDS).contains(&folds)),
            &format!("`evaluate.folds` takes a number from 2 to {MOST_FOLDS}"),
        )?;
        require(
            self.evaluate.folds.is_none() || !(self.model.is_some() || self.split.by_period),
            "`evaluate.folds` trains on the last period; remove it, or `model` and `split.by_period`",
        )?;
        require(
            self.evaluate.slices.len() <= MOST_SLICES,
            &format!("`evaluate.slices` takes up to {MOST_SLICES} columns"),
        )?;
        require(
            self.assign.is_none() || self.colleges.capacity.is_some(),
            "[assign] needs `colleges.capacity`, the column of seats",
        )?;
        require(
            self.assign
                .as_ref()
                .is_none_or(|x| x.priorities.is_some() || x.unranked == Unranked::Last),
            "with no `assign.priorities`, `assign.unranked` would shut everyone out; remove it",
        )?;
        let located = self.students.location.is_some();
        require(
            located == self.colleges.location.is_some(),
            "a distance needs both `students.location` and `colleges.location`; set both or neither",
        )?;
        let Features { raw, same, table } = &self.features;
        require(
            !(*raw && (located || !same.is_empty() || table.is_some())),
            "`features.raw` adds no features; turn it off, or remove `location`, `features.same` and `features.table`",
        )?;
        require(
            self.pairs.levels.max(self.evaluate.levels).get() <= MOST_LEVELS,
            &format!("`pairs.levels` and `evaluate.levels` can be at most {MOST_LEVELS}"),
        )?;
        require(
            (1..=MOST_CUTOFFS).contains(&cutoffs.len()) && cutoffs.iter().all(|&k| k as i32 > 0),
            &format!("`evaluate.cutoffs` takes 1 to {MOST_CUTOFFS} numbers above 0, as in [5, 10]"),
        )?;
        Ok(self)
    }
}
