//! From a request to its answer.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::path::Path;

use ndarray::Array2;
use serde_json::{Value, json};

use super::request::{Question, parse, text};
use super::{latest::RunSource, served_run::ServedRun};
use crate::error::{Result, bail};
use crate::index::CollegeIndex;
use crate::kernels::{ABSENT, top_k};
use crate::{features::Profile, input::folded, model::keep_only};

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

    /// The folder or the URL of the run that answers.
    pub fn address(&self) -> &Path {
        &self.source.run.address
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

    /// Warns of the line's columns that no model reads.
    fn check_columns(&self, question: &Question) {
        let ServedRun { model, mutual, .. } = &self.source.run;
        for (column, _) in question.profile.iter().flatten().filter(|x| !x.1.is_null()) {
            self.check_column("the profile's", column, || {
                model.encoders().of_students().uses(column)
                    || mutual.iter().any(|x| x.1.uses(column))
            });
        }
        for column in question.pairs.iter().flatten().flat_map(|row| row.1.keys()) {
            self.check_column("the pairs'", column, || {
                let mut rules = model.encoders().pairs.table.iter().flatten();
                rules.any(|rule| folded(&rule.0) == folded(column))
            });
        }
    }

    /// The score of every college for the run's student `id`, or else for the profile.
    fn scores(&self, id: Option<String>, profile: &Profile) -> Result<Vec<f32>> {
        let (run, model) = (&self.source.run, &self.source.run.model);
        let student = match &id {
            Some(id) => {
                let mut student = run.student(id)?;
                profile.pairs.iter().try_for_each(|rows| model.set_pairs(&mut student, rows))?;
                student
            }
            None => {
                let (student, warnings) = model.encode_profile(profile)?;
                // Each new value would be another warning to remember.
                if self.warned.borrow().len() < MAX_CHECKED {
                    warnings.into_iter().for_each(|x| self.warn_once(format!("profile {x}")));
                }
                student
            }
        };
        let (own, chosen) = (model.score_all(&student)?, model.find_colleges(&profile.choices)?);
        let own = own.as_slice().expect("one row");
        let Some((equilibrium, other)) = &run.mutual else {
            return Ok(model.after_choices(own, &chosen));
        };
        let theirs = match id.and_then(|id| other.students().find::<u32>(&id)) {
            Some(at) => {
                let mut row = Array2::zeros((1, own.len()));
                other.of_known(&[at as usize], row.view_mut());
                row.into_iter().collect()
            }
            None => {
                let has_table = other.model().is_some_and(|x| x.rules.has_eligibility_table);
                if has_table && profile.only.is_none() {
                    bail!(
                        "the other side's `eligibility.table` has no row for a profile; give the open \
                         colleges in `only`"
                    );
                }
                if other.model().is_none_or(|model| model.encoders().pairs.table.is_some()) {
                    self.warn_once("the other side needs a table that has no row for a new student, and ranks them worse without it".to_owned());
                }
                other.of_new(profile)?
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
        if question.student_id.is_some() && question.profile.is_some() {
            bail!("`student_id` stands in place of `profile`; give one of them");
        }
        self.check_columns(question);
        let ServedRun { model, spellings, .. } = &self.source.run;
        let profile = question.student(spellings, |id| finder.find(id).is_some());
        let mut scores = self.scores(question.student_id.as_ref().map(text), &profile)?;
        if let Some(open) = &profile.only {
            keep_only(&mut scores, &model.find_colleges(open)?);
        }
        model.rules.drop_full_colleges(&mut scores);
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
