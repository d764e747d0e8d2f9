//! A synthetic cohort whose choices follow a planted model.

mod people;
mod tables;

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use crate::error::{AtPath, Error, Result};
use crate::random::stream;
use crate::store::{TableWriter, replace_file, write_table};
use people::{College, Student};

/// Students drawn from one random stream.
const BLOCK: usize = 4096;
const MARK: &str = "# Written by `matchrank synth`";
const PIPELINE: &str = r#"output = "out"

[students]
path = "students.parquet"

[colleges]
path = "colleges.parquet"
label = "name"
capacity = "capacity"

[preferences]
path = "preferences.parquet"
"#;

/// Writes the three tables and a pipeline file, whose path it returns.
pub fn write(folder: &Path, students: usize, colleges: usize, seed: u64) -> Result<PathBuf> {
    let names = ["pipeline.toml", "students.parquet", "colleges.parquet", "preferences.parquet"];
    let paths = names.map(|name| folder.join(name));
    let is_ours = fs::read_to_string(&paths[0]).is_ok_and(|text| text.starts_with(MARK));
    if let Some(path) = paths.iter().find(|path| path.exists() && !is_ours) {
        let message = format!("{} exists and would be lost; choose another folder", path.display());
        return Err(Error::input(message));
    }
    let [pipeline, student_path, college_path, preference_path] = paths;
    fs::create_dir_all(folder).or_cannot("create", folder)?;
    let heading = format!("{MARK} with --students {students} --colleges {colleges} --seed {seed}.");
    replace_file(&pipeline, format!("{heading}\n{PIPELINE}").as_bytes())?;

    let draws = &mut stream(seed, "colleges", 0);
    let seats = students as f64 / colleges as f64;
    let colleges: Vec<_> = (0..colleges).map(|_| College::draw(draws, seats)).collect();
    write_table(&college_path, tables::colleges(&colleges))?;

    let mut profiles = TableWriter::new(student_path);
    let mut preferences = TableWriter::new(preference_path);
    let starts: Vec<_> = (0..students).step_by(BLOCK).collect();
    for starts in starts.chunks(4 * rayon::current_num_threads()) {
        let draw_block = |&start: &usize| -> Vec<_> {
            let draws = &mut stream(seed, "students", start);
            let ids = start + 1..=students.min(start + BLOCK);
            ids.map(|id| Student::draw(draws, id as i64, &colleges)).collect()
        };
        for block in starts.par_iter().map(draw_block).collect::<Vec<_>>() {
            profiles.write(tables::students(&block))?;
            preferences.write(tables::preferences(&block))?;
        }
    }
    profiles.finish()?;
    preferences.finish()?;
    Ok(pipeline)
}
