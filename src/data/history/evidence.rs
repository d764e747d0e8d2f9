//! The features of a history with every college at once, and what they add to the scores. The plain
//! twin is in `plain.rs`, and the tests of training's candidates hold the two equal.

use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};

use super::bags::{Asker, Weighted, inverse_root};
use super::content::ContentColumn;
use super::layout::*;
use super::{snapshot::Snapshot, trend};
use crate::index::CollegeIndex;
use crate::kernels::{Buffer, NO_FEATURE, vectorized};

/// How many students' cosines are held at once.
const STUDENTS_AT_ONCE: usize = 12;
/// A sum of counts is multiplied by this before its logarithm is taken.
pub(super) const COUNT_SCALE: f32 = 100.0;

type ByBag = [f32; BAGS.len()];
type FollowSums = [f32; BAGS.len() * COUNTS.len()];

/// One student's sums. Between students, every sum that is indexed by college or term is 0.
#[derive(Default)]
struct Sums {
    /// The colleges that are neighbours of the history, and each one's features.
    reached: Vec<CollegeIndex>,
    follows: Vec<FollowSums>,
    /// Where each college stands in `reached`.
    slots: Vec<u32>,
    peers: Vec<f32>,
    seen: Vec<(CollegeIndex, [f32; 3])>,
    /// The cosines of each distinct cell of each column.
    cosines: Vec<Vec<ByBag>>,
    by_term: Vec<ByBag>,
    by_cell: Vec<f32>,
}

/// The features of the student who has just been scored.
pub struct Evidence<'a> {
    snapshot: &'a Snapshot,
    sums: &'a Sums,
    embedded: [&'a [f32]; EMBEDDED_BAGS.len()],
}

impl Evidence<'_> {
    /// Fills `out` with the features of the student and one college.
    pub fn features(&self, college: CollegeIndex, out: &mut [f32]) {
        let Self { snapshot, sums, embedded } = self;
        out.fill(0.0);
        let trend = snapshot.trend.row(college.into());
        out[..FOLLOWS].copy_from_slice(trend.to_slice().expect("row-major"));
        if let Some(follows) = sums.follows.get(sums.slots[college] as usize) {
            out[FOLLOWS..EMBEDDED].copy_from_slice(follows);
        }
        let powers =
            embedded.map(|cosines| [cosines[college], cosines[college] * cosines[college].abs()]);
        out[EMBEDDED..PEERS].copy_from_slice(powers.as_flattened());
        out[PEERS] = sums.peers[college];
        if let Ok(at) = sums.seen.binary_search_by_key(&college, |seen| seen.0) {
            out[SEEN..CONTENT].copy_from_slice(&sums.seen[at].1);
        }
        let columns = snapshot.columns.iter().zip(&sums.cosines);
        for ((column, cosines), out) in columns.zip(out[CONTENT..].chunks_mut(COLUMN_WIDTH)) {
            let cosines = cosines[column.cell_of[college] as usize];
            out.copy_from_slice([cosines, cosines.map(|x| x * x)].as_flattened());
        }
    }
}

impl Snapshot {
    /// rⱼ += weights · φⱼ for each of `askers`, who each have a row of `weights` and of `scores`.
    /// `visit` is then given the student's position, their scores and their features.
    pub fn add_scores(
        &self,
        askers: &[Asker],
        weights: ArrayView2<f32>,
        mut scores: ArrayViewMut2<f32>,
        visit: &mut dyn FnMut(usize, &mut [f32], &Evidence),
    ) {
        let (colleges, weights) = (scores.ncols(), weights.as_standard_layout());
        let terms = self.columns.iter().map(|column| column.holders.len()).max();
        let sums = &mut Sums {
            slots: vec![NO_FEATURE; colleges],
            peers: vec![0.0; colleges],
            cosines: vec![Vec::new(); self.columns.len()],
            by_term: vec![ByBag::default(); terms.unwrap_or(0)],
            ..Sums::default()
        };
        let mut buffer = Buffer::default();
        let blocks = askers
            .chunks(STUDENTS_AT_ONCE)
            .zip(scores.axis_chunks_iter_mut(Axis(0), STUDENTS_AT_ONCE));
        for (first, (askers, mut scores)) in (0..).step_by(STUDENTS_AT_ONCE).zip(blocks) {
            let weights = weights.slice(s![first..first + askers.len(), ..]);
            self.panels[0].multiply(weights, scores.view_mut(), true);
            let bags = Vec::from_iter(askers.iter().map(|asker| self.bags(asker.events)));
            let mut directions = Array2::zeros((2 * askers.len(), self.tables.embeddings.ncols()));
            for (at, row) in directions.rows_mut().into_iter().enumerate() {
                self.embed(&bags[at / 2], EMBEDDED_BAGS[at % 2], row);
            }
            let mut cosines = buffer.matrix(directions.nrows(), colleges);
            self.panels[1].multiply(directions.view(), cosines.view_mut(), false);
            for (at, (asker, bags)) in askers.iter().zip(&bags).enumerate() {
                let weights = weights.row(at).to_slice().expect("row-major");
                let row = scores.row_mut(at).into_slice().expect("row-major");
                let embedded =
                    [0, 1].map(|x| cosines.row(2 * at + x).to_slice().expect("row-major"));
                add_embedded(embedded, weights, row);
                self.add_follows(bags, weights, row, sums);
                for (at, column) in self.columns.iter().enumerate() {
                    let weights = &weights[CONTENT + at * COLUMN_WIDTH..][..COLUMN_WIDTH];
                    sum_cosines(column, bags, &mut sums.by_term, &mut sums.cosines[at]);
                    add_content(column, &sums.cosines[at], weights, row, &mut sums.by_cell);
                }
                for (college, lift) in self.peer_lifts(asker) {
                    sums.peers[college] += lift;
                    row[college] += weights[PEERS] * lift;
                }
                sums.seen = self.seen(asker);
                for (college, features) in &sums.seen {
                    row[*college] +=
                        features.iter().zip(&weights[SEEN..]).map(|(x, w)| x * w).sum::<f32>();
                }
                visit(first + at, row, &Evidence { snapshot: self, sums, embedded });
                sums.reached.drain(..).for_each(|college| sums.slots[college] = NO_FEATURE);
                self.peer_lifts(asker).for_each(|(college, _)| sums.peers[college] = 0.0);
            }
        }
    }

    /// What each feature of the student's profile says of each college.
    pub(super) fn peer_lifts(&self, asker: &Asker) -> impl Iterator<Item = (CollegeIndex, f32)> {
        asker.profile.iter().flat_map(|&(feature, value)| {
            self.tables.peers[feature as usize]
                .iter()
                .map(move |&(college, x)| (college, value * x))
        })
    }

    fn add_follows(&self, bags: &[Weighted], weights: &[f32], row: &mut [f32], sums: &mut Sums) {
        let Sums { reached, follows, slots, .. } = sums;
        let weights: FollowSums = weights[trend::WIDTH..EMBEDDED].try_into().expect("as wide");
        let bags =
            bags.iter().map(|(event, by_bag)| (self.tables.neighbours_of(event.college), by_bag));
        let most = bags.clone().map(|(neighbours, _)| neighbours.len()).sum();
        follows.clear();
        follows.resize(most, FollowSums::default());
        reached.resize(most, CollegeIndex(0));
        vectorized(
            #[inline(always)]
            || {
                let (slots, follows, mut count) = (&mut slots[..], &mut follows[..], 0);
                for (neighbours, by_bag) in bags {
                    let spread: FollowSums = std::array::from_fn(|at| COUNT_SCALE * by_bag[at / 4]);
                    for &(college, counts) in neighbours {
                        // Whether a college is new cannot be foreseen, so no branch depends on it.
                        let slot = slots[college].min(count);
                        (slots[college], reached[slot as usize]) = (slot, college);
                        count += u32::from(slot == count);
                        let sum = &mut follows[slot as usize];
                        *sum = std::array::from_fn(|at| sum[at] + spread[at] * counts[at % 4]);
                    }
                }
                reached.truncate(count as usize);
                for (&college, sum) in reached.iter().zip(follows) {
                    *sum = std::array::from_fn(|at| rough_log(sum[at]));
                    let term = |at: usize| sum[at] * weights[at];
                    let parts: ByBag = std::array::from_fn(|at| {
                        (term(at) + term(at + 4)) + (term(at + 8) + term(at + 12))
                    });
                    row[college] += (parts[0] + parts[2]) + (parts[1] + parts[3]);
                }
            },
        );
    }
}

fn add_embedded([recent, all]: [&[f32]; 2], weights: &[f32], row: &mut [f32]) {
    let w: [f32; 4] = weights[EMBEDDED..PEERS].try_into().expect("as wide");
    let cells = row.iter_mut().zip(recent).zip(all);
    vectorized(
        #[inline(always)]
        || {
            for ((score, a), b) in cells {
                *score += a * (w[0] + w[1] * a.abs()) + b * (w[2] + w[3] * b.abs());
            }
        },
    );
}

/// Fills `cosines` with the cosine of each cell with each bag's sum of terms.
fn sum_cosines(
    column: &ContentColumn,
    bags: &[Weighted],
    by_term: &mut [ByBag],
    cosines: &mut Vec<ByBag>,
) {
    let mut terms = Vec::new();
    for (event, by_bag) in bags {
        for &(term, weight) in column.terms_of(event.college.into()) {
            let sum = &mut by_term[term as usize];
            terms.extend((*sum == ByBag::default()).then_some(term as usize));
            *sum = std::array::from_fn(|bag| sum[bag] + weight * by_bag[bag]);
        }
    }
    let square = |bag: usize| terms.iter().map(|&term| by_term[term][bag].powi(2)).sum();
    let scales: ByBag = std::array::from_fn(|bag| inverse_root(square(bag)));
    cosines.clear();
    cosines.resize(column.cells.len(), ByBag::default());
    let (terms, cosines) = (terms.iter(), &mut cosines[..]);
    vectorized(
        #[inline(always)]
        || {
            for &term in terms {
                let sum = std::mem::take(&mut by_term[term]);
                let unit: ByBag = std::array::from_fn(|bag| sum[bag] * scales[bag]);
                for &(cell, weight) in &column.holders[term] {
                    let cosine = &mut cosines[cell as usize];
                    let before = *cosine;
                    *cosine = std::array::from_fn(|bag| before[bag] + weight * unit[bag]);
                }
            }
        },
    );
}

fn add_content(
    column: &ContentColumn,
    cosines: &[ByBag],
    weights: &[f32],
    row: &mut [f32],
    by_cell: &mut Vec<f32>,
) {
    let w: [f32; COLUMN_WIDTH] = weights.try_into().expect("as wide");
    by_cell.resize(cosines.len(), 0.0);
    let cells = by_cell.iter_mut().zip(cosines);
    vectorized(
        #[inline(always)]
        || {
            for (out, x) in cells {
                let term = |bag: usize| x[bag] * (w[bag] + w[4 + bag] * x[bag]);
                *out = (term(0) + term(1)) + (term(2) + term(3));
            }
        },
    );
    add_by_cell(row, &column.cell_of, by_cell);
}

/// Four scores are read and written at once, which halves the time.
fn add_by_cell(row: &mut [f32], cell_of: &[u32], by_cell: &[f32]) {
    let (scores, rest) = row.as_chunks_mut::<4>();
    for (scores, cells) in scores.iter_mut().zip(cell_of.as_chunks::<4>().0) {
        let terms = cells.map(|cell| by_cell[cell as usize]);
        *scores = std::array::from_fn(|at| scores[at] + terms[at]);
    }
    rest.iter_mut()
        .zip(cell_of.as_chunks::<4>().1)
        .for_each(|(x, &cell)| *x += by_cell[cell as usize]);
}
