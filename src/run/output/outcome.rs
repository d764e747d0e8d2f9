//! How a cluster's job ended, kept in the output, since `spark-submit` does not always pass it on.

use serde::Serialize;

use super::folder::Output;
use crate::error::{Error, Result};
use crate::store::write_json;

const OUTCOME: &str = "outcome.json";

#[derive(Serialize)]
struct OutcomeRecord<'a> {
    format_version: u32,
    run_id: Option<&'a str>,
    /// The exit code. It is `None` while the job runs, and therefore also after it was killed.
    exit_code: Option<u8>,
    error: Option<String>,
}

impl Output {
    /// Writes `outcome.json`. `end` is `None` for a job that is only beginning.
    pub fn record_outcome(&self, run_id: Option<&str>, end: Option<Result<()>>) -> Result<()> {
        let exit_code = end.as_ref().map(|end| end.as_ref().err().map_or(0, Error::exit_code));
        let error = end.and_then(Result::err).map(|cause| cause.to_string());
        let record = OutcomeRecord { format_version: 1, run_id, exit_code, error };
        write_json(&self.root.join(OUTCOME), &record)?;
        self.remote.iter().try_for_each(|remote| remote.send(OUTCOME))
    }
}
