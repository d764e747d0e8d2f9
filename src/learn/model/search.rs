//! Each student's best colleges, with an exact score for only a few of them.
//!
//! The embeddings' products are taken in 8 bits, and the pair terms exactly. A college is skipped
//! if it trails the k-th best by more than rounding can explain. The rest get the bits that a whole
//! row of scores would give them, so the result is that row's top.

use std::ops::Range;

use ndarray::s;

use super::score::EmbeddedStudents;
use crate::kernels::{ABSENT, Buffer, add_dots, near_top, top_k, vectorized};
use crate::{features::PairScratch, index::CollegeIndex, ragged::Ragged};

/// Each student's colleges with their scores, best first.
pub type BestColleges = Ragged<(CollegeIndex, f32)>;

/// The scores of this many students stay in the processor's cache.
const STUDENTS_AT_ONCE: usize = 16;
/// Narrower embeddings cost less than the search would.
const MIN_DIMENSIONS: usize = 16;
/// An exact score alone costs as much as this many in a whole row.
const LONE_SCORE: usize = 12;
/// The first try takes the colleges that trail the k-th by up to this many times the bound on rounding.
const NARROW_MARGIN: f32 = 1.2;
/// About so many colleges are left for each one that is wanted.
const USUALLY_LEFT: usize = 4;

impl EmbeddedStudents<'_> {
    /// The `k` best open colleges of some `rows`, less the `excluded` ones. `None` where whole rows
    /// of scores would be faster.
    pub fn search(
        &self,
        rows: Range<usize>,
        k: usize,
        excluded: &[CollegeIndex],
        buffer: &mut Buffer,
    ) -> Option<BestColleges> {
        let (set, theirs) = (&self.model.colleges.set, &self.model.college_embeddings);
        let is_small = theirs.width() < MIN_DIMENSIONS || set.len() < LONE_SCORE * USUALLY_LEFT * k;
        if is_small || set.has_log() || set.few_reachable(&self.students, rows.clone()).is_some() {
            return None;
        }
        let (coarse, formula) = (theirs.coarse()?, self.formula(rows.clone()));
        let has_terms = !set.has_no_pair_terms(&self.students);
        let (mut terms, scratch) = (vec![0.0; set.len()], &mut PairScratch::default());
        let (mut all, mut near) = (BestColleges::default(), Vec::<CollegeIndex>::new());
        let (mut exact, mut best) = (Vec::new(), Vec::<(CollegeIndex, f32)>::new());
        // The search gives up as soon as it has cost more than whole rows would have.
        let mut room = 0;
        for start in rows.clone().step_by(STUDENTS_AT_ONCE) {
            let ours = self.embeddings.slice(s![start..rows.end.min(start + STUDENTS_AT_ONCE), ..]);
            let mut rough = buffer.matrix(ours.nrows(), coarse.width());
            room += STUDENTS_AT_ONCE * set.len() / LONE_SCORE;
            let errors = coarse.multiply(ours, rough.view_mut());
            for (at, row) in rough.outer_iter_mut().enumerate() {
                let row = &mut row.into_slice().expect("row-major")[..set.len()];
                if has_terms {
                    terms.fill(0.0);
                    formula.add_pair_scores(start - rows.start + at, &mut terms, scratch);
                    let cells = row.iter_mut().zip(&terms);
                    vectorized(
                        #[inline(always)]
                        || cells.for_each(|(sum, term)| *sum += term),
                    );
                }
                excluded.iter().for_each(|&college| row[college] = ABSENT);
                let (own, error) = (ours.row(at).to_slice().expect("row-major"), errors[at]);
                // Rounding seldom comes near its bound, so a narrow margin nearly always settles it.
                for margin in [NARROW_MARGIN * error, 2.0 * error, f32::INFINITY] {
                    let skipped = near_top(row, k, margin, &mut near);
                    room = room.checked_sub(near.len())?;
                    exact.clear();
                    exact.extend(near.iter().map(|&college| terms[college]));
                    add_dots(own, theirs.dense.view(), &near, &mut exact);
                    top_k(&exact, k, &mut best);
                    // Adding the pair terms rounds too.
                    let most = skipped + error + 1e-6 * (skipped.abs() + error);
                    if skipped == f32::MIN || best.get(k - 1).is_some_and(|last| last.1 >= most) {
                        break;
                    }
                }
                all.push(best.iter().map(|&(position, score)| (near[position], score)));
            }
        }
        Some(all)
    }
}

#[cfg(all(test, target_arch = "x86_64"))]
mod tests {
    use std::sync::Arc;

    use arrow::datatypes::Int32Type;

    use super::*;
    use crate::features::{CollegeSet, PairRules, Rows};
    use crate::model::{factors::Factors, factors::Similarity, trained::Parameters};
    use crate::{cohort::Colleges, input::IdIndex, store::columns::numbers, testing::*};

    proptest! {
        #![proptest_config(ProptestConfig { cases: 48, ..seeded() })]

        #[test]
        fn the_search_finds_the_top_of_the_whole_row(
            width in prop_oneof![16usize..70, Just(300)], k in 1usize..12, has_pairs: bool, seed: u64,
        ) {
            let (mut students, mut set) = random_market(20, 3000, seed);
            // Each college has a twin, so that the best are tied unless pair terms part them.
            let twins = Vec::from_iter((0..3000).map(|college| college % 1500));
            let scales = ndarray::Array1::from_iter((0..width).map(|at| 0.99f32.powi(at as i32)));
            students.rows = (random_matrix(20, width, seed) * &scales).into();
            set = set.with_rows(Rows::from(random_matrix(1500, width, !seed) * &scales).select(&twins));
            if !has_pairs {
                (students, set) = (students.rows.into(), CollegeSet::new(set.rows().clone().into(), PairRules::default()));
            }
            let (student_map, college_map) = (ndarray::Array2::eye(width), ndarray::Array2::eye(width));
            let parameters = Parameters {
                encoders: Arc::default(),
                factors: Factors { student_map, college_map, singular_values: Vec::new() }.into(),
                pair_weights: random_matrix(width, set.pair_width(), seed ^ 1),
                similarity: Similarity::Dot,
                scale: None,
                weights: Arc::new(|| unreachable!()),
            };
            let ids = IdIndex::new(numbers::<Int32Type>(0..3000));
            let model = parameters.for_colleges(&Arc::new(Colleges { ids, set })).unwrap();
            prop_assume!(model.college_embeddings.coarse().is_some());
            let excluded = Vec::from_iter((0..3000).step_by(7).map(CollegeIndex));
            let found = model.embedded(&students).unwrap().search(1..20, k, &excluded, &mut Buffer::default());
            let plain = model.score_all(&students).unwrap();
            let plain = plain.outer_iter().skip(1).map(|row| {
                let (mut row, mut best) = (row.to_vec(), Vec::new());
                excluded.iter().for_each(|&college| row[college] = ABSENT);
                top_k(&row, k, &mut best);
                best
            });
            prop_assert_eq!(found, Some(plain.collect()));
        }
    }
}
