//! Which features a pair of a student and a college has, and which pairs are closed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::distance;
use super::overlap::{self, OverlapRule};
use super::{content::ContentRule, encoded::Encoded, number::NumberRule};
use crate::history::{self, LogRules};
use crate::{index::CollegeIndex, input::folded, monitor::Monitor, ragged::Ragged};

/// The keys that set `matched`, `required` and `different`.
pub const COMPARISON_KEYS: [&str; 3] =
    ["features.same", "eligibility.same", "eligibility.different"];

/// The numbers that a table gives for some pairs of a student and a college.
pub struct PairColumns {
    /// The colleges that are paired with each row of the student table, in order, each with its row
    /// in `columns`.
    pub rows: Ragged<(CollegeIndex, u32)>,
    /// Each column's name and numbers, in order of name.
    pub columns: Vec<(String, Vec<f64>)>,
}

impl PairColumns {
    pub fn find(&self, name: &str) -> Option<&[f64]> {
        Some(&self.columns.iter().find(|column| folded(&column.0) == folded(name))?.1)
    }

    /// A rule for each column of any use, fitted on the pairs of `students`.
    pub fn fit(&self, students: &[u32], monitor: &Monitor) -> Vec<(String, NumberRule)> {
        let pairs: Vec<_> = students.iter().flat_map(|&row| &self.rows[row as usize]).collect();
        let rules = self.columns.iter().filter_map(|(name, all)| {
            let values = pairs.iter().map(|&&(_, row)| all[row as usize]).collect();
            let warn =
                |why| monitor.warn(format!("pair features: column `{name}` is left out: {why}"));
            Some((name.clone(), NumberRule::fit(values, false, 1).map_err(warn).ok()?))
        });
        rules.collect()
    }
}

/// A pair's features come in this order: distance, equal columns, the table's, overlaps, the log's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PairRules {
    /// The students' columns of latitude and longitude.
    pub location: Option<[String; 2]>,
    /// A student column and a college column whose equality is a feature.
    pub matched: Vec<[String; 2]>,
    /// A student column and a college column that close the college where they differ.
    pub required: Vec<[String; 2]>,
    /// A student column and a college column that close the college where they are equal.
    pub different: Vec<[String; 2]>,
    /// The columns of the table of pair features, if there is one.
    pub table: Option<Vec<(String, NumberRule)>>,
    pub overlaps: Vec<OverlapRule>,
    pub log: Option<LogRules>,
    /// In a log, the colleges' columns by which a college is compared with a student's earlier ones.
    pub content: Vec<ContentRule>,
}

impl PairRules {
    /// Each pair of a student column and a college column that are compared, with the key that
    /// names it.
    pub fn comparisons(&self) -> impl Iterator<Item = (&'static str, &[String; 2])> {
        let rules =
            COMPARISON_KEYS.into_iter().zip([&self.matched, &self.required, &self.different]);
        rules.flat_map(|(key, pairs)| pairs.iter().map(move |names| (key, names)))
    }

    /// The columns of one side, 0 for the students, that are compared with the other's.
    pub(super) fn compared(&self, side: usize) -> impl Iterator<Item = &String> {
        self.comparisons().map(move |(_, names)| &names[side])
    }

    /// The columns of one side, 0 for the students, that overlap with the other's.
    pub fn overlapping(&self, side: usize) -> impl Iterator<Item = &String> {
        self.overlaps.iter().map(move |rule| &rule.columns[side])
    }

    /// Where the features of equal columns start.
    pub(super) fn matched_start(&self) -> usize {
        self.location.as_ref().map_or(0, |_| distance::WIDTH)
    }

    /// Where the table's features start.
    pub(super) fn table_start(&self) -> usize {
        self.matched_start() + self.matched.len()
    }

    /// How many features the table gives. Having a row is one; so is each value, and its being
    /// missing where that occurs.
    pub(super) fn table_width(&self) -> usize {
        let widths = self.table.iter().flatten().map(|(_, rule)| 1 + rule.hot_width());
        usize::from(self.table.is_some()) + widths.sum::<usize>()
    }

    /// Where the overlaps' features start.
    pub(super) fn overlap_start(&self) -> usize {
        self.table_start() + self.table_width()
    }

    /// Where the features of a history start.
    pub fn history_start(&self) -> usize {
        self.overlap_start() + overlap::WIDTH * self.overlaps.len()
    }

    pub fn width(&self) -> usize {
        self.history_start() + self.log.as_ref().map_or(0, |_| history::width(self.content.len()))
    }

    /// What each run of the features before a history's is about, with their positions.
    pub fn features_by_source(&self) -> Vec<(String, Vec<usize>)> {
        let mut widths =
            Vec::from_iter(self.location.iter().map(|_| ("distance".to_owned(), distance::WIDTH)));
        widths.extend(self.matched.iter().map(|[a, b]| (format!("{a} same as {b}"), 1)));
        widths.extend(self.table.as_ref().map(|_| ("having a row of pair features".to_owned(), 1)));
        widths.extend(self.table.iter().flatten().map(|x| (x.0.clone(), 1 + x.1.hot_width())));
        let overlaps = self.overlaps.iter().map(|rule| &rule.columns);
        widths.extend(overlaps.map(|[a, b]| (format!("{a} shared with {b}"), overlap::WIDTH)));
        let mut features = 0..;
        widths.into_iter().map(|(name, x)| (name, features.by_ref().take(x).collect())).collect()
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.location.iter().flat_map(|_| distance::names()).collect();
        names.extend(self.matched.iter().map(|[ours, theirs]| format!("{ours} same as {theirs}")));
        names.extend(self.table.as_ref().map(|_| "(has a row of pair features)".to_owned()));
        for (name, rule) in self.table.iter().flatten() {
            names.push(name.clone());
            names.extend(rule.hot_names(name));
        }
        names.extend(self.overlaps.iter().flat_map(OverlapRule::names));
        let columns = Vec::from_iter(self.content.iter().map(|rule| rule.name.clone()));
        names.extend(self.log.iter().flat_map(|_| history::names(&columns)));
        names
    }

    /// Gives one `student` the pairs of the first student of `table`, in place of any for the same
    /// colleges.
    pub fn replace_rows(&self, student: &mut Encoded, table: &PairColumns) {
        self.encode_table(student, table, &[0]);
        let values = student.pair_values.items().chunks_exact(self.table_width());
        let mut rows = BTreeMap::new();
        rows.extend(student.paired.items().iter().copied().zip(values));
        let paired = [rows.keys().copied()].into_iter().collect();
        student.pair_values = [rows.into_values().flatten().copied()].into_iter().collect();
        student.paired = paired;
    }

    /// Adds to `students` what `table` gives for their `rows` of the student table.
    pub fn encode_table(&self, students: &mut Encoded, table: &PairColumns, rows: &[u32]) {
        let rules = self.table.iter().flatten();
        let columns =
            rules.map(|(name, rule)| (rule, table.find(name).expect("fitted or checked")));
        let columns: Vec<_> = columns.collect();
        for pairs in rows.iter().map(|&student| &table.rows[student as usize]) {
            let mut values = Vec::new();
            for &(_, row) in pairs {
                values.push(1.0);
                for (rule, all) in &columns {
                    let value = all[row as usize];
                    values.push(rule.standardised(value));
                    values.extend((rule.hot_width() > 0).then_some(f32::from(!value.is_finite())));
                }
            }
            students.paired.push(pairs.iter().map(|pair| pair.0));
            students.pair_values.push(values);
        }
    }
}
