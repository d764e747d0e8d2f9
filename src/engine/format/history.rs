//! `history.parquet` and `trials.parquet`: how training went.

use arrow::datatypes::{Float64Type, Int32Type, Int64Type};

use crate::store::columns::{flags, numbers, optional_numbers, texts};
use crate::train::{Epoch, Trial};
use crate::{error::Result, store::Store};

pub fn write_history(run: &Store, history: &[Epoch]) -> Result<()> {
    let epochs = || history.iter();
    let columns = vec![
        ("epoch", numbers::<Int32Type>(epochs().map(|x| x.number as i32))),
        ("loss", optional_numbers::<Float64Type>(epochs().map(|x| x.loss))),
        ("validation_ndcg", optional_numbers::<Float64Type>(epochs().map(|x| x.validation_ndcg))),
        ("pairs", numbers::<Int64Type>(epochs().map(|x| x.pairs as i64))),
        ("seconds", numbers::<Float64Type>(epochs().map(|x| x.seconds))),
    ];
    run.write("history.parquet", columns)
}

pub fn write_trials(run: &Store, trials: &[Trial]) -> Result<()> {
    let all = || trials.iter();
    let columns = vec![
        ("trial", numbers::<Int32Type>(1..=trials.len() as i32)),
        ("loss", texts(all().map(|x| x.loss.name()))),
        ("learning_rate", numbers::<Float64Type>(all().map(|x| x.learning_rate))),
        ("l2", numbers::<Float64Type>(all().map(|x| x.l2))),
        ("epochs", numbers::<Int32Type>(all().map(|x| x.epochs as i32))),
        ("validation_ndcg", optional_numbers::<Float64Type>(all().map(|x| x.validation_ndcg))),
        ("seconds", numbers::<Float64Type>(all().map(|x| x.seconds))),
        ("dropped", flags(all().map(|x| x.dropped))),
        ("chosen", flags(all().map(|x| x.chosen))),
    ];
    run.write("trials.parquet", columns)
}
