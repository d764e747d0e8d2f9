//! A shard of `student_metrics/`: a row for each student and measure.

use std::path::Path;

use arrow::array::{Array, ArrayRef, Int32Array, StringArray};
use arrow::datatypes::{Float64Type, Int32Type};

use super::protocol::Measure;
use crate::cohort::id_texts;
use crate::error::Result;
use crate::store::columns::{numbers, optional_numbers, take, texts};
use crate::store::{read_whole, write_table};

#[derive(Default)]
pub struct StudentTable {
    students: Vec<u32>,
    /// Positions among the measures that it is written with.
    measures: Vec<u32>,
    values: Vec<f64>,
}

impl StudentTable {
    /// The values are of the measures from `first` on.
    pub fn add(&mut self, student: usize, first: usize, values: &[f64]) {
        for (measure, &value) in (first as u32..).zip(values).filter(|x| !x.1.is_nan()) {
            self.students.push(student as u32);
            self.measures.push(measure);
            self.values.push(value);
        }
    }

    pub fn write(
        self,
        path: &Path,
        ids: &ArrayRef,
        split: &str,
        measures: &[Measure],
    ) -> Result<()> {
        let metrics = texts(measures.iter().map(|measure| &measure.metric));
        let cutoffs = optional_numbers::<Int32Type>(measures.iter().map(|x| Some(x.k? as i32)));
        let columns = vec![
            ("student_id", take(ids, self.students)),
            ("split", texts(self.values.iter().map(|_| split))),
            ("metric", take(&metrics, self.measures.clone())),
            ("k", take(&cutoffs, self.measures)),
            ("value", numbers::<Float64Type>(self.values)),
        ];
        write_table(path, columns)
    }

    /// Visits each student's split, id and values, in the order of `measures`; NaN for one that
    /// is absent.
    pub fn read(
        path: &Path,
        measures: &[Measure],
        mut visit: impl FnMut(&str, &str, &[f64]),
    ) -> Result<()> {
        let table = read_whole(path)?;
        let (splits, metrics): (&StringArray, &StringArray) =
            (table.typed("split")?, table.typed("metric")?);
        let (cutoffs, values): (&Int32Array, _) =
            (table.typed("k")?, table.numbers::<Float64Type>("value")?);
        let ids = id_texts(table.column("student_id")?);
        let positions: foldhash::HashMap<_, _> =
            measures.iter().map(|x| (x.metric.as_str(), x.k)).zip(0..).collect();
        let mut found = vec![f64::NAN; measures.len()];
        for row in 0..values.len() {
            let k = cutoffs.is_valid(row).then(|| cutoffs.value(row) as u32);
            positions
                .get(&(metrics.value(row), k))
                .into_iter()
                .for_each(|&at: &usize| found[at] = values[row]);
            if row + 1 == values.len() || ids.value(row + 1) != ids.value(row) {
                visit(splits.value(row), ids.value(row), &found);
                found.fill(f64::NAN);
            }
        }
        Ok(())
    }
}
