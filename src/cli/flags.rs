//! The commands and their flags.

use std::net::IpAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, value_parser};

use crate::{connect::has_scheme, monitor::Stage, recommend::Server, run::Pipeline};

/// Learns from profiles and ranked choices how every student would rank every college.
#[derive(Parser)]
#[command(name = "matchrank", version)]
#[command(after_help = "Exit codes: 0 done; 1 a fault of the machine, or an unfinished export; \
    2 bad flags, pipeline file or input; 3 the gate refused to publish; \
    4 another run holds the output, or has published since this one began.")]
pub struct Flags {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Run a pipeline's stages, skipping those that are up to date, and publish the result
    #[command(after_help = "Example:\n  matchrank run pipelines/sample.toml --set train.epochs=5")]
    Run {
        #[command(flatten)]
        flags: RunFlags,
        /// Stop after this stage
        #[arg(long, value_name = "STAGE", default_value = "publish", ignore_case = true)]
        until: Stage,
    },
    /// Give out the seats from the stated lists, by the rules of `[assign]` and with no model, and publish them
    #[command(
        after_help = "Example:\n  matchrank assign pipelines/sample.toml --output seats.xlsx"
    )]
    Assign {
        #[command(flatten)]
        pipeline: PipelineFlags,
        /// Also write the seats for the office: FILE.csv, or FILE.xlsx with the cut-offs and the refusals too
        #[arg(long, value_name = "FILE", value_parser = local)]
        output: Option<PathBuf>,
        /// Publish even what the gate refuses, or what was rolled back
        #[arg(long)]
        accept: bool,
        #[command(flatten)]
        threads: Threads,
        /// Print the run's manifest instead of the summary
        #[arg(long)]
        json: bool,
    },
    /// Look at the tables, and print a commented pipeline file for them
    #[command(
        override_usage = "matchrank init <STUDENTS> <COLLEGES> <PREFERENCES>\n       matchrank init <COLLEGES> <LOG>",
        after_help = "Example:\n  matchrank init students.csv colleges.csv choices.csv > pipeline.toml\n  matchrank init jobs.csv events.csv > pipeline.toml"
    )]
    Init {
        /// The students, the colleges and the preferences, each a Parquet or CSV file, a folder of
        /// parts, or a glob. The students may be left out if the preferences are a log of events
        #[arg(value_name = "TABLE", num_args = 2..=3, required = true, action = clap::ArgAction::Set)]
        tables: Vec<PathBuf>,
    },
    /// List a pipeline's runs, the newest first
    #[command(after_help = "Example:\n  matchrank status pipelines/sample.toml")]
    Status {
        #[command(flatten)]
        pipeline: PipelineFlags,
        /// Print a JSON array instead of the table
        #[arg(long)]
        json: bool,
    },
    /// Make an earlier run the latest
    #[command(after_help = "Example:\n  matchrank rollback pipelines/sample.toml")]
    Rollback {
        #[command(flatten)]
        pipeline: PipelineFlags,
        /// A run's id or folder [default: the run before the latest]
        run: Option<PathBuf>,
    },
    /// Write a synthetic cohort with a planted model, and its pipeline file
    #[command(after_help = "Example:\n  matchrank synth demo --students 5000 --colleges 100")]
    Synth {
        /// Where to write the three tables and pipeline.toml
        #[arg(value_parser = local)]
        folder: PathBuf,
        /// How many students
        #[arg(long, value_name = "M", value_parser = value_parser!(u32).range(1..=1_000_000_000))]
        students: u32,
        /// How many colleges
        #[arg(long, value_name = "N", value_parser = value_parser!(u32).range(2..=1_000_000))]
        colleges: u32,
        /// The same seed gives the same cohort
        #[arg(long, default_value_t = 0)]
        seed: u64,
    },
    /// Read students as JSON Lines from standard input, and answer each line at once
    #[command(after_help = r#"Example:
  echo '{"profile": {"gpa": 3.6}, "choices": [104]}' | matchrank recommend out/sample/latest"#)]
    Recommend {
        #[command(flatten)]
        served: ServedFlags,
        /// Take up each run that is published or rolled back to; RUN must be OUTPUT/latest
        #[arg(long)]
        follow: bool,
    },
    /// Answer the requests of `recommend` over HTTP. If RUN is OUTPUT/latest, each new run is taken up
    #[command(
        after_help = r#"Only a request with the token in MATCHRANK_TOKEN may change colleges or ask for their students.

Example:
  matchrank serve out/sample/latest &
  curl localhost:8000/recommend --json '{"profile": {"gpa": 3.6}}'"#
    )]
    Serve {
        #[command(flatten)]
        served: ServedFlags,
        /// The address to listen on; 0.0.0.0 lets other machines in
        #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1")]
        host: IpAddr,
        /// The port to listen on; 0 takes any free one
        #[arg(long, default_value_t = 8000)]
        port: u16,
    },
    /// Split one published score into its parts, largest first
    #[command(after_help = "Example:\n  matchrank explain out/sample/latest 17 104")]
    Explain {
        /// A run's folder
        run: PathBuf,
        /// The student's id
        #[arg(allow_negative_numbers = true)]
        student: String,
        /// The college's id
        #[arg(allow_negative_numbers = true)]
        college: String,
    },
    /// Measure another model's scores, on a pipeline's students and by a run's metrics
    #[command(
        after_help = "Example:\n  matchrank evaluate pipeline.toml lightgbm.parquet --output metrics.parquet"
    )]
    Evaluate {
        #[command(flatten)]
        pipeline: PipelineFlags,
        /// A table of student_id, college_id and score, for every college or only the best
        scores: PathBuf,
        /// Where to write the metrics (Parquet)
        #[arg(long, value_name = "FILE", value_parser = local)]
        output: PathBuf,
        #[command(flatten)]
        threads: Threads,
    },
    /// Print the paired differences between two runs, or a run and anyone's scores, overall and by slice
    #[command(after_help = "Example:\n  matchrank compare out/runs/monday out/latest")]
    Compare {
        /// The baseline: a run's folder, or a table of student_id, college_id and score
        first: PathBuf,
        /// What is compared with it, in the same forms; one of the two must be a run
        second: PathBuf,
        /// Also write every difference of every slice (Parquet)
        #[arg(long, value_name = "FILE", value_parser = local)]
        output: Option<PathBuf>,
    },
    /// Print the JSON Schema of the pipeline file, with which an editor completes and checks it
    #[command(after_help = "Example:\n  matchrank schema > pipeline.schema.json")]
    Schema,
    /// Print the script with which a shell completes commands and flags
    #[command(after_help = "Example:\n  matchrank shell-completions bash > matchrank.bash")]
    ShellCompletions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// For pipelines/spark/job.py alone; these may change with it
    #[command(subcommand, hide = true)]
    Shard(ShardCommand),
}

#[derive(Subcommand)]
pub enum ShardCommand {
    /// Like `run`, but ask on standard output for the work on shards
    Drive(RunFlags),
    /// Do the task on standard input
    Work(Threads),
}

#[derive(Args)]
pub struct ServedFlags {
    /// A run's folder
    pub run: PathBuf,
    /// How many recommendations to give, unless a request says
    #[arg(long, value_name = "K", default_value_t = 10, value_parser = value_parser!(u32).range(1..))]
    top_k: u32,
    /// Rank by what both sides want; the run needs [mutual]
    #[arg(long)]
    mutual: bool,
}

impl ServedFlags {
    pub fn open(&self, follows: bool) -> crate::Result<Server> {
        Server::open(&self.run, self.top_k as usize, self.mutual, follows)
    }
}

#[derive(Args)]
pub struct PipelineFlags {
    /// The pipeline file (TOML)
    pipeline: PathBuf,
    /// Override a key with a TOML value or a bare string; paths stay relative to the pipeline file
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    set: Vec<(String, String)>,
}

impl PipelineFlags {
    pub fn open(self) -> Pipeline {
        let pipeline = Pipeline::new(self.pipeline);
        self.set.into_iter().fold(pipeline, |pipeline, (key, value)| pipeline.set(&key, value))
    }
}

#[derive(Args)]
pub struct Threads {
    /// Threads to use [default: every core that the process may use]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    threads: Option<u16>,
}

impl Threads {
    pub fn count(&self) -> usize {
        self.threads.map_or(0, usize::from)
    }
}

#[derive(Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub pipeline: PipelineFlags,
    /// Name the run. Calls with one name continue it, on the inputs and settings that it began with
    #[arg(long, value_name = "NAME")]
    pub run_id: Option<String>,
    /// Publish even what the gate refuses, or what was rolled back
    #[arg(long)]
    pub accept: bool,
    /// Run even the stages that are up to date
    #[arg(long)]
    pub force: bool,
    /// Search the loss, the rate and the penalty on the validation students, and go on with the best
    #[arg(long)]
    pub tune: bool,
    #[command(flatten)]
    pub threads: Threads,
    /// Print the run's manifest instead of the summary
    #[arg(long)]
    pub json: bool,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write KEY=VALUE, as in train.epochs=5")?;
    Ok((key.to_owned(), value.to_owned()))
}

fn local(text: &str) -> Result<PathBuf, &'static str> {
    if has_scheme(text.as_ref()) { Err("give a local path") } else { Ok(text.into()) }
}
