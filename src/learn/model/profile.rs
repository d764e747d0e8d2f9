//! One student whom a program describes: their features, their rows of pairs and their choices.

use std::collections::BTreeMap;

use super::trained::RankingModel;
use crate::cohort::Choice;
use crate::error::{Error, Result, bail};
use crate::features::{Encoded, KnownKeys, PairColumns, PairRows, Profile, lone_number};
use crate::{index::CollegeIndex, kernels::ABSENT};

impl RankingModel {
    /// The colleges' keys in each compared column.
    pub fn college_keys(&self) -> Vec<KnownKeys> {
        KnownKeys::of_members(&[&self.colleges.set.encoded])
    }

    /// A profile's features, and any warnings. Refuses a profile that lacks what the model's tables
    /// would have said of the student.
    pub fn encode_profile(&self, profile: &Profile) -> Result<(Encoded, Vec<String>)> {
        if self.rules.has_eligibility_table && profile.only.is_none() {
            bail!(
                "the model's `eligibility.table` has no row for a profile; give the open colleges in `only`"
            );
        }
        if self.encoders().pairs.table.is_some() && profile.pairs.is_none() {
            bail!(
                "the model's `features.table` has no row for a profile; give the student's rows in \
                 `pairs`, which may be empty"
            );
        }
        let (mut student, warnings) =
            self.encoders().of_students().encode(profile, &self.college_keys())?;
        profile.pairs.iter().try_for_each(|rows| self.set_pairs(&mut student, rows))?;
        Ok((student, warnings))
    }

    /// Gives `student` these rows of `features.table`, in place of any for the same colleges.
    pub fn set_pairs(&self, student: &mut Encoded, rows: &PairRows) -> Result<()> {
        let rules = &self.encoders().pairs;
        let Some(table) = &rules.table else { return Ok(()) };
        let (names, mut given) = (|| table.iter().map(|rule| &rule.0), BTreeMap::new());
        for (id, cells) in rows {
            cells.check_spelling("a row of `pairs`", names())?;
            given.insert(self.find_college(id)?, cells);
        }
        let column = |name: &String| {
            let numbers = given.values().map(|cells| {
                let cell = cells.get(name).unwrap_or("NaN");
                let problem = || format!("`pairs` column `{name}`: `{cell:.40}` is not a number");
                lone_number(cell).ok_or_else(|| Error::input(problem()))
            });
            Ok((name.clone(), numbers.collect::<Result<_>>()?))
        };
        let rows = [given.keys().copied().zip(0..)].into_iter().collect();
        let columns = names().map(column).collect::<Result<_>>()?;
        rules.replace_rows(student, &PairColumns { rows, columns });
        Ok(())
    }

    fn find_college(&self, id: &str) -> Result<CollegeIndex> {
        let problem = || format!("`{id:.100}` is not one of the model's colleges");
        self.colleges.ids.find(id).ok_or_else(|| Error::input(problem()))
    }

    pub fn find_colleges(&self, ids: &[String]) -> Result<Vec<CollegeIndex>> {
        ids.iter().map(|id| self.find_college(id)).collect()
    }

    /// A student's scores after the colleges that they have `chosen`, best first.
    pub fn after_choices(&self, scores: &[f32], chosen: &[CollegeIndex]) -> Vec<f32> {
        let mut seen = foldhash::HashSet::default();
        let distinct = chosen.iter().filter(|&&college| seen.insert(college));
        let choices = distinct.zip(0..).map(|(&college, place)| Choice {
            college,
            place: if self.rules.are_lists_ties { 0 } else { place },
        });
        self.personal.complete(scores, &Vec::from_iter(choices))
    }
}

/// Closes every college but the `open` ones.
pub fn keep_only(scores: &mut Vec<f32>, open: &[CollegeIndex]) {
    let count = scores.len();
    let all = std::mem::replace(scores, vec![ABSENT; count]);
    open.iter().for_each(|&college| scores[college] = all[college]);
}
