//! What a run with `[mutual]` knows of the colleges' wishes, with any colleges that have come since.

use std::path::Path;
use std::sync::{Arc, OnceLock};

use super::scored::Scored;
use crate::error::{Result, bail};
use crate::features::{Encoded, KnownKeys, NamedCells, Profile};
use crate::format::{MUTUAL_STORED, StoredRun, read_equilibrium, read_factors, read_other_side};
use crate::market::{Equilibrium, OtherSide, StudentFactor, lot_key};
use crate::model::{RankingModel, TransposedScorer};
use crate::trained::{KnownStudents, Model, once};
use crate::{index::CollegeIndex, input::text::ColumnSpellings, kernels::ABSENT, monitor::Monitor};

/// What stays as the run has it.
pub(super) struct RunSides {
    pub equilibrium: Equilibrium,
    pub other: OtherSide,
    /// How the other side's model reads the students' columns.
    pub spellings: ColumnSpellings,
    factors: Vec<StudentFactor>,
    /// Where each of the run's students stands on the other side, once that is needed.
    positions: OnceLock<Vec<usize>>,
}

/// A college whose columns or room were given while serving.
pub(super) struct LiveChooser {
    /// The college as the other model's student, with its choosiness; `None` beside a table.
    student: Option<(Encoded, f32)>,
    offset: f32,
    level: f32,
}

/// Both sides' scores of the run's students with one college.
pub(super) struct CollegeColumn {
    /// log μ of each student, less the college's offset.
    logits: Vec<f32>,
    /// The college's scores of everyone whom the other side knows.
    theirs: Vec<f32>,
    level: f32,
}

impl RunSides {
    /// Opens the equilibrium of the run at `address`, whose model is `model`.
    pub fn open(address: &Path, model: &Model) -> Result<Self> {
        let run = StoredRun::open(model.files.store.clone()).ok();
        let files = run.map(|run| run.verified(&MUTUAL_STORED)).transpose()?.unwrap_or_default();
        if files.files.is_empty() {
            let name = address.display();
            bail!(
                "{name} has no equilibrium; add [mutual] to its pipeline file, or leave out --mutual"
            );
        }
        let (other, record) = read_other_side(
            &files.store,
            &model.ranking.colleges.ids,
            model.ranking.chance.is_some(),
        )?;
        let (equilibrium, factors) = (read_equilibrium(&files.store)?, read_factors(&files.store)?);
        let (spellings, positions) = (record.spellings.clone(), OnceLock::new());
        Ok(Self { equilibrium, other, spellings, factors, positions })
    }

    /// Puts a college into the equilibrium, in which nobody else moves for it. `cells` are its columns
    /// if those have changed, and `own` the scores that `known` students give it under `model`.
    pub fn admit(
        &self,
        (model, known): (&RankingModel, &KnownStudents),
        (college, cells, room): (CollegeIndex, Option<&NamedCells>, Option<f64>),
        own: Vec<f32>,
        monitor: &Monitor,
    ) -> Result<LiveChooser> {
        let mut student = self.other.chooser(college.into());
        if let Some((other, cells)) = self.other.model().zip(cells) {
            let (reader, keys): (_, Vec<KnownKeys>) =
                (other.encoders().of_students(), other.college_keys());
            let mut given = reader.encode_rows(&[cells], |_| "", &keys)?.0;
            let (stored, choosiness) = student.unwrap_or_default();
            (given.open, given.paired, given.pair_values) =
                (stored.open, stored.paired, stored.pair_values);
            if other.rules.has_eligibility_table && given.open.is_empty() {
                monitor.warn("the other side's `eligibility.table` has no row for a new college, so it is recommended to nobody");
                given.open.push([]);
            }
            student = Some((given, choosiness));
        }
        let CollegeColumn { logits, theirs, level } =
            self.column((model, known), college, student.as_ref(), own)?;
        let offset = self.equilibrium.offset_of(
            logits,
            &theirs,
            room.unwrap_or(self.equilibrium.usual_room),
        );
        Ok(LiveChooser { student, offset, level })
    }

    fn column(
        &self,
        (model, known): (&RankingModel, &KnownStudents),
        college: CollegeIndex,
        chooser: Option<&(Encoded, f32)>,
        mut own: Vec<f32>,
    ) -> Result<CollegeColumn> {
        if self.factors.len() != own.len() {
            bail!(
                "the run is of an earlier release, whose equilibrium holds too little for this; run it again"
            );
        }
        let (mut theirs, mut level) = (self.other.of_table(college), 0.0);
        if let Some((other, (student, choosiness))) = self.other.model().zip(chooser) {
            theirs = other.score_all(student)?.into_iter().collect();
            let odds = other
                .odds(student, 0, *choosiness, &theirs)
                .filter(|_| self.equilibrium.levels.is_some());
            if let Some((odds, ours)) = odds.zip(model.chance.as_ref()) {
                let levels = Vec::from_iter(self.factors.iter().map(|factor| factor.level));
                ours.log_chances_of(ours.appeals[1][college], &levels, &mut own);
                odds.to_log_chances(&mut theirs);
                level = odds.level;
            }
        }
        let positions = once(&self.positions, || self.other.positions(&known.ids.array))?;
        let of_ours = Vec::from_iter(positions.iter().map(|&position| theirs[position]));
        Ok(CollegeColumn {
            logits: self.equilibrium.of_college([&own, &of_ours], &self.factors),
            theirs,
            level,
        })
    }
}

/// The equilibrium of the colleges as they are now.
pub(super) struct BothSides {
    run: Arc<RunSides>,
    equilibrium: Equilibrium,
    /// The key of each college's lots.
    keys: Vec<u64>,
    live: Vec<(CollegeIndex, Arc<LiveChooser>)>,
    /// Scores a student for each of `live`, unless the other side is a table.
    scorer: Option<TransposedScorer>,
}

impl BothSides {
    /// `live` are the colleges of `model` that have changed since the run.
    pub fn new(
        run: Arc<RunSides>,
        model: &RankingModel,
        live: Vec<(CollegeIndex, Arc<LiveChooser>)>,
    ) -> Result<Self> {
        let (mut equilibrium, ids) = (run.equilibrium.clone(), &model.colleges.ids.texts);
        equilibrium.offsets.resize(ids.len(), ABSENT);
        equilibrium.levels.iter_mut().for_each(|levels| levels.resize(ids.len(), 0.0));
        for (college, chooser) in &live {
            equilibrium.offsets[*college] = chooser.offset;
            equilibrium.levels.iter_mut().for_each(|levels| levels[*college] = chooser.level);
        }
        model.rules.drop_full_colleges(&mut equilibrium.offsets);
        let students = live.iter().filter_map(|college| college.1.student.as_ref()).enumerate();
        let groups = Vec::from_iter(students.map(|(at, student)| (vec![at], student.0.clone())));
        let scorer = match &run.other {
            OtherSide::Run { scorer, .. } if !groups.is_empty() => {
                Some(TransposedScorer::new(scorer.model.clone(), &groups)?)
            }
            _ => None,
        };
        let keys = ids.iter().map(|id| lot_key(id)).collect();
        Ok(Self { run, equilibrium, keys, live, scorer })
    }

    /// One student's mutual scores, from their `own`. `id` is theirs if they are of the run, and
    /// `key` that of their lots.
    pub fn scores(
        &self,
        (id, key): (Option<&str>, u64),
        profile: &Profile,
        own: Scored,
        monitor: &Monitor,
    ) -> Result<Scored> {
        let other = &self.run.other;
        let known = id.and_then(|id| other.students().find::<u32>(id)).map(|at| at as usize);
        if known.is_none() {
            let model = other.model();
            if model.is_some_and(|x| x.rules.has_eligibility_table) && profile.only.is_none() {
                bail!(
                    "the other side's `eligibility.table` has no row for a profile; give the open colleges in `only`"
                );
            } else if model.is_none_or(|model| model.encoders().pairs.table.is_some()) {
                monitor.warn("the other side needs a table that has no row for a new student, and ranks them worse without it");
            }
        }
        let student = other.encode(known, profile)?;
        let mut theirs = other.of_one(known, student.as_ref())?;
        theirs.resize(own.scores.len(), 0.0);
        if let Some((scorer, student)) = self.scorer.as_ref().zip(student.as_ref()) {
            self.live
                .iter()
                .zip(scorer.of_one(student, known)?)
                .for_each(|(x, score)| theirs[x.0] = score);
        }
        let (mut ours, mut log_chances) = (own.scores, None);
        let of_other = other.model().and_then(|model| model.chance.as_ref()).zip(student);
        if let (Some(levels), Some((chance, student)), Some(logs)) =
            (&self.equilibrium.levels, of_other, own.log_chances)
        {
            chance.log_chances_of(chance.appeal_of(&student.rows, known), levels, &mut theirs);
            log_chances =
                Some(logs.iter().zip(&theirs).map(|(ours, theirs)| ours + theirs).collect());
            ours = logs;
        }
        let mut scores = Vec::new();
        self.equilibrium.scores([&ours, &theirs], &mut scores, &mut Vec::new());
        self.equilibrium.add_lots(key, &self.keys, &mut scores);
        Ok(Scored { scores, log_chances })
    }

    /// The mutual scores of the `known` students with one college, from their `own` scores of it.
    pub fn of_college(
        &self,
        (model, known): (&RankingModel, &KnownStudents),
        college: CollegeIndex,
        own: Vec<f32>,
    ) -> Result<Scored> {
        let chooser = match self.live.iter().find(|live| live.0 == college) {
            Some(live) => live.1.student.clone(),
            None => self.run.other.chooser(college.into()),
        };
        let logits = self.run.column((model, known), college, chooser.as_ref(), own)?.logits;
        let Equilibrium { offsets, sharpness, levels, .. } = &self.equilibrium;
        let behind =
            logits.iter().zip(&self.run.factors).map(|(logit, x)| (logit - x.offset) / sharpness);
        let log_chances = levels.as_ref().map(|_| behind.collect());
        let scores = logits.iter().zip(&known.ids.texts).map(|(logit, id)| {
            logit + offsets[college] + self.equilibrium.lot_of(lot_key(id), self.keys[college])
        });
        Ok(Scored { scores: scores.collect(), log_chances })
    }
}
