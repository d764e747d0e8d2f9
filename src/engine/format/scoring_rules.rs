//! A model's rules of scoring, as `model.json` stores them.

use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::cohort::{ScoringRules, profile_spellings};
use crate::features::Encoders;
use crate::input::{IdIndex, text::ColumnSpellings};

/// Where a run, and a model that Python saved, keep the settings that they were made with.
const SETTINGS_FILES: [&str; 2] = ["manifest.json", "model/fit.json"];

#[derive(Serialize, Deserialize)]
pub(super) struct ScoringRulesRecord {
    /// The ids of the colleges that have no seats.
    without_seats: Vec<String>,
    has_eligibility_table: bool,
    are_lists_ties: bool,
    spellings: ColumnSpellings,
}

impl ScoringRulesRecord {
    pub fn new(rules: &ScoringRules, colleges: &IdIndex) -> Self {
        Self {
            without_seats: rules.without_seats.iter().map(|&x| colleges.texts[x].clone()).collect(),
            has_eligibility_table: rules.has_eligibility_table,
            are_lists_ties: rules.are_lists_ties,
            spellings: rules.spellings.clone(),
        }
    }

    /// A model of format 1 or 2 has no rules, but the settings in its folder tell most of them.
    pub fn of_earlier_format(folder: &Path, encoders: &Encoders) -> Self {
        let read =
            |name: &&str| serde_json::from_slice(&std::fs::read(folder.join(name)).ok()?).ok();
        let stored: Value = SETTINGS_FILES.iter().find_map(read).unwrap_or_default();
        let settings = &stored["settings"];
        let settled = Deserialize::deserialize(&stored["spellings"][0]).unwrap_or_default();
        let stated = Deserialize::deserialize(&settings["input"]).unwrap_or_default();
        Self {
            without_seats: Vec::new(),
            has_eligibility_table: !settings["eligibility"]["table"].is_null(),
            are_lists_ties: settings["preferences"]["ranked"] == false,
            spellings: profile_spellings(&encoders.of_students(), &settled, stated),
        }
    }

    pub fn into_rules(self, colleges: &IdIndex) -> ScoringRules {
        ScoringRules {
            without_seats: self.without_seats.iter().filter_map(|id| colleges.find(id)).collect(),
            has_eligibility_table: self.has_eligibility_table,
            are_lists_ties: self.are_lists_ties,
            spellings: self.spellings,
        }
    }
}
