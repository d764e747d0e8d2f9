//! Runs that were begun under a `--run-id`, each kept as its manifest so far.

use super::folder::Output;
use super::runs::{PENDING, pending_path};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::format::Manifest;
use crate::store::latest::{MAX_ID_LENGTH, is_run_id};
use crate::store::write_json;

pub fn check_run_id(id: &str) -> Result<()> {
    if !is_run_id(id) {
        bail!(
            "--run-id takes up to {MAX_ID_LENGTH} letters, digits and . _ - + :, the first a letter or digit"
        );
    }
    Ok(())
}

impl Output {
    /// What earlier calls with this id left. It cannot go on once another run has published.
    pub fn pending(&self, run_id: &str) -> Result<Option<Manifest>> {
        let path = pending_path(&self.root, run_id);
        let manifest = path.exists().then(|| Manifest::read(&path)).transpose()?;
        if manifest.as_ref().is_some_and(|manifest| manifest.follows.as_deref() != self.latest()) {
            let latest = self.latest().unwrap_or_default();
            let message = format!(
                "run {latest} has been published since {run_id} began; start again with a new --run-id"
            );
            return Err(Error::new(ErrorKind::Busy, message));
        }
        Ok(manifest)
    }

    pub fn save_pending(&self, manifest: &Manifest) -> Result<()> {
        write_json(&pending_path(&self.root, &manifest.run_id), manifest)?;
        self.remote.iter().try_for_each(|x| x.send(&format!("{PENDING}/{}.json", manifest.run_id)))
    }
}
