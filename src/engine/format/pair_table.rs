//! A shard of the pair table: one row a pair, in the order of the shard's students.

use arrow::array::Array;
use arrow::datatypes::{Float32Type, Int32Type};

use crate::cohort::{Shard, part_of};
use crate::error::{AtPath, Result};
use crate::kernels::sigmoid;
use crate::pairs::{Entry, PairOptions, QueryGroup, QueryGroups, sort_entries};
use crate::store::columns::{Keys, numbers, take};
use crate::store::{Store, read_batches};

pub const PAIRS: &str = "pairs/";
const BATCH_ROWS: usize = 1 << 16;
const READ_COLUMNS: [&str; 5] = ["student_id", "college_id", "other_id", "level", "other_level"];

struct PairRow {
    student: u32,
    winner: Entry,
    /// `None` stands for every unlisted college.
    loser: Option<Entry>,
}

impl PairRow {
    fn other_level(&self) -> i32 {
        self.loser.map_or(0, |loser| loser.level as i32)
    }
}

pub fn write_pairs(run: &Store, shard: &Shard, options: PairOptions, seed: u64) -> Result<()> {
    let (student_ids, college_ids) = (&shard.ids, &shard.colleges().ids.array);
    let mut writer = run.writer(&part_of(PAIRS, shard.number));
    let mut flush = |rows: &[PairRow]| {
        let students: Vec<_> = rows.iter().map(|row| row.student).collect();
        let winners: Vec<_> = rows.iter().map(|row| row.winner.college.0).collect();
        let losers: Vec<_> = rows.iter().map(|row| Some(row.loser?.college.0)).collect();
        let levels = rows.iter().map(|row| row.winner.level as i32);
        let gaps = rows.iter().map(|row| row.winner.level as i32 - row.other_level());
        writer.write(vec![
            ("student_id", take(student_ids, students)),
            ("college_id", take(college_ids, winners)),
            ("other_id", take(college_ids, losers)),
            ("level", numbers::<Int32Type>(levels)),
            ("other_level", numbers::<Int32Type>(rows.iter().map(PairRow::other_level))),
            ("target", numbers::<Float32Type>(gaps.map(|gap| sigmoid(gap as f32)))),
        ])
    };
    let (mut rows, mut student) = (Vec::new(), 0);
    options.expand(shard, seed, |group| {
        for (winner, beaten) in group.by_winner() {
            let losers = beaten.iter().copied().map(Some).chain(group.implied.then_some(None));
            rows.extend(losers.map(|loser| PairRow { student, winner, loser }));
            if rows.len() >= BATCH_ROWS {
                flush(&rows)?;
                rows.clear();
            }
        }
        student += 1;
        Ok(())
    })?;
    flush(&rows)?;
    writer.finish()
}

/// Folds the rows of a shard back into one query group a student.
pub fn read_pairs(run: &Store, shard: &Shard) -> Result<QueryGroups> {
    let (path, student_ids) = (&run.folder.join(part_of(PAIRS, shard.number)), &shard.ids);
    let (students, colleges) = (Keys::new(student_ids), Keys::new(&shard.colleges().ids.array));
    let (colleges, mut groups) = (colleges.index(), QueryGroups::default());
    let (mut entries, mut implied) = (Vec::new(), false);
    let close = |groups: &mut QueryGroups, entries: &mut Vec<Entry>, implied: &mut bool| {
        sort_entries(entries);
        groups.push(QueryGroup { entries, implied: std::mem::take(implied) });
        entries.clear();
    };
    let mut last_seen_by = vec![usize::MAX; colleges.len()];
    let unknown_id = || Err("it holds an id that is not in its shard").or_cannot("read", path);
    for batch in read_batches(path, &READ_COLUMNS)? {
        let batch = batch?;
        let owners = Keys::new(batch.column("student_id")?);
        let side = |ids, levels| -> Result<_> {
            Ok((Keys::new(batch.column(ids)?), batch.numbers::<Int32Type>(levels)?))
        };
        let sides = [side("college_id", "level")?, side("other_id", "other_level")?];
        for row in 0..sides[0].1.len() {
            while owners.get(row) != students.get(groups.len()) {
                close(&mut groups, &mut entries, &mut implied);
                if groups.len() == student_ids.len() {
                    return unknown_id();
                }
            }
            for (ids, levels) in &sides {
                let Some(id) = ids.get(row) else {
                    implied = true;
                    continue;
                };
                let Some(&college) = colleges.get(id) else { return unknown_id() };
                let seen_by = &mut last_seen_by[college as usize];
                if std::mem::replace(seen_by, groups.len()) != groups.len() {
                    entries.push(Entry { college: college.into(), level: levels[row] as u32 });
                }
            }
        }
    }
    while groups.len() < student_ids.len() {
        close(&mut groups, &mut entries, &mut implied);
    }
    Ok(groups)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;
    use crate::{cohort::View, pairs::Unlisted};

    #[test]
    fn a_shard_reads_back_as_the_groups_that_were_written() {
        let (folder, cohort) = (tempfile::tempdir().unwrap(), small_cohort(|id| id % 5 > 0));
        let view = View::all(&cohort);
        let (shard, sample) = (view.shard(0).unwrap(), Unlisted::Sample(4.try_into().unwrap()));
        for unlisted in [Unlisted::Implied, Unlisted::All, sample] {
            let options = PairOptions { unlisted, levels: 3.try_into().unwrap() };
            write_pairs(&folder.path().into(), &shard, options, 1).unwrap();
            let read = read_pairs(&folder.path().into(), &shard).unwrap();
            assert_eq!(read, options.groups(&shard, 1).unwrap());
        }
    }
}
