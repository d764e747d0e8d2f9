//! Lists an output's runs, without holding it.

use std::path::Path;

use super::runs::{own_runs, pending_runs};
use super::{ledger::Ledger, remote::Remote};
use crate::connect::s3::{Bucket, Session, place_for_copy};
use crate::connect::{is_url, latest, latest::run_folder};
use crate::format::{Manifest, Status, StoredRun};
use crate::{error::Result, store::LocalPath};

pub struct RunListing {
    pub run_id: String,
    pub state: &'static str,
    /// The run's manifest, or why the run cannot be opened.
    pub manifest: Result<Manifest>,
}

/// The output's runs, the newest first.
pub fn list_runs(output: &Path) -> Result<Vec<RunListing>> {
    if !is_url(output) {
        return runs_in(&output.into());
    }
    let (bucket, mirror) = (Bucket::open(output, &Session::default())?, place_for_copy(output)?);
    Remote::pull(bucket, &mirror)?;
    runs_in(&mirror).map_err(|cause| mirror.explain(cause))
}

fn runs_in(output: &LocalPath) -> Result<Vec<RunListing>> {
    let ledger = Ledger::read(output, latest::look(output)?.as_deref())?;
    let mut manifests = own_runs(output);
    for begun in pending_runs(output) {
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
    let listing =
        |run_id, status, manifest| RunListing { state: state(&run_id, status), run_id, manifest };
    let listed = |x: Manifest| listing(x.run_id.clone(), x.status, Ok(x));
    let unreadable = ledger.published.iter().rev().filter_map(|id| {
        let manifest = Err(StoredRun::open(output.child(run_folder(id))).err()?);
        Some(listing(id.clone(), Status::Complete, manifest))
    });
    Ok(unreadable.chain(manifests.into_iter().map(listed)).collect())
}
