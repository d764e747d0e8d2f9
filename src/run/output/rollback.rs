//! Makes an earlier run the latest.

use std::path::{Path, PathBuf};

use super::{folder::Output, ledger::RolledBack};
use crate::connect::latest::{LINK, is_run_id};
use crate::connect::s3::{lasting_folder, stand_in};
use crate::connect::{is_url, latest};
use crate::error::{Error, ErrorKind, Result, bail, display_name};
use crate::format::{Status, StoredRun};

/// `run` is a run's id or folder; unset, the last before the latest that was not rolled back.
/// Returns the id of the run that is then the latest, and any warning.
pub fn rollback(output: &Path, run: Option<&Path>) -> Result<(String, Option<String>)> {
    let nothing =
        || Error::input(format!("{} holds no earlier run to roll back to", output.display()));
    if !is_url(output) {
        latest::read(output)?.ok_or_else(nothing)?;
    }
    let mut output = Output::open(output)?;
    let current = output.latest().ok_or_else(nothing)?.to_owned();
    let folder = match run {
        Some(run) => locate(&output, run)?,
        None => {
            let mut earlier = output.ledger.published.iter().rev().skip(1);
            output.run(earlier.find(|id| !output.ledger.is_rolled_back(id)).ok_or_else(nothing)?)
        }
    };
    let advise = |cause: Error| cause.advise("name another run, as `matchrank status` lists them");
    let target = StoredRun::open(&*folder).map_err(advise)?;
    let in_bucket = output.remote.as_ref().map(|remote| remote.verify(&target.manifest));
    let checked = in_bucket.unwrap_or_else(|| target.files().verify());
    checked.map_err(|x| if x.kind() == ErrorKind::Input { advise(x) } else { x })?;
    let id = &target.manifest.run_id;
    if target.manifest.status == Status::Refused {
        bail!("the gate refused run {id}; only `matchrank run --accept` publishes past it");
    } else if !folder.ends_with(id) {
        let name = display_name(&folder);
        return Err(advise(Error::input(format!("{name} is a copy of run {id}"))));
    }
    if *id != current {
        let marks = StoredRun::open(&*output.run(&current))
            .into_iter()
            .flat_map(|run| run.manifest.marks());
        let marks = marks.filter(|mark| !target.manifest.all_marks().contains(mark)).collect();
        output.ledger.rolled_back.push(RolledBack { run_id: current, marks });
        return Ok((id.clone(), output.publish(&target.manifest)?));
    }
    Ok((id.clone(), None))
}

fn locate(output: &Output, run: &Path) -> Result<PathBuf> {
    let by_id = run.to_str().filter(|id| is_run_id(id)).map(|id| output.run(id));
    let by_path = || {
        // The mirror of this output holds its runs and its link.
        let mirror = |output| Some(stand_in(&lasting_folder(output).ok()?, run));
        let output = run.ancestors().nth(if run.ends_with(LINK) { 1 } else { 2 });
        let path =
            if is_url(run) { mirror(output.filter(|x| is_url(x))?)? } else { run.to_owned() };
        Some(latest::resolve(&path, &[]).ok()?.to_path_buf())
    };
    let folder = by_id.filter(|folder| folder.is_dir()).or_else(by_path);
    folder.filter(|folder| folder.parent() == output.run("any").parent()).ok_or_else(|| {
        let (run, output) = (run.display(), display_name(&output.root));
        Error::input(format!("{run} is not a run of {output}; `matchrank status` lists them"))
    })
}
