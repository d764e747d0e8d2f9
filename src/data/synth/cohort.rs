//! Draws a whole cohort, and writes it as three tables and a pipeline file.

use std::fs;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::people::{College, Student};
use super::tables;
use crate::error::{AtPath, Result, bail};
use crate::random::stream;
use crate::store::{Columns, ParquetWriter, replace_file, write_table};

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

/// The colleges' table, and for each block of students their table and their preferences.
pub fn draw_cohort(
    students: usize,
    colleges: usize,
    seed: u64,
) -> (Columns<'static>, impl Iterator<Item = [Columns<'static>; 2]>) {
    let (draws, seats) = (&mut stream(seed, "colleges", 0), students as f64 / colleges as f64);
    let colleges: Vec<_> = (0..colleges).map(|_| College::draw(draws, seats)).collect();
    let (table, step) = (tables::colleges(&colleges), 4 * rayon::current_num_threads() * BLOCK);
    let blocks = (0..students).step_by(step).flat_map(move |first| {
        let draw_block = |start: usize| {
            let draws = &mut stream(seed, "students", start);
            let ids = start + 1..=students.min(start + BLOCK);
            let block: Vec<_> = ids.map(|id| Student::draw(draws, id as i64, &colleges)).collect();
            [tables::students(&block), tables::preferences(&block)]
        };
        let starts = (first..students.min(first + step)).into_par_iter().step_by(BLOCK);
        starts.map(draw_block).collect::<Vec<_>>()
    });
    (table, blocks)
}

/// Writes the three tables and a pipeline file, whose path it returns.
pub fn synthesize(folder: &Path, students: usize, colleges: usize, seed: u64) -> Result<PathBuf> {
    let names = ["pipeline.toml", "students.parquet", "colleges.parquet", "preferences.parquet"];
    let paths = names.map(|name| folder.join(name));
    let is_ours = fs::read_to_string(&paths[0]).is_ok_and(|text| text.starts_with(MARK));
    if let Some(path) = paths.iter().find(|path| path.exists() && !is_ours) {
        bail!("{} exists and would be lost; choose another folder", path.display());
    }
    let [pipeline, student_path, college_path, preference_path] = paths;
    fs::create_dir_all(folder).or_cannot("create", folder)?;
    let heading = format!("{MARK} with --students {students} --colleges {colleges} --seed {seed}.");
    replace_file(&pipeline, format!("{heading}\n{PIPELINE}").as_bytes())?;

    let (colleges, blocks) = draw_cohort(students, colleges, seed);
    write_table(&college_path, colleges)?;
    let [mut profiles, mut preferences] = [student_path, preference_path].map(ParquetWriter::new);
    for [students, choices] in blocks {
        profiles.write(students)?;
        preferences.write(choices)?;
    }
    profiles.finish()?;
    preferences.finish()?;
    Ok(pipeline)
}
