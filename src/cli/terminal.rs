//! Results go to standard output, and everything else to standard error.

use std::io::{self, Write};

use crate::error::{Error, ErrorKind, Result};

/// Returns whether anyone is still reading. A reader that has left, as `head` does, is no fault.
pub fn print_result(result: &[u8]) -> Result<bool> {
    match io::stdout().write_all(result) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::new(ErrorKind::Machine, format!("cannot write to standard output: {cause}")))
        }
        outcome => Ok(outcome.is_ok()),
    }
}

/// A closed standard error must not stop a run.
pub fn log_line(line: &str) {
    writeln!(io::stderr(), "{line}").ok();
}
