//! Priorities from the students' own columns and from distance, with no table of all pairs.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::applicants::Applicants;
use crate::cohort::is_distance;
use crate::features::{Site, kilometres};
use crate::{error::Result, index::CollegeIndex, input::folded};

pub struct PriorityKeys {
    /// Each student's rank by the columns before the distance, from 1 for the lowest.
    leading: Vec<u32>,
    /// The same by those after it, which are the same at every college, as the lottery is.
    pub trailing: Vec<u32>,
    /// The students' and the colleges', if distance is a key.
    sites: Option<[Vec<Site>; 2]>,
    /// The last key's values, unless that is the distance.
    last: Option<Vec<f64>>,
    /// The name of the only key. Several make no single score.
    pub only: Option<String>,
}

/// Equal students share a rank, and a blank is below any value.
fn ranks(columns: &[Vec<f64>], students: usize) -> Vec<u32> {
    let compare = |a: usize, b: usize| {
        let value = |column: &Vec<f64>, at: usize| Some(column[at]).filter(|x| !x.is_nan());
        let each = columns.iter().filter_map(|x| value(x, a).partial_cmp(&value(x, b)));
        each.fold(Ordering::Equal, Ordering::then)
    };
    let (mut order, mut ranks) = (Vec::from_iter(0..students), vec![0; students]);
    order.par_sort_unstable_by(|&a, &b| compare(a, b));
    for (equals, rank) in order.chunk_by(|&a, &b| compare(a, b).is_eq()).zip(1..) {
        equals.iter().for_each(|&student| ranks[student] = rank);
    }
    ranks
}

impl PriorityKeys {
    pub fn new(keys: &[String], students: &Applicants, colleges: &[Site]) -> Result<Self> {
        let names = keys.iter().filter(|key| !is_distance(key));
        let columns =
            names.map(|name| students.gather(|cohort, shard| cohort.priority_column(shard, name)));
        let (mut columns, distance) =
            (columns.collect::<Result<Vec<_>>>()?, keys.iter().position(|x| is_distance(x)));
        let (leading, trailing) = columns.split_at(distance.unwrap_or(columns.len()));
        Ok(Self {
            leading: ranks(leading, students.len()),
            trailing: ranks(trailing, students.len()),
            sites: distance
                .map(|_| students.sites())
                .transpose()?
                .map(|sites| [sites, colleges.to_vec()]),
            only: (keys.len() == 1).then(|| folded(&keys[0])),
            last: columns.pop().filter(|_| keys.last().is_some_and(|key| !is_distance(key))),
        })
    }

    fn kilometres(&self, student: usize, college: CollegeIndex) -> f32 {
        self.sites
            .as_ref()
            .map_or(f32::NAN, |[ours, theirs]| kilometres(&ours[student], &theirs[college]))
    }

    /// Higher is better. The bits of a distance rise with it, and an unknown one comes last.
    pub fn priority(&self, student: usize, college: CollegeIndex) -> u64 {
        let farness = self.kilometres(student, college).min(f32::INFINITY).abs().to_bits();
        u64::from(self.leading[student]) << 32 | u64::from(!farness)
    }

    /// NaN where it is blank.
    pub fn last_key(&self, student: usize, college: CollegeIndex) -> f64 {
        self.last
            .as_ref()
            .map_or_else(|| self.kilometres(student, college).into(), |all| all[student])
    }
}
