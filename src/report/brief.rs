//! What the first two pages say of a simulation: what changes, who gains, and how far to trust it.

use minijinja::{Value, context, value::Serde};

use super::nouns::Nouns;
use super::rules::{changed_rules, rules_in_words};
use crate::market::{
    Backtest, CollegeMeasure, CollegeResult, ScenarioResult, Simulation, SliceResult,
    StudentMeasure,
};

/// What a scenario changes, as a sentence for each college and each rule.
pub fn changes(result: &ScenarioResult, baseline: &ScenarioResult, nouns: &Nouns) -> Vec<String> {
    let of_college = |(college, before): (&CollegeResult, Option<u64>)| {
        let CollegeResult { label, seats, .. } = college;
        match before {
            Some(before) if college.is_closed => format!("{label} closes: {before} → 0 seats."),
            Some(before) => format!("{label}: {before} → {seats} seats."),
            None => format!("{label} opens: 0 → {seats} seats."),
        }
    };
    let mut all = Vec::from_iter(result.changed_seats(baseline).map(of_college));
    let changed = result.colleges.iter().take(baseline.colleges.len()).filter(|x| x.is_planned);
    all.extend(changed.map(|college| format!("{} has another profile.", college.label)));
    let changed =
        result.colleges.iter().zip(&baseline.colleges).filter(|x| x.0.rule_cells != x.1.rule_cells);
    all.extend(changed.map(|x| {
        format!(
            "{} has other values for the rules, such as its zone, reserved seats or limit.",
            x.0.label
        )
    }));
    let [now, before] = [result, baseline].map(|x| (&x.rules, x.has_least_scores));
    all.extend(changed_rules(now, before, nouns));
    let (many, sizes) = (&nouns.student.many, [baseline.students, result.students]);
    all.extend(
        result
            .has_own_table
            .then(|| format!("The {} order the {many} by another table.", nouns.college.many)),
    );
    all.extend(result.moves.is_none().then(|| {
        format!(
            "Another cohort applies: {} → {} {many}, of whom {} have predicted lists.",
            sizes[0], sizes[1], result.drawn
        )
    }));
    all
}

fn level(slice: &SliceResult, measure: StudentMeasure) -> Option<f64> {
    Some(slice.measure(measure).level?.value)
}

/// The groups at the two ends of an order, if they differ in it.
fn extremes(result: &ScenarioResult, key: fn(&SliceResult) -> Option<f64>) -> Vec<Value> {
    let mut groups = Vec::from_iter(result.slices[1..].iter().filter_map(|x| Some((key(x)?, x))));
    groups.sort_by(|a, b| b.0.total_cmp(&a.0));
    let ends = groups.first().zip(groups.last()).filter(|(first, last)| first.0 > last.0);
    let row = |slice: &SliceResult| {
        let of = |measure| Serde(slice.measure(measure).level);
        context! {
            column => &slice.column,
            value => &slice.value,
            better => of(StudentMeasure::BetterOff),
            worse => of(StudentMeasure::WorseOff),
            first => of(StudentMeasure::FirstChoice),
            unplaced => of(StudentMeasure::Unplaced),
        }
    };
    ends.into_iter().flat_map(|(first, last)| [row(first.1), row(last.1)]).collect()
}

fn backtest(test: &Backtest) -> Value {
    let shares = [&test.forecast, &test.actual].map(|x| {
        [StudentMeasure::Unplaced, StudentMeasure::FirstChoice]
            .map(|measure| level(&x.slices[0], measure))
    });
    context! {
        students => test.actual.students,
        split => test.split.name(),
        period => test.ahead.as_ref().map(|ahead| ahead.0.clone()),
        is_earlier => test.is_earlier,
        is_by_lot => test.is_by_lot,
        applicants => test.coverage(CollegeMeasure::Applicants),
        placed => test.coverage(CollegeMeasure::Placed),
        cutoffs => test.coverage(CollegeMeasure::Cutoff),
        applicant_errors => Serde(test.errors(CollegeMeasure::Applicants)),
        cutoff_errors => Serde(test.errors(CollegeMeasure::Cutoff)),
        shares => Serde(shares),
    }
}

pub fn brief_section(simulation: &Simulation, nouns: &Nouns) -> Value {
    let (baseline, others) = simulation.scenarios.split_first().expect("there is a baseline");
    let net_gain = |x: &SliceResult| {
        Some(level(x, StudentMeasure::BetterOff)? - level(x, StudentMeasure::WorseOff)?)
    };
    let scenario = |result: &ScenarioResult| {
        let (name, everyone) = (&result.name, &result.slices[0]);
        let change = |measure| Serde(everyone.measure(measure).change);
        context! {
            name,
            changes => changes(result, baseline, nouns),
            better => change(StudentMeasure::BetterOff),
            worse => change(StudentMeasure::WorseOff),
            unplaced => change(StudentMeasure::Unplaced),
            first => change(StudentMeasure::FirstChoice),
            km => change(StudentMeasure::Km),
            groups => extremes(result, net_gain),
        }
    };
    context! {
        rules => rules_in_words(&baseline.rules, baseline.has_least_scores, nouns),
        blank => baseline.blank,
        varies => baseline.varies || simulation.draws == 1,
        has_groups => baseline.slices.len() > 1,
        groups => extremes(baseline, |slice| level(slice, StudentMeasure::FirstChoice)),
        scenarios => Vec::from_iter(others.iter().map(scenario)),
        backtest => simulation.backtest.as_ref().map(backtest),
        start => Serde(&simulation.cutoff_start),
    }
}
