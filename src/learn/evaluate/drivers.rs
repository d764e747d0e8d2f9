//! What each column adds to the ranking of held-out students.

use std::sync::Arc;

use ndarray::{Array1, Array2};

use super::{holdout::Holdout, selection::rate_model};
use crate::model::{Factors, Parameters};
use crate::{error::Result, monitor::Monitor};

/// The students are as many as make this many scores over all the columns, within these limits.
const SCORES: usize = 30_000_000;
const STUDENTS: [usize; 2] = [256, 5000];

#[derive(Clone, Copy, PartialEq)]
pub enum DriverKind {
    Student,
    College,
    /// The weights that each college has of its own.
    CollegeId,
    Pair,
}

pub struct ChoiceDriver {
    pub kind: DriverKind,
    pub name: String,
    /// How much NDCG@10 falls without it.
    pub gain: f64,
}

/// Gives every student the `means` of some features, through the one that is `constant`.
fn level_rows(map: &mut Array2<f32>, features: &[usize], means: &[f32], constant: Option<usize>) {
    let mut usual = Array1::zeros(map.ncols());
    for &feature in features {
        usual.scaled_add(means[feature], &map.row(feature));
        map.row_mut(feature).fill(0.0);
    }
    constant.into_iter().for_each(|constant| map.row_mut(constant).scaled_add(1.0, &usual));
}

/// Every column and pair feature, the one that adds most first, and how many students were rated.
/// A column is taken out by making everyone alike in it. Nothing is trained again.
pub fn choice_drivers(
    parameters: &Parameters,
    holdout: &Holdout,
    monitor: &Monitor,
) -> Result<(Vec<ChoiceDriver>, usize)> {
    let (encoders, mut sources) = (&parameters.encoders, Vec::new());
    for (kind, encoder) in
        [(DriverKind::Student, &encoders.students), (DriverKind::College, &encoders.colleges)]
    {
        sources
            .extend(encoder.features_by_column().into_iter().map(|x| (kind, x.0.to_owned(), x.1)));
    }
    let (width, ids) = (encoders.colleges.width(), encoders.colleges.ids().len());
    sources.extend(
        (ids > 0).then(|| (DriverKind::CollegeId, String::new(), (width - ids..width).collect())),
    );
    sources.extend(
        encoders.pairs.features_by_source().into_iter().map(|x| (DriverKind::Pair, x.0, x.1)),
    );
    let students = SCORES / (holdout.colleges.set.len() * sources.len()).max(1);
    let holdout = &holdout.first(students.clamp(STUDENTS[0], STUDENTS[1]));
    let rate = |x: &Parameters| x.for_colleges(&holdout.colleges).map(|x| rate_model(&x, holdout));
    let Some(whole) = rate(parameters)? else { return Ok((Vec::new(), 0)) };

    let mut means = vec![0.0; encoders.students.width()];
    for student in holdout.students() {
        student
            .students
            .rows
            .entries(student.row)
            .for_each(|(at, x)| means[at] += x / holdout.len() as f32);
    }
    let mut drivers = Vec::new();
    for (kind, name, features) in sources {
        monitor.check_cancelled()?;
        let mut without = parameters.clone();
        let Factors { student_map, college_map, .. } = Arc::make_mut(&mut without.factors);
        match kind {
            DriverKind::Student => [student_map, &mut without.pair_weights]
                .into_iter()
                .for_each(|map| level_rows(map, &features, &means, encoders.students.constant())),
            DriverKind::Pair => {
                features.iter().for_each(|&x| without.pair_weights.column_mut(x).fill(0.0))
            }
            _ => features.iter().for_each(|&feature| college_map.row_mut(feature).fill(0.0)),
        }
        drivers.push(ChoiceDriver { kind, name, gain: whole - rate(&without)?.unwrap_or(whole) });
    }
    drivers.sort_by(|a, b| b.gain.total_cmp(&a.gain));
    Ok((drivers, holdout.len()))
}
