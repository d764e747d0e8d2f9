//! The files that `ingest` leaves for the later stages. Only `features/` and `student_slices/` join a run.

use std::num::NonZeroU32;
use std::path::{Path, PathBuf};

use arrow::array::ArrayRef;
use arrow::datatypes::UInt32Type;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::folds::Fold;
use super::held::HELD;
use super::ingest::Layout;
use super::priorities::PRIORITIES;
use crate::cohort::{Choice, IdIndex, Lists, Slices, Split};
use crate::error::{Error, Result};
use crate::evaluate::{Holdout, Popularity};
use crate::features::{Encoded, Encoders, Market};
use crate::model::CoListing;
use crate::pairs::Contests;
use crate::pipeline::cache::{Done, Job};
use crate::pipeline::progress::Event;
use crate::pipeline::settings::Settings;
use crate::random::stream;
use crate::store::columns::{lists, numbers};
use crate::store::{Fingerprint, part_name, read_json, read_table, write_json, write_table};

pub(super) const ENCODERS: &str = "encoders.json";
/// The last period's students, which `explain` reads.
pub const PUBLISHED: &str = "features/";
pub const SLICES: &str = "student_slices/";
/// A copy of the model that `model` names.
pub const STORED: &str = "stored";

/// Whose students a shard holds.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Place {
    /// 0 is the last period.
    pub market: usize,
    pub split: Split,
}

pub(super) fn students_path(folder: &Path, shard: usize, market: usize) -> PathBuf {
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
    pub ingested: &'a Done<Layout>,
    pub places: &'a [Place],
    pub encoders: Encoders,
    /// For each market.
    pub college_ids: Vec<ArrayRef>,
    pub markets: Vec<Market>,
    /// Its students seem to have no lists.
    pub(super) hidden: Option<Fold>,
    pub everyone: Everyone,
}

/// Sums over the whole cohort's training lists, where these shards are only a part of it.
#[derive(Default)]
pub struct Everyone {
    pub popularity: Option<Vec<f32>>,
    pub companions: Option<CoListing>,
}

impl<'a> Shards<'a> {
    pub fn open(ingested: &'a Done<Layout>) -> Result<Self> {
        let encoders: Encoders = read_json(&ingested.path.join(ENCODERS))?;
        let layout = &ingested.facts.found;
        let read = |market| encoders.read_market(&market_path(&ingested.path, market));
        let (college_ids, markets) = (0..layout.markets).map(read).collect::<Result<_>>()?;
        Ok(Self {
            ingested,
            places: &layout.places,
            encoders,
            college_ids,
            markets,
            hidden: None,
            everyone: Everyone::default(),
        })
    }

    /// What the files of profiles and lists hold, and the market of each shard.
    pub fn fingerprint(&self, with_test_lists: bool) -> Fingerprint {
        let test_lists = lists_folder(Split::Test);
        let skipped =
            &[HELD, SLICES, PRIORITIES, &test_lists][..if with_test_lists { 3 } else { 4 }];
        let is_read = |name: &str| !skipped.iter().any(|folder| name.starts_with(folder));
        let files: Vec<_> = self.ingested.files.iter().filter(|x| is_read(x.0)).collect();
        Fingerprint::of_bytes(&crate::store::json_bytes(&(files, self.places)))
    }

    /// The fingerprints of the files whose names start with `prefix`.
    pub fn files_under(&self, prefix: &str) -> Vec<&Fingerprint> {
        self.ingested.files.iter().filter(|x| x.0.starts_with(prefix)).map(|x| x.1).collect()
    }

    /// The ids of the last period's students, shard after shard.
    pub fn scored_ids(&self) -> Result<Vec<ArrayRef>> {
        self.scored()
            .into_par_iter()
            .map(|shard| Encoded::read_ids(&students_path(&self.ingested.path, shard, 0)))
            .collect()
    }

    pub fn slices(&self, shard: usize) -> Result<Slices> {
        Ok(Slices::read(&self.ingested.path.join(SLICES).join(part_name(shard)))?.1)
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
        let lists = colleges.zip(&places, |college, place| Choice { college, place });
        let Some(fold) = self.hidden.filter(|_| self.places[shard].market == 0) else {
            return Ok(lists);
        };
        let members =
            fold.members(&Encoded::read_ids(&students_path(&self.ingested.path, shard, 0))?);
        let shown =
            lists.iter().zip(members).map(|(list, is_member)| if is_member { &[] } else { list });
        Ok(shown.map(|list| list.iter().copied()).collect())
    }

    /// Visits every list of `splits`, as a list of one market's colleges, less any that it lacks.
    pub fn each_list(
        &self,
        splits: &[Split],
        market: usize,
        mut visit: impl FnMut(&[Choice]),
    ) -> Result<()> {
        for shard in self.matching(|place| splits.contains(&place.split)) {
            let now =
                positions(&self.college_ids[self.places[shard].market], &self.college_ids[market]);
            let mut list = Vec::new();
            for choices in self.lists(shard)?.iter() {
                let carried = |x: &Choice| Some(Choice { college: now[x.college as usize]?, ..*x });
                list.clear();
                list.extend(choices.iter().filter_map(carried));
                visit(&list);
            }
        }
        Ok(())
    }

    pub fn popularity(&self, market: usize, levels: NonZeroU32) -> Result<Vec<f32>> {
        if let Some(known) = self.everyone.popularity.as_ref().filter(|_| market == 0) {
            return Ok(known.clone());
        }
        let mut popularity = Popularity::new(self.markets[market].len(), levels);
        self.each_list(&[Split::Train], market, |list| popularity.add(list.iter().copied()))?;
        Ok(popularity.scores())
    }

    pub fn companions(&self, splits: &[Split]) -> Result<CoListing> {
        if let Some(known) = &self.everyone.companions {
            return Ok(known.clone());
        }
        let mut counts = CoListing::new(self.markets[0].len());
        self.each_list(splits, 0, |list| counts.add(list)).map(|()| counts)
    }

    /// A shard to train on, straight from its lists.
    pub fn training_shard(&self, shard: usize, settings: &Settings) -> Result<crate::train::Shard> {
        let (students, market) = (self.students(shard)?.1, self.places[shard].market);
        let (mut contests, stream) =
            (Contests::default(), &mut stream(settings.seed, "unlisted", shard));
        let form = (settings.pairs.levels.get(), settings.pairs.unlisted);
        for (student, list) in self.lists(shard)?.iter().enumerate() {
            contests.push_list(list, &self.markets[market].open(&students, student), form, stream);
        }
        Ok(crate::train::Shard { market, students, contests })
    }

    pub fn has_validation(&self) -> bool {
        self.ingested.facts.found.has_validation
    }

    pub fn check_gate(&self, settings: &Settings) -> Result<()> {
        match settings.gate.is_some() && !self.has_validation() {
            true => Err(Error::input(
                "[gate] needs validation students with lists; check [split], or remove [gate]",
            )),
            false => Ok(()),
        }
    }

    /// The validation students who have lists are all of one period.
    pub fn validation_market(&self) -> usize {
        self.of(Split::Validation).last().map_or(0, |&shard| self.places[shard].market)
    }

    /// The first validation shards, which are a random sample of them all.
    pub fn holdout(&self, levels: NonZeroU32) -> Result<Holdout<'_>> {
        let holdout = Holdout::new(levels.get(), &self.markets[self.validation_market()]);
        self.fill_holdout(holdout, |shard| Ok(self.students(shard)?.1))
    }

    pub(super) fn fill_holdout<'b>(
        &self,
        mut holdout: Holdout<'b>,
        students: impl Fn(usize) -> Result<Encoded>,
    ) -> Result<Holdout<'b>> {
        for shard in self.of(Split::Validation) {
            if !holdout.is_full() && self.places[shard].market == self.validation_market() {
                holdout.add(&students(shard)?, &self.lists(shard)?);
            }
        }
        Ok(holdout)
    }
}

/// Where each of `ids` stands `among` others.
pub(super) fn positions(ids: &ArrayRef, among: &ArrayRef) -> Vec<Option<u32>> {
    let among = IdIndex::new(among);
    IdIndex::new(ids).texts.iter().map(|id| among.find(id)).collect()
}

impl Job<'_> {
    /// Works on the shards side by side. The results keep their order.
    pub(super) fn each<T: Send>(
        &self,
        shards: Vec<usize>,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.each_of(&shards, shards.len(), work)
    }

    /// The same for some of the stage's `total` shards.
    pub(super) fn each_of<T: Send>(
        &self,
        shards: &[usize],
        total: usize,
        work: impl Fn(usize) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let advance = |_: &T| (self.watcher)(Event::Advanced { total });
        shards.par_iter().with_max_len(1).map(|&shard| work(shard).inspect(advance)).collect()
    }

    /// The path of one shard of this stage's table.
    pub(super) fn part(&self, table: &str, shard: usize) -> PathBuf {
        self.folder.join(table).join(part_name(shard))
    }
}
