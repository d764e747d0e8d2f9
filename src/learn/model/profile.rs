//! One student whom a program describes: their features, their rows of pairs and their choices.

use std::collections::BTreeMap;

use super::trained::RankingModel;
use crate::cohort::Choice;
use crate::cohort::EVENT_TIME;
use crate::error::{Error, Result, bail};
use crate::features::{
    Encoded, EventDetails, KnownKeys, PairColumns, PairRows, Profile, lone_number,
};
use crate::history::{DAY, LogEvent, TimeScale};
use crate::{index::CollegeIndex, input::text::Spelling, kernels::ABSENT, ragged::Ragged};

/// A request's event that is later than this after the run is taken for a slip, at which every
/// college might have closed.
const LATEST_EVENT: f64 = 730.0 * DAY;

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
        self.add_choices(&mut student, profile)?;
        Ok((student, warnings))
    }

    /// One of the model's own students, after what a profile says of them, and any warnings.
    pub fn encode_known(
        &self,
        student: Encoded,
        profile: &Profile,
    ) -> Result<(Encoded, Vec<String>)> {
        let keys =
            if profile.cells.names().next().is_some() { self.college_keys() } else { Vec::new() };
        let (mut student, warnings) =
            self.encoders().of_students().encode_changed(student, &profile.cells, &keys)?;
        profile.pairs.iter().try_for_each(|rows| self.set_pairs(&mut student, rows))?;
        self.add_choices(&mut student, profile)?;
        Ok((student, warnings))
    }

    /// Adds a profile's choices to the history of one `student`, if this is the model of a log.
    fn add_choices(&self, student: &mut Encoded, profile: &Profile) -> Result<()> {
        let Some((log, snapshot)) = self.log().zip(self.colleges.set.snapshot.as_ref()) else {
            if profile.details.iter().any(|x| x.time.is_some() || x.kind.is_some()) {
                bail!(
                    "the model was not trained on a log, so a choice has no time or kind; give its id alone"
                );
            }
            return Ok(());
        };
        let spelling: Spelling = self.rules.spellings.get(EVENT_TIME).copied().unwrap_or_default();
        let (mut events, mut last) = (Vec::new(), snapshot.tables.time);
        for (at, id) in profile.choices.iter().enumerate() {
            let EventDetails { time, kind } = profile.details.get(at).cloned().unwrap_or_default();
            let time = time.map(|text| log.scale.read(&text, spelling)).transpose();
            let time =
                time.map_err(|problem| Error::input(format!("the time of a choice {problem}")))?;
            if let Some(time) = time.filter(|&x| {
                log.scale == TimeScale::Dates
                    && x > snapshot.tables.time + LATEST_EVENT.max(log.horizon)
            }) {
                let [time, run] = [time, snapshot.tables.time].map(|x| log.scale.spell(x));
                bail!(
                    "the time of a choice, {time}, is years after that of the run, {run}; check it"
                );
            }
            let level = match kind.map(|kind| (log.level_of(&kind), kind)) {
                None => snapshot.tables.typical.level,
                Some((Some(level), _)) => level,
                Some(_) if log.levels.is_empty() => {
                    bail!("the model's log has no kinds of event; leave out `kind`")
                }
                Some((_, kind)) => bail!(
                    "the kind `{kind:.40}` has no level; the model knows {}",
                    log.known_kinds()
                ),
            };
            // An event with no time follows the run, and every event before it in the request.
            let time = time.unwrap_or(last.next_up());
            last = last.max(time);
            events.push(LogEvent { time, college: self.find_college(id)?, level });
        }
        self.add_events(student, &[events].into_iter().collect());
        Ok(())
    }

    /// Adds `events` to the histories of a log's `students`, who may have none yet. An event that is
    /// in a history already is not added again.
    pub fn add_events(&self, students: &mut Encoded, events: &Ragged<LogEvent>) {
        let key = |event: &LogEvent| (event.time.to_bits(), event.college, event.level.to_bits());
        let merged = events.iter().enumerate().map(|(student, new)| {
            let known = if students.events.is_empty() { &[] } else { &students.events[student] };
            let keys = foldhash::HashSet::from_iter(known.iter().map(key));
            let mut all = Vec::from_iter(
                known.iter().chain(new.iter().filter(|x| !keys.contains(&key(x)))).copied(),
            );
            all.sort_by(|a, b| a.time.total_cmp(&b.time));
            all
        });
        let time = self.colleges.set.snapshot.as_ref().expect("it is a log's model").tables.time;
        students.set_events(merged.collect(), time);
    }

    /// Gives `student` these rows of `features.table`, in place of any for the same colleges.
    fn set_pairs(&self, student: &mut Encoded, rows: &PairRows) -> Result<()> {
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
        // The choices of a log are in the student's history, and so in the scores already.
        let chosen = if self.log().is_some() { &[] } else { chosen };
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
