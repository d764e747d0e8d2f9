//! Counts the values that a model does not know, and judges whether a column can be scored.

use std::collections::BTreeSet;

use super::encoder::{Added, ColumnRule, Encoder};
use super::rule::Rule;
use crate::error::first_few;
use crate::input::text::{is_null, parse_number};
use crate::input::{Column, Values, cells_of, code_counts};

/// Fewer unknown values than this may be rare ones, unless training saw no rare value at all.
const MIN_UNKNOWN: usize = 5;
/// Fewer rows than this may all lack a value by chance.
const MIN_EMPTY: usize = 20;
/// A count is beyond chance at this many standard deviations.
const DEVIATIONS: f64 = 4.0;
/// The share of unknown values that is allowed for in a model that did not record its own.
const UNRECORDED_SHARE: f32 = 0.9;
/// Any set or text may hold a few cells with nothing but new terms.
const MIN_TERMS_SHARE: f32 = 0.05;
/// Cutting text into terms is slow, so only this many cells of a batch are looked at.
const TERM_CELLS: usize = 256;
/// How many examples are kept. It is one more than a message shows, so that the message can tell
/// that there are more.
const EXAMPLES: usize = 6;

#[derive(Default)]
struct ColumnTally {
    rows: usize,
    filled: usize,
    unknown: usize,
    /// How many of the unknown values are numbers.
    numbers: usize,
    examples: BTreeSet<String>,
}

impl ColumnTally {
    fn add_unknown(&mut self, value: &str, count: usize) {
        self.unknown += count;
        self.numbers += count * usize::from(is_number(value));
        self.add_example(format!("`{value:.40}`"));
    }

    fn add_example(&mut self, example: String) {
        self.examples.insert(example);
        if self.examples.len() > EXAMPLES {
            self.examples.pop_last();
        }
    }
}

fn is_number(value: &str) -> bool {
    parse_number(value) != [None; 2]
}

/// How many values of some rows an encoder does not know, in each of its columns.
pub struct UnknownValues<'a> {
    encoder: &'a Encoder,
    columns: Vec<ColumnTally>,
}

impl<'a> UnknownValues<'a> {
    /// Counts the unknown values in `rows`. `table` holds every column of the encoder, in the kind
    /// that it expects.
    pub fn count(encoder: &'a Encoder, table: &[Column], rows: &[u32]) -> Self {
        let count = |ColumnRule { name, rule }: &ColumnRule| {
            let column = table.iter().find(|column| column.name == *name);
            column.map_or_else(ColumnTally::default, |column| tally(rule, &column.values, rows))
        };
        Self { encoder, columns: encoder.columns.iter().map(count).collect() }
    }

    pub fn merge(mut self, other: Self) -> Self {
        for (ours, theirs) in self.columns.iter_mut().zip(other.columns) {
            ours.rows += theirs.rows;
            ours.filled += theirs.filled;
            ours.unknown += theirs.unknown;
            ours.numbers += theirs.numbers;
            theirs.examples.into_iter().for_each(|example| ours.add_example(example));
        }
        self
    }

    /// The warnings, or the problem if most values of a column are unknown.
    pub fn check(&self) -> Result<Vec<String>, String> {
        let of_colleges = matches!(self.encoder.added, Added::Ids { .. });
        let (mut problems, mut warnings) = (Vec::new(), Vec::new());
        for (ColumnRule { name, rule }, tally) in self.encoder.columns.iter().zip(&self.columns) {
            let &ColumnTally { rows, filled, unknown, numbers, .. } = tally;
            if filled == 0 && rows >= MIN_EMPTY {
                warnings.push(format!("column `{name}` is empty"));
            }
            if unknown == 0 {
                continue;
            }
            // In a column such as a postcode, training itself found many values too rare to learn.
            let share = f64::from(usual_unknown_share(rule));
            let usual = share * filled as f64;
            let excess = unknown as f64 - usual;
            let is_beyond_chance = excess > DEVIATIONS * (usual * (1.0 - share)).sqrt();
            // One new college may well be the first of its kind.
            let are_enough = unknown >= MIN_UNKNOWN || share == 0.0 && !of_colleges;
            let are_most = 2.0 * excess > filled as f64 - usual && is_beyond_chance && are_enough;
            let are_codes_for_words = 2 * numbers > filled
                && matches!(rule, Rule::Category(rule) if !rule.values.iter().any(|x| is_number(x)));
            let found = format!(
                "column `{name}`: {unknown} of {filled} row(s) hold a value that the model does not know"
            );
            let examples = first_few(&tally.examples);
            if are_most || are_codes_for_words {
                problems.push(format!(
                    "{found} ({examples}); spell them as in training ({}), leave them empty, or \
                     train again, with these values or with the column in `ignore`",
                    known_examples(rule)
                ));
            } else if is_beyond_chance && excess > usual / 4.0 {
                // A warning is stored with a run, and a rare value may be somebody's name.
                let examples = if share == 0.0 { format!(" ({examples})") } else { String::new() };
                warnings.push(format!("{found}{examples}; check the spelling"));
            }
        }
        if problems.is_empty() { Ok(warnings) } else { Err(problems.join("; ")) }
    }
}

fn tally(rule: &Rule, values: &Values, rows: &[u32]) -> ColumnTally {
    let mut tally = ColumnTally { rows: rows.len(), ..ColumnTally::default() };
    match (rule, values) {
        (Rule::Category(rule), Values::Categories { codes, names }) => {
            let counts = code_counts(rows.iter().map(|&row| codes[row as usize]), names);
            for (name, count) in names.iter().zip(counts).filter(|x| x.1 > 0 && !is_null(x.0)) {
                tally.filled += count;
                if rule.lacks(name) {
                    tally.add_unknown(name, count);
                }
            }
        }
        (Rule::Terms(rule), Values::Terms { cells, .. }) => {
            let mut filled = rows.to_vec();
            filled.retain(|&row| !values.is_missing(row as usize));
            let step = filled.len().div_ceil(TERM_CELLS).max(1);
            for cell in cells_of(cells, &Vec::from_iter(filled.into_iter().step_by(step))) {
                let Some(terms) = rule.vocabulary.read(cell) else { continue };
                tally.filled += 1;
                if terms.is_empty() {
                    tally.add_unknown(cell, 1);
                }
            }
        }
        _ => tally.filled = rows.iter().filter(|&&row| !values.is_missing(row as usize)).count(),
    }
    tally
}

/// The share of unknown values that other rows of the training table would have.
fn usual_unknown_share(rule: &Rule) -> f32 {
    match rule {
        Rule::Category(rule) if rule.other => rule.unknown_share.unwrap_or(UNRECORDED_SHARE),
        Rule::Terms(rule) => rule.unknown_share.unwrap_or(UNRECORDED_SHARE).max(MIN_TERMS_SHARE),
        _ => 0.0,
    }
}

fn known_examples(rule: &Rule) -> String {
    let quoted = |value: &String| format!("`{value:.40}`");
    match rule {
        Rule::Category(rule) => first_few(rule.values.iter().map(quoted)),
        Rule::Terms(rule) => first_few(rule.vocabulary.terms.iter().map(|term| quoted(&term.0))),
        _ => String::new(),
    }
}
