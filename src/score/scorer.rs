//! The score matrix, a block of students at a time, so that it is never whole in memory.

use std::ops::Range;

use faer::Accum::Replace;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, s};

use crate::error::Result;
use crate::features::{Encoded, Market};
use crate::kernels::{Buffer, multiply, view, view_mut};
use crate::model::{Similarity, StoredModel, embed};

const BLOCK_STUDENTS: usize = 128;

/// A score is the dot product of two embeddings, plus the pair's terms.
pub struct Scorer<'a> {
    pub market: &'a Market,
    pub college_embeddings: &'a Array2<f32>,
    pub student_map: &'a Array2<f32>,
    pub pair_weights: &'a Array2<f32>,
    pub similarity: Similarity,
}

impl StoredModel {
    pub fn scorer(&self) -> Scorer<'_> {
        Scorer {
            market: &self.market,
            college_embeddings: &self.college_embeddings,
            student_map: &self.student_map,
            pair_weights: &self.pair_weights,
            similarity: self.similarity,
        }
    }
}

impl Scorer<'_> {
    pub fn embed(&self, students: &Encoded) -> Result<Array2<f32>> {
        embed(&students.rows, self.student_map, self.similarity)
    }

    /// Calls `visit` with each range of students and their scores. The same embeddings always give
    /// the same bits, so metrics computed here are those of the published scores.
    pub fn for_each_block(
        &self,
        students: &Encoded,
        embeddings: &Array2<f32>,
        mut visit: impl FnMut(Range<usize>, ArrayViewMut2<f32>) -> Result<()>,
    ) -> Result<()> {
        let mut buffer = Buffer::default();
        for start in (0..students.len()).step_by(BLOCK_STUDENTS) {
            let rows = start..students.len().min(start + BLOCK_STUDENTS);
            let mut scores = buffer.matrix(rows.len(), self.market.len());
            self.fill((students, start), embeddings.slice(s![rows.clone(), ..]), scores.view_mut());
            visit(rows, scores)?;
        }
        Ok(())
    }

    /// The scores of a few students.
    pub fn scores(&self, students: &Encoded) -> Result<Array2<f32>> {
        let mut scores = Array2::zeros((students.len(), self.market.len()));
        self.fill((students, 0), self.embed(students)?.view(), scores.view_mut());
        Ok(scores)
    }

    fn fill(
        &self,
        from: (&Encoded, usize),
        embeddings: ArrayView2<f32>,
        mut out: ArrayViewMut2<f32>,
    ) {
        let colleges = view(self.college_embeddings.view()).transpose();
        multiply(view_mut(out.view_mut()), Replace, view(embeddings), colleges);
        self.market.meet_block(from, self.pair_weights.view(), out);
    }
}
