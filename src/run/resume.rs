//! What a call does with a run id that an earlier call has used.

use crate::error::{Result, bail};
use crate::format::{Identity, Manifest};
use crate::graph::{Inputs, table_paths};
use crate::{monitor::Stage, trained::Setup};

/// Whether a call that goes up to `last` repeats the one that read the inputs of `run`. The later
/// tasks of a scheduler do not, so that an export which arrives in between changes nothing.
pub fn repeats_ingest(run: &Manifest, last: Stage) -> bool {
    last == Stage::Ingest || last == Stage::Publish && !run.staged
}

/// A published run never changes, so its `ingest` may be repeated only on what it read then.
pub fn check_repeat_of_published(run: &Manifest, setup: &Setup, last: Stage) -> Result<()> {
    // A cluster knows its inputs by their shards, which no single machine can work out again.
    if !repeats_ingest(run, last) || run.inputs.contains_key("shards") {
        return Ok(());
    }
    let inputs = Inputs::open(setup, &table_paths(&setup.config), |_| true);
    let inputs = match inputs.and_then(|inputs| inputs.fingerprints()) {
        // The export may be gone by now, if the earlier call only failed to report its success.
        Err(_) if last != Stage::Ingest => return Ok(()),
        inputs => inputs?,
    };
    if inputs != run.inputs || Identity::of(&setup.config) != Identity::of(&run.settings) {
        let what = if inputs == run.inputs { "settings" } else { "inputs" };
        bail!(
            "run {} is already published, and the {what} have changed since; to publish a run of \
             these, give a new --run-id",
            run.run_id
        );
    }
    Ok(())
}
