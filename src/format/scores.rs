//! The tables that come straight from the model: embeddings, scores, recommendations and completions.

use std::path::Path;
use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, Float32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{Float32Type, Int32Type};
use ndarray::ArrayView2;

use crate::cohort::{Lists, Shard, part_of};
use crate::model::Model;
use crate::score::{ScoreBlock, ScoreReader, TopColleges};
use crate::store::columns::{lists, numbers, take, vectors};
use crate::store::{Columns, TableWriter, write_table};
use crate::{error::Result, kernels::ABSENT};

pub fn write_college_embeddings(run: &Path, model: &Model) -> Result<()> {
    let embeddings = vectors::<Float32Type>(model.college_embeddings.dense.view());
    let columns = vec![("college_id", model.colleges.ids.array.clone()), ("embedding", embeddings)];
    write_table(&run.join("embeddings/colleges.parquet"), columns)
}

pub fn write_student_embeddings(run: &Path, model: &Model, shard: &Shard) -> Result<()> {
    let embeddings = vectors::<Float32Type>(model.embed(&shard.students)?.view());
    let columns = vec![("student_id", shard.ids.clone()), ("embedding", embeddings)];
    write_table(&run.join(part_of("embeddings/students/", shard.number)), columns)
}

/// What a table holds of each student's scores.
#[derive(Clone, Copy)]
pub enum ScoreTable<'a> {
    Matrix,
    /// So many of the best colleges.
    Recommendations(usize, &'a Model),
    /// The same under the personal model.
    Completions(usize, &'a Model),
}

pub struct ScoreWriter<'a> {
    run: &'a Path,
    table: ScoreTable<'a>,
    /// The shard's file, until it is finished. A parquet writer cannot be shared between threads.
    file: Mutex<Option<TableWriter>>,
    lists: Lists,
    /// For each college, whether the table names it.
    pub is_named: Vec<bool>,
}

impl<'a> ScoreWriter<'a> {
    pub fn new(run: &'a Path, table: ScoreTable<'a>, colleges: usize) -> Self {
        let is_named = vec![false; colleges];
        Self { run, table, file: None.into(), lists: Lists::default(), is_named }
    }

    fn top_columns(&mut self, block: &ScoreBlock, top: TopColleges) -> Columns<'static> {
        top.colleges.iter().for_each(|&college| self.is_named[college] = true);
        let colleges = Vec::from_iter(top.colleges.iter().map(|college| college.0));
        vec![
            ("student_id", take(&block.shard.ids, top.students)),
            ("college_id", take(&block.shard.colleges().ids.array, colleges)),
            ("rank", numbers::<Int32Type>(top.ranks)),
            ("score", numbers::<Float32Type>(top.scores)),
        ]
    }

    fn file(&mut self) -> &mut Option<TableWriter> {
        self.file.get_mut().expect("never locked")
    }
}

impl ScoreReader for ScoreWriter<'_> {
    fn for_shard(&self, shard: &Shard) -> Result<Self> {
        let (name, lists) = match self.table {
            ScoreTable::Matrix => ("scores/", Lists::default()),
            ScoreTable::Recommendations(..) => ("recommendations/", Lists::default()),
            ScoreTable::Completions(..) => ("completions/", shard.lists()?),
        };
        let file = Some(TableWriter::new(self.run.join(part_of(name, shard.number)))).into();
        Ok(Self { file, lists, ..Self::new(self.run, self.table, self.is_named.len()) })
    }

    fn consume(&mut self, block: &ScoreBlock) -> Result<()> {
        let columns = match self.table {
            ScoreTable::Matrix => vec![
                ("student_id", block.shard.ids.slice(block.students.start, block.students.len())),
                ("scores", score_lists(block.scores)),
            ],
            ScoreTable::Recommendations(k, model) => {
                self.top_columns(block, TopColleges::of(block, k, model, None))
            }
            ScoreTable::Completions(k, model) => {
                self.top_columns(block, TopColleges::of(block, k, model, Some(&self.lists)))
            }
        };
        self.file().iter_mut().try_for_each(|file| file.write(columns.clone()))
    }

    fn finish(&mut self, _: &Shard) -> Result<()> {
        self.lists = Lists::default();
        self.file().take().map_or(Ok(()), TableWriter::finish)
    }

    fn merge(&mut self, later: Self) {
        self.is_named.iter_mut().zip(later.is_named).for_each(|(ours, theirs)| *ours |= theirs);
    }
}

/// A list for each row, with null for a closed college.
fn score_lists(scores: ArrayView2<f32>) -> ArrayRef {
    let all = scores.to_slice().expect("row-major");
    let any_closed = all.iter().fold(false, |any, &score| any | (score == ABSENT));
    let open = || NullBuffer::new(BooleanBuffer::collect_bool(all.len(), |at| all[at] != ABSENT));
    let values = Float32Array::new(all.to_vec().into(), any_closed.then(open));
    lists(Arc::new(values), vec![scores.ncols(); scores.nrows()])
}
