//! The negative log-likelihood of a batch of lists, and its gradient.

use ndarray::{Array1, Array2, aview1, s};

use super::{colleges::ListColleges, context::ContextRows, sample::ListBatch, walk::Walk};
use crate::cohort::lists_among;
use crate::features::{OpenGroup, Rows};
use crate::kernels::{sigmoid, softmax};
use crate::model::{ListWeights, SCALED_POSITIONS, list_column};

/// The rest of a very long list costs time, and teaches nothing new of how choices go together.
const FITTED_CHOICES: usize = 24;

/// What a student's profile adds to the log odds that their list ends, wherever it has got to.
pub fn ending_by_profile(weights: &ListWeights, students: &Rows, student: usize) -> f32 {
    let weight = |feature| weights.ending_features.get(feature).unwrap_or(&0.0);
    students.entries(student).map(|(feature, value)| value * weight(feature)).sum()
}

/// The chance that a list ends with the college at `position`.
pub fn ending_chance(
    weights: &ListWeights,
    colleges: &ListColleges,
    by_profile: f32,
    college: usize,
    position: usize,
) -> f32 {
    let own = colleges.weight(weights, college, list_column::ENDING);
    weights.endings.get(position).map_or(1.0, |usual| sigmoid(usual + by_profile + own))
}

pub fn learned_offsets(weights: &ListWeights, colleges: &ListColleges) -> [Vec<f32>; 2] {
    list_column::BIAS
        .map(|column| (0..colleges.len()).map(|j| colleges.weight(weights, j, column)).collect())
}

/// Returns the loss of the choices and of the endings, and adds its gradient to `total`.
pub fn add_gradient(
    weights: &ListWeights,
    colleges: &ListColleges,
    batch: &ListBatch,
    total: &mut ListWeights,
) -> f64 {
    let groups = batch
        .groups
        .iter()
        .map(|group| add_choice_gradient(weights, colleges, (batch, group), total));
    groups.sum::<f64>() + add_ending_gradient(weights, colleges, batch, total)
}

/// Returns the loss of the choices of one group of a batch's students, and adds its gradient to `total`.
fn add_choice_gradient(
    weights: &ListWeights,
    all: &ListColleges,
    (batch, (group, scores)): (&ListBatch, &(OpenGroup, Array2<f32>)),
    total: &mut ListWeights,
) -> f64 {
    let (colleges, placed) = (&*all.among(&group.colleges), lists_among(&batch.lists, group));
    let lists = || placed.iter().map(|list| &list[..list.len().min(FITTED_CHOICES)]);
    let earlier = lists().flat_map(|list| &list[..list.len() - 1]);
    let mut chosen = Vec::from_iter(earlier.map(|choice| usize::from(choice.college)));
    chosen.sort_unstable();
    chosen.dedup();
    let vectors = &colleges.next_vectors(weights);
    let context =
        ContextRows { weights, earlier: colleges, chosen: &chosen, next: colleges, vectors };
    let (rows, count) = (context.values(), colleges.len());
    let (offsets, typical) =
        (learned_offsets(weights, colleges), group.colleges.gather(&batch.typical));
    let first_row = |college: usize| 2 * chosen.partition_point(|&other| other < college);
    let (mut by_rows, mut by_offsets) = (Array2::zeros(rows.dim()), Array2::zeros((2, count)));
    let mut by_logits = Array2::zeros((FITTED_CHOICES, count));
    let mut by_mean = Array1::zeros(count);
    let (mut walk, mut loss) = (Walk::default(), 0.0);
    for (list, scores) in lists().zip(scores.outer_iter()) {
        walk.start(count);
        for (position, college) in list.iter().map(|x| usize::from(x.college)).enumerate() {
            walk.set_logits(weights, scores.to_slice().expect("row-major"), &offsets);
            let logit = walk.logits[college];
            loss += f64::from(softmax(&mut walk.logits) - logit);
            walk.logits[college] -= 1.0;
            let errors = aview1(&walk.logits);
            total.scales[position.min(SCALED_POSITIONS - 1)] += weights.score_scale(position)
                * (errors.dot(&scores) - errors.dot(&aview1(&typical)));
            by_offsets.row_mut(position.min(1)).scaled_add(1.0, &errors);
            by_logits.row_mut(position).assign(&errors);
            if position + 1 < list.len() {
                walk.exclude(college);
                walk.advance(rows.slice(s![first_row(college)..first_row(college) + 2, ..]));
            }
        }
        by_mean.fill(0.0);
        for position in (1..list.len()).rev() {
            let row = first_row(list[position - 1].college.into());
            let errors = by_logits.row(position);
            by_mean.scaled_add(1.0 / position as f32, &errors);
            by_rows.row_mut(row).scaled_add(1.0, &by_mean);
            by_rows.row_mut(row + 1).scaled_add(1.0, &errors);
        }
    }
    context.add_gradient(by_rows.view(), total);
    for ((kind, college), error) in by_offsets.indexed_iter() {
        if let Some(row) = colleges.known[college] {
            total.colleges[[row, list_column::BIAS[kind]]] += error;
        }
    }
    loss
}

/// Returns the loss of where the lists end, and adds its gradient to `total`.
fn add_ending_gradient(
    weights: &ListWeights,
    colleges: &ListColleges,
    batch: &ListBatch,
    total: &mut ListWeights,
) -> f64 {
    let mut loss = 0.0;
    for (student, list) in batch.lists.iter().enumerate() {
        let (by_profile, mut errors) = (ending_by_profile(weights, &batch.students, student), 0.0);
        for (position, choice) in list.iter().enumerate().take(weights.endings.len()) {
            let college = usize::from(choice.college);
            let chance = ending_chance(weights, colleges, by_profile, college, position);
            let error = chance - f32::from(position + 1 == list.len());
            loss -= f64::from(1.0 - error.abs()).ln();
            total.endings[position] += error;
            if let Some(row) = colleges.known[college] {
                total.colleges[[row, list_column::ENDING]] += error;
            }
            errors += error;
        }
        for (feature, value) in batch.students.entries(student) {
            if let Some(sum) = total.ending_features.get_mut(feature) {
                *sum += errors * value;
            }
        }
    }
    loss
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arrow::datatypes::Int32Type;

    use super::*;
    use crate::cohort::Colleges;
    use crate::features::{Encoders, Open};
    use crate::testing::*;
    use crate::{index::CollegeIndex, index::PeriodIndex, input::IdIndex, store::columns::numbers};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 20, ..seeded() })]

        #[test]
        fn the_gradient_by_groups_is_the_plain_one_and_the_slope_of_the_loss(seed: u64) {
            let (students, set) = random_market(3, 6, seed);
            let attributes = set.rows().clone();
            let all = Arc::new(Colleges { ids: IdIndex::new(numbers::<Int32Type>(0..6)), set });
            let mut colleges = ListColleges::new(&all, &Encoders::default(), &all.ids.texts[1..]);
            colleges.groups = (0..attributes.width()).map(|f| (f.min(1), 0.7)).collect();
            colleges.attributes = attributes;
            let random = |rows, columns| 0.3 * random_matrix(rows, columns, seed ^ columns as u64);
            let line = |length| random(1, length).row(0).to_owned();
            let weights = ListWeights {
                colleges: random(5, list_column::COUNT),
                features: random(2, colleges.attributes.width()),
                groups: random(2, 3),
                scales: line(SCALED_POSITIONS + 1),
                endings: line(3),
                ending_features: line(students.rows.width()),
            };
            let lists = [&[3, 0, 5, 1][..], &[2], &[0, 3]].map(|x| list_of(x.iter().copied().zip(0..)));
            let (students, lists) = (students.rows, lists.into_iter().collect());
            // The first two students have the fifth college closed.
            let (mut scores, open) = (random(3, 6), Open::Only([0, 1, 2, 3, 5].map(CollegeIndex).into()));
            scores.slice_mut(s![..2, 4]).fill(-1e9);
            let everyone = OpenGroup { colleges: Open::All(6), students: vec![0, 1, 2] };
            let mut batch = ListBatch { period: PeriodIndex::LATEST, students, groups: vec![(everyone, scores.clone())], typical: vec![0.0; 6], lists };
            let mut gradient = weights.clone();
            gradient.parts().into_iter().for_each(|part| part.fill(0.0));
            let mut plain = gradient.clone();
            add_gradient(&weights, &colleges, &batch, &mut plain);
            let few = Array2::from_shape_fn((2, 5), |(student, at)| scores[[student, open.nth(at).into()]]);
            let last = OpenGroup { colleges: Open::All(6), students: vec![2] };
            batch.groups = vec![(OpenGroup { colleges: open, students: vec![0, 1] }, few), (last, scores.slice(s![2.., ..]).to_owned())];
            add_gradient(&weights, &colleges, &batch, &mut gradient);
            prop_assert!(gradient.parts().concat().into_iter().zip(plain.parts().concat()).all(|(a, b)| close(a, b, 1e-4)));
            for (part, gradient) in gradient.parts().into_iter().enumerate() {
                let direction = random_matrix(1, gradient.len(), !seed);
                let loss = |step: f32| {
                    let mut moved = weights.clone();
                    moved.parts()[part].iter_mut().zip(&direction).for_each(|(x, by)| *x += step * by);
                    add_gradient(&moved, &colleges, &batch, &mut weights.clone())
                };
                let slope = ((loss(3e-3) - loss(-3e-3)) / 6e-3) as f32;
                prop_assert!(close(direction.row(0).dot(&aview1(gradient)), slope, 5e-3), "part {part}");
            }
        }
    }
}
