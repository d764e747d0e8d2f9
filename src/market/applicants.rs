//! The students of one market, with the little that is held of each while it is simulated.

use std::ops::Range;

use arrow::array::ArrayRef;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cohort::{Cohort, Lists, View};
use crate::store::columns::concatenated;
use crate::{error::Result, features::Site, input::id_texts, random::named};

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
    pub fn of(view: View<'a>, source: ListSource, seed: u64) -> Result<Self> {
        let mut stated = Lists::default();
        for &shard in &view.shards {
            stated.append(&view.lists(shard)?);
        }
        Self::with(view, stated, source, seed)
    }

    /// Another cohort, whose `twins` among these keep their lists.
    pub fn replaced_by(
        &self,
        cohort: &'a Cohort,
        twins: &[Option<u32>],
        source: ListSource,
        seed: u64,
    ) -> Result<Self> {
        let stated =
            twins.iter().map(|twin| twin.iter().flat_map(|&at| &self.stated[at as usize]).copied());
        let is_later = twins.iter().map(Option::is_none).collect();
        Ok(Self { is_later, ..Self::with(View::all(cohort), stated.collect(), source, seed)? })
    }

    fn with(view: View<'a>, stated: Lists, source: ListSource, seed: u64) -> Result<Self> {
        let ids = view.shards.iter().map(|&shard| view.cohort.ids(shard));
        let ids = concatenated(&ids.collect::<Result<Vec<_>>>()?)?;
        let seeds = id_texts(&ids).iter().map(|id| named(seed, id.unwrap_or(""))).collect();
        let is_drawn =
            stated.iter().map(|list| list.is_empty() || source == ListSource::Predicted).collect();
        Ok(Self { view, ids, is_drawn, is_later: vec![false; stated.len()], stated, seeds })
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

    /// Joins what `of_shard` gives for each shard's students.
    pub fn gather<T>(&self, of_shard: impl Fn(&Cohort, usize) -> Result<Vec<T>>) -> Result<Vec<T>> {
        let mut all = Vec::new();
        for &shard in &self.view.shards {
            all.extend(of_shard(self.view.cohort, shard)?);
        }
        Ok(all)
    }

    /// None without locations.
    pub fn sites(&self) -> Result<Vec<Site>> {
        match self.view.cohort.encoders.pairs.location {
            Some(_) => self.gather(|cohort, shard| Ok(cohort.students(shard)?.1.sites())),
            None => Ok(Vec::new()),
        }
    }
}
