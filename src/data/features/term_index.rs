//! The colleges that hold each term of one overlap, so that a student meets only those that share
//! something.

use std::ops::Range;

use super::shared_term::{SharedTerm, band, sizes, terms_of};
use super::vocabulary::Vocabulary;
use crate::kernels::{BANDS, MEASURES, SharedSums, vectorized};
use crate::ragged::Ragged;

/// Once one college in this many takes part, a pass over them all is faster than a list of those.
const MANY: usize = 8;
/// The sums of this many colleges stay in the processor's nearest cache.
const TOGETHER: usize = if cfg!(test) { 16 } else { 1024 };

pub struct TermIndex {
    /// The position of this overlap, and how many there are.
    overlap: (usize, usize),
    /// The colleges that hold each term, and with what weight.
    holders: Vec<(u32, f32)>,
    /// Where each term's holders start, and then where the last one's end.
    starts: Vec<u32>,
    bands: Vec<u8>,
    /// For each term that many hold, its weight in every college.
    common: foldhash::HashMap<usize, Vec<f32>>,
    /// Each college's [`sizes`].
    sizes: [Vec<f32>; 3],
}

/// The sums over the terms that one student shares with each college.
#[derive(Default)]
pub struct TermSums {
    counts: [Vec<f32>; BANDS],
    dots: Vec<f32>,
    of_student: [f32; 2],
    /// The colleges whose sums are not 0, unless they `are_many`.
    sharing: Vec<u32>,
    are_many: bool,
}

impl TermSums {
    /// Makes room for so many `colleges`. The sums are 0 afterwards, unless they `are_many`.
    fn prepare(&mut self, colleges: usize, are_many: bool) {
        for sums in self.counts.iter_mut().chain([&mut self.dots]) {
            self.sharing.iter().for_each(|&college| sums[college as usize] = 0.0);
            sums.truncate(if self.are_many && !are_many { 0 } else { colleges });
            sums.resize(colleges, 0.0);
        }
        self.sharing.clear();
        self.are_many = are_many;
    }
}

impl TermIndex {
    pub fn new(
        vocabulary: &Vocabulary,
        overlap: (usize, usize),
        colleges: &Ragged<SharedTerm>,
    ) -> Self {
        let mut own = Ragged::with_capacity(colleges.len(), colleges.items().len());
        for terms in colleges.iter() {
            own.push(terms_of(terms, overlap.0, overlap.1).map(|x| (x.0 / overlap.1 as u32, x.1)));
        }
        let mut starts = vec![0; vocabulary.terms.len() + 1];
        own.items().iter().for_each(|term| starts[term.0 as usize + 1] += 1);
        (1..starts.len()).for_each(|code| starts[code] += starts[code - 1]);
        let (mut holders, mut ends) = (vec![(0, 0.0); own.items().len()], starts.clone());
        let mut all_sizes: [Vec<f32>; 3] = Default::default();
        for (terms, college) in own.iter().zip(0..) {
            for &(code, weight) in terms {
                holders[ends[code as usize] as usize] = (college, weight);
                ends[code as usize] += 1;
            }
            all_sizes.iter_mut().zip(sizes(terms.iter())).for_each(|(all, size)| all.push(size));
        }
        let (mut common, mut bands) = (foldhash::HashMap::default(), vec![0; ends.len()]);
        for (code, span) in starts.windows(2).enumerate().filter(|x| x.1[0] < x.1[1]) {
            bands[code] = band(vocabulary.terms[code].1) as u8;
            if MANY * (span[1] - span[0]) as usize >= colleges.len() {
                let row: &mut Vec<_> = common.entry(code).or_insert(vec![0.0; colleges.len()]);
                let holders = &holders[span[0] as usize..span[1] as usize];
                holders.iter().for_each(|&(college, weight)| row[college as usize] = weight);
            }
        }
        Self { overlap, holders, starts, bands, common, sizes: all_sizes }
    }

    /// A term that a college has brought since the index was made has no holder here.
    fn holders(&self, code: usize) -> &[(u32, f32)] {
        self.starts.get(code..code + 2).map_or(&[], |x| &self.holders[x[0] as usize..x[1] as usize])
    }

    /// Works out the `sums` of a student's `terms`.
    fn find(&self, terms: &[SharedTerm], sums: &mut TermSums) {
        let ((at, count), colleges) = (self.overlap, self.sizes[0].len());
        let own = terms_of(terms, at, count).map(|term| (term.0 as usize / count, term.1));
        let own = Vec::from_iter(own.filter(|term| !self.holders(term.0).is_empty()));
        let [size, _, per_length] = sizes(terms_of(terms, at, count));
        let are_many = MANY * own.iter().map(|term| self.holders(term.0).len()).sum::<usize>()
            >= colleges.max(1);
        sums.prepare(colleges, are_many);
        sums.of_student = [size, per_length];
        let (common, rare): (Vec<_>, Vec<_>) =
            own.into_iter().partition(|term| self.common.contains_key(&term.0));
        for start in (0..colleges).step_by(TOGETHER).filter(|_| are_many) {
            self.set_common(&common, start..colleges.min(start + TOGETHER), sums);
        }
        for (code, ours) in rare {
            let counts = &mut sums.counts[usize::from(self.bands[code])];
            for &(college, theirs) in self.holders(code) {
                let dot = &mut sums.dots[college as usize];
                if !are_many && *dot == 0.0 {
                    sums.sharing.push(college);
                }
                *dot += ours * theirs;
                counts[college as usize] += 1.0;
            }
        }
    }

    /// Sets the `sums` of some `colleges` to those of a student's `common` terms.
    fn set_common(&self, common: &[(usize, f32)], colleges: Range<usize>, sums: &mut TermSums) {
        sums.counts
            .iter_mut()
            .chain([&mut sums.dots])
            .for_each(|all| all[colleges.clone()].fill(0.0));
        for &(code, ours) in common {
            let counts = &mut sums.counts[usize::from(self.bands[code])][colleges.clone()];
            let cells = counts
                .iter_mut()
                .zip(&mut sums.dots[colleges.clone()])
                .zip(&self.common[&code][colleges.clone()]);
            vectorized(
                #[inline(always)]
                || {
                    for ((count, dot), &theirs) in cells {
                        *count += if theirs > 0.0 { 1.0 } else { 0.0 };
                        *dot += ours * theirs;
                    }
                },
            );
        }
    }

    fn shared<'a>(
        &'a self,
        TermSums { counts, dots, of_student, .. }: &'a TermSums,
    ) -> SharedSums<'a> {
        let ([first, second, third, rest], [terms, per_term, per_length]) = (counts, &self.sizes);
        let of_colleges = [first, second, third, rest, dots, terms, per_term, per_length];
        SharedSums { of_colleges: of_colleges.map(Vec::as_slice), of_student: *of_student }
    }

    /// Adds `weights` · the measures of what a student's `terms` share with each college to `scores`.
    pub fn add_scores(
        &self,
        terms: &[SharedTerm],
        weights: [f32; MEASURES],
        scores: &mut [f32],
        sums: &mut TermSums,
    ) {
        self.find(terms, sums);
        let shared = self.shared(sums);
        if sums.are_many {
            shared.add_scores(weights, scores);
        }
        sums.sharing.iter().for_each(|&j| scores[j as usize] += shared.score(j as usize, weights));
    }

    /// Σⱼ gradientsⱼ · the measures, for the student whom `sums` were last used to score.
    pub fn gradient(&self, gradients: &[f32], sums: &TermSums) -> [f32; MEASURES] {
        let shared = self.shared(sums);
        let mut totals = if sums.are_many { shared.gradient(gradients) } else { [0.0; MEASURES] };
        for college in sums.sharing.iter().map(|&college| college as usize) {
            let terms = totals.iter_mut().zip(shared.measures(college));
            terms.for_each(|(total, measure)| *total += gradients[college] * measure);
        }
        totals
    }

    /// The largest value of each measure between a student's `terms` and any college.
    pub fn largest_measures(&self, terms: &[SharedTerm], sums: &mut TermSums) -> [f32; MEASURES] {
        self.find(terms, sums);
        let (shared, mut largest) = (self.shared(sums), [0f32; MEASURES]);
        for college in (0..sums.dots.len()).filter(|&college| sums.dots[college] > 0.0) {
            largest
                .iter_mut()
                .zip(shared.measures(college))
                .for_each(|(most, x)| *most = most.max(x));
        }
        largest
    }
}
