//! Makes an earlier run the latest.

use std::path::Path;

use super::{folder::Output, ledger::RolledBack};
use crate::connect::latest::{self, RUNS, is_run_id};
use crate::connect::{as_url, is_url, s3::Session};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::format::{Status, StoredRun};
use crate::store::{LocalPath, local_name, stored_name};

/// `run` is a run's id or folder. By default it is the last earlier run that was not rolled back.
/// Returns the id of the run that is then the latest, and any warning.
pub fn rollback(output: &Path, run: Option<&Path>) -> Result<(String, Option<String>)> {
    let nothing =
        || Error::input(format!("{} holds no earlier run to roll back to", output.display()));
    if !is_url(output) {
        latest::read(&output.into())?.ok_or_else(nothing)?;
    }
    let mut output = Output::open(output, &Session::default())?;
    let current = output.latest().ok_or_else(nothing)?.to_owned();
    let folder = match run {
        Some(run) => locate(&output, run)?,
        None => {
            let mut earlier = output.ledger.published.iter().rev().skip(1);
            output.run(earlier.find(|id| !output.ledger.is_rolled_back(id)).ok_or_else(nothing)?)
        }
    };
    let advise = |cause: Error| cause.advise("name another run, as `matchrank status` lists them");
    let target = StoredRun::open(folder.clone()).map_err(advise)?;
    let in_bucket = output.remote.as_ref().map(|remote| remote.verify(&target.manifest));
    let checked = in_bucket.unwrap_or_else(|| target.files().verify());
    checked.map_err(|x| if x.kind() == ErrorKind::Input { advise(x) } else { x })?;
    let id = &target.manifest.run_id;
    if target.manifest.status == Status::Refused {
        bail!("the gate refused run {id}; only `matchrank run --accept` publishes past it");
    } else if !folder.ends_with(local_name(id)) {
        return Err(advise(Error::input(format!("{} is a copy of run {id}", folder.name()))));
    }
    if *id == current {
        return Ok((current, None));
    }
    let undone = StoredRun::open(output.run(&current));
    let marks = undone.into_iter().flat_map(|run| run.manifest.marks());
    let marks = marks.filter(|mark| !target.manifest.all_marks().contains(mark)).collect();
    output.ledger.rolled_back.push(RolledBack { run_id: current, marks });
    Ok((id.clone(), output.publish(&target.manifest)?))
}

/// The folder of the output's run that `run` names by its id, its path or its URL.
fn locate(output: &Output, run: &Path) -> Result<LocalPath> {
    let by_id = run.to_str().filter(|id| is_run_id(id)).map(|id| output.run(id));
    let by_path = || {
        // The mirror of an output in a bucket holds its runs and its link.
        let path = match as_url(run) {
            Some(url) => {
                let key = stored_name(url.strip_prefix(output.address(&output.root)).ok()?);
                output.root.join(local_name(&key))
            }
            None => run.to_owned(),
        };
        let folder = latest::address(&path, &Session::default()).ok()?;
        let is_own = folder.parent() == Some(&output.root.join(RUNS));
        is_own.then_some(output.root.child(RUNS).child(folder.file_name()?))
    };
    by_id.filter(|folder| folder.is_dir()).or_else(by_path).ok_or_else(|| {
        let (run, output) = (run.display(), output.root.name());
        Error::input(format!("{run} is not a run of {output}; `matchrank status` lists them"))
    })
}
