//! The features of many histories with one college. The plain twin is in `plain.rs`.

use ndarray::Array1;

use super::bags::{Asker, inverse_root};
use super::layout::*;
use super::{evidence::COUNT_SCALE, snapshot::Snapshot};
use crate::index::CollegeIndex;

impl Snapshot {
    /// A function that fills a slice with the features of a student and `college`.
    pub fn features_with(&self, college: CollegeIndex) -> impl FnMut(&Asker, &mut [f32]) {
        let embedding = self.tables.embeddings.row(college.into());
        let terms = self.columns.iter().map(|column| column.holders.len()).max().unwrap_or(0);
        let (mut direction, mut sums) =
            (Array1::zeros(embedding.len()), vec![[0f32; BAGS.len()]; terms]);
        move |asker, out| {
            let bags = self.bags(asker.events);
            out.fill(0.0);
            out[..FOLLOWS]
                .copy_from_slice(self.trend.row(college.into()).to_slice().expect("row-major"));
            for (event, by_bag) in &bags {
                let neighbours = self.tables.neighbours_of(event.college);
                let Ok(found) = neighbours.binary_search_by_key(&college, |x| x.0) else {
                    continue;
                };
                for (at, sum) in out[FOLLOWS..EMBEDDED].iter_mut().enumerate() {
                    *sum += COUNT_SCALE
                        * by_bag[at / COUNTS.len()]
                        * neighbours[found].1[at % COUNTS.len()];
                }
            }
            out[FOLLOWS..EMBEDDED].iter_mut().for_each(|sum| *sum = rough_log(*sum));
            for (bag, out) in EMBEDDED_BAGS.into_iter().zip(out[EMBEDDED..PEERS].chunks_mut(2)) {
                self.embed(&bags, bag, direction.view_mut());
                let cosine = direction.dot(&embedding);
                out.copy_from_slice(&[cosine, cosine * cosine.abs()]);
            }
            for &(feature, value) in &asker.profile {
                let lifts = &self.tables.peers[feature as usize];
                let found = lifts.binary_search_by_key(&college, |lift| lift.0);
                out[PEERS] += found.map_or(0.0, |at| value * lifts[at].1);
            }
            if asker.events.iter().any(|event| event.college == college) {
                let seen = self.seen(asker).into_iter().find(|seen| seen.0 == college);
                out[SEEN..CONTENT].copy_from_slice(&seen.expect("it has an event").1);
            }
            for (column, out) in self.columns.iter().zip(out[CONTENT..].chunks_mut(COLUMN_WIDTH)) {
                let held = || bags.iter().map(|x| (column.terms_of(x.0.college.into()), x.1));
                for (terms, by_bag) in held() {
                    terms.iter().for_each(|x| add(&mut sums[x.0 as usize], x.1, by_bag));
                }
                let [mut dots, mut squares] = [[0.0; BAGS.len()]; 2];
                let own = column.terms_of(college.into());
                own.iter().for_each(|x| add(&mut dots, x.1, sums[x.0 as usize]));
                for term in held().flat_map(|x| x.0) {
                    add(
                        &mut squares,
                        1.0,
                        std::mem::take(&mut sums[term.0 as usize]).map(|x| x * x),
                    );
                }
                let cosines: [f32; BAGS.len()] =
                    std::array::from_fn(|x| dots[x] * inverse_root(squares[x]));
                out.copy_from_slice([cosines, cosines.map(|x| x * x)].as_flattened());
            }
        }
    }

    /// How like `college` each college is: the mean of the cosine of their embeddings and of the mean
    /// cosine of their columns.
    pub fn likeness(&self, college: CollegeIndex) -> Vec<f32> {
        let embeddings = &self.tables.embeddings;
        let mut likeness = embeddings.dot(&embeddings.row(college.into())).to_vec();
        for column in &self.columns {
            let mut cosines = vec![0.0; column.cells.len()];
            for &(term, weight) in column.terms_of(college.into()) {
                column.holders[term as usize]
                    .iter()
                    .for_each(|x| cosines[x.0 as usize] += weight * x.1);
            }
            for (sum, &cell) in likeness.iter_mut().zip(&column.cell_of) {
                *sum += cosines[cell as usize] / self.columns.len() as f32;
            }
        }
        likeness.iter().map(|sum| sum / if self.columns.is_empty() { 1.0 } else { 2.0 }).collect()
    }
}

fn add(sums: &mut [f32; BAGS.len()], weight: f32, by_bag: [f32; BAGS.len()]) {
    *sums = std::array::from_fn(|bag| sums[bag] + weight * by_bag[bag]);
}
