//! A finished run, on the disk or in memory.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};

use super::manifest::{MANIFEST, Manifest};
use super::model::read_model;
use crate::cohort::{
    EARLIER, FEATURES, Lists, Split, lists_table, part_of, read_encoded, read_lists,
};
use crate::connect::s3::Session;
use crate::error::{Result, bail, nearest};
use crate::store::{Artifacts, Store};
use crate::{connect::latest, features::Encoded, market::SwappedRun, model::RankingModel};

/// Where a run with a refit keeps the model from before it.
pub const EVALUATED: &str = "evaluated/";

#[derive(Clone)]
pub struct StoredRun {
    pub store: Store,
    pub manifest: Manifest,
}

impl StoredRun {
    pub fn open(folder: impl Into<Store>) -> Result<Self> {
        let store = folder.into();
        let manifest = Manifest::read(&store.folder.join(MANIFEST));
        Ok(Self { manifest: manifest.map_err(|cause| store.folder.explain(cause))?, store })
    }

    /// Opens a run that a user named. From a bucket, only the manifest and `wanted` are fetched.
    pub fn named(run: &Path, wanted: &[&str]) -> Result<Self> {
        Self::named_in(run, wanted, &Session::default())
    }

    /// Opens a [named](Self::named) run as an input of the run that has `session`.
    pub fn named_in(run: &Path, wanted: &[&str], session: &Session) -> Result<Self> {
        Self::open(latest::resolve(run, &[&[MANIFEST], wanted].concat(), session)?)
    }

    pub fn files(&self) -> Artifacts {
        Artifacts { store: self.store.clone(), files: self.manifest.files.clone() }
    }

    /// The files whose names start with one of `prefixes`, once they are known to be undamaged.
    pub fn verified(&self, prefixes: &[&str]) -> Result<Artifacts> {
        let files = self.files().select(prefixes);
        files.verify().map(|()| files)
    }

    /// The files of the model that the run's metrics measure: the one from before any refit.
    pub fn evaluated(&self) -> Artifacts {
        self.files().within(EVALUATED).unwrap_or_else(|| self.files())
    }

    /// The files of each table, by the table's name.
    pub fn tables(&self) -> BTreeMap<&str, Vec<&str>> {
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for file in self.manifest.files.keys().filter(|name| name.ends_with(".parquet")) {
            tables.entry(table_name(file)).or_default().push(&**file);
        }
        tables
    }

    pub fn read_parts(&self, files: &[&str]) -> Result<Vec<RecordBatch>> {
        self.verified(files)?;
        files.iter().map(|file| Ok(self.store.read(file, None)?.into_batch())).collect()
    }
}

fn table_name(file: &str) -> &str {
    file.split("/part-").next().unwrap_or(file).trim_end_matches(".parquet").trim_end_matches('/')
}

/// Finds one of a run's `tables`, named with or without its `.parquet` or its last slash.
pub fn find_table<'a, T>(tables: &'a BTreeMap<impl AsRef<str>, T>, name: &str) -> Result<&'a T> {
    let name = table_name(name);
    let Some((_, table)) = tables.iter().find(|table| table.0.as_ref() == name) else {
        let near = nearest(name, tables.keys().map(AsRef::as_ref)).unwrap_or_default();
        bail!("the run has no table `{name:.100}`; the nearest is `{near}`");
    };
    Ok(table)
}

/// The numbers of a run's shards.
pub fn shards_of(run: &Store) -> impl Iterator<Item = usize> {
    (0..).take_while(|&shard| run.has(&part_of(FEATURES, shard)))
}

pub fn read_student_ids(run: &Store, shard: usize) -> Result<ArrayRef> {
    run.read(&part_of(FEATURES, shard), Some(&["id"]))?.column("id").cloned()
}

/// The ids and the features of one shard's students. `by` is the run's model.
pub fn read_shard(run: &Store, shard: usize, by: &RankingModel) -> Result<(ArrayRef, Encoded)> {
    read_encoded(&run.read(&part_of(FEATURES, shard), None)?, &by.encoders().students)
}

pub fn read_students(run: &Store, by: &RankingModel) -> Result<Vec<(ArrayRef, Encoded)>> {
    shards_of(run).map(|shard| read_shard(run, shard, by)).collect()
}

/// Reads a run with the sides swapped, whose scores are the colleges' priorities.
pub fn read_swapped(run: Artifacts) -> Result<SwappedRun> {
    let model = Arc::unwrap_or_clone(read_model(&run.store)?);
    if model.log().is_some() {
        bail!(
            "the run with the sides swapped was trained on a log, which cannot rank for the other side; give a table of its scores"
        );
    }
    let students = read_students(&run.store, &model)?;
    SwappedRun::new(model, students)
}

/// The split, ids and lists of each held-out shard. Empty if the run keeps no such lists.
pub fn read_held_out(run: &Store) -> Result<BTreeMap<usize, (Split, ArrayRef, Lists)>> {
    let all = shards_of(run).flat_map(|shard| [(shard, Split::Validation), (shard, Split::Test)]);
    let name = |&(shard, split): &_| part_of(lists_table(split), shard);
    let read = |part @ (shard, split)| {
        let lists = read_lists(&run.read(&name(&part), None)?)?;
        Ok((shard, (split, read_student_ids(run, shard)?, lists)))
    };
    all.filter(|part| run.has(&name(part))).map(read).collect()
}

/// One shard of the students whom a run held out.
pub struct HeldOutShard {
    pub number: usize,
    pub split: Split,
    pub ids: ArrayRef,
    pub students: Encoded,
    pub lists: Lists,
}

impl StoredRun {
    /// The number and the split of each shard whose lists the run keeps.
    pub fn held_out(&self) -> Vec<(usize, Split)> {
        let all = shards_of(&self.store).flat_map(|x| [(x, Split::Validation), (x, Split::Test)]);
        let kept =
            all.filter(|&(shard, split)| self.store.has(&part_of(lists_table(split), shard)));
        self.manifest.log().map_or_else(|| kept.collect(), |log| log.held_out.clone())
    }

    /// The names of a held-out shard's students and lists. A log has its students as they were then.
    pub fn held_out_files(manifest: &Manifest, (shard, split): (usize, Split)) -> [String; 2] {
        let students = if manifest.log().is_some() { EARLIER } else { FEATURES };
        [students, lists_table(split)].map(|table| part_of(table, shard))
    }

    /// `model` is the run's.
    pub fn read_held_out(
        &self,
        (number, split): (usize, Split),
        model: &RankingModel,
    ) -> Result<HeldOutShard> {
        let names = Self::held_out_files(&self.manifest, (number, split));
        let files = self.verified(&names.each_ref().map(String::as_str))?;
        let [students, lists] = names.map(|name| files.read(&name, None));
        let (ids, students) = read_encoded(&students?, &model.encoders().students)?;
        Ok(HeldOutShard { number, split, ids, students, lists: read_lists(&lists?)? })
    }
}
