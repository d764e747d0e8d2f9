//! The three things that a request can ask: colleges for a student, students for a college, and the
//! colleges like one.

use std::collections::BTreeSet;

use serde_json::Value;

use super::answer::{Answer, Recommended, json_id};
use super::request::{Question, text};
use super::{live::LiveMarket, scored::Scored};
use crate::error::{Result, bail};
use crate::features::Profile;
use crate::input::{IdIndex, folded};
use crate::kernels::{ABSENT, top_k};
use crate::{index::CollegeIndex, model::keep_only, monitor::Monitor};

/// Each unused column of a request adds a warning, up to this many.
const MAX_UNUSED: usize = 200;

/// Finds a request's ids, and remembers those that are unknown.
struct Finder<'a> {
    ids: &'a IdIndex,
    skipped: Vec<Value>,
    seen: BTreeSet<String>,
}

impl<'a> Finder<'a> {
    fn new(ids: &'a IdIndex) -> Self {
        Self { ids, skipped: Vec::new(), seen: BTreeSet::new() }
    }

    fn find(&mut self, id: &Value) -> Option<CollegeIndex> {
        let found = self.ids.find(&text(id));
        self.skipped.extend((found.is_none() && self.seen.insert(text(id))).then(|| id.clone()));
        found
    }

    fn narrow(&mut self, question: &Question, scores: &mut Vec<f32>) {
        if let Some(only) = &question.only {
            keep_only(scores, &Vec::from_iter(only.iter().filter_map(|id| self.find(id))));
        }
        question
            .exclude
            .iter()
            .flatten()
            .filter_map(|id| self.find(id))
            .for_each(|at| scores[at] = ABSENT);
    }
}

impl LiveMarket {
    /// `count` serves a question that names none.
    pub(super) fn answer(
        &self,
        question: &Question,
        count: usize,
        monitor: &Monitor,
    ) -> Result<Answer> {
        let (model, count) = (&self.model.ranking, question.top_k.map_or(count, usize::from));
        let college = |id: &Value| match model.colleges.ids.find::<CollegeIndex>(&text(id)) {
            Some(college) => Ok(college),
            None => bail!(
                "there is no college `{:.100}`; check the id, or give its row in `colleges`",
                text(id)
            ),
        };
        let mut finder = Finder::new(&model.colleges.ids);
        let mut scored = match (&question.college_id, &question.similar_to, question.has_student())
        {
            (Some(id), None, false) => {
                return self.best_students(question, college(id)?, count, monitor);
            }
            (None, Some(id), false) => {
                Scored { scores: model.likeness(college(id)?), log_chances: None }
            }
            (None, None, false) if question.colleges.is_some() => {
                // A request that only changes colleges need not describe a student well enough.
                let nobody =
                    Scored { scores: vec![ABSENT; model.colleges.set.len()], log_chances: None };
                self.of_student(question, &mut finder, &Monitor::new()).unwrap_or(nobody)
            }
            (None, None, _) => self.of_student(question, &mut finder, monitor)?,
            _ => bail!(
                "a request is for a student, or has `college_id`, or has `similar_to`; ask for one of them"
            ),
        };
        finder.narrow(question, &mut scored.scores);
        self.drop_closed(&mut scored.scores);
        let best =
            scored.best(model, count).into_iter().map(|(college, score, chance)| Recommended {
                college_id: json_id(&model.colleges.ids, college.into()),
                student_id: None,
                score,
                chance,
            });
        Ok(Answer {
            recommendations: Some(best.collect()),
            skipped: finder.skipped,
            ..Answer::default()
        })
    }

    fn of_student(
        &self,
        question: &Question,
        finder: &mut Finder,
        monitor: &Monitor,
    ) -> Result<Scored> {
        self.check_columns(question, monitor);
        let profile = question.student(&self.run.spellings[0], |id| finder.find(id).is_some())?;
        self.recommender(monitor)
            .scores(question.student_id.as_ref().map(text).as_deref(), &profile)
    }

    /// Warns of the student's columns that no model reads.
    fn check_columns(&self, question: &Question, monitor: &Monitor) {
        let (encoders, warn) = (self.model.ranking.encoders(), |place: &str, column: &String| {
            monitor.warn(format!("the model does not use {place} {:?}", format!("{column:.100}")))
        });
        let is_used = |x: &&String| {
            encoders.of_students().uses(x)
                || folded(x) == folded(&self.model.setup.config.students.id)
                || self.run.mutual.iter().any(|y| y.other.uses(x))
        };
        let given = question.profile.iter().flatten().filter(|x| !x.1.is_null()).map(|x| x.0);
        given.filter(|x| !is_used(x)).take(MAX_UNUSED).for_each(|x| warn("the profile's", x));
        let is_used =
            |x: &&String| encoders.pairs.table.iter().flatten().any(|y| folded(&y.0) == folded(x));
        let given = question.pairs.iter().flatten().flat_map(|row| row.1.keys());
        given.filter(|x| !is_used(x)).take(MAX_UNUSED).for_each(|x| warn("the pairs'", x));
    }

    fn best_students(
        &self,
        question: &Question,
        college: CollegeIndex,
        count: usize,
        monitor: &Monitor,
    ) -> Result<Answer> {
        let (recommender, own) = (self.recommender(monitor), self.scores_of(college, monitor)?);
        let (known, mut open) = (recommender.known()?, vec![0.0; self.model.college_ids().len()]);
        self.drop_closed(&mut open);
        if open[college] == ABSENT {
            return Ok(Answer { recommendations: Some(Vec::new()), ..Answer::default() });
        }
        let Scored { mut scores, log_chances } = match &self.mutual {
            Some(sides) => sides.of_college((&self.model.ranking, known), college, own)?,
            None => Scored { scores: own, log_chances: None },
        };
        let (mut finder, mut best) = (Finder::new(&known.ids), Vec::<(CollegeIndex, f32)>::new());
        finder.narrow(question, &mut scores);
        top_k(&scores, count.min(scores.len()), &mut best);
        let chance = |student: usize| match &log_chances {
            Some(logs) => Ok(Some(logs[student])),
            None if self.mutual.is_some() || self.model.ranking.chance.is_none() => Ok(None),
            None => recommender
                .scores(Some(&known.ids.texts[student]), &Profile::new())
                .map(|scored| scored.log_chances.map(|logs| logs[college])),
        };
        let best = best.into_iter().map(|(student, score)| {
            let (student_id, chance) =
                (json_id(&known.ids, student.into()), chance(student.into())?);
            Ok(Recommended { college_id: None, student_id, score, chance: chance.map(f32::exp) })
        });
        Ok(Answer {
            recommendations: Some(best.collect::<Result<_>>()?),
            skipped: finder.skipped,
            ..Answer::default()
        })
    }
}
