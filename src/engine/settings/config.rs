//! Every key of the pipeline file with its default, and the options that each stage takes.

use std::num::NonZeroU32;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::gate::{GateOptions, GateSetting};
use crate::cohort::{
    Blank, CollegeRoles, EligibilityRoles, Fallback, Lottery, Mechanism, NamedTable,
    PreferenceRoles, PriorityEntry, PriorityRoles, Reserve, Roles, RuleRoles, ScenarioKeys,
    SeatRules, Seats, Seen, SplitRule, StudentRoles, Unranked,
};
use crate::evaluate::EvaluateOptions;
use crate::market::{ListSource, SimulateOptions};
use crate::train::{FactorOptions, TrainOptions, TrainSpec, TrainingSummary};
use crate::{input::Location, input::text::Spelling, model::Similarity, pairs::PairOptions};

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
#[schemars(title = "A matchrank pipeline file")]
pub struct Config {
    pub output: PathBuf,
    pub seed: u64,
    /// How many published runs are kept.
    #[default(NonZeroU32::new(7).expect("above 0"))]
    pub keep: NonZeroU32,
    pub period: Option<String>,
    /// A run whose model scores this cohort, with no training.
    pub model: Option<PathBuf>,
    pub input: Spelling,
    pub students: StudentRoles,
    pub colleges: CollegeRoles,
    pub preferences: PreferenceRoles,
    pub split: SplitRule,
    pub features: FeatureOptions,
    pub eligibility: EligibilityRoles,
    pub pairs: PairOptions,
    pub train: TrainOptions,
    pub factorize: FactorizeSection,
    pub score: ScoreOptions,
    pub evaluate: EvaluateOptions,
    pub gate: Option<GateSetting>,
    pub demand: Option<DemandSection>,
    pub assign: Option<AssignSection>,
    pub simulate: Option<SimulateSection>,
    pub mutual: Option<MutualSection>,
    pub report: ReportSection,
}

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ReportSection {
    /// What the report calls a student and a college. An irregular plural follows a slash.
    #[default(["student", "college"].map(str::to_owned))]
    pub nouns: [String; 2],
}

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct MutualSection {
    /// A run with the sides swapped, or a table of student, college and score.
    pub other: NamedTable,
    /// The limit on iterations. An equilibrium that needs more is an error.
    #[default(NonZeroU32::new(500).expect("above 0"))]
    pub max_iterations: NonZeroU32,
}

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct SimulateSection {
    #[default = 100]
    pub draws: u32,
    /// The seed of the draws alone, so that changing it retrains nothing.
    pub seed: u64,
    pub lists: ListSource,
    /// The scenarios. Each is compared with "baseline", which changes nothing.
    pub scenario: Vec<ScenarioKeys>,
}

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct DemandSection {
    /// How many students to name for each college.
    #[default(NonZeroU32::new(100).expect("above 0"))]
    pub prospects: NonZeroU32,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct AssignSection {
    /// The colleges' priorities: a table, or a run with the sides swapped.
    pub priorities: Option<NamedTable>,
    pub unranked: Unranked,
    /// The seed of the lottery and of the drawn lists, in place of the top-level `seed`.
    pub seed: Option<u64>,
    /// Student columns to sort by: high first, or low first after "-". "distance" is near first,
    /// "priorities" is the table, and a pair of names puts first those whose column equals the college's.
    pub priority_by: Vec<PriorityEntry>,
    /// What a student with no list gets. By default: a drawn list if nobody has one, else no seat.
    pub blank: Option<Blank>,
    pub lottery: Lottery,
    /// A column of the students. Those with one value share their numbers in the lottery.
    pub family: Option<String>,
    /// A column of the students that names the college at which each is sure of a seat.
    pub guarantee: Option<String>,
    pub mechanism: Mechanism,
    /// Whether students then trade their seats, in top trading cycles.
    pub swaps: bool,
    pub fallback: Fallback,
    /// The reserves, which are filled in this order.
    pub reserve: Vec<Reserve>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FeatureOptions {
    pub raw: bool,
    pub same: Vec<[String; 2]>,
    /// Pairs of a student's and a college's set or text column. Their shared terms are a feature.
    pub overlap: Vec<[String; 2]>,
    pub table: Option<NamedTable>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct FactorizeSection {
    pub dimensions: Option<NonZeroU32>,
}

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ScoreOptions {
    #[default(NonZeroU32::new(10).expect("above 0"))]
    pub top_k: NonZeroU32,
    /// Whether every score is written. Unset, they are if there are at most 100 million.
    pub matrix: Option<bool>,
    pub completions: bool,
    pub similarity: Similarity,
    /// Whether a college that is in a student's log can be recommended to them.
    pub seen: Seen,
}

impl Config {
    /// The settings that decide a run's result: all but the paths, `keep` and `gate`.
    pub fn recipe(&self) -> Self {
        let Self { output, keep, gate, .. } = Self::default();
        let model = self.model.as_ref().map(|_| PathBuf::new());
        let mut recipe = Self { output, keep, gate, model, ..self.clone() };
        recipe.locations().for_each(|(_, location)| *location = Location::Unset);
        recipe
    }

    /// Each table's location, with the key of the setting that holds it.
    pub fn locations(&mut self) -> impl Iterator<Item = (&'static str, &mut Location)> {
        let main = [
            ("students.path", &mut self.students.path),
            ("colleges.path", &mut self.colleges.path),
            ("preferences.path", &mut self.preferences.path),
        ];
        let further = [
            ("features.table", self.features.table.as_mut()),
            ("eligibility.table", self.eligibility.table.as_mut()),
            ("mutual.other", self.mutual.as_mut().map(|x| &mut x.other)),
            ("assign.priorities", self.assign.as_mut().and_then(|x| x.priorities.as_mut())),
        ];
        let scenarios = self.simulate.iter_mut().flat_map(|x| &mut x.scenario).flat_map(|x| {
            [
                ("simulate.scenario.colleges", x.colleges.as_mut()),
                ("simulate.scenario.students", x.students.as_mut()),
                ("simulate.scenario.priorities", x.priorities.as_mut()),
            ]
        });
        let further = further.into_iter().chain(scenarios);
        main.into_iter().chain(further.filter_map(|(key, x)| Some((key, &mut x?.0.path))))
    }

    pub fn is_log(&self) -> bool {
        self.preferences.time.is_some()
    }

    /// Whether the published model is trained on the held-out choices too, as a log's always is.
    pub fn refits(&self) -> bool {
        self.train.refit || self.is_log()
    }

    /// The keys of a `[gate]` section, if there is one.
    pub fn gate_options(&self) -> Option<GateOptions> {
        if let Some(GateSetting::On(options)) = self.gate { Some(options) } else { None }
    }

    pub fn priorities(&self) -> Option<&NamedTable> {
        self.assign.as_ref()?.priorities.as_ref()
    }

    pub fn scenarios(&self) -> &[ScenarioKeys] {
        self.simulate.as_ref().map_or(&[], |simulate| &simulate.scenario)
    }

    pub fn simulate_options(&self) -> Option<SimulateOptions> {
        let &SimulateSection { draws, seed, lists, .. } = self.simulate.as_ref()?;
        let top_k = self.score.top_k.get() as usize;
        Some(SimulateOptions { draws: draws as usize, seed, lists, top_k })
    }

    /// The baseline's rules.
    pub fn seat_rules(&self) -> SeatRules {
        // Without [assign] there is only a forecast, in which a missing list is one yet to come.
        let Some(keys) = self.assign.clone() else {
            return SeatRules { blank: Some(Blank::Drawn), ..SeatRules::default() };
        };
        let AssignSection { unranked, blank, lottery, mechanism, swaps, fallback, reserve, .. } =
            keys;
        let [family, guarantee] =
            [keys.family, keys.guarantee].map(|x| x.filter(|x| !x.is_empty()));
        let is_table_alone = keys.priorities.is_some() && keys.priority_by.is_empty();
        let priority_by =
            if is_table_alone { vec![PriorityEntry::table()] } else { keys.priority_by };
        SeatRules {
            priority_by,
            unranked,
            blank,
            lottery,
            family,
            guarantee,
            mechanism,
            swaps,
            fallback,
            reserve,
        }
    }

    /// The settings that give out the seats from stated lists, without any that are for a model.
    pub fn for_seats_alone(self) -> Self {
        let Self {
            output, seed, keep, period, input, preferences, eligibility, gate, report, ..
        } = self;
        let (mut students, mut colleges) = (self.students, self.colleges);
        (students.categorical, students.numeric, students.sets, students.text) = Default::default();
        (colleges.categorical, colleges.numeric, colleges.sets, colleges.text) = Default::default();
        let assign =
            Some(AssignSection { blank: Some(Blank::Unplaced), ..self.assign.unwrap_or_default() });
        let split = SplitRule { validation: 0.0, test: 0.0, ..SplitRule::default() };
        Self {
            output,
            seed,
            keep,
            period,
            input,
            students,
            colleges,
            preferences,
            split,
            eligibility,
            gate,
            assign,
            report,
            ..Self::default()
        }
    }

    pub fn roles(&self) -> Roles {
        let recipe = self.recipe();
        let priorities = recipe.assign.and_then(|assign| {
            let (key, refuses_unranked) =
                ("assign.priorities".to_owned(), assign.unranked == Unranked::Unacceptable);
            Some(PriorityRoles { key, keys: assign.priorities?.0, refuses_unranked })
        });
        let baseline = self.seat_rules();
        let rules = Vec::from_iter(
            self.scenarios().iter().map(|x| (x.rules(&baseline), x.students.is_none())),
        );
        let with_students = rules.iter().filter(|scenario| scenario.1).map(|x| &x.0);
        let seats = match self {
            Self { assign: Some(_), .. } | Self { simulate: Some(_), .. } => Seats::Required,
            Self { demand: Some(_), .. } | Self { mutual: Some(_), .. } => Seats::Optional,
            _ => Seats::Unread,
        };
        Roles {
            students: recipe.students,
            colleges: recipe.colleges,
            preferences: recipe.preferences,
            split: recipe.split,
            period: recipe.period,
            spelling: self.input,
            raw: recipe.features.raw,
            matched: recipe.features.same,
            overlap: recipe.features.overlap,
            required: recipe.eligibility.same,
            different: recipe.eligibility.different,
            open: recipe.eligibility.open,
            pair_keys: recipe.features.table.unwrap_or_default().0,
            eligibility_keys: recipe.eligibility.table.unwrap_or_default().0,
            priorities,
            slices: self.evaluate.slices.clone(),
            student_rules: RuleRoles::of([&baseline].into_iter().chain(with_students)),
            college_rules: RuleRoles::of([&baseline].into_iter().chain(rules.iter().map(|x| &x.0))),
            has_earlier_markets: self.simulate.is_some() && self.period.is_some(),
            seats,
            seen: self.score.seen,
            ..Roles::default()
        }
    }

    pub fn train_spec(&self) -> TrainSpec {
        // Whether a refit follows does not change a training.
        let options = TrainOptions { refit: false, ..self.train.clone() };
        TrainSpec { options, pairs: self.pairs, seed: self.seed, gain_levels: self.evaluate.levels }
    }

    /// The spec of the folds and the refit, which reuse the settings that `training` chose.
    pub fn settled_spec(&self, training: &TrainingSummary) -> TrainSpec {
        let spec = self.train_spec();
        TrainSpec { options: training.settled(&spec.options), ..spec }
    }

    pub fn factor_options(&self) -> FactorOptions {
        let (dimensions, similarity) = (self.factorize.dimensions, self.score.similarity);
        FactorOptions { dimensions, similarity, gain_levels: self.evaluate.levels }
    }
}
