//! A column of categories: one feature for each value that is common enough to learn from.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::spellings::{are_truth_values, number_spellings, truth_of, truth_spellings};
use crate::input::text::{is_code, is_gap, is_null, parse_number};
use crate::input::{MISSING, category_key, code_counts, loose_key, strict_key};
use crate::kernels::NO_FEATURE;

/// Past this many values, the rarest are pooled.
pub const MAX_VALUES: usize = 2000;
/// A column with more distinct values than this share of its rows names people or places rather
/// than kinds of them.
pub const NAMING_SHARE: f64 = 0.9;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CategoryRule {
    pub values: Vec<String>,
    /// Whether the rare values share a feature, which unseen values then get too.
    pub other: bool,
    /// Whether a missing value is a feature.
    pub missing: bool,
    /// The share of other rows of the training table whose value would have no feature of its own.
    pub unknown_share: Option<f32>,
    #[serde(skip)]
    pub codes: OnceLock<HashMap<String, u32>>,
}

/// Why a column whose values seldom repeat is of no use.
pub fn why_unique(names: &[String]) -> &'static str {
    let is_number = |name: &String| {
        is_gap(name) || parse_number(name) != [None; 2] || name.parse::<f64>().is_ok()
    };
    if names.iter().any(|name| is_code(name)) && names.iter().all(is_number) {
        "its leading zeros make it a code, which seldom repeats; if it holds amounts, put it in \
         `numeric`"
    } else {
        "its values seldom repeat, like names; if it holds several a cell or free text, put it in \
         `sets` or `text`"
    }
}

impl CategoryRule {
    /// Fits the rule, counting values with one [`category_key`] as one. The error is why the column
    /// is of no use. `sure_count` is the count from which other rows are expected to hold a value
    /// too.
    pub fn fit(
        codes: &[u32],
        names: &[String],
        least_count: usize,
        sure_count: usize,
    ) -> Result<Self, &'static str> {
        let counts = code_counts(codes.iter().copied(), names);
        let missing = codes.contains(&MISSING);
        let mut spellings: BTreeMap<String, Vec<(usize, &str)>> = BTreeMap::new();
        for (name, &count) in names.iter().zip(&counts).filter(|x| *x.1 > 0) {
            spellings.entry(category_key(name)).or_default().push((count, name));
        }
        let distinct = spellings.len();
        match distinct {
            0 => return Err("it is always missing"),
            1 if !missing => return Err("it is constant"),
            _ => {}
        }
        let totals = spellings.values().map(|forms| (forms.iter().map(|x| x.0).sum(), forms));
        let mut common: Vec<(usize, _)> = totals.filter(|total| total.0 >= least_count).collect();
        let filled: usize = counts.iter().sum();
        if common.is_empty() || distinct as f64 > NAMING_SHARE * filled as f64 {
            return Err(why_unique(names));
        }
        common.sort_by_key(|&(count, _)| Reverse(count));
        common.truncate(MAX_VALUES);
        let usual_forms = common.iter().filter_map(|(_, forms)| forms.iter().max());
        let mut values: Vec<_> = usual_forms.map(|form| form.1.to_owned()).collect();
        values.sort_by_cached_key(|value| category_key(value));
        let sure: usize = common.iter().map(|x| x.0).filter(|&count| count >= sure_count).sum();
        let (other, unknown_share) = (values.len() < distinct, 1.0 - sure as f32 / filled as f32);
        let unknown_share = other.then_some(unknown_share);
        Ok(Self { other, values, missing, unknown_share, codes: OnceLock::new() })
    }

    /// Whether values were pooled only because there are too many.
    pub fn is_full(&self) -> bool {
        self.other && self.values.len() == MAX_VALUES
    }

    pub fn hot_width(&self) -> usize {
        self.values.len() + usize::from(self.other) + usize::from(self.missing)
    }

    pub fn code(&self, value: Option<&str>) -> u32 {
        let known = self.values.len() as u32;
        let Some(value) = value else {
            return if self.missing { known + u32::from(self.other) } else { NO_FEATURE };
        };
        // A model of an earlier release may have two values with one loose key. Each keeps its own
        // code.
        let strict = || self.values.iter().map(|value| strict_key(value)).zip(0..);
        let codes = self.codes.get_or_init(|| {
            strict().map(|(key, code)| (loose_key(key), code)).chain(strict()).collect()
        });
        let found = codes.get(&strict_key(value)).or_else(|| codes.get(&category_key(value)));
        match found.copied().or_else(|| self.respelled(value, codes)) {
            Some(code) => code,
            // A table of text reads `N/A` as missing, and so must a profile that spells it alike.
            None if self.missing && is_null(value) => self.code(None),
            None if self.other => known,
            None => NO_FEATURE,
        }
    }

    /// The code of a known value that another table spells as `value`: 1 for `01`, or true for
    /// `yes`.
    fn respelled(&self, value: &str, codes: &HashMap<String, u32>) -> Option<u32> {
        let known = || self.values.iter().map(String::as_str);
        if let Some(truth) = truth_of(value).filter(|_| !self.other && are_truth_values(known())) {
            return truth_spellings(truth).find_map(|word| codes.get(word)).copied();
        }
        let code = number_spellings(value).iter().find_map(|x| codes.get(x)).copied()?;
        // Among codes of several lengths, `011` and `11` may be two.
        let mut lengths = known().filter(|x| x.bytes().all(|x| x.is_ascii_digit())).map(str::len);
        let has_one_length = lengths.next().is_none_or(|first| lengths.all(|x| x == first));
        (has_one_length || !known().any(is_code)).then_some(code)
    }

    /// Whether a value has no feature of its own.
    pub fn lacks(&self, value: &str) -> bool {
        self.code(Some(value)) as usize >= self.values.len() && !is_null(value)
    }

    pub fn hot_names(&self, column: &str) -> Vec<String> {
        let values = self.values.iter().map(|value| format!("{column}={value}"));
        let other = self.other.then(|| format!("{column} (other)"));
        let missing = self.missing.then(|| format!("{column} (missing)"));
        values.chain(other).chain(missing).collect()
    }
}
