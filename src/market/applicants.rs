//! The students of one market, with what a simulation holds in memory for each.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use arrow::array::ArrayRef;
use rayon::prelude::*;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::cohort::{Blank, Cohort, GivenScores, Lists, View};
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

/// Whether blank lists are drawn. Without a `rule` they are drawn only if every list is blank, since
/// a blank form must not win a seat from a real one.
fn draws_blanks(rule: Option<Blank>, blanks: &[bool]) -> bool {
    rule.map_or(!blanks.contains(&false), |rule| rule == Blank::Drawn)
}

/// Whether any student of the latest period gets a drawn list under `rule`.
pub fn draws_any_list(rule: Option<Blank>, cohort: &Cohort) -> Result<bool> {
    let blanks = blanks(&View::latest(cohort))?;
    Ok(draws_blanks(rule, &blanks) && blanks.contains(&true))
}

/// Whether each student of `view` has stated no list, shard after shard.
pub fn blanks(view: &View) -> Result<Vec<bool>> {
    let each = view.shards.par_iter().map(|&shard| view.cohort.blanks(shard));
    Ok(each.collect::<Result<Vec<_>>>()?.concat())
}

/// A seed for each of `ids`, which follows from that id and `seed` alone.
pub fn seeds_of(ids: &ArrayRef, seed: u64) -> Vec<u64> {
    const IDS_AT_ONCE: usize = 1 << 14;
    let mut seeds = vec![0; ids.len()];
    seeds.par_chunks_mut(IDS_AT_ONCE).enumerate().for_each(|(at, seeds)| {
        let texts = id_texts(&ids.slice(at * IDS_AT_ONCE, seeds.len()));
        seeds.iter_mut().zip(&texts).for_each(|(own, id)| *own = named(seed, id.unwrap_or("")));
    });
    seeds
}

/// Each vector has an entry for each student, shard after shard.
#[derive(Clone)]
pub struct Applicants<'a> {
    pub view: View<'a>,
    pub ids: ArrayRef,
    pub stated: Lists,
    pub is_drawn: Vec<bool>,
    /// Whether the student belongs to a later cohort than the baseline's.
    pub is_later: Vec<bool>,
    /// All of a student's noise follows from their own seed, so no other student changes it.
    pub seeds: Vec<u64>,
    /// Whether the student has stated no list and gets no drawn one.
    pub is_blank: Vec<bool>,
    /// The cohort's table of priorities for these students, once a scenario has read it.
    pub priorities: OnceLock<Arc<GivenScores>>,
}

impl<'a> Applicants<'a> {
    pub fn of(view: View<'a>, source: ListSource, blank: Option<Blank>, seed: u64) -> Result<Self> {
        let (stated, blanks) = (view.all_lists()?, blanks(&view)?);
        let draws_all = source == ListSource::Predicted;
        let draws_blanks = draws_all || draws_blanks(blank, &blanks);
        let is_drawn = blanks.iter().map(|&x| if x { draws_blanks } else { draws_all }).collect();
        let is_blank = blanks.iter().map(|&is_blank| is_blank && !draws_blanks).collect();
        Ok(Self { is_blank, ..Self::with(view, stated, is_drawn, seed)? })
    }

    /// The students of another cohort. One who has a twin, at that position in `self`, keeps the
    /// twin's list, and the others' lists are drawn.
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
        let is_blank =
            twins.iter().map(|x| x.is_some_and(|at| self.is_blank[at as usize])).collect();
        Ok(Self {
            is_later,
            is_blank,
            ..Self::with(View::all(cohort), stated.collect(), is_drawn, seed)?
        })
    }

    fn with(view: View<'a>, stated: Lists, is_drawn: Vec<bool>, seed: u64) -> Result<Self> {
        let ids = view.shards.iter().map(|&shard| view.cohort.ids(shard));
        let ids = concatenated(&ids.collect::<Result<Vec<_>>>()?)?;
        let seeds = seeds_of(&ids, seed);
        let is_later = vec![false; stated.len()];
        Ok(Self {
            view,
            ids,
            is_drawn,
            is_blank: is_later.clone(),
            is_later,
            stated,
            seeds,
            priorities: OnceLock::new(),
        })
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

    /// Where each student lives. It is empty if the cohort has no locations.
    pub fn sites(&self) -> Result<Vec<Site>> {
        let (cohort, mut sites) = (self.view.cohort, Vec::new());
        for &shard in self.view.shards.iter().filter(|_| cohort.encoders.pairs.location.is_some()) {
            sites.extend(cohort.students(shard)?.1.sites());
        }
        Ok(sites)
    }
}
