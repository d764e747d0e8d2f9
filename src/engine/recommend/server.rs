//! Answers a line of JSON that asks for recommendations.

use std::collections::BTreeSet;
use std::path::Path;

use serde::Serialize;
use serde_json::value::{RawValue, Value, to_raw_value};

use super::follow::{RunSource, ServedRun};
use super::profile::Recommender;
use super::request::{Question, parse, text};
use crate::{error::Result, error::bail, input::folded, kernels::ABSENT, monitor::Monitor};

/// An error may quote the line, and is cut to this many characters.
const MAX_ERROR_LENGTH: usize = 1000;
/// The limit on warnings, which are remembered: each new value in a request could add one.
const MAX_WARNINGS: usize = 200;

#[derive(Serialize)]
struct RankedCollege {
    college_id: Box<RawValue>,
    score: f32,
}

#[derive(Default, Serialize)]
struct Answer<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    recommendations: Option<Vec<RankedCollege>>,
    /// The college ids in the request that the model does not know.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    skipped: Vec<Value>,
    run_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<Value>,
}

pub struct Server {
    source: RunSource,
    top_k: usize,
    /// The warnings that have been given under this run, none of which is repeated.
    warned: BTreeSet<String>,
}

impl Server {
    /// `top_k` serves a request that names no count.
    pub fn open(run: &Path, top_k: usize, is_mutual: bool, follows: bool) -> Result<Self> {
        let source = RunSource::open(run, is_mutual, follows)?;
        Ok(Self { source, top_k, warned: BTreeSet::new() })
    }

    /// The folder or the URL of the run that answers.
    pub fn address(&self) -> &Path {
        &self.source.run.address
    }

    /// Returns the answer as JSON, even to a `line` that could not be read, and any new warnings.
    pub fn answer(&mut self, line: Result<&[u8]>) -> (String, Vec<String>) {
        let (before, mut new) = (self.source.run.address.clone(), Vec::new());
        if let Err(cause) = self.source.refresh() {
            let warning =
                format!("the published run cannot be taken up, so the one before goes on: {cause}");
            new.extend(self.warned.insert(warning.clone()).then_some(warning));
        } else if before != self.source.run.address {
            self.warned.clear();
        }
        let (id, question) = line.map_or_else(|cause| (None, Err(cause)), parse);
        let (answer, warnings) = Monitor::new().with_warnings(|x| self.recommend(&question?, x));
        let answer = answer.unwrap_or_else(|error| Answer {
            error: Some(format!("{:.MAX_ERROR_LENGTH$}", error.to_string())),
            ..Answer::default()
        });
        let answer = Answer { id, run_id: self.source.run.run_id.as_deref(), ..answer };
        let is_new = |x: &String| self.warned.len() < MAX_WARNINGS && self.warned.insert(x.clone());
        new.extend(warnings.iter().map(ToString::to_string).filter(is_new));
        (serde_json::to_string(&answer).expect("plain data"), new)
    }

    /// Warns of the line's columns that no model reads.
    fn check_columns(&self, question: &Question, monitor: &Monitor) {
        let ServedRun { model, mutual, .. } = &self.source.run;
        let (encoders, warn) = (model.ranking.encoders(), |place: &str, column: &String| {
            monitor.warn(format!("the model does not use {place} {:?}", format!("{column:.100}")))
        });
        let is_used =
            |x: &&String| encoders.of_students().uses(x) || mutual.iter().any(|y| y.other.uses(x));
        let given = question.profile.iter().flatten().filter(|x| !x.1.is_null()).map(|x| x.0);
        given.filter(|x| !is_used(x)).take(MAX_WARNINGS).for_each(|x| warn("the profile's", x));
        let is_used =
            |x: &&String| encoders.pairs.table.iter().flatten().any(|y| folded(&y.0) == folded(x));
        let given = question.pairs.iter().flatten().flat_map(|row| row.1.keys());
        given.filter(|x| !is_used(x)).take(MAX_WARNINGS).for_each(|x| warn("the pairs'", x));
    }

    fn recommend(&self, question: &Question, monitor: &Monitor) -> Result<Answer<'static>> {
        if question.student_id.is_some() && question.profile.is_some() {
            bail!("`student_id` stands in place of `profile`; give one of them");
        }
        self.check_columns(question, monitor);
        let ServedRun { model, mutual, spellings, .. } = &self.source.run;
        let ids = &model.ranking.colleges.ids;
        let (mut skipped, mut seen) = (Vec::new(), BTreeSet::new());
        let mut find = |id: &Value| {
            let found = ids.find::<u32>(&text(id));
            skipped.extend((found.is_none() && seen.insert(text(id))).then(|| id.clone()));
            found
        };
        let profile = question.student(spellings, |id| find(id).is_some())?;
        let recommender = Recommender { model, mutual: mutual.as_ref(), monitor };
        let mut scores =
            recommender.scores(question.student_id.as_ref().map(text).as_deref(), &profile)?;
        for at in question.exclude.iter().flatten().filter_map(find) {
            scores[at as usize] = ABSENT;
        }
        let best = model.ranking.best(scores, question.top_k.map_or(self.top_k, usize::from));
        let ranked = best.into_iter().map(|(college, score)| {
            // A number is written from its own digits, which no float rounds.
            let id = &ids.texts[college];
            let id =
                if ids.is_numeric() { RawValue::from_string(id.clone()) } else { to_raw_value(id) };
            RankedCollege { college_id: id.expect("a number or a text"), score }
        });
        Ok(Answer { recommendations: Some(ranked.collect()), skipped, ..Answer::default() })
    }
}
