//! What a call does with a run id that an earlier call has used.

use std::collections::BTreeMap;

use super::inputs::{Inputs, OtherInput, ScenarioInputs, table_paths};
use crate::error::{Result, bail};
use crate::store::{Fingerprint, json_bytes};
use crate::{format::Manifest, monitor::Stage, settings::Config};

/// Whether a call that goes up to `last` repeats the one that read the inputs of `run`. The later
/// tasks of a scheduler do not, so that an export which arrives in between changes nothing.
pub fn repeats_ingest(run: &Manifest, last: Stage) -> bool {
    last == Stage::Ingest || last == Stage::Publish && !run.staged
}

/// A published run never changes, so its `ingest` may be repeated only on what it read then.
pub fn check_repeat_of_published(run: &Manifest, config: &Config, last: Stage) -> Result<()> {
    // A cluster knows its inputs by their shards, which no single machine can work out again.
    if !repeats_ingest(run, last) || run.inputs.contains_key("shards") {
        return Ok(());
    }
    let inputs = match fingerprints(config) {
        // The export may have been cleared away since a call that only failed to report its success.
        Err(_) if last != Stage::Ingest => return Ok(()),
        inputs => inputs?,
    };
    if inputs != run.inputs || json_bytes(&config.recipe()) != json_bytes(&run.settings.recipe()) {
        let what = if inputs == run.inputs { "settings" } else { "inputs" };
        bail!(
            "run {} is already published, and the {what} have changed since; to publish a run of \
             these, give a new --run-id",
            run.run_id
        );
    }
    Ok(())
}

fn fingerprints(config: &Config) -> Result<BTreeMap<String, Fingerprint>> {
    let mut all = Inputs::open(config, &table_paths(config))?.fingerprints;
    all.extend(ScenarioInputs::open(config)?.fingerprints);
    if let Some(mutual) = &config.mutual {
        all.extend(OtherInput::open(config, &mutual.other)?.fingerprints()?);
    }
    Ok(all)
}
