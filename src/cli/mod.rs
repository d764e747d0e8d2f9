//! The command: flags in, results on standard output, an exit code out.

mod explain;
mod figures;
mod flags;
mod init;
mod judge;
mod progress;
mod recommend;
mod shard;
mod status;
mod summary;

use std::io::{self, Write};
use std::panic;
use std::process::ExitCode;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use clap::{CommandFactory, Parser};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::error::{Error, ErrorKind, Result};
use crate::pipeline::{self, Scheduler, Stage};
use crate::store::json_bytes;
use flags::{Command, Flags, RunFlags, ShardCommand};
use progress::Progress;

/// The last panic's message. Those that a library raises on a damaged table are caught and
/// reported as bad input, so none is printed until it is known to have escaped.
static PANIC: Mutex<String> = Mutex::new(String::new());

/// The entry point of the `matchrank` binary. Not part of the library's interface.
pub fn main() -> ExitCode {
    let command = Flags::parse().command;
    // Stopping is safe at any moment. A container's first process ignores a signal with no handler.
    for signal in [SIGINT, SIGTERM] {
        signal_hook::flag::register_conditional_shutdown(
            signal,
            128 + signal,
            Arc::new(AtomicBool::new(true)),
        )
        .ok();
    }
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
        ErrorKind::Refused => 3,
        ErrorKind::Busy => 4,
    })
}

fn execute(command: Command) -> Result<()> {
    match command {
        Command::Run { flags, until } => run(flags, until, None),
        Command::Shard(ShardCommand::Drive(flags)) => run(flags, Stage::Publish, Some(&shard::ask)),
        Command::Shard(ShardCommand::Work(threads)) => {
            print(shard::work(threads.count())?.as_bytes()).map(drop)
        }
        Command::Schema => print(&json_bytes(&pipeline::schema())).map(drop),
        Command::ShellCompletions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Flags::command(), "matchrank", &mut script);
            print(&script).map(drop)
        }
        Command::Init { students, colleges, preferences } => {
            print(init::pipeline_file([students, colleges, preferences])?.as_bytes()).map(drop)
        }
        Command::Status { pipeline } => {
            print(status::table(&pipeline::status(&pipeline.open().settings()?.output)?).as_bytes())
                .map(drop)
        }
        Command::Rollback { pipeline, run } => {
            let id = pipeline::rollback(&pipeline.open().settings()?.output, run.as_deref())?;
            print(format!("The latest run is {id}\n").as_bytes()).map(drop)
        }
        Command::Synth(flags) => {
            let (students, colleges) = (flags.students as usize, flags.colleges as usize);
            let file = crate::synth::write(&flags.folder, students, colleges, flags.seed)?;
            print(format!("{}\n", file.display()).as_bytes()).map(drop)
        }
        Command::Evaluate { pipeline, scores, output, threads } => {
            print(judge::evaluate(&pipeline.open(), &scores, &output, threads.count())?.as_bytes())
                .map(drop)
        }
        Command::Compare { first, second, output } => {
            print(judge::compare([&first, &second], output.as_deref())?.as_bytes()).map(drop)
        }
        Command::Recommend { run, top_k } => recommend::serve(&run, top_k as usize),
        Command::Explain { run, student, college } => {
            print(explain::table(&run, &student, &college)?.as_bytes()).map(drop)
        }
    }
}

fn run(flags: RunFlags, until: Stage, scheduler: Option<Scheduler>) -> Result<()> {
    let threads = flags.threads.count();
    let mut pipeline = flags
        .pipeline
        .open()
        .force(flags.force)
        .tune(flags.tune)
        .accept(flags.accept)
        .threads(threads);
    pipeline.run_id = flags.run_id;
    let progress = Progress::new();
    let run = pipeline.run_until(until, scheduler, &|event| progress.show(event))?;
    progress.clear();
    let result = if flags.json { json_bytes(&run.manifest) } else { summary::of(&run).into() };
    print(&result).and_then(|_| run.check())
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
