//! The encoders, as `model.json` stores them.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use smart_default::SmartDefault;

use super::record::{both_ways, convert_named, record};
use crate::features::{
    Added, CategoryRule, ColumnRule, ContentRule, ContentTerms, Encoder, Encoders, NumberRule,
    OverlapRule, PairRules, Rule, TermRule, VectorRule, Vocabulary,
};
use crate::history::{LogRules, TimeScale};
use crate::input::text::TermKind;

record!(EncodersRecord for Encoders {
    students: EncoderRecord => Into::into,
    colleges: EncoderRecord => Into::into,
    pairs: PairRulesRecord => Into::into,
});
record!(EncoderRecord for Encoder {
    columns: Vec<ColumnRuleRecord> => |all: Vec<_>| all.into_iter().map(Into::into).collect(),
    added: AddedRecord => Into::into,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_time_units: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    has_context: bool,
});
record!(ColumnRuleRecord for ColumnRule { name: String, rule: RuleRecord => Into::into });
record!(NumberRecord for NumberRule {
    is_date: bool, low: f64, high: f64, mean: f64, scale: f64, edges: Vec<f64>, missing: bool
});
record!(VectorRecord for VectorRule {
    mean: Vec<f64>,
    scale: f64,
    missing: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    farthest: Option<f64>,
});
record!(PairRulesRecord for PairRules {
    location: Option<[String; 2]>,
    matched: Vec<[String; 2]>,
    required: Vec<[String; 2]>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    different: Vec<[String; 2]>,
    table: Option<Vec<(String, NumberRecord)>> => |table: Option<_>| table.map(convert_named),
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    overlaps: Vec<OverlapRecord> => |all: Vec<_>| all.into_iter().map(Into::into).collect(),
    #[serde(default, skip_serializing_if = "Option::is_none")]
    log: Option<LogRulesRecord> => |log: Option<_>| log.map(Into::into),
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    content: Vec<ContentRecord> => |all: Vec<_>| all.into_iter().map(Into::into).collect(),
});
record!(LogRulesRecord for LogRules {
    scale: TimeScale,
    horizon: f64,
    cuts: Vec<f64>,
    levels: BTreeMap<String, f64>,
    keeps_seen: bool,
    learned_until: Option<f64>,
});
record!(ContentRecord for ContentRule {
    name: String, terms: ContentTermsRecord => Into::into, weights: Vec<f32>
});
record!(OverlapRecord for OverlapRule {
    columns: [String; 2], vocabulary: VocabularyRecord => Into::into, scales: [f32; 8]
});
record!(TermsRecord for TermRule {
    vocabulary: VocabularyRecord => Into::into, typical: f32, missing: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unknown_share: Option<f32>,
});

/// A vocabulary: each term, with its weight.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct VocabularyRecord {
    is_text: bool,
    terms: Vec<(String, f32)>,
}

impl From<Vocabulary> for VocabularyRecord {
    fn from(Vocabulary { kind, terms, .. }: Vocabulary) -> Self {
        Self { is_text: kind == TermKind::Words, terms }
    }
}

impl From<VocabularyRecord> for Vocabulary {
    fn from(VocabularyRecord { is_text, terms }: VocabularyRecord) -> Self {
        Self::new(if is_text { TermKind::Words } else { TermKind::Set }, terms)
    }
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RuleRecord {
    #[default]
    Raw,
    RawVector(usize),
    Number(NumberRecord),
    Vector(VectorRecord),
    Category(CategoryRecord),
    Terms(TermsRecord),
}

both_ways!(Rule, RuleRecord, |rule: Given| match rule {
    Given::Raw => Self::Raw,
    Given::RawVector(width) => Self::RawVector(width),
    Given::Number(rule) => Self::Number(rule.into()),
    Given::Vector(rule) => Self::Vector(rule.into()),
    Given::Category(rule) => Self::Category(rule.into()),
    Given::Terms(rule) => Self::Terms(rule.into()),
});

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AddedRecord {
    #[default]
    Nothing,
    Constant,
    Ids {
        name: String,
        ids: Vec<String>,
    },
}

both_ways!(Added, AddedRecord, |added: Given| match added {
    Given::Nothing => Self::Nothing,
    Given::Constant => Self::Constant,
    Given::Ids { name, ids } => Self::Ids { name, ids },
});

#[derive(Debug, Clone, SmartDefault, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ContentTermsRecord {
    #[default]
    Text(VocabularyRecord),
    Categories(Vec<String>),
    Quantiles(Vec<f64>),
    Planes(Vec<f32>),
}

both_ways!(ContentTerms, ContentTermsRecord, |terms: Given| match terms {
    Given::Text(vocabulary) => Self::Text(vocabulary.into()),
    Given::Categories(keys) => Self::Categories(keys),
    Given::Quantiles(edges) => Self::Quantiles(edges),
    Given::Planes(mean) => Self::Planes(mean),
});

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CategoryRecord {
    values: Vec<String>,
    other: bool,
    missing: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    unknown_share: Option<f32>,
}

impl From<CategoryRule> for CategoryRecord {
    fn from(CategoryRule { values, other, missing, unknown_share, .. }: CategoryRule) -> Self {
        Self { values, other, missing, unknown_share }
    }
}

impl From<CategoryRecord> for CategoryRule {
    fn from(CategoryRecord { values, other, missing, unknown_share }: CategoryRecord) -> Self {
        Self { values, other, missing, unknown_share, codes: Default::default() }
    }
}
