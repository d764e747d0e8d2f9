//! `metrics.parquet` and `comparisons.parquet`.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, StringArray};
use arrow::datatypes::{Float64Type, Int32Type, Int64Type};

use crate::error::Result;
use crate::evaluate::{Estimate, MetricRow};
use crate::store::columns::{numbers, optional_numbers, texts};
use crate::store::{Columns, write_table};

/// The columns from `split` to `students`, with `estimates` under the name `value`.
fn columns_of<'a>(metrics: &[&MetricRow], value: &'a str, estimates: Vec<Estimate>) -> Columns<'a> {
    let slice = |part: usize| -> ArrayRef {
        Arc::new(StringArray::from_iter(metrics.iter().map(|x| Some(&x.slice.as_ref()?[part]))))
    };
    vec![
        ("split", texts(metrics.iter().map(|x| &x.split))),
        ("slice_column", slice(0)),
        ("slice_value", slice(1)),
        ("metric", texts(metrics.iter().map(|x| &x.measure.metric))),
        ("k", optional_numbers::<Int32Type>(metrics.iter().map(|x| Some(x.measure.k? as i32)))),
        (value, numbers::<Float64Type>(estimates.iter().map(|x| x.value))),
        ("low", optional_numbers::<Float64Type>(estimates.iter().map(|x| Some(x.interval?.0)))),
        ("high", optional_numbers::<Float64Type>(estimates.iter().map(|x| Some(x.interval?.1)))),
        ("students", numbers::<Int64Type>(estimates.iter().map(|x| x.students as i64))),
    ]
}

pub fn write_metrics(path: &Path, run_id: &str, metrics: &[MetricRow]) -> Result<()> {
    let metrics: Vec<_> = metrics.iter().collect();
    let mut columns = vec![
        ("run_id", texts(metrics.iter().map(|_| run_id))),
        ("model", texts(metrics.iter().map(|x| &x.model))),
    ];
    columns.extend(columns_of(&metrics, "value", metrics.iter().map(|x| x.estimate).collect()));
    write_table(path, columns)
}

pub fn write_comparisons(path: &Path, metrics: &[MetricRow]) -> Result<()> {
    let (metrics, paired): (Vec<_>, Vec<_>) =
        metrics.iter().filter_map(|x| Some((x, x.paired.as_ref()?))).unzip();
    let mut columns = vec![
        ("model", texts(paired.iter().map(|x| &x.model))),
        ("baseline", texts(metrics.iter().map(|x| &x.model))),
    ];
    columns.extend(columns_of(
        &metrics,
        "difference",
        paired.iter().map(|x| x.difference).collect(),
    ));
    columns.push(("p_value", optional_numbers::<Float64Type>(paired.iter().map(|x| x.p_value))));
    write_table(path, columns)
}
