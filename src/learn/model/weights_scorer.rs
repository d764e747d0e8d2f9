//! Scores under weights that are not yet factorized, as training needs them.

use std::borrow::Cow;

use ndarray::{Array2, ArrayViewMut2};

use super::formula::{Bilinear, Formula, Visitor, own_pair_weights};
use super::weights::{Weights, side_by_side};
use crate::features::{CollegeSet, Encoded, Open, Rows, Scratch};

/// For a log, W Cᵀ is worked out ahead only up to this many student features.
const FEW_FEATURES: usize = 200;

/// Scores any block of students by weights that are not factorized.
pub struct WeightsScorer<'a> {
    weights: &'a Weights,
    set: &'a CollegeSet,
    /// What the students' features are multiplied by.
    map: Cow<'a, Array2<f32>>,
    /// What that product is multiplied by, unless `map` is W Cᵀ.
    colleges: Option<Cow<'a, Rows>>,
}

impl<'a> WeightsScorer<'a> {
    pub fn new(weights: &'a Weights, set: &'a CollegeSet) -> Self {
        let (map, colleges) = if let Some(ids) = &weights.ids {
            let (mut rows, codes) = set.rows().split_last_column(ids.colleges.nrows());
            let vector =
                |(j, at): (usize, usize)| codes[j].map_or(0.0, |id| ids.colleges[[id, at]]);
            let vectors = Array2::from_shape_fn((set.len(), ids.colleges.ncols()), vector);
            rows.dense = side_by_side(&[vectors.view(), rows.dense.view()]);
            (
                Cow::Owned(side_by_side(&[ids.students.view(), weights.colleges.view()])),
                Some(Cow::Owned(rows)),
            )
        } else if set.snapshot.is_some() && weights.colleges.nrows() > FEW_FEATURES {
            // A log has no weights for the colleges' ids, so W Cᵀ may be far larger than W.
            (Cow::Borrowed(&weights.colleges), Some(Cow::Borrowed(set.rows())))
        } else {
            let mut map = Array2::zeros((weights.colleges.nrows(), set.len()));
            set.rows().project(weights.colleges.view(), map.view_mut(), &mut Scratch::default());
            (Cow::Owned(map), None)
        };
        Self { weights, set, map, colleges }
    }

    fn with_formula(&self, students: &Encoded, work: impl FnOnce(Formula)) {
        let projections =
            self.colleges.as_ref().map(|x| (students.rows.mapped(self.map.view()), x));
        let bilinear = match &projections {
            Some((ours, colleges)) => Bilinear::Projected { students: ours.view(), colleges },
            None => Bilinear::ByCollege { students: &students.rows, weights: self.map.view() },
        };
        let own = own_pair_weights(&self.weights.pairs, students, 0..students.len());
        work(Formula { bilinear, own, students, rows: 0..students.len(), colleges: self.set });
    }

    /// Scores every college for students who have their context, and visits each student of a log.
    pub fn fill(&self, students: &Encoded, scores: ArrayViewMut2<f32>, visit: Visitor) {
        self.with_formula(students, |formula| formula.fill(scores, visit));
    }

    /// Scores the colleges of the [group](CollegeSet::open_groups) that the students are in.
    pub fn fill_among(&self, students: &Encoded, among: &Open, scores: ArrayViewMut2<f32>) {
        self.with_formula(&self.set.with_context(students), |formula| {
            formula.fill_among(among, scores)
        });
    }
}

impl Weights {
    /// Scores every college for any block of students.
    pub fn scorer<'a>(
        &'a self,
        colleges: &'a CollegeSet,
    ) -> impl Fn(&Encoded, ArrayViewMut2<f32>) + Sync {
        let scorer = WeightsScorer::new(self, colleges);
        move |students, scores| scorer.fill_among(students, &Open::All(colleges.len()), scores)
    }
}
