//! The `[train]` section of the pipeline file.

use std::num::NonZeroU32;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::train::loss::Loss;

/// How the threads share the training.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Mode {
    /// Workers update the shared weights whenever they are ready.
    #[default]
    Hogwild,
    /// Workers take turns in a fixed order, so that the same input always gives the same model.
    Deterministic,
    /// One pair at a time, at a constant rate.
    Reference,
}

/// A loss, or the one that validates best.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum LossChoice {
    /// Chosen on the validation students, with the penalty unless that is set.
    Auto,
    Ranknet,
    Lambdarank,
    PlackettLuce,
}

impl From<Loss> for LossChoice {
    fn from(loss: Loss) -> Self {
        [Self::Ranknet, Self::Lambdarank, Self::PlackettLuce][loss as usize]
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TrainOptions {
    pub mode: Mode,
    /// The default is "auto", but "ranknet" with `features.raw` and in "reference" mode.
    pub loss: Option<LossChoice>,
    /// The most epochs. Unset, it is 30, and a long training also ends once it has stopped paying.
    pub epochs: Option<NonZeroU32>,
    /// The default rate follows from the size of the features.
    pub learning_rate: Option<f64>,
    pub l2: Option<f64>,
    /// Each batch scores a sample of this size, if there are more than twice as many colleges. Unset,
    /// it is 3,072, unless the race finds that fewer will do.
    pub sampled_colleges: Option<NonZeroU32>,
    /// The width of the vector that is learned for each college's id. Unset, an id has a weight for each
    /// student feature, unless those are too many or the race finds that a vector will do.
    pub id_dimensions: Option<NonZeroU32>,
    /// Start from the published model.
    pub warm_start: bool,
    /// Train again on every student, before scoring. Evaluation uses the model from before that.
    pub refit: bool,
}

/// The cheaper ways to train that a race has found to rank as well.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Shortcuts {
    pub id_dimensions: Option<NonZeroU32>,
    pub sampled_colleges: Option<NonZeroU32>,
}

impl TrainOptions {
    pub const EPOCHS: NonZeroU32 = NonZeroU32::new(30).expect("above 0");
    pub const SAMPLED_COLLEGES: NonZeroU32 = NonZeroU32::new(3072).expect("above 0");

    pub fn most_epochs(&self) -> NonZeroU32 {
        self.epochs.unwrap_or(Self::EPOCHS)
    }

    /// These options, with no more epochs than `most`.
    pub fn within(self, most: NonZeroU32) -> Self {
        Self { epochs: Some(self.most_epochs().min(most)), ..self }
    }

    pub fn shortcuts(&self) -> Shortcuts {
        Shortcuts { id_dimensions: self.id_dimensions, sampled_colleges: self.sampled_colleges }
    }

    /// These options with some shortcuts, unless they name their own.
    pub fn with_shortcuts(self, shortcuts: Shortcuts) -> Self {
        let id_dimensions = self.id_dimensions.or(shortcuts.id_dimensions);
        Self {
            id_dimensions,
            sampled_colleges: self.sampled_colleges.or(shortcuts.sampled_colleges),
            ..self
        }
    }

    /// What an unset loss stands for. Raw features and "reference" mode ask for the plain method,
    /// whose loss is RankNet.
    pub fn default_loss(&self, has_raw_features: bool) -> LossChoice {
        match has_raw_features || self.mode == Mode::Reference {
            true => LossChoice::Ranknet,
            false => LossChoice::Auto,
        }
    }

    pub fn is_auto(&self) -> bool {
        self.loss == Some(LossChoice::Auto)
    }

    /// Until a race has been run, "auto" is the loss that usually wins.
    pub fn loss(&self) -> Loss {
        match self.loss {
            None | Some(LossChoice::Ranknet) => Loss::Ranknet,
            Some(LossChoice::Lambdarank) => Loss::Lambdarank,
            Some(LossChoice::Auto | LossChoice::PlackettLuce) => Loss::PlackettLuce,
        }
    }

    /// These options with a loss and a penalty, unless they name their own.
    pub fn with_choice(&self, loss: Loss, l2: f64) -> Self {
        match self.is_auto() {
            true => Self { loss: Some(loss.into()), l2: self.l2.or(Some(l2)), ..self.clone() },
            false => self.clone(),
        }
    }
}
