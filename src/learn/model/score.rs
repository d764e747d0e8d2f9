//! The score formula, rᵢⱼ = xᵢᵀ W cⱼ + xᵢᵀ P φᵢⱼ, for a block of students, and its plain twin.
//!
//! x holds a student's features, c a college's and φ the pair's. A closed college scores
//! [`ABSENT`].

use std::ops::Range;

use faer::Accum::Add;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, aview1, s};

use super::trained::{Parameters, RankingModel};
use super::{factors::Similarity, weights::Weights};
use crate::features::{CollegeSet, Encoded, PairScratch, Rows, Scratch};
use crate::kernels::{ABSENT, Buffer, multiply, view, view_mut};
use crate::{error::Result, history::Evidence, index::CollegeIndex};

pub const BLOCK_STUDENTS: usize = 128;
/// For a log, W Cᵀ is worked out ahead only up to this many student features.
const FEW_FEATURES: usize = 200;

/// X W Cᵀ, with W multiplied into one side or split between the two.
enum Bilinear<'a> {
    /// X W and C, or the two sides' embeddings.
    Projected { students: ArrayView2<'a, f32>, colleges: &'a Rows },
    /// X and W Cᵀ.
    ByCollege { students: &'a Rows, weights: ArrayView2<'a, f32> },
}

/// X P, for `rows` of `students`.
pub(super) fn own_pair_weights(
    pair_weights: &Array2<f32>,
    students: &Encoded,
    rows: Range<usize>,
) -> Array2<f32> {
    let mut own = Array2::zeros((rows.len(), pair_weights.ncols()));
    for (student, mut own) in rows.zip(own.outer_iter_mut()).filter(|x| !x.1.is_empty()) {
        students.rows.entries(student).for_each(|(f, x)| own.scaled_add(x, &pair_weights.row(f)));
    }
    own
}

/// Is given a student of a log: their position, their scores, and their history's features.
pub type Visitor<'a> = &'a mut dyn FnMut(usize, &mut [f32], &Evidence);

/// Scores `rows` of `students`, under the pair weights P. Students of a log must have their
/// [context](CollegeSet::with_context), and each is handed to `visit`.
fn score_rows(
    bilinear: Bilinear,
    pair_weights: &Array2<f32>,
    students: &Encoded,
    rows: Range<usize>,
    colleges: &CollegeSet,
    mut scores: ArrayViewMut2<f32>,
    visit: Visitor,
) {
    let own = own_pair_weights(pair_weights, students, rows.clone());
    let Some(open) = colleges.few_open(students, rows.clone()) else {
        match bilinear {
            Bilinear::Projected { students, colleges } => {
                colleges.project(students, scores.view_mut(), &mut Scratch::default())
            }
            Bilinear::ByCollege { students, weights } => students.times(weights, scores.view_mut()),
        }
        let scratch = &mut PairScratch::default();
        let mut add_pair_scores = |at: usize, row: &mut [f32]| {
            let weights = own.row(at).to_slice().expect("row-major");
            colleges.add_pair_scores(students, rows.start + at, weights, row, scratch);
        };
        if let Some(snapshot) = &colleges.snapshot {
            let askers = Vec::from_iter(rows.clone().map(|student| students.asker(student)));
            let weights = own.slice(s![.., colleges.history_start()..]);
            return snapshot.add_scores(&askers, weights, scores, &mut |at, row, evidence| {
                add_pair_scores(at, row);
                visit(at, row, evidence);
            });
        }
        for (at, row) in scores.outer_iter_mut().enumerate() {
            add_pair_scores(at, row.into_slice().expect("row-major"));
        }
        return;
    };
    // Where few colleges are open to each student, only those are scored.
    for (at, (student, open)) in rows.zip(&open).enumerate() {
        let row = scores.row_mut(at).into_slice().expect("row-major");
        row.fill(ABSENT);
        match &bilinear {
            Bilinear::Projected { students, colleges } => {
                let projection = students.row(at).to_slice().expect("row-major");
                open.iter().for_each(|&j| row[j] = colleges.dot(j.into(), projection));
            }
            Bilinear::ByCollege { students, weights } => {
                open.iter().for_each(|&j| row[j] = 0.0);
                for (feature, x) in students.entries(at) {
                    let weights = weights.row(feature).to_slice().expect("row-major");
                    open.iter().for_each(|&j| row[j] += x * weights[j]);
                }
            }
        }
        let add = |k: usize, feature, value| row[open[k]] += own[[at, feature]] * value;
        colleges.each_pair_feature(students, student, open, add);
    }
}

impl Weights {
    /// Scores any block of students by these weights, before they are factorized.
    pub fn scorer(&self, colleges: &CollegeSet) -> impl Fn(&Encoded, ArrayViewMut2<f32>) + Sync {
        let score = self.visiting_scorer(colleges);
        move |all, scores| score(&colleges.with_context(all), scores, &mut |_, _, _| {})
    }

    /// Like [`scorer`](Self::scorer), for students who have their context. Each student of a log is
    /// handed to a visitor.
    pub fn visiting_scorer(
        &self,
        colleges: &CollegeSet,
    ) -> impl Fn(&Encoded, ArrayViewMut2<f32>, Visitor) + Sync {
        // A log has no weights for the colleges' ids, so W Cᵀ may be far larger than W.
        let by_college = (colleges.snapshot.is_none() || self.colleges.nrows() <= FEW_FEATURES)
            .then(|| {
                let mut weights = Array2::zeros((self.colleges.nrows(), colleges.len()));
                colleges.rows().project(
                    self.colleges.view(),
                    weights.view_mut(),
                    &mut Scratch::default(),
                );
                weights
            });
        move |all, scores, visit| {
            let projections;
            let bilinear = match &by_college {
                Some(weights) => {
                    Bilinear::ByCollege { students: &all.rows, weights: weights.view() }
                }
                None => {
                    projections = all.rows.mapped(self.colleges.view());
                    Bilinear::Projected { students: projections.view(), colleges: colleges.rows() }
                }
            };
            score_rows(bilinear, &self.pairs, all, 0..all.len(), colleges, scores, visit);
        }
    }
}

/// Scores single pairs of some students and a model's colleges, where whole rows would be wasted.
pub struct PairScorer {
    students: Encoded,
    embeddings: Array2<f32>,
    /// X P
    pair_weights: Array2<f32>,
}

impl PairScorer {
    pub fn new(model: &RankingModel, students: Encoded) -> Result<Self> {
        let pair_weights =
            own_pair_weights(&model.parameters.pair_weights, &students, 0..students.len());
        Ok(Self { embeddings: model.embed(&students)?, pair_weights, students })
    }

    pub fn score(&self, model: &RankingModel, student: usize, college: CollegeIndex) -> f32 {
        let set = &model.colleges.set;
        if !set.is_open(&self.students, student, college) {
            return ABSENT;
        }
        let features = set.pair_features(&self.students, student, college);
        self.embeddings.row(student).dot(&model.college_embeddings.dense.row(college.into()))
            + self.pair_weights.row(student).dot(&aview1(&features))
    }
}

/// What one student feature adds to a score, with one feature of the college or of the pair.
pub struct Term {
    pub student_feature: usize,
    /// A position among the college's features, which the pair's features follow.
    pub other_feature: usize,
    pub value: f32,
}

impl RankingModel {
    /// Visits the scores of each block of students, so that the matrix is never whole in memory.
    /// The same students always give the same bits, so metrics are those of the published scores.
    pub fn for_each_block(
        &self,
        students: &Encoded,
        mut visit: impl FnMut(Range<usize>, ArrayView2<f32>) -> Result<()>,
    ) -> Result<()> {
        let students = &*self.colleges.set.with_context(students);
        let (embeddings, mut buffer) = (self.parameters.embed(&students.rows)?, Buffer::default());
        let (pairs, set) = (&self.parameters.pair_weights, &self.colleges.set);
        for start in (0..students.len()).step_by(BLOCK_STUDENTS) {
            let rows = start..students.len().min(start + BLOCK_STUDENTS);
            let mut scores = buffer.matrix(rows.len(), set.len());
            let (block, colleges) =
                (embeddings.slice(s![rows.clone(), ..]), &self.college_embeddings);
            let bilinear = Bilinear::Projected { students: block, colleges };
            score_rows(
                bilinear,
                pairs,
                students,
                rows.clone(),
                set,
                scores.view_mut(),
                &mut |_, _, _| {},
            );
            visit(rows, scores.view())?;
        }
        Ok(())
    }

    /// The scores of a few students.
    pub fn score_all(&self, students: &Encoded) -> Result<Array2<f32>> {
        let mut all = Array2::zeros((students.len(), self.colleges.set.len()));
        self.for_each_block(students, |rows, scores| {
            all.slice_mut(s![rows, ..]).assign(&scores);
            Ok(())
        })?;
        Ok(all)
    }

    /// Visits a few students' scores under the first dimensions alone, for each of rising `widths`.
    pub fn for_each_width(
        &self,
        students: &Encoded,
        widths: &[usize],
        buffer: &mut Buffer,
        mut visit: impl FnMut(ArrayView2<f32>),
    ) {
        let embeddings = students.rows.mapped(self.parameters.factors.student_map.view());
        let mut scores = buffer.matrix(students.len(), self.colleges.set.len());
        // With no dimension the scores are the pair terms, and each width adds to the one before.
        let none = Rows::from(Array2::zeros((scores.ncols(), 0)));
        let bilinear = Bilinear::Projected { students: embeddings.view(), colleges: &none };
        let (pairs, set) = (&self.parameters.pair_weights, &self.colleges.set);
        score_rows(
            bilinear,
            pairs,
            students,
            0..students.len(),
            set,
            scores.view_mut(),
            &mut |_, _, _| {},
        );
        for (&from, &to) in [0].iter().chain(widths).zip(widths) {
            let [left, right] = [&embeddings, &self.college_embeddings.dense]
                .map(|x| view(x.view()).subcols(from, to - from));
            multiply(view_mut(scores.view_mut()), Add, left, right.transpose());
            visit(scores.view());
        }
    }

    /// The plain twin: r = Σ x_f c_g (u_f · v_g) + Σ x_f φ_k P_fk, term by term, where u and v are
    /// rows of the two maps. For cosine, the first sum is divided by the embeddings' lengths.
    pub fn terms(&self, students: &Encoded, row: usize, college: CollegeIndex) -> Vec<Term> {
        let Parameters { factors, pair_weights, similarity, .. } = &self.parameters;
        let (u, v, set) = (&factors.student_map, &factors.college_map, &self.colleges.set);
        let student = students.select(&[row]);
        let (ours, theirs) =
            (set.with_context(&student).rows.clone(), set.rows().select(&[college.into()]));
        let length = |x: &Rows, map: &Array2<f32>| x.mapped(map.view()).pow2().sum().sqrt();
        let divisor = match similarity {
            Similarity::Dot => 1.0,
            Similarity::Cosine => (length(&ours, u) * length(&theirs, v)).max(f32::MIN_POSITIVE),
        };
        let (phi, mut terms) = (set.pair_features(students, row, college), Vec::new());
        for (f, x) in ours.entries(0) {
            let of_college =
                theirs.entries(0).map(|(g, c)| (g, c * u.row(f).dot(&v.row(g)) / divisor));
            let of_pair = phi.iter().zip(pair_weights.row(f)).map(|(phi, weight)| phi * weight);
            for (other_feature, term) in of_college.chain((theirs.width()..).zip(of_pair)) {
                terms.push(Term { student_feature: f, other_feature, value: x * term });
            }
        }
        terms
    }
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::Int32Type;
    use std::sync::Arc;

    use super::*;
    use crate::model::{factors::Factors, transposed::TransposedScorer};
    use crate::testing::*;
    use crate::{cohort::Colleges, input::IdIndex, store::columns::numbers};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn every_way_to_score_gives_the_sum_of_the_terms(count in 1usize..70, seed: u64, cosine: bool, few: bool) {
            let (mut students, set) = random_market(5, count, seed);
            if few {
                students.open = students.open.iter().map(|open| open.iter().copied().skip(3).step_by(20)).collect();
            }
            let random = |columns| random_matrix(students.rows.width(), columns, seed);
            let weights = Weights { colleges: random(set.rows().width()), pairs: random(set.pair_width()) };
            let parameters = Parameters {
                encoders: Arc::default(),
                factors: Factors::of(weights.colleges.view()).unwrap().into(),
                pair_weights: weights.pairs.clone(),
                similarity: if cosine { Similarity::Cosine } else { Similarity::Dot },
                scale: None,
                weights: Arc::new(|| unreachable!()),
            };
            let ids = IdIndex::new(numbers::<Int32Type>(0..count as i32));
            let model = Arc::new(parameters.for_colleges(&Arc::new(Colleges { ids, set })).unwrap());
            let mut ways = vec![model.score_all(&students).unwrap(); 2];
            if !cosine {
                weights.scorer(&model.colleges.set)(&students, ways[0].view_mut());
                let (widths, buffer) = ([1, parameters.factors.dimensions()], &mut Buffer::default());
                model.for_each_width(&students, &widths, buffer, |x| ways.push(x.to_owned()));
                ways.remove(2);
            }
            let pairs = PairScorer::new(&model, students.clone()).unwrap();
            ways.push(Array2::from_shape_fn((5, count), |(i, j)| pairs.score(&model, i, CollegeIndex(j as u32))));
            let columns = (0..count as u32).flat_map(|j| model.scores_of(CollegeIndex(j), &students).unwrap());
            ways.push(Array2::from_shape_vec((count, 5), columns.collect()).unwrap().reversed_axes());
            let groups = [vec![3, 0], vec![1, 4, 2]].map(|rows| (rows.clone(), students.select(&rows)));
            let mut transposed = Array2::zeros((count, 5));
            TransposedScorer::new(model.clone(), &groups).unwrap().of_known(&Vec::from_iter(0..count), transposed.view_mut());
            ways.push(transposed.reversed_axes());
            for ((student, college), &score) in ways.iter().flat_map(|x| x.indexed_iter()) {
                let college = CollegeIndex(college as u32);
                let sum = model.terms(&students, student, college).iter().map(|x| x.value).sum();
                let is_open = model.colleges.set.open(&students, student).contains(college);
                let agrees = if is_open { close(score, sum, 1e-4) } else { score == ABSENT };
                prop_assert!(agrees);
            }
        }
    }
}
