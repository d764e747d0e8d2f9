//! `student_metrics/`: a row for each student and measure.

use std::path::Path;

use arrow::array::{Array, Int32Array, StringArray};
use arrow::datatypes::{Float64Type, Int32Type};

use crate::cohort::{Shard, part_of};
use crate::error::Result;
use crate::evaluate::{Measure, StudentMetrics};
use crate::input::id_texts;
use crate::store::columns::{numbers, optional_numbers, take, texts};
use crate::store::{read_table, write_table};

pub const STUDENT_METRICS: &str = "student_metrics/";

pub fn write_student_metrics(
    run: &Path,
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
    write_table(&run.join(part_of(STUDENT_METRICS, shard.part())), columns)
}

/// Visits each student's split, id and values, in the order of `measures`; NaN for one that is absent.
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
