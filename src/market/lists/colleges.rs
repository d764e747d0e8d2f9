//! Colleges as the model of lists sees them.

use std::{borrow::Cow, sync::Arc};

use ndarray::Array2;

use crate::cohort::Colleges;
use crate::features::{EARTH_RADIUS_KM, Encoders, Open, Rows};
use crate::kernels::vectorized;
use crate::model::{LIST_RANK, ListWeights, list_column};
use crate::random::named;

/// Closeness falls from 1 to 0 over this many doublings of distance, from half a kilometre.
const DOUBLINGS: f32 = 12.0;

#[derive(Clone)]
pub struct ListColleges {
    /// The colleges' features, less their ids. Raw features have no common scale, and are left out.
    pub attributes: Rows,
    /// Each attribute's group, and a factor that keeps a wide group from outweighing a narrow one.
    pub groups: Arc<[(usize, f32)]>,
    /// Each college's row of weights, if it has a history.
    pub known: Vec<Option<usize>>,
    /// The hash of each college's id, from which its noise follows.
    pub keys: Vec<u32>,
    /// The colleges' x, y and z from the Earth's centre, in half kilometres.
    points: [Vec<f32>; 3],
}

impl ListColleges {
    /// `known` has the sorted ids of the colleges that have weights.
    pub fn new(colleges: &Colleges, encoders: &Encoders, known: &[String]) -> Self {
        let (encoder, ids) = (&encoders.colleges, &colleges.ids.texts);
        let mut attributes = encoder.without_ids(colleges.set.rows().clone());
        attributes.hot_width -= encoder.ids().len();
        if encoders.is_raw() {
            attributes = Array2::zeros((ids.len(), 0)).into();
        }
        let mut groups = Vec::new();
        for (group, width) in encoder.group_widths().enumerate() {
            let is_dense = groups.len() < attributes.dense.ncols();
            let factor = if is_dense { 1.0 / (width as f32).sqrt() } else { 1.0 };
            groups.extend(vec![(group, factor); width]);
        }
        groups.truncate(attributes.width());
        let sites = colleges.set.encoded.sites();
        Self {
            attributes,
            groups: groups.into(),
            known: ids.iter().map(|id| known.binary_search(id).ok()).collect(),
            keys: ids.iter().map(|id| named(0, id) as u32).collect(),
            points: [0, 1, 2]
                .map(|axis| sites.iter().map(|x| x[axis] as f32 * 2.0 * EARTH_RADIUS_KM).collect()),
        }
    }

    /// The `open` ones of these colleges.
    pub fn among(&self, open: &Open) -> Cow<'_, Self> {
        if let Open::All(_) = open {
            return Cow::Borrowed(self);
        }
        Cow::Owned(Self {
            attributes: self.attributes.select(&Vec::from_iter(open.iter().map(usize::from))),
            groups: self.groups.clone(),
            known: open.gather(&self.known).into(),
            keys: open.gather(&self.keys).into(),
            points: self
                .points
                .each_ref()
                .map(|x| if x.is_empty() { Vec::new() } else { open.gather(x).into() }),
        })
    }

    pub fn len(&self) -> usize {
        self.keys.len()
    }

    pub fn group_count(&self) -> usize {
        self.groups.last().map_or(0, |last| last.0 + 1)
    }

    /// One of a college's own weights; 0 if it has no history.
    pub fn weight(&self, weights: &ListWeights, college: usize, column: usize) -> f32 {
        self.known[college].map_or(0.0, |row| weights.colleges[[row, column]])
    }

    /// A row for each of `places`: the vector that starts at that column of that college's weights.
    pub fn vectors(&self, weights: &ListWeights, places: &[(usize, usize)]) -> Array2<f32> {
        let mut vectors = Array2::zeros((places.len(), LIST_RANK));
        let all = vectors.as_slice_mut().expect("row-major").chunks_exact_mut(LIST_RANK);
        for (vector, &(college, start)) in all.zip(places) {
            if let Some(row) = self.known[college] {
                let own = weights.colleges.row(row).to_slice().expect("row-major");
                vector.copy_from_slice(&own[start..start + LIST_RANK]);
            }
        }
        vectors
    }

    /// Each college's vector for its role as the next choice.
    pub fn next_vectors(&self, weights: &ListWeights) -> Rows {
        self.vectors(
            weights,
            &Vec::from_iter((0..self.len()).map(|college| (college, list_column::NEXT))),
        )
        .into()
    }

    /// How close each college lies to the college `other` of `others`, or 0 where that is unknown.
    /// The result is empty without locations.
    pub fn closeness(&self, others: &Self, other: usize) -> Vec<f32> {
        let Some(&x) = others.points[0].get(other) else { return Vec::new() };
        let (y, z, [xs, ys, zs]) = (others.points[1][other], others.points[2][other], &self.points);
        let mut closeness = vec![0.0; xs.len()];
        let cells = closeness.iter_mut().zip(xs).zip(ys).zip(zs);
        vectorized(
            #[inline(always)]
            || {
                for (((out, a), b), c) in cells {
                    let square = 1.0 + (a - x) * (a - x) + (b - y) * (b - y) + (c - z) * (c - z);
                    // A float's bits are close to its logarithm, and those of NaN are above any
                    // distance's.
                    let logarithm = square.abs().to_bits() as i32 as f32 / (1 << 23) as f32 - 127.0;
                    *out = (1.0 - logarithm / (2.0 * DOUBLINGS)).max(0.0);
                }
            },
        );
        closeness
    }
}
