//! The colleges' priorities over students: kept by `ingest`, and put on the lists by `assign`.

use std::path::Path;

use arrow::array::ArrayRef;
use arrow::datatypes::{Float64Type, UInt32Type};

use super::Shards;
use super::shards::{PUBLISHED, positions, students_path};
use crate::error::{Error, Result};
use crate::market::Application;
use crate::model::{MODEL, StoredModel};
use crate::pipeline::manifest::{MANIFEST, StoredRun};
use crate::ragged::Ragged;
use crate::store::columns::{lists, numbers};
use crate::store::{
    Fingerprint, json_bytes, latest, link_or_copy, part_name, read_whole, write_table,
};

/// Holds a table's shards, or a run's model and features.
pub const PRIORITIES: &str = "priorities/";

/// `None` for a table.
pub fn as_run(path: &Path) -> Result<Option<StoredRun>> {
    let is_run = latest::resolve(path, &[MANIFEST]).is_ok_and(|x| x.join(MANIFEST).exists());
    is_run.then(|| StoredRun::named(path, &[MODEL, PUBLISHED])).transpose()
}

fn needed(run: &StoredRun) -> impl Iterator<Item = (&String, &Fingerprint)> {
    run.manifest
        .files
        .iter()
        .filter(|file| file.0.starts_with(MODEL) || file.0.starts_with(PUBLISHED))
}

pub fn fingerprint(run: &StoredRun) -> Fingerprint {
    Fingerprint::of_bytes(&json_bytes(&Vec::from_iter(needed(run))))
}

pub fn keep_run(folder: &Path, run: &StoredRun) -> Result<()> {
    needed(run).try_for_each(|(name, recorded)| {
        let path = run.folder.join(name);
        recorded.verify(&path).map_err(|damage| Error::input(damage.to_string()))?;
        link_or_copy(&path, &folder.join(PRIORITIES).join(name))
    })
}

pub fn keep_rows(
    folder: &Path,
    shard: usize,
    all: &Ragged<(u32, f64)>,
    rows: &[u32],
) -> Result<()> {
    let rows = all.select(rows.iter().map(|&row| row as usize));
    let column = |items| lists(items, rows.iter().map(<[_]>::len));
    let columns = vec![
        ("colleges", column(numbers::<UInt32Type>(rows.items().iter().map(|x| x.0)))),
        ("values", column(numbers::<Float64Type>(rows.items().iter().map(|x| x.1)))),
    ];
    write_table(&folder.join(PRIORITIES).join(part_name(shard)), columns)
}

/// `lists` and `ids` are of all the last period's students. Returns how many priorities were found.
pub fn fill(shards: &Shards, lists: &mut Ragged<Application>, ids: &ArrayRef) -> Result<usize> {
    let folder = shards.ingested.path.join(PRIORITIES);
    if folder.join("model").is_dir() {
        return from_run(&folder, shards, lists, ids);
    }
    let (mut student, mut found) = (0, 0);
    for shard in shards.scored() {
        let path = folder.join(part_name(shard));
        let table = read_whole(&path)?;
        for (colleges, values) in table
            .ragged::<UInt32Type>("colleges")?
            .iter()
            .zip(table.ragged::<Float64Type>("values")?.iter())
        {
            for application in lists.list_mut(student) {
                if let Some(at) =
                    colleges.iter().position(|&college| college == application.college)
                {
                    (application.priority, found) = (values[at].max(f64::MIN), found + 1);
                }
            }
            student += 1;
        }
    }
    Ok(found)
}

/// That run's students are our colleges, and its colleges our students.
fn from_run(
    folder: &Path,
    shards: &Shards,
    lists: &mut Ragged<Application>,
    ids: &ArrayRef,
) -> Result<usize> {
    let model = StoredModel::read(folder)?;
    let mut applicants = vec![Vec::new(); shards.markets[0].len()];
    for (student, column) in positions(ids, &model.college_ids).into_iter().enumerate() {
        for (at, application) in lists[student].iter().enumerate() {
            applicants[application.college as usize]
                .extend(column.map(|column| (student, at, column as usize)));
        }
    }
    let mut found = 0;
    for path in (0..).map(|shard| students_path(folder, shard, 0)).take_while(|path| path.exists())
    {
        let (ids, rankers) = model.encoders.read_students(&path)?;
        let colleges = positions(&ids, &shards.college_ids[0]);
        model.scorer().for_each_block(
            &rankers,
            &model.scorer().embed(&rankers)?,
            |rows, scores| {
                for (college, row) in
                    rows.zip(scores.outer_iter()).filter_map(|x| Some((colleges[x.0]?, x.1)))
                {
                    for &(student, at, column) in &applicants[college as usize] {
                        (lists.list_mut(student)[at].priority, found) =
                            (row[column].into(), found + 1);
                    }
                }
                Ok(())
            },
        )?;
    }
    Ok(found)
}
