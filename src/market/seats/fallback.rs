//! Gives the students who have no seat the nearest college that has room.

use std::sync::Arc;

use crate::applicants::Applicants;
use crate::cohort::{Colleges, Scenario};
use crate::error::{Result, bail};
use crate::features::{Encoded, Site, kilometres};
use crate::index::{CollegeIndex, indexes};

/// Where the students live, and which colleges `[eligibility]` opens to them.
pub struct Surroundings<'a> {
    scenario: &'a Scenario,
    colleges: Arc<Colleges>,
    homes: Vec<Site>,
    /// The position of each shard's first student, and its students without their features.
    shards: Vec<(usize, Encoded)>,
}

impl<'a> Surroundings<'a> {
    pub fn new(scenario: &'a Scenario, students: &Applicants) -> Result<Self> {
        let (cohort, mut homes, mut shards) = (students.view.cohort, Vec::new(), Vec::new());
        for (shard, positions) in students.shards() {
            let mut encoded = cohort.students(shard)?.1;
            homes.extend(encoded.sites());
            encoded.rows = Default::default();
            shards.push((positions.start, encoded));
        }
        if [&homes, &scenario.sites].iter().any(|sites| sites.iter().all(|x| x[0].is_nan())) {
            bail!(
                "`fallback = \"nearest\"` needs locations, but no student or no college has one; check \
                 the columns of `location`"
            );
        }
        Ok(Self { scenario, colleges: cohort.latest_colleges().clone(), homes, shards })
    }

    /// The kilometres from a student to any college, which are NaN if it is not open to them.
    pub fn distances(&self, student: usize) -> impl Fn(CollegeIndex) -> f32 {
        let (start, encoded) = &self.shards[self.shards.partition_point(|x| x.0 <= student) - 1];
        let (known, planned) = (&self.colleges.set, self.scenario.planned.as_ref());
        let open = known.open(encoded, student - start);
        // A table of eligibility has no row for a new college, which is then open to all.
        let planned = planned.map(|x| &x.colleges.set).filter(|_| encoded.open.is_empty());
        let planned = planned.map(|set| (set, set.open(encoded, student - start)));
        move |college| {
            let as_planned =
                planned.as_ref().and_then(|x| Some(x.1.contains(x.0.position(college)?)));
            match as_planned
                .unwrap_or_else(|| usize::from(college) >= known.len() || open.contains(college))
            {
                true => kilometres(&self.homes[student], &self.scenario.sites[college]),
                false => f32::NAN,
            }
        }
    }
}

/// Gives each of `students` in turn the nearest college that has `room` and `accepts` them.
pub fn nearest_seats<D: Fn(CollegeIndex) -> f32>(
    students: &[usize],
    mut room: Vec<u64>,
    distances: impl Fn(usize) -> D,
    accepts: impl Fn(usize, CollegeIndex) -> bool,
) -> Vec<(usize, CollegeIndex)> {
    let mut colleges = Vec::from_iter(indexes::<CollegeIndex>(room.len()).filter(|&x| room[x] > 0));
    let seat = |&student: &usize| {
        let (distance, mut nearest) = (distances(student), (f32::INFINITY, None));
        for (at, &college) in colleges.iter().enumerate() {
            let km = distance(college);
            if km < nearest.0 && accepts(student, college) {
                nearest = (km, Some(at));
            }
        }
        let college = colleges[nearest.1?];
        room[college] -= 1;
        if room[college] == 0 {
            colleges.remove(nearest.1?);
        }
        Some((student, college))
    };
    students.iter().filter_map(seat).collect()
}
