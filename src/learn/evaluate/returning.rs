//! The validation students whom both an earlier run and this one know, and what has become of
//! their profiles and lists.

use rayon::prelude::*;

use super::{holdout::Listed, mean::Mean, rating::Rating};
use crate::cohort::{Choice, carried};
use crate::features::Encoded;
use crate::{index::CollegeIndex, pairs::level};

/// Students are scored one at a time here, which is slow, and this many show any real damage.
const RESCORED_STUDENTS: usize = 2000;

struct ReturningStudent<'a> {
    /// Their position among today's validation students.
    position: usize,
    earlier: Listed<'a>,
    today: Listed<'a>,
}

pub struct Returning<'a> {
    earlier: &'a Rating,
    today: &'a Rating,
    students: Vec<ReturningStudent<'a>>,
}

impl<'a> Returning<'a> {
    /// Both ratings are of the earlier model, so that equal profiles have equal features.
    pub fn new(earlier: &'a Rating, today: &'a Rating) -> Self {
        let known: foldhash::HashMap<_, _> =
            earlier.holdout.students().map(|x| (x.id, x)).collect();
        let each = today.holdout.students().enumerate();
        let students = each.filter_map(|(position, today)| {
            Some(ReturningStudent { position, earlier: *known.get(today.id)?, today })
        });
        Self { earlier, today, students: students.collect() }
    }

    fn unchanged(&self) -> impl Iterator<Item = &ReturningStudent<'a>> {
        self.students.iter().filter(|student| student.has_same_profile())
    }

    /// The share of the smaller run's validation students who are in both, with the same profile.
    /// An id that has another profile may have been given to someone else.
    pub fn unchanged_share(&self) -> f64 {
        let fewer = self.earlier.holdout.len().min(self.today.holdout.len());
        self.unchanged().count() as f64 / fewer.max(1) as f64
    }

    /// The earlier model's NDCG@10 on today's lists, given the profiles that the earlier run
    /// stored. It is NaN for everyone but the first of the returning students. `on_today` is that
    /// model's NDCG@10 under today's profiles.
    pub fn ndcgs_by_earlier_profiles(&self, on_today: &[f64]) -> Vec<f64> {
        let students = &self.students[..self.students.len().min(RESCORED_STUDENTS)];
        let rate = |student: &ReturningStudent| match student.has_same_profile() {
            true => on_today[student.position],
            false => self.today.ndcg_of(&student.with_earlier_profile(), student.today.list),
        };
        let mut all = vec![f64::NAN; on_today.len()];
        let rated = students.par_iter().map(rate).collect::<Vec<_>>();
        students.iter().zip(rated).for_each(|(student, ndcg)| all[student.position] = ndcg);
        all
    }

    /// The mean, over students with an unchanged profile, of how far today's list is from their own
    /// earlier one, less `share` of how far it is from another student's. Its true mean is above 0
    /// if the lists have moved more than that share of the way to being someone else's.
    pub fn list_change_beyond(&self, share: f64) -> Mean {
        let [earlier, today] = [self.earlier, self.today].map(|x| &x.holdout.colleges.ids);
        // Only the colleges of both runs count, so that one which opens or closes changes no list.
        let positions: Vec<Option<CollegeIndex>> = today.positions_of(&earlier.array);
        let was_there: Vec<Option<CollegeIndex>> = earlier.positions_of(&today.array);
        let levels = self.today.holdout.levels;
        let lists = self.unchanged().map(|student| {
            let now = student.today.list.iter().filter(|x| was_there[x.college].is_some());
            [gains(carried(student.earlier.list, &positions), levels), gains(now.copied(), levels)]
        });
        let lists = Vec::from_iter(lists.filter(|both| both.iter().all(|x| !x.is_empty())));
        // Neighbours by id are often alike, so the other student is half the cohort away.
        let others = lists.iter().cycle().skip(lists.len() / 2);
        let change = |([own, now], [other, _]): (&[Gains; 2], &[Gains; 2])| {
            distance(own, now) - share * distance(other, now)
        };
        lists.iter().zip(others).map(change).collect()
    }
}

impl ReturningStudent<'_> {
    fn has_same_profile(&self) -> bool {
        let [earlier, today] = [&self.earlier, &self.today];
        let place = |x: &Listed| x.students.location.row(x.row).map(|degrees| degrees.to_bits());
        earlier.students.rows.entries(earlier.row).eq(today.students.rows.entries(today.row))
            && place(earlier) == place(today)
    }

    fn with_earlier_profile(&self) -> Encoded {
        let [earlier, today] = [&self.earlier, &self.today].map(|x| x.students.select(&[x.row]));
        let is_located_alike = earlier.location.ncols() == today.location.ncols();
        let location = if is_located_alike { earlier.location } else { today.location };
        Encoded { rows: earlier.rows, location, ..today }
    }
}

/// A list as a vector of levels, in order of college.
type Gains = Vec<(CollegeIndex, f64)>;

fn gains(list: impl Iterator<Item = Choice>, levels: u32) -> Gains {
    let mut gains = Vec::from_iter(list.map(|x| (x.college, f64::from(level(x.place, levels)))));
    gains.sort_unstable_by_key(|gain| gain.0);
    gains
}

/// 1 − a·b / (‖a‖ ‖b‖)
fn distance(a: &Gains, b: &Gains) -> f64 {
    let in_b = |college| b.binary_search_by_key(&college, |x| x.0).map_or(0.0, |at| b[at].1);
    let product: f64 = a.iter().map(|&(college, gain)| gain * in_b(college)).sum();
    let square = |list: &Gains| list.iter().map(|x| x.1 * x.1).sum::<f64>();
    1.0 - product / (square(a) * square(b)).sqrt()
}
