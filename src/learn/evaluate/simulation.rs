//! Holds the intervals and the paired test to their stated rates, on students drawn from a known
//! population.

use rand::RngExt;
use rand_distr::{Gumbel, StandardNormal};

use super::options::{Convention, EvaluateOptions};
use super::{metric_row::MetricRow, metrics::RankMetrics, ranking::Ranking, sums::MetricSums};
use crate::random::{Stream, stream};
use crate::{cohort::Choice, kernels::top_k};

const COLLEGES: usize = 200;
const POPULATION: usize = 20_000;
const SAMPLES: usize = 2000;

/// A student's values at 10 under two equally good models, which see their utilities through noise.
fn student(metrics: &mut RankMetrics, draws: &mut Stream) -> Vec<f64> {
    let utilities: Vec<f32> = (0..COLLEGES).map(|_| draws.sample(StandardNormal)).collect();
    let (mut best, length) = (Vec::new(), draws.random_range(1..8));
    let noise = Gumbel::new(0f32, 0.8).unwrap();
    let mut noisy = || Vec::from_iter(utilities.iter().map(|x| x + draws.sample(noise)));
    top_k(&noisy(), length, &mut best);
    let list: Vec<_> =
        best.iter().zip(0..).map(|(x, place)| Choice { college: x.0, place }).collect();
    let values = [noisy(), noisy()].into_iter().flat_map(|row| {
        let at_ten = metrics.place(Ranking::Row(&row), &list).at(10);
        at_ten.into_iter().chain([metrics.pair_accuracy(COLLEGES)])
    });
    values.collect()
}

fn rows<'a>(students: impl Iterator<Item = &'a Vec<f64>>) -> Vec<MetricRow> {
    let mut groups = MetricSums::default();
    let options = EvaluateOptions { cutoffs: vec![10], ..EvaluateOptions::default() };
    students.for_each(|values| groups.add(values, 8, [].into_iter()));
    groups.rows("test", &["a", "b"].map(String::from), &options.measures("")[..8])
}

#[test]
fn intervals_cover_the_truth_and_equal_models_seldom_differ() {
    let (mut metrics, draws) =
        (RankMetrics::new(10, Convention::Matchrank, COLLEGES), &mut stream(0, "", 0));
    let mut population: Vec<_> =
        (0..POPULATION / 2).map(|_| student(&mut metrics, draws)).collect();
    // With each student's mirror image, the two models are exactly equal.
    population
        .extend(population.clone().iter().map(|values| [&values[8..], &values[..8]].concat()));
    let truth = rows(population.iter());
    for size in [60, 1000] {
        let (mut covered, mut different) = ([0; 8], [0; 8]);
        for _ in 0..SAMPLES {
            let sample = rows((0..size).map(|_| &population[draws.random_range(0..POPULATION)]));
            for (at, metric) in sample[8..].iter().enumerate() {
                let (low, high) = metric.estimate.interval.unwrap();
                covered[at] += usize::from((low..=high).contains(&truth[at].estimate.value));
                different[at] +=
                    usize::from(metric.paired.as_ref().unwrap().p_value.unwrap() < 0.05);
            }
        }
        let shares = |counts: [usize; 8]| counts.map(|count| count as f64 / SAMPLES as f64);
        let (covered, different) = (shares(covered), shares(different));
        println!("{size} students: covered {covered:?}, different {different:?}");
        assert!(covered.iter().all(|share| (0.93..=0.97).contains(share)));
        assert!(different.iter().all(|share| (0.035..=0.065).contains(share)));
    }
}
