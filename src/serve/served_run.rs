//! What is held of one run while it answers.

use std::cell::OnceCell;
use std::path::{Path, PathBuf};

use crate::cohort::FEATURES;
use crate::error::{Error, Result, bail, display_name};
use crate::format::{
    MANIFEST, MODEL, MUTUAL_STORED, Manifest, StoredRun, open_model, read_equilibrium,
    read_other_side, read_students,
};
use crate::input::{IdIndex, text::ColumnSpellings};
use crate::market::{Equilibrium, OtherSide};
use crate::store::{columns::concatenated, latest};
use crate::{features::Encoded, model::Model};

struct KnownStudents {
    ids: IdIndex,
    /// Each after the position of its first student.
    shards: Vec<(usize, Encoded)>,
}

pub struct ServedRun {
    /// Its own folder or URL, which no publishing moves.
    pub address: PathBuf,
    /// A saved model has none.
    pub run_id: Option<String>,
    pub model: Model,
    pub mutual: Option<(Equilibrium, OtherSide)>,
    pub spellings: ColumnSpellings,
    /// Read when the first of them is asked for.
    students: OnceCell<KnownStudents>,
}

impl ServedRun {
    pub fn open(address: &Path, is_mutual: bool) -> Result<Self> {
        let stored = if is_mutual { &MUTUAL_STORED[..] } else { &[] };
        let folder = latest::resolve(address, &[&[MANIFEST, MODEL], stored].concat())?;
        let (model, manifest) =
            (open_model(&folder)?.0, Manifest::read(&folder.join(MANIFEST)).ok());
        let (mut mutual, mut spellings) = (None, ColumnSpellings::new());
        if is_mutual {
            let files =
                StoredRun::open(&folder).map(|run| run.files().select(stored)).unwrap_or_default();
            if files.files.is_empty() {
                bail!(
                    "{} has no equilibrium; add [mutual] to its pipeline file, or leave out --mutual",
                    display_name(address)
                );
            }
            files.verify()?;
            let (other, record) = read_other_side(&folder, &model.colleges.ids)?;
            (mutual, spellings) = (Some((read_equilibrium(&folder)?, other)), record.spellings);
        }
        spellings.extend(model.rules.spellings.clone());
        let (address, run_id) = (address.to_owned(), manifest.map(|manifest| manifest.run_id));
        Ok(Self { address, run_id, model, mutual, spellings, students: OnceCell::new() })
    }

    fn read_students(&self) -> Result<KnownStudents> {
        let run = StoredRun::named(&self.address, &[FEATURES])?;
        run.files().select(&[FEATURES]).verify()?;
        let (mut ids, mut shards, mut start) = (Vec::new(), Vec::new(), 0);
        for shard in read_students(&run.folder, &self.model) {
            let (own, students) = shard?;
            shards.push((start, students));
            start += own.len();
            ids.push(own);
        }
        Ok(KnownStudents { ids: IdIndex::new(concatenated(&ids)?), shards })
    }

    /// One of the run's students, with their rows of any table of pairs.
    pub fn student(&self, id: &str) -> Result<Encoded> {
        if self.students.get().is_none() {
            let lost = |cause| {
                format!(
                    "`student_id` needs a whole run that has not been removed, which --follow sees to: {cause}"
                )
            };
            _ = self.students.set(self.read_students().map_err(|x| Error::input(lost(x)))?);
        }
        let KnownStudents { ids, shards } = self.students.get().expect("set above");
        let Some(at) = ids.find::<u32>(id).map(|at| at as usize) else {
            bail!("the run has no student `{id:.100}`; check the id, or give a `profile`");
        };
        let (start, shard) = &shards[shards.partition_point(|shard| shard.0 <= at) - 1];
        Ok(shard.select(&[at - start]))
    }
}
