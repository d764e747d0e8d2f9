//! Fits a model on Arrow batches, recommends and evaluates, without writing a file.
//!
//! `cargo run --release --example in_memory` reads the sample in `data/`. Its scores are those of
//! `matchrank run pipelines/sample.toml --set train.mode=deterministic`.

use std::error::Error;
use std::fs::File;

use matchrank::arrow::array::RecordBatch;
use matchrank::{Dataset, Mode, Settings};
use parquet::arrow::arrow_reader::ParquetRecordBatchReader;

/// Any source of Arrow batches would do.
fn batches(table: &str) -> Result<Vec<RecordBatch>, Box<dyn Error>> {
    let file = File::open(format!("{}/data/{table}.parquet", env!("CARGO_MANIFEST_DIR")))?;
    Ok(ParquetRecordBatchReader::try_new(file, 1024)?.collect::<Result<_, _>>()?)
}

fn main() -> Result<(), Box<dyn Error>> {
    let data = Dataset::new(batches("students")?, batches("colleges")?, batches("preferences")?);
    let settings = Settings::new()
        .mode(Mode::Deterministic)
        .set("colleges.label", "name")
        .set("colleges.capacity", "capacity");
    let model = matchrank::fit(&data, &settings)?.model;

    for (row, best) in model.recommend_batch(&data.students()[0].slice(0, 2), 3)?.iter().enumerate()
    {
        for college in best {
            println!("row {row} college {} score {}", college.college_id, college.score);
        }
    }
    for x in model.evaluate(&data, &settings)? {
        if x.split == "test" && x.slice.is_none() && x.metric == "ndcg" && x.k == Some(10) {
            println!("{} ndcg@10 {}", x.model, x.value);
        }
    }
    Ok(())
}
