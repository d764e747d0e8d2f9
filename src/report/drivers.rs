//! What drives choices: every column and pair feature, by what it adds on held-out students.

use minijinja::{Value, context, value::Serde};

use super::charts::{Bar, PALETTE, bars};
use super::nouns::Nouns;
use crate::cohort::{Cohort, View};
use crate::evaluate::{ChoiceDriver, DriverKind, EvaluateOptions, Holdout, choice_drivers};
use crate::{error::Result, model::RankingModel, monitor::Monitor};

const BARS: usize = 12;

/// `None` without validation students, and for a log, where the history outweighs any column.
pub fn drivers_section(
    model: &RankingModel,
    cohort: &Cohort,
    (options, nouns): (&EvaluateOptions, &Nouns),
    monitor: &Monitor,
) -> Result<Option<Value>> {
    if cohort.log().is_some() {
        return Ok(None);
    }
    let (drivers, students) = choice_drivers(
        &model.parameters,
        &Holdout::of(&View::all(cohort), options.levels)?,
        monitor,
    )?;
    let name = |ChoiceDriver { kind, name, .. }: &ChoiceDriver| match kind {
        DriverKind::Student => format!("The {}'s {name}", nouns.student.one),
        DriverKind::College => format!("The {}'s {name}", nouns.college.one),
        DriverKind::CollegeId => format!("Each {}'s own appeal", nouns.college.one),
        DriverKind::Pair if name == "distance" => "Distance".to_owned(),
        DriverKind::Pair => name.clone(),
    };
    let (first, rest) = drivers.split_at(drivers.len().min(BARS));
    let chart = bars(
        first.iter().map(|x| Bar::new(vec![name(x)], x.gain, PALETTE[0])),
        "What it adds to NDCG@10",
    );
    let rest = Vec::from_iter(rest.iter().map(|driver| (name(driver), driver.gain)));
    Ok(chart.map(|chart| context! { chart, students, rest => Serde(rest) }))
}
