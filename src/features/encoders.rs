//! Everything that is fitted to turn a cohort into features.

use std::path::Path;

use arrow::array::ArrayRef;
use serde::{Deserialize, Serialize};

use super::encoded::Encoded;
use super::encoder::{Encoder, Side, check_raw};
use super::market::Market;
use super::pair_rules::PairRules;
use super::profile::Profile;
use crate::cohort::{Cohort, Column, Roles, folded};
use crate::error::{Error, Result};

#[derive(Clone, Serialize, Deserialize)]
pub struct Encoders {
    pub students: Encoder,
    pub colleges: Encoder,
    pub pairs: PairRules,
}

impl Encoders {
    /// Sees every college, and of the students only those who train.
    pub fn fit(
        cohort: &Cohort,
        roles: Roles,
        raw: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let (teachers, colleges) = (cohort.sample(), cohort.distinct_colleges());
        if teachers.is_empty() {
            return Err(Error::input(
                "no training student has a list, so there is nothing to learn from; \
                 check [split] and the preferences table",
            ));
        }
        if raw {
            check_raw(
                &cohort.colleges,
                &cohort.college_columns,
                cohort.colleges.rows.iter().map(|&row| (row as usize, row)),
            )?;
        }
        let (sample, teachers) =
            (cohort.student_columns(None)?, Vec::from_iter(0..teachers.len() as u32));
        Ok(Self {
            students: Encoder::fit(
                Side::Students,
                (&cohort.students, &sample),
                &teachers,
                raw,
                warnings,
            )?,
            colleges: Encoder::fit(
                Side::Colleges,
                (&cohort.colleges, &cohort.college_columns),
                &colleges,
                raw,
                warnings,
            )?,
            pairs: PairRules::fit(cohort, roles, warnings),
        })
    }

    /// With no features: only locations, and what opens a college.
    pub fn blank(cohort: &Cohort, roles: Roles) -> Self {
        let pairs = PairRules::fit(cohort, roles, &mut Vec::new());
        Self { students: Encoder::default(), colleges: Encoder::default(), pairs }
    }

    /// Takes a stored model's encoders over to another cohort, whose colleges' columns are made to fit.
    pub fn adopt(mut self, cohort: &mut Cohort, roles: Roles) -> Result<Self> {
        let height = cohort.colleges.rows.last().map_or(0, |&row| row as usize + 1);
        cohort.college_columns = self.colleges.conform_all(
            &cohort.colleges,
            std::mem::take(&mut cohort.college_columns),
            height,
        )?;
        self.pairs.adopt(cohort, roles)?;
        Ok(self)
    }

    /// `columns` hold just `rows`, in their order.
    pub fn encode_students(&self, cohort: &Cohort, rows: &[u32], columns: &[Column]) -> Encoded {
        let mut students = self
            .students
            .encode_columns(columns, &Vec::from_iter(0..rows.len() as u32), |_| "")
            .into();
        PairRules::add_traits(&mut students, &cohort.students, rows);
        self.pairs.add_tables(&mut students, cohort, rows);
        students
    }

    pub fn encode_market(&self, cohort: &Cohort, rows: &[u32]) -> Market {
        let mut colleges = self
            .colleges
            .encode_columns(&cohort.college_columns, rows, |row| cohort.colleges.ids.key(row))
            .into();
        PairRules::add_traits(&mut colleges, &cohort.colleges, rows);
        Market::new(colleges, self.pairs.clone())
    }

    pub fn reads_of_profile(&self, column: &str) -> bool {
        let PairRules { location, matched, required, .. } = &self.pairs;
        let compared = matched.iter().chain(required).map(|names| &names[0]);
        let features = self.students.columns.iter().map(|column| &column.name);
        let mut names = features.chain(location.iter().flatten()).chain(compared);
        names.any(|name| folded(name) == folded(column))
    }

    pub fn encode_profile(&self, profile: &Profile) -> Result<Encoded> {
        let mut student = self.students.encode_profile(profile)?.into();
        self.pairs.add_profile(&mut student, profile)?;
        Ok(student)
    }

    /// A file of encoded students, and their ids.
    pub fn read_students(&self, path: &Path) -> Result<(ArrayRef, Encoded)> {
        Encoded::read(path, self.students.hot_width())
    }

    /// A file of encoded colleges, and their ids.
    pub fn read_market(&self, path: &Path) -> Result<(ArrayRef, Market)> {
        let (ids, colleges) = Encoded::read(path, self.colleges.hot_width())?;
        Ok((ids, Market::new(colleges, self.pairs.clone())))
    }
}
