//! Which colleges of a set are open to a student.

use std::{ops::Range, sync::Arc};

use super::open::{Open, are_few};
use super::{college_set::CollegeSet, encoded::Encoded, pair_rules::PairRules};
use crate::index::{CollegeIndex, indexes};
use crate::input::NO_KEY;

impl CollegeSet {
    /// The colleges that are open to a student. In a log, these are open at the student's time, and
    /// are by default not in their history.
    pub fn open(&self, students: &Encoded, student: usize) -> Open {
        let eligible = self.eligible(students, student);
        let Some(log) = &self.rules.log else { return eligible };
        let mut open = self.calendar.open_at(&self.encoded.times, students.times[[student, 0]]);
        if let Open::Only(mut eligible) = eligible {
            eligible.retain(|&college| open.contains(college));
            open = Arc::new(Open::Only(eligible));
        }
        let events = if log.keeps_seen { &[] } else { &students.events[student] };
        let mut seen =
            Vec::from_iter(events.iter().map(|x| x.college).filter(|&x| open.contains(x)));
        seen.sort_unstable();
        seen.dedup();
        Open::Without(open, seen)
    }

    /// The colleges that `[eligibility]` leaves open. A missing value, on either side, closes
    /// nothing.
    fn eligible(&self, students: &Encoded, student: usize) -> Open {
        self.allowed(students, student, students.keys.ncols())
    }

    /// The colleges that the table and the equal columns leave open, which many students often
    /// share. Only the columns that must differ, or a log, can close any of them.
    pub fn reachable(&self, students: &Encoded, student: usize) -> Open {
        self.allowed(students, student, self.rules.matched.len() + self.rules.required.len())
    }

    /// A digest that is equal for students whose [`reachable`](Self::reachable) colleges follow
    /// from the same values.
    pub fn reach_digest(&self, students: &Encoded, student: usize) -> u128 {
        let listed = if students.open.is_empty() { &[] } else { &students.open[student] };
        let keys = students.keys.row(student).into_iter().skip(self.rules.matched.len());
        let keys = keys.take(self.rules.required.len()).copied();
        let words = Vec::from_iter(keys.chain(listed.iter().map(|college| college.0.into())));
        xxhash_rust::xxh3::xxh3_128(bytemuck::cast_slice(&words))
    }

    /// The colleges that the table, and the compared columns up to `end`, leave open.
    fn allowed(&self, students: &Encoded, student: usize, end: usize) -> Open {
        let PairRules { matched, required, .. } = &*self.rules;
        if students.open.is_empty() && end <= matched.len() {
            return Open::All(self.len());
        }
        let with_key = |key| self.by_key.get(&key).into_iter().flatten().copied();
        let mut open: Vec<_> =
            match required.first().map(|_| students.keys[[student, matched.len()]]) {
                _ if !students.open.is_empty() => {
                    students.open[student].iter().filter_map(|&j| self.position(j)).collect()
                }
                None | Some(NO_KEY) => indexes(self.len()).collect(),
                Some(key) => with_key(key).chain(with_key(NO_KEY)).collect(),
            };
        open.sort_unstable();
        let is_first_settled = students.open.is_empty() && !required.is_empty();
        for column in matched.len() + usize::from(is_first_settled)..end {
            let allows = self.rule(students, student, column);
            let theirs = self.encoded.keys.column(column);
            open.retain(|&j| allows(theirs[usize::from(j)]));
        }
        Open::Only(open)
    }

    /// Whether one college of a whole set is open to a student, as [`open`](Self::open) has it.
    pub fn is_open(&self, students: &Encoded, student: usize, j: CollegeIndex) -> bool {
        let keys = self.encoded.keys.row(j.into());
        let mut columns = self.rules.matched.len()..students.keys.ncols();
        (students.open.is_empty() || students.open[student].binary_search(&j).is_ok())
            && columns.all(|column| self.rule(students, student, column)(keys[column]))
            && self.rules.log.as_ref().is_none_or(|log| {
                let (now, times) = (students.times[[student, 0]], self.encoded.times.row(j.into()));
                let is_new = || students.events[student].iter().all(|event| event.college != j);
                (times[0]..times[1]).contains(&now) && (log.keeps_seen || is_new())
            })
    }

    /// Which of the colleges' keys in one compared column are open to a student.
    pub(super) fn rule(
        &self,
        students: &Encoded,
        student: usize,
        column: usize,
    ) -> impl Fn(u64) -> bool {
        let ours = students.keys[[student, column]];
        let must_equal = column < self.rules.matched.len() + self.rules.required.len();
        move |theirs| ours == NO_KEY || theirs == NO_KEY || (ours == theirs) == must_equal
    }

    /// The [`reachable`](Self::reachable) colleges of each of the `students`, if this is a whole set
    /// with no log, and they are few in all.
    pub fn few_reachable(
        &self,
        students: &Encoded,
        rows: Range<usize>,
    ) -> Option<Vec<Vec<CollegeIndex>>> {
        let (cells, mut count) = (rows.len() * self.len(), 0);
        let each = rows.map(|student| match self.reachable(students, student) {
            Open::Only(open) if self.positions.is_none() && !self.has_log() => {
                count += open.len();
                are_few(count, cells).then_some(open)
            }
            _ => None,
        });
        each.collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn a_college_is_open_where_the_table_and_the_equal_columns_both_say_so() {
        let (students, colleges) = random_market(20, 30, 0);
        let untabled = Encoded { open: Default::default(), ..students.clone() };
        for (student, college) in ndarray::indices((20, 30)) {
            let keys = [students.keys[[student, 1]], colleges.encoded.keys[[college, 1]]];
            let college = CollegeIndex(college as u32);
            let is_open = students.open[student].contains(&college)
                && (keys[0] == keys[1] || keys.contains(&NO_KEY));
            assert_eq!(colleges.open(&students, student).contains(college), is_open);
            assert_eq!(colleges.is_open(&students, student, college), is_open);
            assert_eq!(colleges.reachable(&students, student).contains(college), is_open);
            let is_open = keys[0] == keys[1] || keys.contains(&NO_KEY);
            assert_eq!(colleges.open(&untabled, student).contains(college), is_open);
        }
    }
}
