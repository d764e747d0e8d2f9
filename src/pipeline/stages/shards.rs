//! The files that `ingest` leaves for the later stages. They stay in the cache and are in no run.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use arrow::array::ArrayRef;
use arrow::datatypes::{Float32Type, UInt32Type};
use rayon::prelude::*;

use super::ingest::Layout;
use crate::cohort::{Choice, Lists, Split};
use crate::error::Result;
use crate::evaluate::Holdout;
use crate::features::{Encoder, Rows};
use crate::model::Encoders;
use crate::pipeline::cache::{Done, Job};
use crate::pipeline::progress::Event;
use crate::store::columns::{lists, numbers, vectors};
use crate::store::{Fingerprint, part_name, read_json, read_table, write_json, write_table};

const ENCODERS: &str = "encoders.json";
const COLLEGES: &str = "colleges.parquet";

fn students_path(folder: &Path, shard: usize) -> PathBuf {
    folder.join("students").join(part_name(shard))
}

fn lists_folder(split: Split) -> String {
    format!("lists/{}/", split.name())
}

fn lists_path(folder: &Path, shard: usize, split: Split) -> PathBuf {
    folder.join(lists_folder(split)).join(part_name(shard))
}

/// Encoded students, or colleges.
pub struct Encoded {
    pub ids: ArrayRef,
    pub rows: Rows,
}

impl Encoded {
    fn write(self, path: &Path) -> Result<()> {
        let columns = vec![
            ("id", self.ids),
            ("dense", vectors::<Float32Type>(self.rows.dense.view())),
            ("hot", vectors::<UInt32Type>(self.rows.hot.view())),
        ];
        write_table(path, columns)
    }

    fn read(path: &Path, encoder: &Encoder) -> Result<Self> {
        let table = read_table(path, &["id", "dense", "hot"])?;
        let rows = Rows {
            dense: table.vectors::<Float32Type>("dense")?,
            hot: table.vectors::<UInt32Type>("hot")?,
            hot_width: encoder.hot_width(),
        };
        let ids = table.column("id")?.clone();
        Ok(Self { ids, rows })
    }
}

pub(super) fn write_colleges(folder: &Path, encoders: &Encoders, colleges: Encoded) -> Result<()> {
    write_json(&folder.join(ENCODERS), encoders)?;
    colleges.write(&folder.join(COLLEGES))
}

pub(super) fn write_shard(
    folder: &Path,
    (shard, split): (usize, Split),
    students: Encoded,
    choices: &[&[Choice]],
) -> Result<()> {
    students.write(&students_path(folder, shard))?;
    let column = |part: fn(&Choice) -> u32| {
        let values = numbers::<UInt32Type>(choices.iter().copied().flatten().map(part));
        lists(values, choices.iter().map(|list| list.len()))
    };
    let columns = vec![
        ("colleges", column(|choice| choice.college)),
        ("places", column(|choice| choice.place)),
    ];
    write_table(&lists_path(folder, shard, split), columns)
}

/// The ingested cohort: the colleges in memory, the students a shard at a time.
pub struct Shards<'a> {
    ingested: &'a Done<Layout>,
    pub encoders: Encoders,
    pub colleges: Encoded,
}

impl<'a> Shards<'a> {
    pub fn open(ingested: &'a Done<Layout>) -> Result<Self> {
        let encoders: Encoders = read_json(&ingested.path.join(ENCODERS))?;
        Ok(Self {
            ingested,
            colleges: Encoded::read(&ingested.path.join(COLLEGES), &encoders.colleges)?,
            encoders,
        })
    }

    pub fn fingerprints_without_test_lists(&self) -> Vec<(&String, &Fingerprint)> {
        let (files, hidden) = (self.ingested.files.iter(), lists_folder(Split::Test));
        files.filter(|(name, _)| !name.starts_with(&hidden)).collect()
    }

    pub fn split(&self, shard: usize) -> Split {
        self.ingested.facts.found.splits[shard]
    }

    pub fn all(&self) -> Vec<usize> {
        (0..self.ingested.facts.found.splits.len()).collect()
    }

    pub fn of(&self, split: Split) -> Vec<usize> {
        let shards = self.all().into_iter();
        shards.filter(|&shard| self.split(shard) == split).collect()
    }

    pub fn students(&self, shard: usize) -> Result<Encoded> {
        Encoded::read(&students_path(&self.ingested.path, shard), &self.encoders.students)
    }

    pub fn student_ids(&self, shard: usize) -> Result<ArrayRef> {
        let path = students_path(&self.ingested.path, shard);
        read_table(&path, &["id"])?.column("id").cloned()
    }

    pub fn lists(&self, shard: usize) -> Result<Lists> {
        let path = lists_path(&self.ingested.path, shard, self.split(shard));
        let table = read_table(&path, &["colleges", "places"])?;
        let (offsets, colleges) = table.lists::<UInt32Type>("colleges")?;
        let (_, places) = table.lists::<UInt32Type>("places")?;
        let choice =
            |at: i32| Choice { college: colleges[at as usize], place: places[at as usize] };
        Ok(offsets.windows(2).map(|ends| (ends[0]..ends[1]).map(choice)).collect())
    }

    /// The first validation shards, which are a random sample of them all.
    pub fn holdout(&self, levels: NonZeroU32) -> Result<Holdout> {
        let mut holdout = Holdout::new(levels.get(), self.colleges.rows.len());
        for shard in self.of(Split::Validation) {
            if !holdout.is_full() {
                holdout.add(&self.students(shard)?.rows, &self.lists(shard)?);
            }
        }
        Ok(holdout)
    }
}

impl Job<'_> {
    /// Works on the shards side by side. The results keep their order.
    pub(super) fn each<T: Send>(
        &self,
        shards: Vec<usize>,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let total = shards.len();
        let advance = |_: &T| (self.watcher)(Event::Advanced { total });
        let shards = shards.into_par_iter().with_max_len(1);
        shards.map(|shard| work(shard).inspect(advance)).collect()
    }

    /// The path of one shard of this stage's table.
    pub(super) fn part(&self, table: &str, shard: usize) -> PathBuf {
        self.folder.join(table).join(part_name(shard))
    }
}
