//! Demand against seats, and who is placed where on their list.

use minijinja::{Value, context};

use super::charts::{Bar, GREY, PALETTE, bars};
use super::nouns::Nouns;
use crate::cohort::{Cohort, Lists, View};
use crate::market::{Forecast, Placements};
use crate::{error::Result, index::PeriodIndex};

/// How many of the most wanted colleges are shown, and of the least wanted.
const COLLEGES: usize = 8;
const RANKS: usize = 6;

/// Colleges are ordered by applicants a seat, stated and forecast, if seats are known.
pub fn demand_section(cohort: &Cohort, forecast: &Forecast, labels: &[String]) -> Result<Value> {
    let capacities = cohort.capacities()?;
    let mut stated = vec![0.0; labels.len()];
    let count = |all: &Lists| all.items().iter().for_each(|choice| stated[choice.college] += 1.0);
    View::latest(cohort).each_shard(PeriodIndex::LATEST, count)?;
    let has_seats = capacities.iter().any(|&seats| seats > 0.0);
    let total = |j: usize| stated[j] + forecast.applicants[j].mean;
    let pressure = |j: usize| if has_seats { total(j) / capacities[j] } else { total(j) };
    let mut order: Vec<_> =
        (0..labels.len()).filter(|&j| !has_seats || capacities[j] > 0.0).collect();
    order.sort_by(|&a, &b| pressure(b).total_cmp(&pressure(a)));
    let row = |&j: &usize| {
        let [low, high] = forecast.applicants[j].interval.map(|end| stated[j] + end);
        let seats =
            has_seats.then(|| format!(" for {} seats, {:.1} a seat", capacities[j], pressure(j)));
        let count = format!("{:.0} applicants{}", total(j), seats.unwrap_or_default());
        let (label, mark) = (vec![labels[j].clone(), count], has_seats.then_some(capacities[j]));
        Bar { label, value: total(j), interval: Some((low, high)), mark, colour: PALETTE[0] }
    };
    let (most, rest) = order.split_at(order.len().min(COLLEGES));
    Ok(context! {
        has_seats,
        waiting => forecast.waiting,
        most => bars(most.iter().map(row), "Applicants"),
        least => bars(rest.iter().rev().take(COLLEGES).map(row), "Applicants"),
    })
}

pub fn placements_section(placements: &Placements, nouns: &Nouns) -> Value {
    let (first, later) = placements.by_rank.split_at(placements.by_rank.len().min(RANKS));
    let named =
        (1..).zip(first).map(|(rank, &count)| (format!("Choice {rank}"), count, PALETTE[0]));
    let mut counts: Vec<_> = named.collect();
    if !later.is_empty() {
        counts.push(("A later choice".to_owned(), later.iter().sum(), PALETTE[0]));
    }
    if placements.unlisted > 0 {
        counts.push((
            format!("An unlisted {}", nouns.college.one),
            placements.unlisted,
            PALETTE[5],
        ));
    }
    counts.push(("No seat".to_owned(), placements.unplaced, GREY));
    let students: u64 = counts.iter().map(|row| row.1).sum();
    let rows = counts.into_iter().map(|(name, count, colour)| {
        let value = 100.0 * count as f64 / students as f64;
        Bar::new(vec![format!("{name}: {value:.1}%")], value, colour)
    });
    let share = |count: u64| count as f64 / students as f64;
    context! {
        students,
        first => share(placements.by_rank.first().copied().unwrap_or(0)),
        unplaced => share(placements.unplaced),
        predicted => placements.predicted,
        chart => bars(rows, &format!("{} (%)", nouns.student.titles)),
    }
}
