//! `ledger.json`: the order in which runs were published, and which were rolled back.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::runs::own_runs;
use crate::format::{MANIFEST, Status};
use crate::store::{read_versioned, write_json};
use crate::{connect::latest::run_folder, error::Result};

const FORMAT_VERSION: u32 = 1;
pub const LEDGER: &str = "ledger.json";

#[derive(Serialize, Deserialize)]
pub struct Ledger {
    format_version: u32,
    /// The ids of the published runs, with the latest last.
    pub published: Vec<String>,
    pub rolled_back: Vec<RolledBack>,
}

#[derive(Serialize, Deserialize)]
pub struct RolledBack {
    pub run_id: String,
    /// The marks of the run's result, less any that the run which replaced it has too.
    pub marks: Vec<String>,
}

impl Ledger {
    /// `latest` is the run that the pointer names. The ledger's file may lag behind it.
    pub fn read(root: &Path, latest: Option<&str>) -> Result<Self> {
        let path = root.join(LEDGER);
        let mut ledger = if path.exists() {
            let advice = "deleting it loses only the record of rollbacks";
            read_versioned(&path, FORMAT_VERSION).map_err(|cause| cause.advise(advice))?
        } else {
            let runs = own_runs(root).into_iter().filter(|_| latest.is_some());
            let published =
                runs.filter(|x| x.status == Status::Complete).map(|x| x.run_id).collect();
            Self { format_version: FORMAT_VERSION, published, rolled_back: Vec::new() }
        };
        latest.into_iter().for_each(|id| ledger.advance(id));
        // A published run that has lost its folder must not pass for no run at all.
        let is_stored = |id: &String| root.join(run_folder(id)).join(MANIFEST).exists();
        ledger.published.retain(|id| Some(id.as_str()) == latest || is_stored(id));
        Ok(ledger)
    }

    pub fn write(&self, root: &Path) -> Result<()> {
        write_json(&root.join(LEDGER), self)
    }

    pub fn advance(&mut self, run_id: &str) {
        self.published.retain(|id| id != run_id);
        self.published.push(run_id.to_owned());
        self.rolled_back.retain(|entry| entry.run_id != run_id);
    }

    /// Stops refusing a result that has been published again.
    pub fn unblock(&mut self, marks: &[String]) {
        self.rolled_back.iter_mut().for_each(|x| x.marks.retain(|mark| !marks.contains(mark)));
    }

    pub fn is_rolled_back(&self, run_id: &str) -> bool {
        self.rolled_back.iter().any(|entry| entry.run_id == run_id)
    }
}
