//! Everything that is fitted to turn profiles into features.

use serde::{Deserialize, Serialize};

use super::distance::{AXES, is_in_range};
use super::{conform::lone_number, encoded::Encoded, encoder::Encoder, profile::Profile};
use super::{overlap::encode_terms, pair_rules::PairRules};
use crate::error::{Error, Result};
use crate::input::{Column, Values, folded, match_key};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Encoders {
    pub students: Encoder,
    pub colleges: Encoder,
    pub pairs: PairRules,
}

impl Encoders {
    /// Whether the features are the columns exactly as given.
    pub fn is_raw(&self) -> bool {
        self.students.constant().is_none()
    }

    /// The students' columns that are compared with the colleges'.
    pub fn compared_columns(&self) -> impl Iterator<Item = &String> {
        let PairRules { matched, required, different, .. } = &self.pairs;
        matched.iter().chain(required).chain(different).map(|names| &names[0])
    }

    /// The students' columns that overlap with the colleges'.
    pub fn overlap_columns(&self) -> impl Iterator<Item = &String> {
        self.pairs.overlaps.iter().map(|rule| &rule.columns[0])
    }

    pub fn uses_student_column(&self, column: &str) -> bool {
        let features = self.students.columns.iter().map(|column| &column.name);
        let names = features.chain(self.pairs.location.iter().flatten());
        names
            .chain(self.compared_columns())
            .chain(self.overlap_columns())
            .any(|name| folded(name) == folded(column))
    }

    /// No table of pairs has a row for a new student.
    pub fn encode_profile(&self, profile: &Profile) -> Result<Encoded> {
        let given = self.students.columns.iter().map(|column| Column {
            name: column.name.clone(),
            values: Values::categories([profile.get(&column.name)]),
        });
        let (columns, problems) = self.students.conform(given.collect(), 1);
        if !problems.is_empty() {
            return Err(Error::input(format!("profile {}", problems.join("; "))));
        }
        let location = self.pairs.location.iter().flatten().enumerate().map(|(axis, name)| {
            let (text, unit) = (profile.get(name).unwrap_or("NaN"), AXES[axis].0);
            let degrees = lone_number(text).filter(|&degrees| is_in_range(axis, degrees));
            let problem =
                || format!("profile column `{name}`: `{text}` is not a {unit} in degrees");
            degrees.map(|degrees| vec![degrees]).ok_or_else(|| Error::input(problem()))
        });
        let location = location.collect::<Result<Vec<_>>>()?;
        let keys = self.compared_columns().map(|x| vec![match_key(profile.get(x).unwrap_or(""))]);
        let mut student = Encoded::from(self.students.encode_columns(&columns, &[0], |_| ""));
        let cells = self.overlap_columns().map(|x| vec![profile.get(x).unwrap_or("")]);
        student.shared = encode_terms(&self.pairs.overlaps, &Vec::from_iter(cells));
        Ok(student.with_pair_columns(&location, &Vec::from_iter(keys), &[0]))
    }
}
