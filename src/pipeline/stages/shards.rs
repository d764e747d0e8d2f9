//! The files that `ingest` leaves for the later stages. Only those under `features/` join a run.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use arrow::array::ArrayRef;
use arrow::datatypes::UInt32Type;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::ingest::Layout;
use crate::cohort::{Choice, IdIndex, Lists, Split};
use crate::error::Result;
use crate::evaluate::Holdout;
use crate::features::{Encoded, Encoders, Market};
use crate::pipeline::cache::{Done, Job};
use crate::pipeline::progress::Event;
use crate::store::columns::{Keys, lists, numbers};
use crate::store::{Fingerprint, part_name, read_json, read_table, write_json, write_table};

const ENCODERS: &str = "encoders.json";
/// The last period's students, which `explain` reads.
pub const PUBLISHED: &str = "features/";

/// Whose students a shard holds.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    /// 0 is the last period.
    pub market: usize,
    pub split: Split,
}

fn students_path(folder: &Path, shard: usize, market: usize) -> PathBuf {
    folder.join(if market == 0 { PUBLISHED } else { "earlier" }).join(part_name(shard))
}

fn market_path(folder: &Path, market: usize) -> PathBuf {
    folder.join("colleges").join(part_name(market))
}

fn lists_folder(split: Split) -> String {
    format!("lists/{}/", split.name())
}

fn lists_path(folder: &Path, shard: usize, split: Split) -> PathBuf {
    folder.join(lists_folder(split)).join(part_name(shard))
}

pub(super) fn write_encoders(folder: &Path, encoders: &Encoders) -> Result<()> {
    write_json(&folder.join(ENCODERS), encoders)
}

pub(super) fn write_market(
    folder: &Path,
    index: usize,
    ids: &ArrayRef,
    market: &Market,
) -> Result<()> {
    market.colleges.write(&market_path(folder, index), ids)
}

pub(super) fn write_shard(
    folder: &Path,
    (shard, place): (usize, Place),
    (ids, students): (&ArrayRef, &Encoded),
    choices: &Lists,
) -> Result<()> {
    students.write(&students_path(folder, shard, place.market), ids)?;
    let column = |part: fn(&Choice) -> u32| {
        lists(
            numbers::<UInt32Type>(choices.items().iter().map(part)),
            choices.iter().map(<[_]>::len),
        )
    };
    let columns = vec![("colleges", column(|x| x.college)), ("places", column(|x| x.place))];
    write_table(&lists_path(folder, shard, place.split), columns)
}

/// The shard of a published run that holds a student, and the student's row in it.
pub fn find_student(run: &Path, encoders: &Encoders, id: &str) -> Result<Option<(Encoded, usize)>> {
    let paths = (0..).map(|shard| students_path(run, shard, 0));
    for path in paths.take_while(|path| path.exists()) {
        if let Some(row) = IdIndex::new(&Encoded::read_ids(&path)?).find(id) {
            return Ok(Some((encoders.read_students(&path)?.1, row as usize)));
        }
    }
    Ok(None)
}

/// The ingested cohort: the colleges in memory, the students a shard at a time.
pub struct Shards<'a> {
    ingested: &'a Done<Layout>,
    pub places: &'a [Place],
    pub encoders: Encoders,
    /// For each market.
    pub college_ids: Vec<ArrayRef>,
    pub markets: Vec<Market>,
}

impl<'a> Shards<'a> {
    pub fn open(ingested: &'a Done<Layout>) -> Result<Self> {
        let encoders: Encoders = read_json(&ingested.path.join(ENCODERS))?;
        let layout = &ingested.facts.found;
        let read = |market| encoders.read_market(&market_path(&ingested.path, market));
        let (college_ids, markets) = (0..layout.markets).map(read).collect::<Result<_>>()?;
        Ok(Self { ingested, places: &layout.places, encoders, college_ids, markets })
    }

    /// What the files hold, and the market of each shard.
    pub fn fingerprint(&self, with_test_lists: bool) -> Fingerprint {
        let (files, hidden) = (self.ingested.files.iter(), lists_folder(Split::Test));
        let files: Vec<_> =
            files.filter(|x| with_test_lists || !x.0.starts_with(&hidden)).collect();
        Fingerprint::of_bytes(&crate::store::json_bytes(&(files, self.places)))
    }

    fn matching(&self, wanted: impl Fn(Place) -> bool) -> Vec<usize> {
        (0..self.places.len()).filter(|&shard| wanted(self.places[shard])).collect()
    }

    /// The shards of the last period, which the outputs cover.
    pub fn scored(&self) -> Vec<usize> {
        self.matching(|place| place.market == 0)
    }

    /// A split's shards, of any period.
    pub fn of(&self, split: Split) -> Vec<usize> {
        self.matching(|place| place.split == split)
    }

    /// A shard's ids and students.
    pub fn students(&self, shard: usize) -> Result<(ArrayRef, Encoded)> {
        let path = students_path(&self.ingested.path, shard, self.places[shard].market);
        self.encoders.read_students(&path)
    }

    pub fn lists(&self, shard: usize) -> Result<Lists> {
        let path = lists_path(&self.ingested.path, shard, self.places[shard].split);
        let table = read_table(&path, &["colleges", "places"])?;
        let (colleges, places) =
            (table.ragged::<UInt32Type>("colleges")?, table.ragged::<UInt32Type>("places")?);
        Ok(colleges.zip(&places, |college, place| Choice { college, place }))
    }

    /// Visits every training list, as a list of the last period's colleges, less any that closed.
    pub fn each_training_list(&self, mut visit: impl FnMut(&[Choice])) -> Result<()> {
        let (last, mut list) = (Keys::new(&self.college_ids[0]), Vec::new());
        let last = last.index();
        for shard in self.of(Split::Train) {
            let ids = &self.college_ids[self.places[shard].market];
            let keys = Keys::new(ids);
            let now: Vec<_> = (0..ids.len()).map(|row| last.get(keys.get(row)?).copied()).collect();
            for choices in self.lists(shard)?.iter() {
                let carried = |x: &Choice| Some(Choice { college: now[x.college as usize]?, ..*x });
                list.clear();
                list.extend(choices.iter().filter_map(carried));
                visit(&list);
            }
        }
        Ok(())
    }

    /// The first validation shards, which are a random sample of them all. They are of one period.
    pub fn holdout(&self, levels: NonZeroU32) -> Result<Holdout<'_>> {
        let shards = self.of(Split::Validation);
        let market = shards.last().map_or(0, |&shard| self.places[shard].market);
        let mut holdout = Holdout::new(levels.get(), &self.markets[market]);
        for shard in shards {
            if !holdout.is_full() && self.places[shard].market == market {
                holdout.add(&self.students(shard)?.1, &self.lists(shard)?);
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
