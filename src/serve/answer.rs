//! From a request to its answer.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use ndarray::Array2;
use serde_json::{Value, json};

use super::request::{JsonObject, Question, parse, text};
use super::{latest::RunSource, served_run::ServedRun};
use crate::cohort::Choice;
use crate::error::{Error, Result, bail};
use crate::features::{Encoded, PairColumns, Profile, lone_number};
use crate::index::CollegeIndex;
use crate::input::folded;
use crate::kernels::{ABSENT, top_k};

/// An error may quote the line, and is cut to this many characters.
const MAX_ERROR_LENGTH: usize = 1000;
/// So many of the requests' columns are checked, each once.
const MAX_CHECKED: usize = 200;

pub struct Server {
    source: RunSource,
    top_k: usize,
    /// The warnings of the line that is being answered.
    warnings: RefCell<Vec<String>>,
    /// The warnings that have been given, and the columns that have been checked, under this run.
    warned: RefCell<BTreeSet<String>>,
    checked: RefCell<BTreeSet<String>>,
}

/// Finds colleges by id, and notes those that the run does not know.
struct CollegeFinder<'a> {
    run: &'a ServedRun,
    unknown: Vec<Value>,
}

impl CollegeFinder<'_> {
    fn find(&mut self, id: &Value) -> Option<CollegeIndex> {
        let found = self.run.model.colleges.ids.find(&text(id));
        self.unknown.extend(found.is_none().then(|| id.clone()));
        found
    }

    fn find_all(&mut self, ids: &Option<Vec<Value>>) -> Vec<CollegeIndex> {
        let mut seen = foldhash::HashSet::default();
        ids.iter().flatten().filter_map(|id| self.find(id)).filter(|&x| seen.insert(x)).collect()
    }
}

impl Server {
    /// `top_k` serves a request that names no count.
    pub fn new(source: RunSource, top_k: usize) -> Self {
        let (warnings, warned, checked) = Default::default();
        Self { source, top_k, warnings, warned, checked }
    }

    /// A line of JSON, even for a `line` that could not be read, and any new warnings.
    pub fn answer(&mut self, line: Result<&[u8]>) -> (String, Vec<String>) {
        let before = self.source.run.address.clone();
        if let Err(cause) = self.source.refresh() {
            self.warn_once(format!(
                "the published run cannot be taken up, so the one before goes on: {cause}"
            ));
        } else if before != self.source.run.address {
            (self.warned, self.checked) = Default::default();
        }
        let (id, question) = line.map_or_else(|cause| (None, Err(cause)), parse);
        let body =
            question.and_then(|question| self.recommend(&question)).unwrap_or_else(|error| {
                format!(r#""error":{}"#, json!(format!("{:.MAX_ERROR_LENGTH$}", error.to_string())))
            });
        let id = id.map_or(String::new(), |id| format!(r#","id":{id}"#));
        (
            format!(r#"{{{body},"run_id":{}{id}}}"#, json!(self.source.run.run_id)),
            self.warnings.take(),
        )
    }

    fn warn_once(&self, warning: String) {
        if self.warned.borrow_mut().insert(warning.clone()) {
            self.warnings.borrow_mut().push(warning);
        }
    }

    /// Warns of a column that is not used. `place` is the part of the request that has it.
    fn check_column(&self, place: &str, column: &str, is_used: impl FnOnce() -> bool) {
        let (shown, mut checked) =
            (format!("{place} {:?}", format!("{column:.100}")), self.checked.borrow_mut());
        if checked.len() < MAX_CHECKED && checked.insert(shown.clone()) && !is_used() {
            self.warn_once(format!("the model does not use {shown}"));
        }
    }

    fn profile(&self, columns: &Option<JsonObject>) -> Profile {
        let (ServedRun { model, mutual, spellings, .. }, mut profile) =
            (&self.source.run, Profile::new());
        for (column, value) in columns.iter().flatten().filter(|x| !x.1.is_null()) {
            let is_used = || {
                model.encoders().of_students().uses(column)
                    || mutual.iter().any(|x| x.1.uses(column))
            };
            self.check_column("the profile's", column, is_used);
            // A number in JSON has one spelling, so only text is read as the table's was.
            let plain =
                value.as_str().and_then(|text| spellings.get(&folded(column))?.plain(text.trim()));
            profile = profile.with(column, plain.unwrap_or_else(|| text(value)));
        }
        profile
    }

    /// Gives `student` these rows of the table of pair features, in place of any for the same colleges.
    fn set_pairs(
        &self,
        student: &mut Encoded,
        given: BTreeMap<CollegeIndex, &JsonObject>,
    ) -> Result<()> {
        let rules = &self.source.run.model.encoders().pairs;
        let names = || rules.table.iter().flatten().map(|rule| &rule.0);
        for column in given.values().flat_map(|row| row.keys()) {
            self.check_column("the pairs'", column, || {
                names().any(|x| folded(x) == folded(column))
            });
        }
        if rules.table.is_none() {
            return Ok(());
        }
        let number = |row: &JsonObject, name: &String| {
            let cell = row.iter().find(|x| folded(x.0) == folded(name) && !x.1.is_null());
            let cell = cell.map_or("NaN".to_owned(), |cell| text(cell.1));
            lone_number(cell.trim()).ok_or_else(|| {
                Error::input(format!("`pairs` column `{name}`: `{cell:.40}` is not a number"))
            })
        };
        let column = |name: &String| {
            Ok((name.clone(), given.values().map(|row| number(row, name)).collect::<Result<_>>()?))
        };
        let rows = [given.keys().copied().zip(0..)].into_iter().collect();
        rules.replace_rows(
            student,
            &PairColumns { rows, columns: names().map(column).collect::<Result<_>>()? },
        );
        Ok(())
    }

    /// The student's score for every college.
    fn scores(&self, question: &Question, finder: &mut CollegeFinder) -> Result<Vec<f32>> {
        let (run, id) = (&self.source.run, question.student_id.as_ref().map(text));
        if id.is_some() && question.profile.is_some() {
            bail!("`student_id` stands in place of `profile`; give one of them");
        }
        let (model, profile) = (&run.model, self.profile(&question.profile));
        let mut student = id
            .as_ref()
            .map_or_else(|| model.encoders().encode_profile(&profile), |id| run.student(id))?;
        if let Some(pairs) = &question.pairs {
            let known = pairs.iter().filter_map(|(id, row)| Some((finder.find(&json!(id))?, row)));
            self.set_pairs(&mut student, known.collect())?;
        } else if id.is_none() && model.encoders().pairs.table.is_some() {
            self.warn_once(
                "the model was trained with the pair features of `features.table`, and ranks worse \
                 without them; give them in `pairs`, or ask by `student_id`".to_owned(),
            );
        }
        let (own, chosen) = (model.score_all(&student)?, finder.find_all(&question.choices));
        let own = own.as_slice().expect("one row");
        let Some((equilibrium, other)) = &run.mutual else {
            let choices =
                chosen.into_iter().zip(0..).map(|(college, place)| Choice { college, place });
            return Ok(model.personal.complete(own, &Vec::from_iter(choices)));
        };
        let theirs = match id.and_then(|id| other.students().find::<u32>(&id)) {
            Some(at) => {
                let mut row = Array2::zeros((1, own.len()));
                other.of_known(&[at as usize], row.view_mut());
                row.into_iter().collect()
            }
            None => {
                if other.model().is_none_or(|model| model.encoders().pairs.table.is_some()) {
                    self.warn_once("the other side needs a table that has no row for a new student, and ranks them worse without it".to_owned());
                }
                other.of_new(&profile)?
            }
        };
        let mut scores = Vec::new();
        equilibrium.scores([own, &theirs], &mut scores, &mut Vec::new());
        chosen.into_iter().for_each(|college| scores[college] = ABSENT);
        Ok(scores)
    }

    /// The answer's own keys, as JSON.
    fn recommend(&self, question: &Question) -> Result<String> {
        let mut finder = CollegeFinder { run: &self.source.run, unknown: Vec::new() };
        let mut scores = self.scores(question, &mut finder)?;
        if question.only.is_some() {
            let all =
                std::mem::replace(&mut scores, vec![ABSENT; finder.run.model.colleges.set.len()]);
            finder
                .find_all(&question.only)
                .into_iter()
                .for_each(|college| scores[college] = all[college]);
        }
        finder.find_all(&question.exclude).into_iter().for_each(|college| scores[college] = ABSENT);
        let (ids, mut best) = (&finder.run.model.colleges.ids, Vec::<(CollegeIndex, f32)>::new());
        top_k(&scores, question.top_k.map_or(self.top_k, usize::from).min(scores.len()), &mut best);
        let entries = best.into_iter().map(|(college, score)| {
            // A number is written from its own digits, which no float rounds.
            let id = if ids.is_numeric() {
                ids.texts[college].clone()
            } else {
                json!(ids.texts[college]).to_string()
            };
            format!(r#"{{"college_id":{id},"score":{score:?}}}"#)
        });
        let mut seen = foldhash::HashSet::default();
        finder.unknown.retain(|id| seen.insert(text(id)));
        let skipped = if finder.unknown.is_empty() {
            String::new()
        } else {
            format!(r#","skipped":{}"#, json!(finder.unknown))
        };
        Ok(format!(r#""recommendations":[{}]{skipped}"#, Vec::from_iter(entries).join(",")))
    }
}
