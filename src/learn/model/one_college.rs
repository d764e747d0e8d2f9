//! One college: every student's score of it, and the colleges that are like it.

use ndarray::aview1;

use super::{formula::own_pair_weights, score::BLOCK_STUDENTS, trained::RankingModel};
use crate::{
    error::Result, features::Encoded, features::Rows, index::CollegeIndex, kernels::ABSENT,
};

impl RankingModel {
    /// Each student's score of one college: a column of what [`score_all`](Self::score_all) gives.
    pub fn scores_of(&self, college: CollegeIndex, students: &Encoded) -> Result<Vec<f32>> {
        let (set, mut scores) = (&self.colleges.set, Vec::with_capacity(students.len()));
        let students = &*set.with_context(students);
        let embeddings = self.parameters.embed(&students.rows)?;
        let theirs = self.college_embeddings.dense.row(college.into());
        let mut of_history = set.snapshot.as_ref().map(|x| x.features_with(college));
        let mut features = vec![0.0; set.pair_width()];
        for start in (0..students.len()).step_by(BLOCK_STUDENTS) {
            let rows = start..students.len().min(start + BLOCK_STUDENTS);
            let weights = own_pair_weights(&self.parameters.pair_weights, students, rows.clone());
            for (student, weights) in rows.zip(weights.outer_iter()) {
                if !set.is_open(students, student, college) {
                    scores.push(ABSENT);
                    continue;
                }
                features.fill(0.0);
                set.each_pair_feature(students, student, &[college], |_, at, x| features[at] += x);
                if let Some(fill) = &mut of_history {
                    fill(&students.asker(student), &mut features[set.history_start()..]);
                }
                scores.push(embeddings.row(student).dot(&theirs) + weights.dot(&aview1(&features)));
            }
        }
        Ok(scores)
    }

    /// How like `college` each other college is, from −1 to 1. One that a log has closed is [`ABSENT`].
    pub fn likeness(&self, college: CollegeIndex) -> Vec<f32> {
        let set = &self.colleges.set;
        let mut likeness = match &set.snapshot {
            Some(snapshot) => snapshot.likeness(college),
            // An embedding of one number says only how popular a college is.
            None if self.college_embeddings.width() < 2 => {
                cosines(&self.encoders().colleges.without_ids(set.rows().clone()), college)
            }
            None => cosines(&self.college_embeddings, college),
        };
        likeness[college] = ABSENT;
        if let Some(log) = self.log() {
            let closed =
                set.encoded.times.outer_iter().map(|x| !(x[0]..x[1]).contains(&log.cuts[0]));
            likeness.iter_mut().zip(closed).filter(|x| x.1).for_each(|x| *x.0 = ABSENT);
        }
        likeness
    }
}

fn cosines(rows: &Rows, college: CollegeIndex) -> Vec<f32> {
    let mut own = vec![0.0; rows.width()];
    rows.entries(college.into()).for_each(|(feature, value)| own[feature] = value);
    let length = |row: usize| {
        let later: f32 = rows.later_entries(row).map(|entry| entry.1 * entry.1).sum();
        (rows.dense.row(row).dot(&rows.dense.row(row)) + later).sqrt()
    };
    let own_length = length(college.into());
    let cosine = |row| rows.dot(row, &own) / (length(row) * own_length).max(f32::MIN_POSITIVE);
    (0..rows.len()).map(cosine).collect()
}

#[cfg(test)]
mod tests {
    use crate::{index::indexes, testing::*};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, ..seeded() })]

        #[test]
        fn a_logs_scores_of_one_college_are_a_column_of_all_scores(count in 10i64..60, seed: u64) {
            let cohort = &random_log(count, seed);
            let (model, students) = (model_of(cohort, 1.0), cohort.students(0).unwrap().1);
            let all = model.score_all(&students).unwrap();
            for (college, column) in indexes(count as usize).zip(all.columns()) {
                let mut pairs = model.scores_of(college, &students).unwrap().into_iter().zip(column);
                prop_assert!(pairs.all(|(ours, &plain)| ours == plain || close(ours, plain, 1e-3)));
            }
        }
    }
}
