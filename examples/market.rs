//! Forecasts demand, gives out seats, simulates a scenario and ranks by both sides' wishes, in memory.
//!
//! `cargo run --release --example market INPUT OUTPUT` reads these Parquet files from the folder
//! `INPUT`: `students`, `colleges`, `preferences`, `visits` (features of pairs), `open` (eligible
//! pairs) and `rankings` (each college's best students). It writes the
//! model and every table to `OUTPUT`.

use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use matchrank::arrow::array::RecordBatch;
use matchrank::{Dataset, Mode, Settings};
use parquet::arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReader};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn write(path: &Path, batches: &[RecordBatch]) -> Result<()> {
    fs::create_dir_all(path.parent().ok_or("no folder")?)?;
    let mut writer = ArrowWriter::try_new(File::create(path)?, batches[0].schema(), None)?;
    batches.iter().try_for_each(|batch| writer.write(batch))?;
    Ok(writer.close().map(drop)?)
}

fn main() -> Result<()> {
    let folders = Vec::from_iter(std::env::args_os().skip(1).map(PathBuf::from));
    let [input, output] = &folders[..] else { return Err("give INPUT and OUTPUT".into()) };
    let read = |table: &str| -> Result<Vec<RecordBatch>> {
        let file = File::open(input.join(table).with_extension("parquet"))?;
        ParquetRecordBatchReader::try_new(file, 1024)?.map(|batch| Ok(batch?)).collect()
    };

    // What the colleges want is learned in the same way, with the sides swapped.
    let swapped = Settings::new()
        .mode(Mode::Deterministic)
        .set("students", "{id = 'college_id', ignore = ['name']}")
        .set("colleges.id", "student_id")
        .set("preferences", "{student = 'college_id', college = 'student_id'}");
    let rankings = Dataset::new(read("colleges")?, read("students")?, read("rankings")?);
    let colleges = matchrank::fit(&rankings, &swapped)?.model;

    let settings = Settings::new()
        .mode(Mode::Deterministic)
        .set("colleges", "{label = 'name', capacity = 'capacity'}")
        .set("score.completions", true)
        .set("demand", "{}")
        .set("assign.blank", "drawn")
        .set("simulate.draws", 5)
        .set("simulate.scenario", "[{name = 'close 101', close = [101]}, {name = 'by rankings'}]")
        .table("simulate.scenario[1].priorities", read("rankings")?)
        .table("features.table", read("visits")?)
        .table("eligibility.table", read("open")?)
        .other_side("assign.priorities", &colleges)
        .other_side("mutual.other", &colleges);
    let data = Dataset::new(read("students")?, read("colleges")?, read("preferences")?);
    let model = matchrank::fit(&data, &settings)?.model;
    model.save(output)?;
    for (name, batches) in model.run(&data, &Settings::new())?.tables {
        write(&output.join(name).with_extension("parquet"), &batches)?;
    }
    Ok(())
}
