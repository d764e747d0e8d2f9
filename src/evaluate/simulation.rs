//! Holds the intervals and the paired test to their stated rates, on students drawn from a known
//! population.

use rand::RngExt;
use rand_distr::{Gumbel, StandardNormal};

use super::metrics::Judge;
use super::protocol::Convention;
use super::{Figure, Protocol, Ranking, Tallies};
use crate::cohort::Choice;
use crate::kernels::top_k;
use crate::random::{Stream, stream};

const COLLEGES: usize = 200;
const POPULATION: usize = 20_000;
const SAMPLES: usize = 2000;

/// A student's values at 10 under two equally good models, which see their tastes through noise.
fn student(judge: &mut Judge, draws: &mut Stream) -> Vec<f64> {
    let tastes: Vec<f32> = (0..COLLEGES).map(|_| draws.sample(StandardNormal)).collect();
    let (mut best, length) = (Vec::new(), draws.random_range(1..8));
    let mut noisy =
        || Vec::from_iter(tastes.iter().map(|x| x + draws.sample(Gumbel::new(0f32, 0.8).unwrap())));
    top_k(&noisy(), length, &mut best);
    let list: Vec<_> =
        best.iter().zip(0..).map(|(x, place)| Choice { college: x.0, place }).collect();
    let values = [noisy(), noisy()].into_iter().flat_map(|row| {
        let at_ten = judge.place(Ranking::Row(&row), &list).at(10);
        at_ten.into_iter().chain([judge.pair_accuracy(COLLEGES)])
    });
    values.collect()
}

fn figures<'a>(students: impl Iterator<Item = &'a Vec<f64>>) -> Vec<Figure> {
    let (mut tallies, protocol) =
        (Tallies::default(), Protocol { cutoffs: vec![10], ..Protocol::default() });
    students.for_each(|values| tallies.add(values, 8, [].into_iter()));
    tallies.figures("test", &["a", "b"].map(String::from), &protocol.measures("")[..8])
}

#[test]
fn intervals_cover_the_truth_and_equal_models_seldom_differ() {
    let (mut judge, draws) =
        (Judge::new(10, Convention::Matchrank, COLLEGES), &mut stream(0, "", 0));
    let mut population: Vec<_> = (0..POPULATION / 2).map(|_| student(&mut judge, draws)).collect();
    // With each student's mirror image, the two models are exactly equal.
    population
        .extend(population.clone().iter().map(|values| [&values[8..], &values[..8]].concat()));
    let truth = figures(population.iter());
    for size in [60, 1000] {
        let (mut covered, mut different) = ([0; 8], [0; 8]);
        for _ in 0..SAMPLES {
            let sample = figures((0..size).map(|_| &population[draws.random_range(0..POPULATION)]));
            for (at, figure) in sample[8..].iter().enumerate() {
                let (low, high) = figure.estimate.interval.unwrap();
                covered[at] += usize::from((low..=high).contains(&truth[at].estimate.value));
                different[at] += usize::from(figure.lead.as_ref().unwrap().p_value.unwrap() < 0.05);
            }
        }
        let shares = |counts: [usize; 8]| counts.map(|count| count as f64 / SAMPLES as f64);
        let (covered, different) = (shares(covered), shares(different));
        println!("{size} students: covered {covered:?}, different {different:?}");
        assert!(covered.iter().all(|share| (0.93..=0.97).contains(share)));
        assert!(different.iter().all(|share| (0.035..=0.065).contains(share)));
    }
}
