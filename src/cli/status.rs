//! `status`: a line for each run.

use crate::{format::Status, pipeline::output::RunListing};

const HEADER: &str = "state        began (UTC)           students  ndcg@10";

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
