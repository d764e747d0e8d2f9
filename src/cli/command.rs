//! Runs the command that the flags name, and maps its outcome to an exit code.

use std::ffi::OsString;
use std::panic;
use std::process::ExitCode;
use std::sync::Mutex;

use clap::{CommandFactory, Parser};

use super::flags::{Command, Flags, RunFlags, ShardCommand};
use super::office::OfficeFile;
use super::signals::exit_on_signal;
use super::terminal::{log_line, print_result};
use super::{evaluate, explain, init, progress, recommend, service, shard, status, summary};
use crate::error::{Error, Result};
use crate::run::output::{list_runs, rollback};
use crate::run::{Pipeline, Run, cluster::Scheduler};
use crate::{
    connect::latest::LINK, monitor::Stage, settings::json_schema, store::json_bytes,
    synth::synthesize,
};

/// The last panic's message. A library's panic on a damaged table is caught and reported as bad
/// input, so no panic is printed until it is known to have escaped.
static PANIC: Mutex<String> = Mutex::new(String::new());

/// The entry point of the `matchrank` binary. Not part of the library's interface.
pub fn command_line() -> ExitCode {
    command_line_with(std::env::args_os()).into()
}

/// The entry point of the wheel's command, which Python starts. Returns the exit code.
pub fn command_line_with(arguments: impl IntoIterator<Item = OsString>) -> u8 {
    let command = Flags::parse_from(arguments).command;
    // Stopping is safe at any moment. The service has handlers of its own, with which it first
    // answers the requests that it has.
    if !matches!(command, Command::Serve { .. }) {
        exit_on_signal().ok();
    }
    panic::set_hook(Box::new(|panic| {
        if let Ok(mut last) = PANIC.lock() {
            *last = panic.to_string();
        }
    }));
    let outcome = panic::catch_unwind(|| execute(command)).unwrap_or_else(|_| {
        let cause = PANIC.lock().map(|last| last.clone()).unwrap_or_default();
        Err(Error::bug(&cause))
    });
    let Err(error) = outcome else { return 0 };
    log_line(&format!("error: {error}"));
    error.exit_code()
}

fn execute(command: Command) -> Result<()> {
    let result: Vec<u8> = match command {
        Command::Run { flags, until } => return run(flags, until, None),
        Command::Shard(ShardCommand::Drive(flags)) => {
            return run(flags, Stage::Publish, Some(&shard::ask));
        }
        Command::Assign { pipeline, output, accept, threads, json } => {
            let pipeline =
                pipeline.open().for_seats_alone().accept(accept).threads(threads.count());
            let file = output.map(|path| OfficeFile::at(path, &pipeline)).transpose()?;
            let run = run_and_print(pipeline, (Stage::Publish, None), json)?;
            return file.map_or(Ok(()), |file| file.write(&run));
        }
        Command::Recommend { served, follow } => {
            return recommend::answer_lines(&served.open(follow)?);
        }
        Command::Serve { served, host, port } => {
            let server = served.open(served.run.ends_with(LINK))?;
            return service::serve(server, (host, port).into());
        }
        Command::Shard(ShardCommand::Work(threads)) => shard::work(threads.count())?.into(),
        Command::Schema => json_bytes(&json_schema()),
        Command::ShellCompletions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Flags::command(), "matchrank", &mut script);
            script
        }
        Command::Init { tables } => init::pipeline_file(tables)?.into(),
        Command::Status { pipeline, json } => {
            let runs = list_runs(&pipeline.open().setup()?.config.output)?;
            if json { json_bytes(&status::records(&runs)) } else { status::table(&runs).into() }
        }
        Command::Rollback { pipeline, run } => {
            let (id, warning) = rollback(&pipeline.open().setup()?.config.output, run.as_deref())?;
            warning.iter().for_each(|warning| log_line(&format!("warning: {warning}")));
            format!("The latest run is {id}\n").into()
        }
        Command::Synth { folder, students, colleges, seed } => {
            let file = synthesize(&folder, students as usize, colleges as usize, seed)?;
            format!("{}\n", file.display()).into()
        }
        Command::Evaluate { pipeline, scores, output, threads } => {
            evaluate::scores(&pipeline.open(), &scores, &output, threads.count())?.into()
        }
        Command::Compare { first, second, output } => {
            evaluate::runs([&first, &second], output.as_deref())?.into()
        }
        Command::Explain { run, student, college } => {
            explain::table(&run, &student, &college)?.into()
        }
    };
    print_result(&result).map(drop)
}

fn run(flags: RunFlags, until: Stage, scheduler: Option<Scheduler>) -> Result<()> {
    let pipeline = flags.pipeline.open().force(flags.force).tune(flags.tune).accept(flags.accept);
    let pipeline = pipeline.threads(flags.threads.count()).run_id(flags.run_id);
    run_and_print(pipeline, (until, scheduler), flags.json).map(drop)
}

fn run_and_print(
    pipeline: Pipeline,
    (until, scheduler): (Stage, Option<Scheduler>),
    json: bool,
) -> Result<Run> {
    let bar = progress::bar();
    let run = pipeline.monitor(progress::monitor(bar.clone())).run_until(until, scheduler);
    bar.finish_and_clear();
    let run = run?;
    let result = if json { json_bytes(&run.manifest) } else { summary::of(&run).into() };
    print_result(&result).and_then(|_| run.check()).map(|()| run)
}
