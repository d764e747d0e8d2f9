//! Decides whether two runs have the same settings. A ledger knows a rolled-back run by a digest of
//! its [`Identity`], so that must stay as it is when a release adds a key.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::train::TrainOptions;
use crate::{settings::Config, store::json_bytes};

/// The keys of the first release, by section. Any other key counts only once it is set.
const FIRST_KEYS: [(&str, &str); 16] = [
    ("", "output seed keep period model input students colleges preferences split features"),
    ("", "eligibility pairs train factorize score evaluate gate demand assign"),
    ("input", "decimal date_order"),
    ("students", "path id columns ignore categorical location"),
    ("colleges", "path id columns ignore categorical location label capacity"),
    ("preferences", "path student college rank high_first choices unknown_ids"),
    ("split", "column validation test by_period"),
    ("features", "raw same table"),
    ("eligibility", "same table"),
    ("pairs", "levels unlisted"),
    ("train", "mode loss epochs learning_rate l2 sampled_colleges warm_start refit"),
    ("factorize", "dimensions"),
    ("score", "top_k matrix completions similarity"),
    ("evaluate", "cutoffs levels convention slices folds"),
    ("demand", "prospects"),
    ("assign", "priorities unranked"),
];

/// JSON that keeps its keys in their order, on which a digest depends.
#[derive(PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Identity {
    Keys(IndexMap<String, Identity>),
    Items(Vec<Identity>),
    Value(Value),
}

impl Identity {
    pub fn of(config: &Config) -> Self {
        let mut recipe = config.recipe();
        recipe.preferences.high_first.get_or_insert(false);
        recipe.train.epochs.get_or_insert(TrainOptions::EPOCHS);
        recipe.train.sampled_colleges.get_or_insert(TrainOptions::SAMPLED_COLLEGES);
        recipe.score.matrix.get_or_insert(true);
        let defaults = Config { assign: Some(Default::default()), ..Config::default() };
        let [mut identity, defaults] = [recipe, defaults]
            .map(|x| serde_json::from_slice::<Self>(&json_bytes(&x)).expect("just written"));
        identity.drop_later_defaults("", &defaults);
        identity
    }

    fn drop_later_defaults(&mut self, section: &str, defaults: &Self) {
        let (Self::Keys(keys), Self::Keys(defaults)) = (self, defaults) else { return };
        let first = FIRST_KEYS.iter().filter(|x| x.0 == section).flat_map(|x| x.1.split(' '));
        keys.retain(|key, value| first.clone().any(|x| x == key) || defaults[key] != *value);
        keys.iter_mut().for_each(|(key, value)| value.drop_later_defaults(key, &defaults[key]));
    }
}
