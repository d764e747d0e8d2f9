//! The tables of metrics: `metrics.parquet`, `comparisons.parquet` and `student_metrics/`.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Int32Array, StringArray};
use arrow::datatypes::{Float64Type, Int32Type, Int64Type};

use crate::cohort::{Shard, part_of};
use crate::evaluate::{Estimate, Measure, MetricRow, StudentMetrics};
use crate::store::columns::{numbers, optional_numbers, take, texts};
use crate::store::{Columns, Store, read_table};
use crate::{error::Result, input::id_texts};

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

pub const METRICS: &str = "metrics.parquet";

pub fn metric_columns(run_id: &str, metrics: &[MetricRow]) -> Columns<'static> {
    let metrics: Vec<_> = metrics.iter().collect();
    let mut columns = vec![
        ("run_id", texts(metrics.iter().map(|_| run_id))),
        ("model", texts(metrics.iter().map(|x| &x.model))),
    ];
    columns.extend(columns_of(&metrics, "value", metrics.iter().map(|x| x.estimate).collect()));
    columns
}

pub fn comparison_columns(metrics: &[MetricRow]) -> Columns<'static> {
    let (metrics, paired): (Vec<_>, Vec<_>) =
        metrics.iter().filter_map(|x| Some((x, x.paired.as_ref()?))).unzip();
    let mut columns = vec![
        ("model", texts(paired.iter().map(|x| &x.model))),
        ("baseline", texts(metrics.iter().map(|x| &x.model))),
    ];
    let differences = paired.iter().map(|x| x.difference).collect();
    columns.extend(columns_of(&metrics, "difference", differences));
    columns.push(("p_value", optional_numbers::<Float64Type>(paired.iter().map(|x| x.p_value))));
    columns
}

pub const STUDENT_METRICS: &str = "student_metrics/";

pub fn write_student_metrics(
    run: &Store,
    shard: &Shard,
    split: &str,
    metrics: StudentMetrics,
    measures: &[Measure],
) -> Result<()> {
    let names = texts(measures.iter().map(|measure| &measure.metric));
    let cutoffs = optional_numbers::<Int32Type>(measures.iter().map(|x| Some(x.k? as i32)));
    let columns = vec![
        ("student_id", take(&shard.ids, metrics.students)),
        ("split", texts(metrics.values.iter().map(|_| split))),
        ("metric", take(&names, metrics.measures.clone())),
        ("k", take(&cutoffs, metrics.measures)),
        ("value", numbers::<Float64Type>(metrics.values)),
    ];
    run.write(&part_of(STUDENT_METRICS, shard.part()), columns)
}

/// Visits each student's split, id and values in the order of `measures`. An absent value is NaN.
pub fn read_student_metrics(
    path: &Path,
    measures: &[Measure],
    mut visit: impl FnMut(&str, &str, &[f64]),
) -> Result<()> {
    let table = read_table(path, None)?;
    let (splits, metrics): (&StringArray, &StringArray) =
        (table.typed("split")?, table.typed("metric")?);
    let (cutoffs, ids): (&Int32Array, _) =
        (table.typed("k")?, id_texts(table.column("student_id")?));
    let values = table.numbers::<Float64Type>("value")?;
    let positions: foldhash::HashMap<_, usize> =
        measures.iter().map(|x| (x.metric.as_str(), x.k)).zip(0..).collect();
    let mut found = vec![f64::NAN; measures.len()];
    for row in 0..values.len() {
        let k = cutoffs.is_valid(row).then(|| cutoffs.value(row) as u32);
        if let Some(&at) = positions.get(&(metrics.value(row), k)) {
            found[at] = values[row];
        }
        if row + 1 == values.len() || ids.value(row + 1) != ids.value(row) {
            visit(splits.value(row), ids.value(row), &found);
            found.fill(f64::NAN);
        }
    }
    Ok(())
}
