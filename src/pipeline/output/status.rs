//! Lists an output's runs, without holding it.

use std::path::Path;

use super::ledger::Ledger;
use super::remote::Remote;
use super::{own_runs, pending};
use crate::error::Result;
use crate::pipeline::manifest::{Manifest, Status, StoredRun};
use crate::store::latest::{self, RUNS};
use crate::store::s3::{Local, is_url};

pub struct Listed {
    pub run_id: String,
    pub state: &'static str,
    /// The error is why the run cannot be opened.
    pub manifest: Result<Manifest>,
}

/// The newest first.
pub fn status(output: &Path) -> Result<Vec<Listed>> {
    if is_url(output) {
        let mirror = Local::for_copy_of(output)?;
        return Remote::pull(output, &mirror).and_then(|_| status(&mirror));
    }
    let ledger = Ledger::read(output, latest::look(output)?.as_deref())?;
    let mut manifests: Vec<_> = own_runs(output).into_iter().map(|run| run.manifest).collect();
    for begun in pending::all(output) {
        manifests.extend(manifests.iter().all(|run| run.run_id != begun.run_id).then_some(begun));
    }
    manifests.sort_by_key(|manifest| std::cmp::Reverse(manifest.created));
    let state = |id: &String, status| match status {
        _ if ledger.published.last() == Some(id) => "latest",
        _ if ledger.is_rolled_back(id) => "rolled back",
        _ if ledger.published.contains(id) => "published",
        Status::Refused => "refused",
        Status::Partial => "begun",
        Status::Complete => "unpublished",
    };
    let listed = |x: Manifest| Listed {
        run_id: x.run_id.clone(),
        state: state(&x.run_id, x.status),
        manifest: Ok(x),
    };
    let unreadable = ledger.published.iter().rev().filter_map(|id| {
        let cause = StoredRun::open(&output.join(RUNS).join(id)).err()?;
        Some(Listed {
            run_id: id.clone(),
            state: state(id, Status::Complete),
            manifest: Err(cause),
        })
    });
    Ok(unreadable.chain(manifests.into_iter().map(listed)).collect())
}
