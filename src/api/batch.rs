//! Scores a batch of students.

use arrow::array::{ArrayRef, RecordBatch};
use rayon::prelude::*;

use super::model::Recommendation;
use crate::cohort::{Roles, read_ids, read_keys, read_location, shared_terms};
use crate::features::{ColumnRule, Encoded, StudentScope, UnknownValues};
use crate::input::{Column, Diagnostics, MemorySource, Source, Table};
use crate::model::{BLOCK_STUDENTS, Model};
use crate::store::{Spill, columns::texts};
use crate::{error::Result, error::bail, monitor::Monitor};

/// Whether a table of students must have its column of ids.
#[derive(Clone, Copy, PartialEq)]
pub enum IdNeed {
    Unread,
    Optional,
    Required,
}

/// The students of a table.
#[derive(Default)]
pub struct EncodedTable {
    /// Their ids, if those were read.
    pub ids: Option<ArrayRef>,
    pub encoded: Encoded,
    /// Each student's row. Where ids are read, a blank row is no student.
    pub rows: Vec<u32>,
    pub height: usize,
}

impl Model {
    /// The scores of each row of `students`, in the order of [`college_ids`](Self::college_ids):
    /// negative infinity where a college is closed.
    ///
    /// The batch must have every student column that the model uses, in any letter case, and its
    /// other columns are ignored. A column is an error if the model does not know most of its
    /// values. So is a number or a date in text that could be read in two ways, since the batch may
    /// be too small to show which is meant. A model that was trained with `features.table` or
    /// `eligibility.table` takes a [`Profile`](crate::Profile) in place of a batch.
    ///
    /// ```
    /// use matchrank::{Dataset, Settings};
    ///
    /// let data = Dataset::synthetic(300, 20, 0);
    /// let model = matchrank::fit(&data, &Settings::new())?.model;
    /// let scores = model.score_batch(&data.students()[0])?;
    /// assert_eq!((scores.len(), scores[0].len()), (300, 20));
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn score_batch(&self, students: &RecordBatch) -> Result<Vec<Vec<f32>>> {
        self.map_batch(students, <[f32]>::to_vec)
    }

    /// The `count` best open colleges for each row of `students`, best first. The batch is read as
    /// by [`score_batch`](Self::score_batch), but its scores are never all in memory.
    ///
    /// ```
    /// use matchrank::{Dataset, Settings};
    ///
    /// let data = Dataset::synthetic(300, 20, 0);
    /// let model = matchrank::fit(&data, &Settings::new())?.model;
    /// let best = model.recommend_batch(&data.students()[0], 3)?;
    /// assert!(best.len() == 300 && best.iter().all(|x| x[0].score >= x[2].score));
    /// # Ok::<(), matchrank::Error>(())
    /// ```
    pub fn recommend_batch(
        &self,
        students: &RecordBatch,
        count: usize,
    ) -> Result<Vec<Vec<Recommendation>>> {
        self.map_batch(students, |scores| self.best_of(scores, count))
    }

    fn map_batch<T: Send>(
        &self,
        batch: &RecordBatch,
        of_row: impl Fn(&[f32]) -> T + Sync,
    ) -> Result<Vec<T>> {
        if self.rules.has_eligibility_table || self.encoders().pairs.table.is_some() {
            bail!(
                "a batch has no rows in the model's `features.table` or `eligibility.table`; give each \
                 student as a profile with `pairs` and `only`, or run a pipeline with the key `model`"
            );
        }
        if batch.num_rows() == 0 {
            return Ok(Vec::new());
        }
        let source = MemorySource { name: "students".to_owned(), batches: vec![batch.clone()] };
        let students =
            self.encode_table(&source, &Roles::default(), IdNeed::Unread, &Monitor::new())?.encoded;
        let rows = Vec::from_iter(0..batch.num_rows());
        let blocks = rows.par_chunks(BLOCK_STUDENTS).map(|rows| {
            let scores = self.score_all(&students.select(rows))?;
            Ok(Vec::from_iter(
                scores.outer_iter().map(|x| of_row(x.to_slice().expect("row-major"))),
            ))
        });
        Ok(blocks.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
    }

    pub(crate) fn encode_table(
        &self,
        source: &dyn Source,
        roles: &Roles,
        need: IdNeed,
        monitor: &Monitor,
    ) -> Result<EncodedTable> {
        let (encoders, diagnostics) = (self.encoders(), Diagnostics::default());
        let expected = &roles.expected("students");
        let mut table =
            Table::parse(source, expected, roles.spelling, &Spill::Memory, &diagnostics)?;
        if table.height() == 0 {
            return Ok(EncodedTable { ids: Some(texts([""; 0])), ..EncodedTable::default() });
        }
        table.excerpt = true;
        let table = table.with_times(encoders.students.time_reading());
        let id = Some(table.find(&roles.students.id, "students.id"));
        let id = id.filter(|id| need == IdNeed::Required || need == IdNeed::Optional && id.is_ok());
        let ids = id.and_then(|id| diagnostics.keep(id.and_then(|id| read_ids(&table, id))));
        let (height, (ids, rows)) = (table.height(), ids.map(|x| (x.0.column(&x.1), x.1)).unzip());
        let rows = rows.unwrap_or_else(|| Vec::from_iter(0..height as u32));
        let read = |ColumnRule { name, rule }: &ColumnRule| {
            let field = table
                .find(name, "students.columns")
                .map_err(|x| x.advise("the model was trained with it"))?;
            let values = table.values(field, rule.declared())?;
            let unfit = || {
                table.fault(format!(
                    "column `{name}` has the type {}, which is no feature's",
                    table.type_name(field)
                ))
            };
            Ok(Column { name: name.clone(), values: values.ok_or_else(unfit)? })
        };
        let columns =
            encoders.students.columns.iter().filter_map(|x| diagnostics.keep(read(x))).collect();
        let location =
            read_location(&table, encoders.pairs.location.as_slice().as_flattened(), "students");
        let known = self.college_keys();
        let keys = encoders.pairs.comparisons().zip(&known);
        let keys = keys.map(|((key, [name, _]), known)| read_keys(&table, name, key, known));
        let keys: Vec<_> = keys.filter_map(|keys| diagnostics.keep(keys)).collect();
        let read = |name: &String| table.term_cells(table.find(name, "features.overlap")?);
        let overlaps =
            Vec::from_iter(encoders.overlap_columns().filter_map(|x| diagnostics.keep(read(x))));
        let origin = table.origin.clone();
        drop(table);
        source.check_unchanged()?;
        let columns = diagnostics.finish(Some(columns), monitor)?;
        let columns = encoders.students.conform_all(&origin, columns, height)?;
        UnknownValues::count(&encoders.students, &columns, &rows).report(&origin, monitor)?;
        let keys_of = |at: usize| rows.iter().map(|&row| keys[at][row as usize]).collect();
        let warnings = encoders.pairs.check_shared_values(keys_of, &known, StudentScope::Part);
        for warning in warnings.map_err(|problem| origin.fault(problem))? {
            monitor.warn(format!("{}: {warning}", origin.name));
        }
        let features = encoders.students.encode_columns(&columns, &rows, |_| "");
        let shared = shared_terms(encoders, &overlaps, &rows);
        let encoded =
            Encoded { shared, ..features.into() }.with_pair_columns(&location, &keys, &rows);
        Ok(EncodedTable { ids, encoded, rows, height })
    }
}
