//! A model's scores: by block, by group and by pair, and their plain twin.

use std::borrow::Cow;
use std::ops::Range;

use faer::Accum::Add;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, aview1, s};

use super::factors::Similarity;
use super::formula::{Bilinear, Formula, own_pair_weights};
use super::trained::{Parameters, RankingModel};
use crate::features::{Encoded, Open, Rows, select_rows};
use crate::kernels::{ABSENT, Buffer, multiply, view, view_mut};
use crate::{error::Result, index::CollegeIndex};

pub const BLOCK_STUDENTS: usize = 128;

/// Some students with their embeddings, ready to be scored a block at a time.
pub struct EmbeddedStudents<'a> {
    pub(super) model: &'a RankingModel,
    pub(super) students: Cow<'a, Encoded>,
    pub(super) embeddings: Array2<f32>,
}

impl EmbeddedStudents<'_> {
    /// The students' rows, in blocks of [`BLOCK_STUDENTS`].
    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let count = self.students.len();
        (0..count)
            .step_by(BLOCK_STUDENTS)
            .map(move |start| start..count.min(start + BLOCK_STUDENTS))
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        let students = Cow::Owned(self.students.select(rows));
        Self { model: self.model, students, embeddings: select_rows(&self.embeddings, rows) }
    }

    pub(super) fn formula(&self, rows: Range<usize>) -> Formula<'_> {
        let Self { model, students, embeddings } = self;
        let (ours, colleges) = (embeddings.slice(s![rows.clone(), ..]), &model.college_embeddings);
        let own = own_pair_weights(&model.parameters.pair_weights, students, rows.clone());
        let bilinear = Bilinear::Projected { students: ours, colleges };
        Formula { bilinear, own, students, rows, colleges: &model.colleges.set }
    }

    /// Fills a row of `scores` for each of these `rows`.
    pub fn fill(&self, rows: Range<usize>, scores: ArrayViewMut2<f32>) {
        self.formula(rows).fill(scores, &mut |_, _, _| {});
    }

    /// Everyone's scores of the colleges of the [group](CollegeSet::open_groups) that they are in.
    pub fn among(&self, colleges: &Open) -> Array2<f32> {
        let mut scores = Array2::zeros((self.students.len(), colleges.len()));
        for rows in self.blocks() {
            self.formula(rows.clone()).fill_among(colleges, scores.slice_mut(s![rows, ..]));
        }
        scores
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
    pub fn embedded<'a>(&'a self, students: &'a Encoded) -> Result<EmbeddedStudents<'a>> {
        let students = self.colleges.set.with_context(students);
        Ok(EmbeddedStudents {
            model: self,
            embeddings: self.parameters.embed(&students.rows)?,
            students,
        })
    }

    /// Visits the scores of each block of students, so that the matrix is never whole in memory.
    /// The same students always give the same bits, so metrics are those of the published scores.
    pub fn for_each_block(
        &self,
        students: &Encoded,
        mut visit: impl FnMut(Range<usize>, ArrayView2<f32>) -> Result<()>,
    ) -> Result<()> {
        let (students, mut buffer) = (self.embedded(students)?, Buffer::default());
        for rows in students.blocks() {
            let mut scores = buffer.matrix(rows.len(), self.colleges.set.len());
            students.fill(rows.clone(), scores.view_mut());
            visit(rows, scores.view())?;
        }
        Ok(())
    }

    /// The scores of a few students.
    pub fn score_all(&self, students: &Encoded) -> Result<Array2<f32>> {
        Ok(self.embedded(students)?.among(&Open::All(self.colleges.set.len())))
    }

    /// Visits a few students' scores of their group's colleges under the first dimensions alone, for
    /// each of rising `widths`.
    pub fn for_each_width(
        &self,
        (students, among): (&Encoded, &Open),
        widths: &[usize],
        buffer: &mut Buffer,
        mut visit: impl FnMut(ArrayView2<f32>),
    ) {
        let (set, rows) = (&self.colleges.set, 0..students.len());
        let ours = students.rows.mapped(self.parameters.factors.student_map.view());
        let theirs = match among {
            Open::All(_) => Cow::Borrowed(&self.college_embeddings.dense),
            _ => Cow::Owned(select_rows(
                &self.college_embeddings.dense,
                &Vec::from_iter(among.iter().map(usize::from)),
            )),
        };
        let mut scores = buffer.matrix(students.len(), among.len());
        // With no dimension the scores are the pair terms, and each width adds to the one before.
        let none = Rows::from(Array2::zeros((set.len(), 0)));
        let bilinear = Bilinear::Projected { students: ours.view(), colleges: &none };
        let own = own_pair_weights(&self.parameters.pair_weights, students, rows.clone());
        Formula { bilinear, own, students, rows, colleges: set }
            .fill_among(among, scores.view_mut());
        for (&from, &to) in [0].iter().chain(widths).zip(widths) {
            let [left, right] = [&ours, &*theirs].map(|x| view(x.view()).subcols(from, to - from));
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
    use crate::model::{factors::Factors, transposed::TransposedScorer, weights::Weights};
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
            let weights = Weights { colleges: random(set.rows().width()), pairs: random(set.pair_width()), ids: None };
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
                model.for_each_width((&students, &Open::All(count)), &widths, buffer, |x| ways.push(x.to_owned()));
                ways.remove(2);
            }
            let mut by_group = Array2::from_elem((5, count), ABSENT);
            for group in model.colleges.set.open_groups(&students) {
                let copies = model.embedded(&students).unwrap().select(&group.students.repeat(1 + seed as usize % 9));
                for (&student, row) in group.students.iter().zip(copies.among(&group.colleges).outer_iter()) {
                    group.colleges.iter().zip(row).for_each(|(j, &x)| by_group[[student, j.into()]] = x);
                }
            }
            ways.push(by_group);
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
