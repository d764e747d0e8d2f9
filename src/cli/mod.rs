//! The command: flags in, results on standard output, an exit code out.

mod explain;
mod flags;
mod progress;
mod recommend;
mod summary;

use std::io::{self, Write};
use std::panic;
use std::process::ExitCode;
use std::sync::Mutex;

use clap::Parser;

use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::Pipeline;
use crate::store::json_bytes;
use flags::{Command, Flags, RunFlags};
use progress::Progress;

/// The last panic's message. Those that a library raises on a damaged table are caught and
/// reported as bad input, so none is printed until it is known to have escaped.
static PANIC: Mutex<String> = Mutex::new(String::new());

/// The entry point of the `matchrank` binary. Not part of the library's interface.
pub fn main() -> ExitCode {
    let command = Flags::parse().command;
    panic::set_hook(Box::new(|panic| {
        if let Ok(mut last) = PANIC.lock() {
            *last = panic.to_string();
        }
    }));
    let outcome = panic::catch_unwind(|| execute(command)).unwrap_or_else(|_| {
        let cause = PANIC.lock().map(|last| last.clone()).unwrap_or_default();
        let message = format!("a bug in matchrank, which is worth reporting: {cause}");
        Err(Error::new(ErrorKind::Machine, message))
    });
    let Err(error) = outcome else {
        return ExitCode::SUCCESS;
    };
    progress::log(&format!("error: {error}"));
    ExitCode::from(match error.kind() {
        ErrorKind::Machine => 1,
        ErrorKind::Input => 2,
        ErrorKind::Busy => 4,
    })
}

fn execute(command: Command) -> Result<()> {
    match command {
        Command::Run(flags) => run(flags),
        Command::Synth(flags) => {
            let (students, colleges) = (flags.students as usize, flags.colleges as usize);
            let file = crate::synth::write(&flags.folder, students, colleges, flags.seed)?;
            print(format!("{}\n", file.display()).as_bytes()).map(drop)
        }
        Command::Recommend { run, top_k } => recommend::serve(&run, top_k as usize),
        Command::Explain { run, student, college } => {
            print(explain::table(&run, &student, &college)?.as_bytes()).map(drop)
        }
    }
}

fn run(flags: RunFlags) -> Result<()> {
    let threads = flags.threads.map_or(0, usize::from);
    let mut pipeline =
        Pipeline::new(flags.pipeline).force(flags.force).tune(flags.tune).threads(threads);
    for (key, value) in flags.set {
        pipeline = pipeline.set(&key, value);
    }
    let progress = Progress::new();
    let run = pipeline.run_until(flags.until, &|event| progress.show(event))?;
    progress.clear();
    let result = if flags.json { json_bytes(&run.manifest) } else { summary::of(&run).into() };
    print(&result).map(drop)
}

/// Returns whether anyone is still reading. A reader that has left, as `head` does, is no fault.
fn print(result: &[u8]) -> Result<bool> {
    match io::stdout().write_all(result) {
        Err(cause) if cause.kind() != io::ErrorKind::BrokenPipe => {
            let message = format!("cannot write to standard output: {cause}");
            Err(Error::new(ErrorKind::Machine, message))
        }
        outcome => Ok(outcome.is_ok()),
    }
}
