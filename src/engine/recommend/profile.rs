//! Ranks the colleges for one student, by their own wishes or by both sides'.

use super::both_sides::BothSides;
use super::scored::{Scored, log_chances};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::features::{Encoded, NewTerms, Profile};
use crate::trained::{KnownStudents, Model, OwnStudents};
use crate::{kernels::ABSENT, market::lot_key, model::keep_only, monitor::Monitor};

pub struct Recommender<'a> {
    pub(super) model: &'a Model,
    /// The terms that colleges have brought since the run, if it is being served.
    pub(super) terms: Option<&'a NewTerms>,
    pub(super) mutual: Option<&'a BothSides>,
    pub(super) monitor: &'a Monitor,
}

impl<'a> Recommender<'a> {
    pub fn new(model: &'a Model, monitor: &'a Monitor) -> Self {
        Self { model, terms: None, mutual: None, monitor }
    }

    /// The run's own students. The cause of a failure names the server's files, so it is only warned of.
    pub(super) fn known(&self) -> Result<&'a KnownStudents> {
        const NEED: &str = "the run's own students need a whole run that has not been removed";
        if matches!(self.model.own_students, OwnStudents::Saved) {
            bail!("{NEED}, and a saved model keeps no students");
        }
        self.model.known_students().map_err(|cause| {
            self.monitor.warn(format!("the run's students cannot be read: {cause}"));
            let problem = format!("{NEED}, which --follow sees to; they cannot be read now");
            Error::new(ErrorKind::Machine, problem)
        })
    }

    /// The student, their stored choosiness, and their id as the run spells it.
    fn encode(
        &self,
        id: Option<&str>,
        profile: &Profile,
    ) -> Result<(Encoded, f32, Option<&'a str>)> {
        let warned = |(student, warnings): (Encoded, Vec<String>)| {
            warnings.into_iter().for_each(|x| self.monitor.warn(format!("profile {x}")));
            student
        };
        let Some(id) = id else {
            return Ok((warned(self.model.ranking.encode_profile(profile)?), 0.0, None));
        };
        let known = self.known()?;
        let Some(position) = known.find(id) else {
            bail!("the run has no student `{id:.100}`; check the id, or give a `profile` alone");
        };
        let (shard, row) = known.at(position);
        let stored = shard.select(&[row]);
        let stored = self.terms.map_or(stored.clone(), |terms| terms.apply(&stored).into_owned());
        let student = warned(self.model.ranking.encode_known(stored, profile)?);
        Ok((student, known.choosiness[position], Some(&known.ids.texts[position])))
    }

    /// The score of every college for the model's own student `id`, as far as the profile leaves them
    /// unchanged, or else for the profile alone.
    pub fn scores(&self, id: Option<&str>, profile: &Profile) -> Result<Scored> {
        let ((student, choosiness, id), model) = (self.encode(id, profile)?, &self.model.ranking);
        let (scores, chosen) = (model.score_all(&student)?, model.find_colleges(&profile.choices)?);
        let scores = scores.into_raw_vec_and_offset().0;
        let log_chances = log_chances(model, (&student, 0), choosiness, &scores);
        let mut scored = Scored { scores, log_chances };
        match self.mutual {
            None => scored.scores = model.after_choices(&scored.scores, &chosen),
            Some(sides) => {
                // A newcomer who gives their id gets the lots that the next run will give them.
                let name = id.or(profile.cells.get(&self.model.setup.config.students.id));
                let key = name.map_or_else(|| profile.cells.digest(), lot_key);
                scored = sides.scores((id, key), profile, scored, self.monitor)?;
                chosen.into_iter().for_each(|college| scored.scores[college] = ABSENT);
            }
        }
        if let Some(open) = &profile.only {
            keep_only(&mut scored.scores, &model.find_colleges(open)?);
        }
        Ok(scored)
    }
}
