//! The students of one market, with the little that is held of each while it is simulated.

use std::ops::Range;

use arrow::array::ArrayRef;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cohort::{Cohort, Lists, View};
use crate::store::columns::concatenated;
use crate::{error::Result, features::Site, index::CollegeIndex, input::id_texts, random::named};

/// Whose lists are drawn.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum ListSource {
    /// A student with a list keeps it.
    #[default]
    Stated,
    /// Every list is drawn.
    Predicted,
}

/// What a student gets who has stated no list.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Blank {
    /// No seat.
    Unplaced,
    /// A list that is drawn from the model.
    Drawn,
}

impl Blank {
    /// A blank form must not win a seat from a real one, so lists are drawn unasked only where
    /// nobody has one. `blanks` says who has none.
    fn is_drawn(rule: Option<Self>, blanks: &[bool]) -> bool {
        rule.map_or(!blanks.contains(&false), |rule| rule == Self::Drawn)
    }

    /// Whether any student of the latest period gets a drawn list under `rule`.
    pub fn draws_any(rule: Option<Self>, cohort: &Cohort) -> Result<bool> {
        let blanks = blanks(&View::latest(cohort))?;
        Ok(Self::is_drawn(rule, &blanks) && blanks.contains(&true))
    }
}

fn blanks(view: &View) -> Result<Vec<bool>> {
    let each = view.shards.iter().map(|&shard| view.cohort.blanks(shard));
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

/// Each vector has an entry for each student, shard after shard.
#[derive(Clone)]
pub struct Applicants<'a> {
    pub view: View<'a>,
    pub ids: ArrayRef,
    pub stated: Lists,
    pub is_drawn: Vec<bool>,
    /// Whether they are of a cohort that comes after the baseline's.
    pub is_later: Vec<bool>,
    /// All of a student's noise follows from theirs, so no other student's arrival changes it.
    pub seeds: Vec<u64>,
}

impl<'a> Applicants<'a> {
    pub fn of(view: View<'a>, source: ListSource, blank: Option<Blank>, seed: u64) -> Result<Self> {
        let (stated, blanks) = (view.all_lists()?, blanks(&view)?);
        let (draws_all, draws_blanks) =
            (source == ListSource::Predicted, Blank::is_drawn(blank, &blanks));
        let is_drawn =
            blanks.iter().map(|&is_blank| draws_all || is_blank && draws_blanks).collect();
        Self::with(view, stated, is_drawn, seed)
    }

    /// Another cohort, whose `twins` among these keep their lists. The others' lists are drawn.
    pub fn replaced_by(
        &self,
        cohort: &'a Cohort,
        twins: &[Option<u32>],
        seed: u64,
    ) -> Result<Self> {
        let stated =
            twins.iter().map(|twin| twin.iter().flat_map(|&at| &self.stated[at as usize]).copied());
        let is_drawn =
            twins.iter().map(|x| x.is_none_or(|at| self.is_drawn[at as usize])).collect();
        let is_later = twins.iter().map(Option::is_none).collect();
        Ok(Self { is_later, ..Self::with(View::all(cohort), stated.collect(), is_drawn, seed)? })
    }

    fn with(view: View<'a>, stated: Lists, is_drawn: Vec<bool>, seed: u64) -> Result<Self> {
        let ids = view.shards.iter().map(|&shard| view.cohort.ids(shard));
        let ids = concatenated(&ids.collect::<Result<Vec<_>>>()?)?;
        let seeds = id_texts(&ids).iter().map(|id| named(seed, id.unwrap_or(""))).collect();
        Ok(Self { view, ids, is_drawn, is_later: vec![false; stated.len()], stated, seeds })
    }

    /// Whether the student's own list has the college.
    pub fn has_stated(&self, student: usize, college: CollegeIndex) -> bool {
        self.stated[student].iter().any(|choice| choice.college == college)
    }

    pub fn len(&self) -> usize {
        self.stated.len()
    }

    /// Each shard's number, and the positions of its students.
    pub fn shards(&self) -> Vec<(usize, Range<usize>)> {
        let mut end = 0;
        let positions = |&shard: &usize| {
            let start = end;
            end += self.view.cohort.shards[shard].students;
            (shard, start..end)
        };
        self.view.shards.iter().map(positions).collect()
    }

    /// None without locations.
    pub fn sites(&self) -> Result<Vec<Site>> {
        let (cohort, mut sites) = (self.view.cohort, Vec::new());
        for &shard in self.view.shards.iter().filter(|_| cohort.encoders.pairs.location.is_some()) {
            sites.extend(cohort.students(shard)?.1.sites());
        }
        Ok(sites)
    }
}
