//! `status`: a line for each run.

use serde_json::{Value, json};

use crate::{format::Status, run::output::RunListing};

const HEADER: &str = "state        began (UTC)           students  ndcg@10";

/// A JSON record for each run.
pub fn records(runs: &[RunListing]) -> Vec<Value> {
    let record = |RunListing { run_id, state, manifest }: &RunListing| {
        let run = manifest.as_ref().ok();
        json!({
            "run_id": run_id,
            "state": state,
            "created": run.map(|run| run.created),
            "students": run.and_then(|run| Some(run.cohort.as_ref()?.students)),
            "validation_ndcg": run.and_then(|run| Some(run.validation.as_ref()?.ndcg)),
            "last_stage": run.and_then(|run| Some(run.stages.last()?.name)),
            "gate_reasons": Vec::from_iter(run.iter().flat_map(|run| &run.gate).flat_map(|gate| &gate.reasons)),
            "error": manifest.as_ref().err().map(ToString::to_string),
        })
    };
    runs.iter().map(record).collect()
}

pub fn table(runs: &[RunListing]) -> String {
    if runs.is_empty() {
        return "No run yet.\n".to_owned();
    }
    let width = runs.iter().map(|run| run.run_id.len()).max().unwrap_or(0).max(3);
    let mut table = format!("{:width$}  {HEADER}\n", "run");
    for RunListing { run_id, state, manifest } in runs {
        let details = manifest.as_ref().map_or_else(ToString::to_string, |run| {
            let students = run.cohort.as_ref().map_or(0, |cohort| cohort.students);
            let ndcg = run.validation.as_ref().map_or("-".into(), |x| format!("{:.4}", x.ndcg));
            let note = match run.status {
                Status::Partial => run.stages.last().map(|x| format!("done up to {}", x.name)),
                _ => run.gate.as_ref().and_then(|gate| gate.reasons.first().cloned()),
            };
            let began = run.created.format("%Y-%m-%d %H:%M:%S");
            format!("{began}  {students:>9}  {ndcg:>7}  {}", note.unwrap_or_default())
        });
        table += &format!("{run_id:width$}  {state:11}  {}\n", details.trim_end());
    }
    table
}
