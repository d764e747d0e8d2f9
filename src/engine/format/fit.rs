//! What a saved model keeps of its fit: settings, metrics, and the colleges' seats and labels.

use std::collections::BTreeMap;
use std::path::Path;

use arrow::array::RecordBatch;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use sha2::{Digest, Sha256};

use super::list_model::fingerprints;
use crate::error::{AtPath, Error, Result};
use crate::settings::{Config, config_of, set_json};
use crate::store::{Fingerprints, ParquetWriter, Store, read_table, read_versioned, write_json};

const FORMAT_VERSION: u32 = 1;
pub const FIT_INDEX: &str = "model/fit.json";
const TABLES: [&str; 2] = ["model/fit_metrics.parquet", "model/fit_colleges.parquet"];

#[derive(Serialize, Deserialize)]
struct FitIndex<S> {
    format_version: u32,
    settings: S,
    sha256: BTreeMap<String, String>,
}

/// Only a saved model has these files. A run has its manifest and `metrics.parquet` instead.
#[derive(Default)]
pub struct SavedFit {
    pub settings: Config,
    pub metrics: Option<RecordBatch>,
    /// The columns that a simulation needs, if the colleges were given in memory.
    pub colleges: Option<RecordBatch>,
}

fn digest(path: &Path) -> Result<String> {
    let digest = Sha256::digest(std::fs::read(path).or_cannot("read", path)?);
    Ok(digest.iter().map(|byte| format!("{byte:02x}")).collect())
}

impl SavedFit {
    pub fn write(self, folder: &Path) -> Result<()> {
        let mut sha256 = BTreeMap::new();
        for (name, table) in TABLES.into_iter().zip([self.metrics, self.colleges]) {
            let Some(table) = table else { continue };
            let mut writer = ParquetWriter::new(folder.join(name));
            writer.write_batch(&table).and_then(|()| writer.finish())?;
            sha256.insert(name.to_owned(), digest(&folder.join(name))?);
        }
        let index = FitIndex { format_version: FORMAT_VERSION, settings: self.settings, sha256 };
        write_json(&folder.join(FIT_INDEX), &index)
    }

    pub fn read(folder: &Path) -> Result<Self> {
        let (path, mut keys) = (&folder.join(FIT_INDEX), toml::Table::new());
        let index: FitIndex<Map<String, Value>> = read_versioned(path, FORMAT_VERSION)?;
        let set = index.settings.iter().try_for_each(|(key, x)| set_json(&mut keys, key, x));
        let settings = set.and_then(|()| config_of(keys)).or_cannot("read", path);
        let settings = settings.map_err(Error::into_input)?;
        let [metrics, colleges] = TABLES.map(|name| {
            let (Some(wanted), path) = (index.sha256.get(name), folder.join(name)) else {
                return Ok(None);
            };
            if digest(&path).ok().as_ref() != Some(wanted) {
                let problem = format!("{name} is damaged, or has changed since it was written");
                return Err(problem).or_cannot("read", folder).map_err(Error::into_input);
            }
            Ok(Some(read_table(&path, None)?.into_batch()))
        });
        Ok(Self { settings, metrics: metrics?, colleges: colleges? })
    }

    /// The fingerprints of the saved fit's files in `store`.
    pub fn files(store: &Store) -> Result<Fingerprints> {
        let names = TABLES.into_iter().chain([FIT_INDEX]).filter(|name| store.has(name));
        fingerprints(&store.folder, &Vec::from_iter(names))
    }
}
