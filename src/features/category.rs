//! A column of categories: one feature for each value that is common enough to learn from.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::sync::OnceLock;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::input::text::{is_code, is_gap, is_null, parse_number};
use crate::input::{MISSING, category_key};
use crate::kernels::NO_FEATURE;

/// Past this many values, the rarest are pooled.
pub const MAX_VALUES: usize = 2000;
/// A column with this many values a row names people or places rather than kinds of them.
pub const NAMING_SHARE: f64 = 0.9;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct CategoryRule {
    pub values: Vec<String>,
    /// Whether the rare values share a feature, which unseen values then get too.
    pub other: bool,
    /// Whether a missing value is a feature.
    pub missing: bool,
    #[serde(skip)]
    pub codes: OnceLock<HashMap<String, u32>>,
}

/// Why a column whose values seldom repeat is of no use.
pub fn why_unique(names: &[String]) -> &'static str {
    let is_number = |name: &String| {
        is_gap(name) || parse_number(name) != [None; 2] || name.parse::<f64>().is_ok()
    };
    match names.iter().any(|name| is_code(name)) && names.iter().all(is_number) {
        true => {
            "its leading zeros make it a code, which seldom repeats; if it holds amounts, put \
             it in `numeric`"
        }
        false => {
            "its values seldom repeat, like names; if it holds several a cell or free text, put \
             it in `sets` or `text`"
        }
    }
}

impl CategoryRule {
    /// Values with one [`category_key`] are one. The error is why the column is of no use.
    pub fn fit(codes: &[u32], names: &[String], least_count: usize) -> Result<Self, &'static str> {
        let (mut counts, mut missing) = (vec![0; names.len()], false);
        for &code in codes {
            match code {
                MISSING => missing = true,
                code => counts[code as usize] += 1,
            }
        }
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
        if common.is_empty() || distinct as f64 > NAMING_SHARE * counts.iter().sum::<usize>() as f64
        {
            return Err(why_unique(names));
        }
        common.sort_by_key(|&(count, _)| Reverse(count));
        common.truncate(MAX_VALUES);
        let usual_forms = common.iter().filter_map(|(_, forms)| forms.iter().max());
        let mut values: Vec<_> = usual_forms.map(|form| form.1.to_owned()).collect();
        values.sort_by_cached_key(|value| category_key(value));
        Ok(Self { other: values.len() < distinct, values, missing, codes: OnceLock::new() })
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
        let folded = self.values.iter().map(|value| category_key(value));
        let codes = self.codes.get_or_init(|| folded.zip(0..).collect());
        match codes.get(&category_key(value)) {
            Some(&code) => code,
            // A table of text reads `N/A` as missing, and so must a profile that spells it alike.
            None if self.missing && is_null(value) => self.code(None),
            None => {
                if self.other {
                    known
                } else {
                    NO_FEATURE
                }
            }
        }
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
