//! What checking finds, gathered so that one attempt reports every problem.

use std::collections::BTreeSet;
use std::sync::Mutex;

use crate::error::{Error, Result};
use crate::monitor::{Monitor, Warning};

const MAX_SHOWN: usize = 50;

#[derive(Default)]
pub struct Diagnostics {
    problems: Mutex<Vec<Error>>,
    warnings: Mutex<BTreeSet<Warning>>,
}

impl Diagnostics {
    pub fn reject(&self, problem: Error) {
        self.problems.lock().expect("held only to push").push(problem);
    }

    pub fn warn(&self, warning: impl Into<Warning>) {
        self.warnings.lock().expect("held only to push").insert(warning.into());
    }

    /// Notes an error, so that checking can go on without the value.
    pub fn keep<T>(&self, outcome: Result<T>) -> Option<T> {
        outcome.map_err(|problem| self.reject(problem)).ok()
    }

    /// What was read, unless anything was wrong. `None` must come with a noted problem.
    pub fn finish<T>(self, read: Option<T>, monitor: &Monitor) -> Result<T> {
        // Columns are read side by side, so their warnings are sorted.
        let warnings = self.warnings.into_inner().expect("held only to push");
        warnings.into_iter().for_each(|warning| monitor.warn(warning));
        let problems = self.problems.into_inner().expect("held only to push");
        let mut seen = foldhash::HashSet::default();
        let lines = problems.iter().map(Error::to_string).filter(|line| seen.insert(line.clone()));
        let lines: Vec<_> = lines.collect();
        match lines.len() {
            0 => Ok(read.expect("nothing was wrong")),
            1 => Err(problems[0].clone()),
            count => {
                let shown = lines[..count.min(MAX_SHOWN)].join("\n- ");
                let message = format!("the input has {count} problems:\n- {shown}");
                Err(Error::new(problems[0].kind(), message))
            }
        }
    }
}
