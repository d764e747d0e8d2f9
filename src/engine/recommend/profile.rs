//! Ranks the colleges for one student, by their own wishes or by both sides'.

use std::path::Path;

use ndarray::Array2;

use crate::error::{Error, Result, bail};
use crate::features::{Encoded, Profile};
use crate::format::{MUTUAL_STORED, StoredRun, read_equilibrium, read_other_side};
use crate::market::{Equilibrium, OtherSide};
use crate::model::keep_only;
use crate::{input::text::ColumnSpellings, kernels::ABSENT, monitor::Monitor, trained::Model};

/// What a run with `[mutual]` knows of the colleges' wishes.
pub(super) struct BothSides {
    equilibrium: Equilibrium,
    pub other: OtherSide,
    /// How the other side's model reads the students' columns.
    pub spellings: ColumnSpellings,
}

impl BothSides {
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
        let (other, record) = read_other_side(&files.store, &model.ranking.colleges.ids)?;
        let equilibrium = read_equilibrium(&files.store)?;
        Ok(Self { equilibrium, other, spellings: record.spellings.clone() })
    }

    /// The colleges' scores for the run's student `id`, or else for the profile.
    fn of_colleges(
        &self,
        id: Option<&str>,
        profile: &Profile,
        colleges: usize,
        monitor: &Monitor,
    ) -> Result<Vec<f32>> {
        if let Some(at) = id.and_then(|id| self.other.students().find::<u32>(id)) {
            let mut row = Array2::zeros((1, colleges));
            self.other.of_known(&[at as usize], row.view_mut());
            return Ok(row.into_iter().collect());
        }
        let model = self.other.model();
        if model.is_some_and(|x| x.rules.has_eligibility_table) && profile.only.is_none() {
            bail!(
                "the other side's `eligibility.table` has no row for a profile; give the open colleges in `only`"
            );
        } else if model.is_none_or(|model| model.encoders().pairs.table.is_some()) {
            monitor.warn("the other side needs a table that has no row for a new student, and ranks them worse without it");
        }
        self.other.of_new(profile)
    }
}

pub struct Recommender<'a> {
    pub(super) model: &'a Model,
    pub(super) mutual: Option<&'a BothSides>,
    pub(super) monitor: &'a Monitor,
}

impl<'a> Recommender<'a> {
    pub fn new(model: &'a Model, monitor: &'a Monitor) -> Self {
        Self { model, mutual: None, monitor }
    }

    fn encode(&self, id: Option<&str>, profile: &Profile) -> Result<Encoded> {
        let Some(id) = id else {
            let (student, warnings) = self.model.ranking.encode_profile(profile)?;
            warnings.into_iter().for_each(|x| self.monitor.warn(format!("profile {x}")));
            return Ok(student);
        };
        let lost =
            "`student_id` needs a whole run that has not been removed, which --follow sees to";
        let known =
            self.model.known_students().map_err(|x| Error::input(format!("{lost}: {x}")))?;
        let Some((shard, row)) = known.find(id) else {
            bail!("the run has no student `{id:.100}`; check the id, or give a `profile`");
        };
        let mut student = shard.select(&[row]);
        if let Some(rows) = &profile.pairs {
            self.model.ranking.set_pairs(&mut student, rows)?;
        }
        self.model.ranking.add_choices(&mut student, profile)?;
        Ok(student)
    }

    /// The score of every college for the model's own student `id`, or else for the profile.
    pub fn scores(&self, id: Option<&str>, profile: &Profile) -> Result<Vec<f32>> {
        let (student, model) = (self.encode(id, profile)?, &self.model.ranking);
        let (own, chosen) = (model.score_all(&student)?, model.find_colleges(&profile.choices)?);
        let (own, mut scores) = (own.as_slice().expect("one row"), Vec::new());
        match self.mutual {
            None => scores = model.after_choices(own, &chosen),
            Some(sides) => {
                let theirs = sides.of_colleges(id, profile, own.len(), self.monitor)?;
                sides.equilibrium.scores([own, &theirs], &mut scores, &mut Vec::new());
                chosen.into_iter().for_each(|college| scores[college] = ABSENT);
            }
        }
        if let Some(open) = &profile.only {
            keep_only(&mut scores, &model.find_colleges(open)?);
        }
        Ok(scores)
    }
}
