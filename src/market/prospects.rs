//! Finds the students who are most likely to want each college.

use crate::index::StudentIndex;

/// A chance, and a student.
pub type Prospect = (f32, StudentIndex);

pub struct Prospects {
    count: usize,
    /// A chance must pass its college's floor to be among the best.
    floors: Vec<f32>,
    best: Vec<Vec<Prospect>>,
}

impl Prospects {
    /// `none` is the value that means no chance: 0, or minus infinity for logarithms of chances.
    pub fn new(colleges: usize, count: usize, none: f32) -> Self {
        Self { count, floors: vec![none; colleges], best: vec![Vec::new(); colleges] }
    }

    /// An empty collector for later students, to be merged into this one.
    pub fn for_later(&self) -> Self {
        Self { floors: self.floors.clone(), ..Self::new(self.floors.len(), self.count, 0.0) }
    }

    /// Students must come in rising order, since the earlier one wins a tie.
    pub fn add(&mut self, student: StudentIndex, chances: &[f32]) {
        self.add_some(student, chances.iter().copied().enumerate());
    }

    /// Like [`add`](Self::add), with the chances of some colleges alone.
    pub fn add_some(&mut self, student: StudentIndex, chances: impl Iterator<Item = (usize, f32)>) {
        for (college, chance) in chances {
            if chance > self.floors[college] {
                self.keep(college, (chance, student));
            }
        }
    }

    fn keep(&mut self, college: usize, prospect: Prospect) {
        self.best[college].push(prospect);
        if self.best[college].len() >= 2 * self.count {
            self.trim(college);
            self.floors[college] = self.best[college][self.count - 1].0;
        }
    }

    fn trim(&mut self, college: usize) {
        self.best[college].sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
        self.best[college].truncate(self.count);
    }

    pub fn merge(&mut self, later: Self) {
        for (college, prospects) in later.best.into_iter().enumerate() {
            prospects.into_iter().for_each(|prospect| self.keep(college, prospect));
        }
    }

    /// Each college's prospects, best first.
    pub fn finish(mut self) -> Vec<Vec<Prospect>> {
        (0..self.best.len()).for_each(|college| self.trim(college));
        self.best
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn the_prospects_are_the_head_of_a_stable_sort(chances in vec(0u8..9, 0..90), count in 1usize..6) {
            let students: Vec<_> = chances.into_iter().map(f32::from).zip((0..).map(StudentIndex)).collect();
            let mut all = Prospects::new(1, count, 0.0);
            for shard in students.chunks(13) {
                let mut part = all.for_later();
                shard.iter().for_each(|&(chance, student)| part.add(student, &[chance]));
                all.merge(part);
            }
            let mut sorted: Vec<_> = students.into_iter().filter(|x| x.0 > 0.0).collect();
            sorted.sort_by(|a, b| b.0.total_cmp(&a.0));
            sorted.truncate(count);
            prop_assert_eq!(all.finish(), [sorted]);
        }
    }
}
