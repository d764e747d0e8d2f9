//! Scores a few of a model's colleges for many students: the block that the other side of a market
//! needs, whose own students are those colleges.

use std::sync::Arc;

use faer::Accum::Replace;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, aview1};

use super::{factors::embed, formula::own_pair_weights, trained::RankingModel};
use crate::features::{Encoded, PairScratch};
use crate::kernels::{ABSENT, multiply, view, view_mut};
use crate::{error::Result, ragged::Ragged};

/// Some students, and the column of the result that each has.
pub type StudentGroup = (Vec<usize>, Encoded);

pub struct TransposedScorer {
    pub model: Arc<RankingModel>,
    embeddings: Array2<f32>,
    /// The students, without their rows of any table, and each group's X P. It is empty if all pair
    /// features and rules come from tables.
    groups: Vec<(StudentGroup, Array2<f32>)>,
    /// What the table of pair features, if there is one, adds to each college's columns.
    added: Ragged<(u32, f32)>,
    /// The columns that the table of eligibility, if there is one, opens to each college.
    open: Ragged<u32>,
}

impl TransposedScorer {
    /// Together, the groups must fill every column from 0 up.
    pub fn new(model: Arc<RankingModel>, students: &[StudentGroup]) -> Result<Self> {
        let (set, count) = (&model.colleges.set, students.iter().map(|x| x.0.len()).sum());
        let mut embeddings = Array2::zeros((count, model.parameters.factors.dimensions()));
        let (mut added, mut open, mut groups) = (Vec::new(), Vec::new(), Vec::new());
        for (columns, group) in students {
            let weights = own_pair_weights(&model.parameters.pair_weights, group, 0..group.len());
            for (row, embedding) in model.embed(group)?.outer_iter().enumerate() {
                embeddings.row_mut(columns[row]).assign(&embedding);
                let (column, own) = (columns[row] as u32, weights.row(row));
                if !group.paired.is_empty() {
                    added.resize(set.len(), Vec::new());
                    let terms = set.table_terms(group, row, own.to_slice().expect("row-major"));
                    terms.for_each(|(college, term)| added[college].push((column, term)));
                }
                if !group.open.is_empty() {
                    open.resize(set.len(), Vec::new());
                    group.open[row].iter().for_each(|&college| open[college].push(column));
                }
            }
            if set.has_locations() || !group.keys.is_empty() || !group.shared.is_empty() {
                let (open, paired) = Default::default();
                let group = Encoded { open, paired, ..group.clone() };
                groups.push(((columns.clone(), group), weights));
            }
        }
        let (added, open) = (added.into_iter().collect(), open.into_iter().collect());
        Ok(Self { model, embeddings, groups, added, open })
    }

    /// Fills a row of `scores` for each of the model's `colleges`.
    pub fn of_known(&self, colleges: &[usize], mut scores: ArrayViewMut2<f32>) {
        let embeddings = self.model.college_embeddings.dense.select(Axis(0), colleges);
        let encoded = || self.model.colleges.set.encoded.select(colleges);
        self.of_profiles(embeddings.view(), encoded, scores.view_mut());
        self.add_tables(colleges, scores);
    }

    fn add_tables(&self, colleges: &[usize], mut scores: ArrayViewMut2<f32>) {
        for (&college, mut row) in colleges.iter().zip(scores.outer_iter_mut()) {
            if !self.added.is_empty() {
                self.added[college].iter().for_each(|&(at, term)| row[at as usize] += term);
            }
            if !self.open.is_empty() {
                let kept = Vec::from_iter(self.open[college].iter().map(|&x| row[x as usize]));
                row.fill(ABSENT);
                self.open[college].iter().zip(kept).for_each(|(&at, x)| row[at as usize] = x);
            }
        }
    }

    /// The scores of one college with this profile. It has the rows that the tables of pairs give to
    /// the model's college `known`, or else none.
    pub fn of_one(&self, college: &Encoded, known: Option<usize>) -> Result<Vec<f32>> {
        let parameters = &self.model.parameters;
        let embedding =
            embed(&college.rows, &parameters.factors.college_map, parameters.similarity)?;
        let mut scores = Array2::zeros((1, self.embeddings.nrows()));
        self.of_profiles(embedding.view(), || college.clone(), scores.view_mut());
        self.add_tables(known.as_slice(), scores.view_mut());
        Ok(scores.into_iter().collect())
    }

    fn of_profiles(
        &self,
        embeddings: ArrayView2<f32>,
        colleges: impl FnOnce() -> Encoded,
        mut scores: ArrayViewMut2<f32>,
    ) {
        let students = view(self.embeddings.view()).transpose();
        multiply(view_mut(scores.view_mut()), Replace, view(embeddings), students);
        if self.groups.is_empty() {
            return;
        }
        let set = self.model.colleges.set.with_profiles(colleges());
        let (mut terms, scratch) = (vec![0.0; set.len()], &mut PairScratch::default());
        for ((columns, group), weights) in &self.groups {
            for (row, &column) in columns.iter().enumerate() {
                terms.fill(0.0);
                let own = weights.row(row).to_slice().expect("row-major");
                set.add_pair_scores(group, row, own, &mut terms, scratch);
                scores.column_mut(column).scaled_add(1.0, &aview1(&terms));
            }
        }
    }
}
