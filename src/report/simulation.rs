//! The forecast of the market, and what each scenario changes.

use minijinja::{Value, context, value::Serde};

use super::charts::{Bar, GREY, PALETTE, bars, rounded};
use super::{brief::changes, nouns::Nouns, places::places_map};
use crate::cohort::MIN_SLICE;
use crate::market::{
    AT_RISK, CollegeMeasure, CollegeResult, Compared, Interval, MakeUp, ScenarioResult, Simulation,
    SliceResult, StudentMeasure,
};

const BARS: usize = 8;
const MAX_GROUPS: usize = 100;
/// The table of all colleges has a column for no more scenarios than this.
const MAX_COLUMNS: usize = 6;
/// A change of fewer students than this would be shown as 0.0.
const LEAST_CHANGE: f64 = 0.05;

fn mean(interval: Option<Interval>) -> f64 {
    interval.map_or(0.0, |interval| interval.value)
}

/// A scenario shows its change from the baseline, and the baseline shows its level.
fn shown(measure: Compared, is_change: bool) -> Option<Interval> {
    if is_change { measure.change } else { measure.level }
}

fn measures_row(name: &str, slice: &SliceResult, is_change: bool) -> Value {
    let value = |measure| shown(slice.measure(measure), is_change);
    let shares = [StudentMeasure::Unplaced, StudentMeasure::FirstChoice, StudentMeasure::Top3];
    let (shares, km) = (shares.map(value), value(StudentMeasure::Km));
    let moves = [StudentMeasure::BetterOff, StudentMeasure::WorseOff].map(value);
    let dissimilarity = Serde(value(StudentMeasure::Dissimilarity));
    context! { name, is_change, shares => Serde(shares), km => Serde(km), moves => Serde(moves), dissimilarity }
}

/// Each column's groups, with the groups that most often have no seat first.
fn slice_columns(result: &ScenarioResult, is_change: bool) -> Vec<Value> {
    let unplaced = |x: &SliceResult| mean(shown(x.measure(StudentMeasure::Unplaced), is_change));
    let column = |slices: &[SliceResult]| {
        let mut order = Vec::from_iter(slices);
        order.sort_by(|a, b| unplaced(b).total_cmp(&unplaced(a)));
        order.truncate(MAX_GROUPS);
        let rows = Vec::from_iter(order.iter().map(|x| measures_row(&x.value, x, is_change)));
        context! { name => &slices[0].column, hidden => slices.len() - rows.len(), rows }
    };
    result.slices[1..].chunk_by(|a, b| a.column == b.column).map(column).collect()
}

/// The few colleges with the largest keys. A college with no key is left out.
fn largest(
    result: &ScenarioResult,
    key: impl Fn(&CollegeResult) -> Option<f64>,
) -> Vec<&CollegeResult> {
    let mut keyed = Vec::from_iter(result.colleges.iter().filter_map(|x| Some((key(x)?, x))));
    keyed.sort_by(|a, b| b.0.total_cmp(&a.0));
    keyed.into_iter().take(BARS).map(|college| college.1).collect()
}

/// A college's bar, with a `note` under its label.
fn bar(college: &CollegeResult, note: String, of: Option<Interval>, factor: f64) -> Bar {
    let interval = of.map(|x| (factor * x.low, factor * x.high));
    Bar { interval, ..Bar::signed(vec![college.label.clone(), note], factor * mean(of)) }
}

fn hardest(result: &ScenarioResult) -> Option<Value> {
    let share = |college: &CollegeResult| college.measure(CollegeMeasure::AdmittedShare).level;
    let colleges = largest(result, |x| {
        share(x).filter(|share| x.seats > 0 && share.value < 1.0).map(|x| -x.value)
    });
    let row = |college: &CollegeResult| {
        let applicants = mean(college.measure(CollegeMeasure::Applicants).level);
        let note = format!("{applicants:.0} applicants for {} seats", college.seats);
        bar(college, note, share(college), 100.0)
    };
    bars(colleges.into_iter().map(row), "Admitted (%)")
}

fn most_changed(result: &ScenarioResult, nouns: &Nouns) -> Option<Value> {
    let change = |college: &CollegeResult| college.measure(CollegeMeasure::Placed).change;
    let mut colleges =
        largest(result, |x| Some(mean(change(x)).abs()).filter(|&x| x >= LEAST_CHANGE));
    colleges.sort_by(|a, b| mean(change(b)).total_cmp(&mean(change(a))));
    let row = |college: &CollegeResult| {
        let full = college.measure(CollegeMeasure::Full);
        let now = 100.0 * mean(full.level);
        let before = 100.0 * (mean(full.level) - mean(full.change));
        let state = match college.is_closed {
            true => "closed".to_owned(),
            false if (now - before).abs() < 0.5 => {
                format!("full in {now:.0}% of markets, as before")
            }
            false => format!("full in {now:.0}% of markets, from {:.0}%", before.max(0.0)),
        };
        bar(college, format!("{:+.1}; {state}", mean(change(college))), change(college), 1.0)
    };
    bars(colleges.into_iter().map(row), &format!("Change in {} placed", nouns.student.many))
}

fn displaced(result: &ScenarioResult, nouns: &Nouns) -> Option<Value> {
    let [_, all, unplaced] = result.moves?.map(|count| count.value);
    let colleges = largest(result, |x| Some(x.takes_displaced));
    let mut rows =
        Vec::from_iter(colleges.iter().map(|x| (x.label.as_str(), x.takes_displaced, PALETTE[0])));
    let elsewhere = all - unplaced - rows.iter().map(|row| row.1).sum::<f64>();
    let another = format!("Another {}", nouns.college.one);
    rows.extend([(&*another, elsewhere, PALETTE[5]), ("No seat", unplaced, GREY)]);
    rows.retain(|row| row.1 >= LEAST_CHANGE);
    let row = |(name, value, colour)| Bar::new(vec![format!("{value:.1}: {name}")], value, colour);
    bars(rows.into_iter().map(row), &nouns.student.titles)
}

fn scenario(result: &ScenarioResult, baseline: Option<&ScenarioResult>, nouns: &Nouns) -> Value {
    let is_change = baseline.is_some();
    let open = || result.colleges.iter().filter(|college| college.seats > 0);
    let level = |college: &CollegeResult, measure| mean(college.measure(measure).level);
    let placed = |x: &CollegeResult| mean(shown(x.measure(CollegeMeasure::Placed), is_change));
    let seats = open().map(|college| college.seats).fold(0, u64::saturating_add);
    context! {
        overall => measures_row(&result.name, &result.slices[0], is_change),
        columns => slice_columns(result, is_change),
        students => result.students,
        drawn => result.drawn,
        at_risk => result.at_risk,
        moves => Serde(result.moves),
        open => open().count(),
        full => open().filter(|x| level(x, CollegeMeasure::Full) >= 0.5).count(),
        seats,
        free_seats => seats.saturating_sub(open().map(|x| level(x, CollegeMeasure::Placed)).sum::<f64>().round() as u64),
        colleges => if is_change { most_changed(result, nouns) } else { hardest(result) },
        displaced => displaced(result, nouns),
        changes => baseline.map(|baseline| changes(result, baseline, nouns)),
        map => places_map(result.colleges.iter().filter_map(|x| Some((x.location?, x.label.as_str(), placed(x))))),
    }
}

/// A cut-off is one student's own score, mark or income. So the report gives it to two significant
/// digits, and only for a college that usually fills, with enough students to hide the last among.
/// `digits` is more where the cut-off is a forecast, and so nobody's own.
fn shown_cutoff(college: &CollegeResult, is_date: bool, digits: usize) -> Option<[String; 3]> {
    let level = |measure| college.measure(measure).level;
    let is_shown = college.seats >= MIN_SLICE as u64 && mean(level(CollegeMeasure::Full)) >= 0.5;
    let date = |days: f64| {
        Some(chrono::DateTime::from_timestamp((days * 86_400.0) as i64, 0)?.date_naive())
    };
    let spelled = |value: f64| {
        date(value).filter(|_| is_date).map_or_else(|| rounded(value, digits), |x| x.to_string())
    };
    let cutoff = level(CollegeMeasure::Cutoff)?;
    is_shown.then(|| [cutoff.value, cutoff.low, cutoff.high].map(spelled))
}

/// For each column of groups, their shares at each college.
fn make_up(result: &ScenarioResult) -> Vec<Value> {
    let column = |slices: &[SliceResult]| {
        let name = &slices[0].column;
        let cells = Vec::from_iter(
            result.make_up.iter().filter(|x| result.slices[x.slice].column == *name),
        );
        let row = |cells: &[&MakeUp]| {
            let shares = Serde(Vec::from_iter(cells.iter().map(|cell| cell.share.level)));
            context! { label => &result.colleges[cells[0].college].label, shares }
        };
        let rows = Vec::from_iter(cells.chunk_by(|a, b| a.college == b.college).map(row));
        let groups = Vec::from_iter(slices.iter().map(|slice| slice.value.clone()));
        (!rows.is_empty()).then(|| context! { name, groups, rows })
    };
    result.slices[1..].chunk_by(|a, b| a.column == b.column).filter_map(column).collect()
}

/// The baseline's colleges, and then each that a scenario opens.
fn college_rows(baseline: &ScenarioResult, scenarios: &[ScenarioResult]) -> Vec<Value> {
    let (known, mut seen) = (baseline.colleges.len(), foldhash::HashSet::default());
    let new = scenarios.iter().flat_map(|x| &x.colleges[known..]).filter(|x| seen.insert(&x.id));
    let is_date = baseline.unit.as_ref().is_some_and(|unit| unit.is_date);
    let digits = if baseline.drawn == baseline.students { 3 } else { 2 };
    let row = |(at, college): (usize, &CollegeResult)| {
        let level = |measure| Serde(college.measure(measure).level.filter(|_| at < known));
        let changes = scenarios.iter().map(|x| {
            let new = || x.colleges[known..].iter().find(|x| x.id == college.id);
            let same = if at < known { x.colleges.get(at) } else { new() };
            same?.measure(CollegeMeasure::Placed).change
        });
        context! {
            label => &college.label,
            seats => (at < known).then_some(college.seats),
            applicants => level(CollegeMeasure::Applicants),
            placed => level(CollegeMeasure::Placed),
            full => level(CollegeMeasure::Full),
            cutoff => Serde(shown_cutoff(college, is_date, digits).filter(|_| at < known)),
            changes => Serde(Vec::from_iter(changes)),
        }
    };
    baseline.colleges.iter().chain(new).enumerate().map(row).collect()
}

pub fn simulation_section(simulation: &Simulation, nouns: &Nouns) -> Value {
    let (baseline, others) = simulation.scenarios.split_first().expect("there is a baseline");
    let shown = &others[..others.len().min(MAX_COLUMNS)];
    context! {
        draws => simulation.draws,
        drift => simulation.drift,
        is_drift_measured => simulation.is_drift_measured,
        at_risk => AT_RISK,
        least_seats => MIN_SLICE,
        has_km => baseline.slices[0].measure(StudentMeasure::Km).level.is_some(),
        has_cutoffs => baseline.unit.is_some(),
        scenarios => Vec::from_iter(simulation.scenarios.iter().enumerate().map(|(at, x)| scenario(x, (at > 0).then_some(baseline), nouns))),
        shown => Vec::from_iter(shown.iter().map(|x| x.name.clone())),
        colleges => college_rows(baseline, shown),
        make_up => make_up(baseline),
    }
}
