//! Which features a pair of a student and a college has, and which pairs are closed.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use super::conform::number;
use super::distance;
use super::encoded::Encoded;
use super::number::NumberRule;
use super::profile::Profile;
use crate::cohort::{Cohort, Profiles, Roles, check_location, folded, match_key};
use crate::error::{Error, Result};

/// A pair's features come in this order: distance, equal columns, the table's.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct PairRules {
    /// The students' columns of latitude and longitude.
    pub(super) location: Option<[String; 2]>,
    /// A student column and a college column whose equality is a feature.
    pub(super) matched: Vec<[String; 2]>,
    /// A student column and a college column that close the college where they differ.
    pub(super) required: Vec<[String; 2]>,
    /// The columns of the table of pair features, if there is one.
    pub(super) table: Option<Vec<(String, NumberRule)>>,
}

impl PairRules {
    pub(super) fn fit(cohort: &Cohort, roles: Roles, warnings: &mut Vec<String>) -> Self {
        let table = cohort.pair_columns.as_ref().map(|table| {
            let teachers = cohort.sample().into_iter();
            let rows: Vec<_> = teachers.flat_map(|student| &table.rows[student as usize]).collect();
            let rules = table.columns.iter().filter_map(|(name, all)| {
                let values = rows.iter().map(|&&(_, row)| all[row as usize]).collect();
                let warn = |why| format!("pair features: column `{name}` is left out: {why}");
                let rule =
                    NumberRule::fit(values, false, 1).map_err(|why| warnings.push(warn(why)));
                Some((name.clone(), rule.ok()?))
            });
            rules.collect()
        });
        Self {
            location: roles.students.location.clone(),
            matched: roles.matched.to_vec(),
            required: roles.required.to_vec(),
            table,
        }
    }

    /// Takes a stored model's rules over to another cohort, which must have what they need.
    pub(super) fn adopt(&mut self, cohort: &Cohort, roles: Roles) -> Result<()> {
        let spelled = |pairs: &[[String; 2]]| {
            pairs.as_flattened().iter().map(|x| folded(x)).collect::<Vec<_>>()
        };
        let given = cohort.pair_columns.iter().flat_map(|table| &table.columns);
        let has_column = |name: &str| given.clone().any(|column| folded(&column.0) == folded(name));
        let has_table = self.table.is_some() == cohort.pair_columns.is_some();
        for (key, agrees) in [
            ("students.location", self.location.is_some() == roles.students.location.is_some()),
            ("features.same", spelled(&self.matched) == spelled(roles.matched)),
            ("features.table", has_table && self.table.iter().flatten().all(|x| has_column(&x.0))),
        ] {
            if !agrees {
                return Err(Error::input(format!(
                    "`{key}` is not as it was when `model` was trained; set it as in that run's manifest.json"
                )));
            }
        }
        self.location = roles.students.location.clone();
        self.required = roles.required.to_vec();
        Ok(())
    }

    /// Where the features of equal columns start.
    pub(super) fn matched_start(&self) -> usize {
        self.location.as_ref().map_or(0, |_| distance::WIDTH)
    }

    /// Where the table's features start.
    pub(super) fn table_start(&self) -> usize {
        self.matched_start() + self.matched.len()
    }

    /// Having a row is a feature; so is each value, and its being missing where that occurs.
    pub(super) fn table_width(&self) -> usize {
        let widths = self.table.iter().flatten().map(|(_, rule)| 1 + rule.hot_width());
        usize::from(self.table.is_some()) + widths.sum::<usize>()
    }

    pub fn width(&self) -> usize {
        self.table_start() + self.table_width()
    }

    pub fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = self.location.iter().flat_map(|_| distance::names()).collect();
        names.extend(self.matched.iter().map(|[ours, theirs]| format!("{ours} same as {theirs}")));
        names.extend(self.table.as_ref().map(|_| "(has a row of pair features)".to_owned()));
        for (name, rule) in self.table.iter().flatten() {
            names.push(name.clone());
            names.extend(rule.hot_names(name));
        }
        names
    }

    /// Adds the locations and match keys of either side.
    pub(super) fn add_traits(encoded: &mut Encoded, profiles: &Profiles, rows: &[u32]) {
        fn matrix<T: Copy>(columns: &[Vec<T>], rows: &[u32]) -> Array2<T> {
            Array2::from_shape_fn((rows.len(), columns.len()), |(i, c)| {
                columns[c][rows[i] as usize]
            })
        }
        encoded.location = matrix(&profiles.location, rows);
        encoded.keys = matrix(&profiles.keys, rows);
    }

    /// Adds the students' rows of the eligibility table and the table of pair features.
    pub(super) fn add_tables(&self, students: &mut Encoded, cohort: &Cohort, rows: &[u32]) {
        let rows = rows.iter().map(|&row| row as usize);
        students.open = cohort.open.as_ref().map(|x| x.select(rows.clone())).unwrap_or_default();
        let Some((table, rules)) = cohort.pair_columns.as_ref().zip(self.table.as_ref()) else {
            return;
        };
        let column_of =
            |name| table.columns.iter().find(|column| folded(&column.0) == folded(name));
        let columns =
            rules.iter().map(|(name, rule)| (rule, &column_of(name).expect("fitted or adopted").1));
        let columns: Vec<_> = columns.collect();
        for pairs in rows.map(|student| &table.rows[student]) {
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

    /// Adds one student's location and match keys. No table has a row for a new student.
    pub(super) fn add_profile(&self, student: &mut Encoded, profile: &Profile) -> Result<()> {
        let degrees = self.location.iter().flatten().enumerate().map(|(axis, name)| {
            let text = profile.get(name).unwrap_or("NaN");
            let degrees = number(text).ok_or(format!("`{text}` is not a number"));
            let checked = degrees.and_then(|x| check_location(axis, x).map(|()| x));
            checked.map_err(|problem| Error::input(format!("profile column `{name}`: {problem}")))
        });
        let degrees = degrees.collect::<Result<Vec<_>>>()?;
        student.location = ndarray::Array1::from(degrees).insert_axis(ndarray::Axis(0));
        let compared = self.matched.iter().chain(&self.required);
        let keys = compared.map(|[name, _]| match_key(profile.get(name).unwrap_or("")));
        student.keys = ndarray::Array1::from_iter(keys).insert_axis(ndarray::Axis(0));
        Ok(())
    }
}
