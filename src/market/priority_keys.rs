//! Priorities from the students' own columns and from distance, with no table of all pairs.

use std::cmp::Ordering;

use rayon::prelude::*;

use super::applicants::Applicants;
use crate::cohort::PriorityKey;
use crate::error::{Result, bail};
use crate::features::{Site, kilometres};
use crate::{index::CollegeIndex, input::folded};

pub struct PriorityKeys {
    /// Each student's rank by the columns before the distance, from 1 for the lowest.
    leading: Vec<u32>,
    /// Each student's rank by the columns after the distance. Like the lottery, it is the same at
    /// every college.
    pub trailing: Vec<u32>,
    /// The students' locations and the colleges', if distance is a key.
    sites: Option<[Vec<Site>; 2]>,
    is_near_first: bool,
    /// The last key's values, unless that is the distance.
    last: Option<Vec<f64>>,
    /// The key and its direction, if there is just one. Several keys make no single score, and nor
    /// does a column of codes.
    pub only: Option<String>,
}

/// Each student's rank by `columns`. Equal students share a rank, and a blank is below any value.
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
        let keys = Vec::from_iter(keys.iter().map(|key| PriorityKey::parse(key)));
        let (view, mut columns, mut last) = (&students.view, Vec::new(), None);
        for key in keys.iter().filter(|key| !key.is_distance()) {
            let column = view.cohort.priority_column(&view.shards, key.name)?;
            let sign = if key.is_low_first() { -1.0 } else { 1.0 };
            columns.push(Vec::from_iter(column.values.iter().map(|value| sign * value)));
            last = Some(column);
        }
        let distance = keys.iter().position(|key| key.is_distance());
        let last = last.filter(|_| distance != Some(keys.len() - 1));
        let sites = distance.map(|_| students.sites()).transpose()?.map(|x| [x, colleges.to_vec()]);
        if sites.iter().flatten().any(|sites| sites.iter().all(|site| site[0].is_nan())) {
            bail!(
                "`priority_by` names \"distance\", but no student or no college has a location, so \
                 the lottery would decide; check the columns of `location`"
            );
        }
        let (leading, trailing) = columns.split_at(distance.unwrap_or(columns.len()));
        let has_unit = keys.len() == 1 && last.as_ref().is_none_or(|column| column.has_unit);
        Ok(Self {
            leading: ranks(leading, students.len()),
            trailing: ranks(trailing, students.len()),
            sites,
            is_near_first: distance.is_none_or(|at| keys[at].is_low_first()),
            only: has_unit.then(|| format!("{} {}", folded(keys[0].name), keys[0].is_low_first())),
            last: last.map(|column| column.values),
        })
    }

    fn kilometres(&self, student: usize, college: CollegeIndex) -> f32 {
        let Some([ours, theirs]) = &self.sites else { return f32::NAN };
        kilometres(&ours[student], &theirs[college])
    }

    /// Higher is better. The bits of a distance rise with it, and an unknown one comes last.
    pub fn priority(&self, student: usize, college: CollegeIndex) -> u64 {
        let distance = self.kilometres(student, college);
        let merit = match distance.abs().to_bits() {
            _ if distance.is_nan() => 1,
            bits if self.is_near_first => !bits,
            bits => bits + 2,
        };
        u64::from(self.leading[student]) << 32 | u64::from(merit)
    }

    /// The value of the last key, or NaN where it is blank.
    pub fn last_key(&self, student: usize, college: CollegeIndex) -> f64 {
        let Some(values) = &self.last else { return self.kilometres(student, college).into() };
        values[student]
    }
}
