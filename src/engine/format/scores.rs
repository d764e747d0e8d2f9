//! The tables of embeddings, scores, recommendations and completions.

use std::sync::{Arc, Mutex};

use arrow::array::{ArrayRef, Float32Array};
use arrow::buffer::{BooleanBuffer, NullBuffer};
use arrow::datatypes::{Float32Type, Int32Type};
use ndarray::ArrayView2;

use crate::cohort::{Lists, Shard, part_of};
use crate::model::RankingModel;
use crate::score::{BestColleges, ScoreBlock, ScoreReader};
use crate::store::columns::{lists, numbers, take, vectors};
use crate::store::{Columns, Store, TableWriter};
use crate::{error::Result, kernels::ABSENT};

pub fn write_college_embeddings(run: &Store, model: &RankingModel) -> Result<()> {
    let embeddings = vectors::<Float32Type>(model.college_embeddings.dense.view());
    let columns = vec![("college_id", model.colleges.ids.array.clone()), ("embedding", embeddings)];
    run.write("embeddings/colleges.parquet", columns)
}

pub fn write_student_embeddings(run: &Store, model: &RankingModel, shard: &Shard) -> Result<()> {
    let embeddings = vectors::<Float32Type>(model.embed(&shard.students)?.view());
    let columns = vec![("student_id", shard.ids.clone()), ("embedding", embeddings)];
    run.write(&part_of("embeddings/students/", shard.number), columns)
}

/// A table of recommendations, in which `best` has a list for each of `students`. `chances` has one
/// for each of its colleges, if the model has learned them.
pub fn ranked_columns(
    students: &ArrayRef,
    colleges: &ArrayRef,
    best: &BestColleges,
    chances: Option<Vec<f32>>,
) -> Columns<'static> {
    let rows = (0u32..).zip(best.iter()).flat_map(|(row, x)| std::iter::repeat_n(row, x.len()));
    let mut columns = vec![
        ("student_id", take(students, Vec::from_iter(rows))),
        ("college_id", take(colleges, Vec::from_iter(best.items().iter().map(|x| x.0.0)))),
        ("rank", numbers::<Int32Type>(best.iter().flat_map(|best| 1..=best.len() as i32))),
        ("score", numbers::<Float32Type>(best.items().iter().map(|x| x.1))),
    ];
    columns.extend(chances.map(|chances| ("chance", numbers::<Float32Type>(chances))));
    columns
}

/// What a table holds of each student's scores.
#[derive(Clone, Copy)]
pub enum ScoreTable<'a> {
    Matrix,
    /// This many of the best colleges.
    Recommendations(usize, &'a RankingModel),
    /// This many of the best colleges under the personal model, which knows the student's list.
    Completions(usize, &'a RankingModel),
    /// This many of the best colleges at the cut of a log's test, as its metrics have them.
    Backtest(usize),
}

impl<'a> ScoreTable<'a> {
    fn model(self) -> Option<&'a RankingModel> {
        match self {
            Self::Recommendations(_, model) | Self::Completions(_, model) => Some(model),
            Self::Matrix | Self::Backtest(_) => None,
        }
    }
}

pub struct ScoreWriter<'a> {
    run: &'a Store,
    table: ScoreTable<'a>,
    /// The shard's file, until it is finished. The mutex only makes the parquet writer `Sync`.
    file: Mutex<Option<TableWriter>>,
    lists: Lists,
    /// Each of the shard's students' choosiness, if the table has chances.
    choosiness: Vec<f32>,
    /// For each college, whether the table names it.
    pub is_named: Vec<bool>,
}

impl<'a> ScoreWriter<'a> {
    pub fn new(run: &'a Store, table: ScoreTable<'a>, colleges: usize) -> Self {
        let is_named = vec![false; colleges];
        Self {
            run,
            table,
            file: None.into(),
            lists: Lists::default(),
            choosiness: Vec::new(),
            is_named,
        }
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
            ScoreTable::Backtest(_) => ("backtest/", Lists::default()),
            ScoreTable::Completions(..) => ("completions/", shard.lists()?),
        };
        let file = Some(self.run.writer(&part_of(name, shard.number))).into();
        let choosiness = match self.table.model().and_then(|model| model.chance.as_ref()) {
            Some(chance) => chance.choosiness_of_all(&shard.students.rows, &shard.verdicts()?),
            None => Vec::new(),
        };
        Ok(Self { file, lists, choosiness, ..Self::new(self.run, self.table, self.is_named.len()) })
    }

    fn consume(&mut self, block: &ScoreBlock) -> Result<()> {
        let students = block.shard.ids.slice(block.students.start, block.students.len());
        let mut ranked = |best: &BestColleges| {
            best.items().iter().for_each(|&(college, _)| self.is_named[college] = true);
            let chances = self.table.model().filter(|model| model.chance.is_some()).map(|model| {
                let each = block.rows().zip(best.iter()).flat_map(|((row, scores), best)| {
                    let scores = model.yes_scores(&block.shard.students, row, scores);
                    let odds =
                        model.odds(&block.shard.students, row, self.choosiness[row], &scores);
                    best.iter().filter_map(move |x| Some(odds?.chance_of(x.0, scores[x.0])))
                });
                each.collect()
            });
            ranked_columns(&students, &block.shard.colleges().ids.array, best, chances)
        };
        let columns = match self.table {
            ScoreTable::Matrix => {
                vec![("student_id", students), ("scores", score_lists(block.scores()))]
            }
            ScoreTable::Recommendations(k, model) => ranked(&model.best_in(block, None, k)),
            ScoreTable::Backtest(k) => ranked(&block.best(k)),
            ScoreTable::Completions(k, model) => {
                ranked(&model.best_in(block, Some(&self.lists), k))
            }
        };
        self.file().iter_mut().try_for_each(|file| file.write(columns.clone()))
    }

    fn finish(&mut self, _: &Shard) -> Result<()> {
        (self.lists, self.choosiness) = Default::default();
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
