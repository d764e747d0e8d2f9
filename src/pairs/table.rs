//! A shard of the pair table: one row a pair, in the order of the shard's students.

use std::path::Path;

use arrow::array::ArrayRef;
use arrow::datatypes::{Float32Type, Int32Type};

use super::contest::{Contests, Entry};
use crate::error::{AtPath, Result};
use crate::kernels::sigmoid;
use crate::store::columns::{Keys, numbers, take};
use crate::store::{TableWriter, read_batches};

const BATCH_ROWS: usize = 1 << 16;
const READ_COLUMNS: [&str; 5] = ["student_id", "college_id", "other_id", "level", "other_level"];

struct Row {
    student: u32,
    winner: Entry,
    /// `None` stands for every unlisted college.
    loser: Option<Entry>,
}

impl Row {
    fn other_level(&self) -> i32 {
        self.loser.map_or(0, |loser| loser.level as i32)
    }
}

/// Writes the pairs of a shard's `contests`, which may come a few students at a time.
pub fn write_pairs(
    path: &Path,
    contests: impl Iterator<Item = Contests>,
    student_ids: &ArrayRef,
    college_ids: &ArrayRef,
) -> Result<()> {
    let mut writer = TableWriter::new(path);
    let mut flush = |rows: &[Row]| {
        let students: Vec<_> = rows.iter().map(|row| row.student).collect();
        let winners: Vec<_> = rows.iter().map(|row| row.winner.college).collect();
        let losers: Vec<_> = rows.iter().map(|row| Some(row.loser?.college)).collect();
        let levels = rows.iter().map(|row| row.winner.level as i32);
        let gaps = rows.iter().map(|row| row.winner.level as i32 - row.other_level());
        writer.write(vec![
            ("student_id", take(student_ids, students)),
            ("college_id", take(college_ids, winners)),
            ("other_id", take(college_ids, losers)),
            ("level", numbers::<Int32Type>(levels)),
            ("other_level", numbers::<Int32Type>(rows.iter().map(Row::other_level))),
            ("target", numbers::<Float32Type>(gaps.map(|gap| sigmoid(gap as f32)))),
        ])
    };
    let (mut rows, mut student) = (Vec::new(), 0);
    for contests in contests {
        for contest in contests.iter() {
            for (winner, beaten) in contest.duels() {
                let losers = beaten.iter().copied().map(Some);
                let losers = losers.chain(contest.implied.then_some(None));
                rows.extend(losers.map(|loser| Row { student, winner, loser }));
                if rows.len() >= BATCH_ROWS {
                    flush(&rows)?;
                    rows.clear();
                }
            }
            student += 1;
        }
    }
    flush(&rows)?;
    writer.finish()
}

/// Folds the rows of a shard back into one contest a student.
pub fn read_pairs(path: &Path, student_ids: &ArrayRef, college_ids: &ArrayRef) -> Result<Contests> {
    let (students, colleges) = (Keys::new(student_ids), Keys::new(college_ids));
    let colleges = colleges.index();
    let mut contests = Contests::default();
    let (mut entries, mut implied) = (Vec::new(), false);
    let mut last_seen_by = vec![usize::MAX; colleges.len()];
    let stranger = || Err("it holds an id that is not in its shard").or_cannot("read", path);
    for batch in read_batches(path, &READ_COLUMNS)? {
        let batch = batch?;
        let owners = Keys::new(batch.column("student_id")?);
        let side = |ids, levels| -> Result<_> {
            Ok((Keys::new(batch.column(ids)?), batch.numbers::<Int32Type>(levels)?))
        };
        let sides = [side("college_id", "level")?, side("other_id", "other_level")?];
        for row in 0..sides[0].1.len() {
            while owners.get(row) != students.get(contests.len()) {
                contests.push(&mut entries, std::mem::take(&mut implied));
                if contests.len() == student_ids.len() {
                    return stranger();
                }
            }
            for (ids, levels) in &sides {
                let Some(id) = ids.get(row) else {
                    implied = true;
                    continue;
                };
                let Some(&college) = colleges.get(id) else {
                    return stranger();
                };
                let seen_by = &mut last_seen_by[college as usize];
                if std::mem::replace(seen_by, contests.len()) != contests.len() {
                    let level = levels[row] as u32;
                    entries.push(Entry { college, level });
                }
            }
        }
    }
    while contests.len() < student_ids.len() {
        contests.push(&mut entries, std::mem::take(&mut implied));
    }
    Ok(contests)
}

#[cfg(test)]
mod tests {
    use arrow::datatypes::Int64Type;

    use super::*;
    use crate::pairs::Unlisted;
    use crate::store::columns::texts;

    #[test]
    fn a_shard_reads_back_as_the_contests_that_were_written() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("pairs.parquet");
        let students = numbers::<Int64Type>(0..600);
        let colleges = texts((0..30).map(|college| format!("c{college}")));
        for form in [Unlisted::Implied, Unlisted::All, Unlisted::Sample(4.try_into().unwrap())] {
            let written = Contests::random(600, 30, form, 1);
            write_pairs(&path, [written.clone()].into_iter(), &students, &colleges).unwrap();
            assert_eq!(read_pairs(&path, &students, &colleges).unwrap(), written);
        }
    }
}
