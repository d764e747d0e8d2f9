//! The output folder: its lock, its runs, and which of them is the latest.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::error::{AtPath, Error, ErrorKind, Result};
use crate::store::{read_json, sync, write_json};

#[derive(Serialize, Deserialize)]
struct Latest {
    run_id: String,
}

/// Held by one run at a time.
pub struct Output {
    root: PathBuf,
    /// The system's lock, which dies with its process.
    _lock: File,
}

impl Output {
    pub fn open(root: &Path) -> Result<Self> {
        let link = root.join("latest");
        let in_the_way = if root.is_file() { root } else { &link };
        if root.is_file() || (link.exists() && !link.is_symlink()) {
            return Err(Error::input(format!(
                "{} is in the way of the output; move it, or change `output`",
                in_the_way.display()
            )));
        }
        fs::create_dir_all(root).or_cannot("create", root)?;
        let path = root.join(".lock");
        let lock = File::options().create(true).append(true).open(&path);
        let lock = lock.or_cannot("create", &path)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => {
                let message = format!("another run holds {}; wait for it to end", root.display());
                return Err(Error::new(ErrorKind::Busy, message));
            }
            outcome => outcome.or_cannot("lock", &path)?,
        }
        let output = Self { root: root.canonicalize().or_cannot("open", root)?, _lock: lock };
        // A run that was killed just after its commit point left the link behind.
        if let Ok(Latest { run_id }) = read_json(&root.join("latest.json")) {
            output.link_latest(&run_id)?;
        }
        Ok(output)
    }

    pub fn cache(&self) -> PathBuf {
        self.root.join("cache")
    }

    /// Moves a whole run into `runs/` and makes it the latest. Returns its folder.
    pub fn publish(&self, assembled: &Path, run_id: &str) -> Result<PathBuf> {
        let runs = self.root.join("runs");
        let run = runs.join(run_id);
        fs::create_dir_all(&runs).or_cannot("create", &runs)?;
        fs::rename(assembled, &run).or_cannot("create", &run)?;
        sync(&runs)?;
        let latest = Latest { run_id: run_id.to_owned() };
        write_json(&self.root.join("latest.json"), &latest)?;
        self.link_latest(run_id)?;
        Ok(run)
    }

    fn link_latest(&self, run_id: &str) -> Result<()> {
        let (link, target) = (self.root.join("latest"), Path::new("runs").join(run_id));
        if fs::read_link(&link).is_ok_and(|current| current == target) {
            return Ok(());
        }
        let draft = self.root.join("latest.tmp");
        if draft.is_symlink() {
            fs::remove_file(&draft).or_cannot("remove", &draft)?;
        }
        std::os::unix::fs::symlink(target, &draft).or_cannot("create", &draft)?;
        fs::rename(&draft, &link).or_cannot("replace", &link)
    }
}
