//! The features of a history with one college, split by what causes them. This explains a score,
//! and is the plain twin of `evidence.rs`.

use std::collections::BTreeMap;

use ndarray::Array1;

use super::bags::{Asker, Weighted, inverse_root};
use super::layout::*;
use super::{event::LogEvent, evidence::COUNT_SCALE, snapshot::Snapshot};
use crate::index::CollegeIndex;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Reason {
    /// How the college has been chosen by everyone.
    Trend,
    /// How it has been chosen by students of a like profile.
    Peers,
    /// The student's own events at this very college.
    Seen,
    /// The outcome of another college of the student's history.
    Event(LogEvent),
}

impl Snapshot {
    /// Vectors that add up to the features of the student and the college. A feature that is a
    /// function of a sum over a bag is shared out in proportion to the terms of that sum.
    pub fn causes(&self, asker: &Asker, college: CollegeIndex) -> Vec<(Reason, Vec<f32>)> {
        let bags = self.bags(asker.events);
        let part = |start: usize, values: &[f32]| {
            let mut all = vec![0.0; width(self.columns.len())];
            all[start..][..values.len()].copy_from_slice(values);
            all
        };
        let mut by_event = vec![part(0, &[]); bags.len()];
        let mut share =
            |feature: usize, term: &dyn Fn(&Weighted) -> f32, of_sum: fn(f32) -> f32| {
                let sum: f32 = bags.iter().map(term).sum();
                for (out, weighted) in by_event.iter_mut().zip(&bags).filter(|_| sum != 0.0) {
                    out[feature] = of_sum(sum) * (term(weighted) / sum);
                }
            };
        for (bag, count) in (0..BAGS.len()).flat_map(|x| (0..COUNTS.len()).map(move |y| (x, y))) {
            let term = |(event, weights): &Weighted| {
                let found =
                    self.tables.neighbours_of(event.college).iter().find(|x| x.0 == college);
                found.map_or(0.0, |neighbour| COUNT_SCALE * weights[bag] * neighbour.1[count])
            };
            share(FOLLOWS + bag * COUNTS.len() + count, &term, rough_log);
        }
        let embedding = |college: CollegeIndex| self.tables.embeddings.row(college.into());
        for (at, bag) in EMBEDDED_BAGS.into_iter().enumerate() {
            let length = self.embed(&bags, bag, Array1::zeros(embedding(college).len()).view_mut());
            let scale = inverse_root(length * length);
            let term =
                |x: &Weighted| scale * x.1[bag] * embedding(x.0.college).dot(&embedding(college));
            share(EMBEDDED + 2 * at, &term, |x| x);
            share(EMBEDDED + 2 * at + 1, &term, |x| x * x.abs());
        }
        for (at, column) in self.columns.iter().enumerate() {
            let own = BTreeMap::from_iter(column.terms_of(college.into()).iter().copied());
            for bag in 0..BAGS.len() {
                let terms = |x: &Weighted| {
                    let weight = x.1[bag];
                    column.terms_of(x.0.college.into()).iter().map(move |y| (y.0, weight * y.1))
                };
                let mut sum = BTreeMap::<u32, f32>::new();
                bags.iter()
                    .flat_map(terms)
                    .for_each(|(term, x)| *sum.entry(term).or_default() += x);
                let scale = inverse_root(sum.values().map(|x| x * x).sum());
                let term = |x: &Weighted| {
                    scale
                        * terms(x).map(|(term, x)| x * own.get(&term).unwrap_or(&0.0)).sum::<f32>()
                };
                share(CONTENT + at * COLUMN_WIDTH + bag, &term, |x| x);
                share(CONTENT + at * COLUMN_WIDTH + BAGS.len() + bag, &term, |x| x * x);
            }
        }
        let peers = self.peer_lifts(asker).filter(|x| x.0 == college).map(|x| x.1).sum();
        let seen = self.seen(asker).into_iter().find(|x| x.0 == college).map(|x| x.1);
        let others = [
            (Reason::Trend, part(0, &self.trend.row(college.into()).to_vec())),
            (Reason::Peers, part(PEERS, &[peers])),
            (Reason::Seen, part(SEEN, &seen.unwrap_or_default())),
        ];
        others.into_iter().chain(bags.iter().map(|x| Reason::Event(x.0)).zip(by_event)).collect()
    }
}
