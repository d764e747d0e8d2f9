//! The results of an evaluation, and their two tables.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{Float64Type, Int32Type, Int64Type};
use serde::{Deserialize, Serialize};

use super::mean::Estimate;
use super::protocol::Measure;
use crate::error::Result;
use crate::store::columns::{numbers, optional_numbers, texts};
use crate::store::write_table;

/// The `model` of a run's own figures.
pub const OURS: &str = "matchrank";
/// The `split` of figures from folds.
pub const CROSS_VALIDATION: &str = "cross_validation";

/// One model's value of one measure on one group of students.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Figure {
    pub model: String,
    pub split: String,
    /// A column and its value; none for everyone.
    pub slice: Option<[String; 2]>,
    pub measure: Measure,
    pub estimate: Estimate,
    /// For a baseline.
    pub lead: Option<Lead>,
}

/// By how much the judged model's value is higher, student by student.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Lead {
    pub model: String,
    pub difference: Estimate,
    pub p_value: Option<f64>,
}

/// The split that a summary rests on: the one that had the least say in the model.
pub fn best_split(figures: &[Figure]) -> Option<&'static str> {
    let splits = ["test", CROSS_VALIDATION, "validation", "train"].into_iter();
    splits.into_iter().find(|&split| figures.iter().any(|x| x.split == split && x.lead.is_some()))
}

type Columns = Vec<(&'static str, ArrayRef)>;

/// From `split` to `students`, with `estimates` under the name `value`.
fn shared_columns(
    figures: &[&Figure],
    (value, estimates): (&'static str, Vec<Estimate>),
) -> Columns {
    let slice = |part: usize| -> ArrayRef {
        Arc::new(StringArray::from_iter(figures.iter().map(|x| Some(&x.slice.as_ref()?[part]))))
    };
    vec![
        ("split", texts(figures.iter().map(|x| &x.split))),
        ("slice_column", slice(0)),
        ("slice_value", slice(1)),
        ("metric", texts(figures.iter().map(|x| &x.measure.metric))),
        ("k", optional_numbers::<Int32Type>(figures.iter().map(|x| Some(x.measure.k? as i32)))),
        (value, numbers::<Float64Type>(estimates.iter().map(|x| x.value))),
        ("low", optional_numbers::<Float64Type>(estimates.iter().map(|x| Some(x.interval?.0)))),
        ("high", optional_numbers::<Float64Type>(estimates.iter().map(|x| Some(x.interval?.1)))),
        ("students", numbers::<Int64Type>(estimates.iter().map(|x| x.students as i64))),
    ]
}

pub fn write_metrics(path: &Path, run_id: &str, figures: &[Figure]) -> Result<()> {
    let figures: Vec<_> = figures.iter().collect();
    let mut columns = vec![
        ("run_id", texts(figures.iter().map(|_| run_id))),
        ("model", texts(figures.iter().map(|x| &x.model))),
    ];
    columns
        .extend(shared_columns(&figures, ("value", figures.iter().map(|x| x.estimate).collect())));
    write_table(path, columns)
}

pub fn write_comparisons(path: &Path, figures: &[Figure]) -> Result<()> {
    let (figures, leads): (Vec<_>, Vec<_>) =
        figures.iter().filter_map(|x| Some((x, x.lead.as_ref()?))).unzip();
    let mut columns = vec![
        ("model", texts(leads.iter().map(|lead| &lead.model))),
        ("baseline", texts(figures.iter().map(|x| &x.model))),
    ];
    columns.extend(shared_columns(
        &figures,
        ("difference", leads.iter().map(|x| x.difference).collect()),
    ));
    columns.push(("p_value", optional_numbers::<Float64Type>(leads.iter().map(|x| x.p_value))));
    write_table(path, columns)
}
