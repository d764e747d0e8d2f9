//! The weights as an optimizer holds them, and how they begin.

use ndarray::{Array2, Axis, s};

use crate::features::Encoders;
use crate::model::{Factors, IdMaps, Weights, side_by_side};
use crate::{error::Result, random::derived, random::uniform};

/// [W P A], with a row for each student feature, and B, with one for each id. Without maps for the
/// ids, A and B have no columns. The first column of A never changes, and is held as zeros.
pub type JoinedWeights = [Array2<f32>; 2];

/// The weights and AdaGrad's sums of squares: first of [W P A], and then of B.
pub type OptimizerState = [Array2<f32>; 4];

pub fn join(weights: &Weights) -> JoinedWeights {
    let Some(IdMaps { students, colleges }) = &weights.ids else {
        return [weights.joined(), Array2::zeros((0, 0))];
    };
    let mut joined =
        side_by_side(&[weights.colleges.view(), weights.pairs.view(), students.view()]);
    joined.column_mut(weights.colleges.ncols() + weights.pairs.ncols()).fill(0.0);
    [joined, colleges.clone()]
}

/// The inverse of [`join`].
pub fn split([by_feature, by_id]: &JoinedWeights, encoders: &Encoders) -> Weights {
    let (rest, students) = by_feature.view().split_at(Axis(1), by_feature.ncols() - by_id.ncols());
    let (colleges, pairs) = rest.split_at(Axis(1), rest.ncols() - encoders.pairs.width());
    let [colleges, pairs, mut students] =
        [colleges, pairs, students].map(|x| x.as_standard_layout().into_owned());
    let ids = encoders.students.constant().filter(|_| !by_id.is_empty()).map(|constant| {
        students[[constant, 0]] = 1.0;
        IdMaps { students, colleges: by_id.clone() }
    });
    Weights { colleges, pairs, ids }
}

/// The weights at which a training begins: the `earlier` ones, or zeros, with maps of this width for
/// the ids or with none. A product of zeros would never move, so a dimension that is not yet in use
/// gets random weights up to `spread` for the students.
pub fn first_weights(
    earlier: Option<&Weights>,
    encoders: &Encoders,
    width: Option<usize>,
    spread: f32,
) -> Result<Weights> {
    let (features, ids) = (encoders.students.width(), encoders.colleges.ids().len());
    let profile = encoders.colleges.width() - width.map_or(0, |_| ids);
    let zeros = || {
        let [colleges, pairs] =
            [profile, encoders.pairs.width()].map(|x| Array2::zeros((features, x)));
        Weights { colleges, pairs, ids: None }
    };
    let mut weights = earlier.cloned().unwrap_or_else(zeros);
    let Some((width, constant)) = width.zip(encoders.students.constant()) else {
        return Ok(weights.expanded());
    };
    let mut maps = IdMaps {
        students: Array2::zeros((features, width)),
        colleges: Array2::zeros((ids, width)),
    };
    let mut copy = |students: &Array2<f32>, colleges: &Array2<f32>, first: usize| {
        let count = students.ncols().min(width - first);
        maps.students
            .slice_mut(s![.., first..first + count])
            .assign(&students.slice(s![.., ..count]));
        maps.colleges
            .slice_mut(s![.., first..first + count])
            .assign(&colleges.slice(s![.., ..count]));
    };
    if let Some(known) = &weights.ids {
        copy(&known.students, &known.colleges, 0);
    } else if weights.colleges.ncols() > profile {
        let mut rest = weights.colleges.slice(s![.., profile..]).as_standard_layout().into_owned();
        let appeal = rest.row(constant).to_owned();
        rest.row_mut(constant).fill(0.0);
        let leading =
            Factors::leading(&Weights { colleges: rest, ..Weights::default() }, None, 2 * width)?;
        copy(&leading.student_map, &leading.college_map, 1);
        maps.colleges.column_mut(0).assign(&appeal);
        weights.colleges =
            weights.colleges.slice(s![.., ..profile]).as_standard_layout().into_owned();
    }
    maps.students[[constant, 0]] = 1.0;
    for dimension in (1..width).filter(|&at| maps.colleges.column(at).iter().all(|&x| x == 0.0)) {
        for (feature, weight) in maps.students.column_mut(dimension).indexed_iter_mut() {
            *weight = spread * (2.0 * uniform(derived(derived(0, feature), dimension)) - 1.0);
        }
    }
    Ok(Weights { ids: Some(maps), ..weights })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    #[test]
    fn weights_stay_the_same_in_every_form_that_can_hold_them() {
        let encoders = &*small_cohort(|_| true).encoders;
        let cold = first_weights(None, encoders, Some(4), 0.1).unwrap();
        assert!(cold.clone().expanded().colleges.iter().all(|&weight| weight == 0.0));
        let joined = join(&cold).map(|x| random_matrix(x.nrows(), x.ncols(), 1));
        let maps = split(&join(&split(&joined, encoders)), encoders);
        let whole = first_weights(Some(&maps), encoders, None, 0.1).unwrap();
        assert_eq!(whole.colleges.dim(), maps.shape());
        for (earlier, width) in [(&maps, 4), (&maps, 6), (&whole, 4), (&whole, 6)] {
            let again = first_weights(Some(earlier), encoders, Some(width), 0.1).unwrap();
            let again = split(&join(&again), encoders).expanded();
            assert!(all_close(&again.colleges, &whole.colleges, 1e-3), "{width}");
        }
    }
}
