//! Students in groups that have the same colleges open, so that closed colleges cost nothing.

use super::{college_set::CollegeSet, encoded::Encoded, open::Open, open::are_some};

pub struct OpenGroup {
    /// All colleges, or a list that holds every college which is open to one of the students.
    pub colleges: Open,
    /// The students' rows, in order.
    pub students: Vec<usize>,
}

impl CollegeSet {
    /// Divides the `students` of a whole set. Those to whom many colleges are open form one group.
    pub fn open_groups(&self, students: &Encoded) -> Vec<OpenGroup> {
        let all = OpenGroup { colleges: Open::All(self.len()), students: Vec::new() };
        let (mut groups, mut known) = (vec![all], foldhash::HashMap::default());
        for student in 0..students.len() {
            let find = || match self.reachable(students, student) {
                Open::Only(open) if are_some(open.len(), self.len()) && !self.has_log() => {
                    groups.push(OpenGroup { colleges: Open::Only(open), students: Vec::new() });
                    groups.len() - 1
                }
                _ => 0,
            };
            let at = *known.entry(self.reach_digest(students, student)).or_insert_with(find);
            groups[at].students.push(student);
        }
        groups.retain(|group| !group.students.is_empty());
        groups
    }
}
