//! A scratch folder with a cohort and a pipeline file, and the binary to run on it.

use std::collections::BTreeMap;
use std::fs;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::rc::Rc;

use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use serde_json::Value;
use tempfile::TempDir;

use crate::table::{Table, ints, texts};

pub const PIPELINE: &str = r#"output = "out"
students.path = "students.parquet"
colleges.path = "colleges.parquet"
preferences.path = "preferences.parquet"
train.mode = "deterministic"
"#;
pub const TABLES: [&str; 3] = ["students", "colleges", "preferences"];

/// The binary under test: the one that `MATCHRANK` names, or else the one that cargo has built.
pub fn matchrank() -> Command {
    Command::new(std::env::var_os("MATCHRANK").unwrap_or(env!("CARGO_BIN_EXE_matchrank").into()))
}

pub fn in_repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// A folder of data that is not in the repository: the one that `variable` names, or one beside it.
/// The build script looks for the same, and a test that needs an absent one is ignored.
pub fn outside(variable: &str, name: &str) -> PathBuf {
    std::env::var_os(variable).map_or(in_repository("../shared").join(name), PathBuf::from)
}

pub fn draws(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

pub fn stdout(output: &Output) -> String {
    assert!(output.status.success(), "{}", stderr(output));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn stderr(output: &Output) -> String {
    String::from_utf8_lossy(&output.stderr).into_owned()
}

pub struct Project(Rc<TempDir>);

impl Project {
    pub fn empty() -> Self {
        let project = Self(TempDir::new().unwrap().into());
        fs::write(project.path("pipeline.toml"), PIPELINE).unwrap();
        project
    }

    /// The sample in `data/`: students 1 to 2000, colleges 101 to 160.
    pub fn sample() -> Self {
        let project = Self::empty();
        for name in TABLES {
            project.put(name, Table::read(&in_repository(&format!("data/{name}.parquet"))));
        }
        project.configure("colleges.label = 'name'\ncolleges.capacity = 'capacity'");
        project
    }

    /// What `synth` writes, in deterministic mode.
    pub fn synthetic(students: usize, colleges: usize) -> Self {
        let project = Self::empty();
        fs::remove_file(project.path("pipeline.toml")).unwrap();
        let sizes = [format!("--students={students}"), format!("--colleges={colleges}")];
        let done = matchrank().arg("synth").arg(project.path("")).args(sizes).output().unwrap();
        assert!(done.status.success());
        project.configure("[train]\nmode = 'deterministic'");
        project
    }

    /// Training students and colleges with nothing but ids, from 0, and (student, college, rank).
    pub fn bare(students: i64, colleges: i64, choices: &[(i64, i64, i64)]) -> Self {
        let project = Self::empty();
        project.put("students", Table::new([("student_id", ints(0..students))]));
        project.put("colleges", Table::new([("college_id", ints(0..colleges))]));
        let preferences = Table::new([
            ("student_id", ints(choices.iter().map(|choice| choice.0))),
            ("college_id", ints(choices.iter().map(|choice| choice.1))),
            ("rank", ints(choices.iter().map(|choice| choice.2))),
        ]);
        project.put("preferences", preferences);
        project.configure("split.validation = 0\nsplit.test = 0");
        project
    }

    /// The sample, with students whose id ends in 0 for test and in 1 for validation.
    pub fn split_sample() -> Self {
        let project = Self::sample();
        project.edit("students", |table| {
            let split = |id: &String| match id.as_bytes()[id.len() - 1] {
                b'0' => "test",
                b'1' => "validation",
                _ => "train",
            };
            let column = texts(table.texts("student_id").iter().map(split));
            table.with("split", column)
        });
        project.configure("split.column = 'split'");
        project
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Appends lines to the pipeline file.
    pub fn configure(&self, lines: &str) {
        let file = self.path("pipeline.toml");
        fs::write(&file, fs::read_to_string(&file).unwrap() + lines + "\n").unwrap();
    }

    pub fn input(&self, name: &str) -> Table {
        Table::read(&self.path(&format!("{name}.parquet")))
    }

    pub fn put(&self, name: &str, table: Table) {
        table.write(&self.path(&format!("{name}.parquet")));
    }

    pub fn edit(&self, name: &str, change: impl FnOnce(Table) -> Table) {
        self.put(name, change(self.input(name)));
    }

    /// `run` with the given flags; one like `key=value` is given to `--set`.
    pub fn command(&self, flags: &[&str]) -> Command {
        let mut command = matchrank();
        command.arg("run").arg(self.path("pipeline.toml"));
        for flag in flags {
            command.args((!flag.starts_with("--")).then_some("--set")).arg(flag);
        }
        command
    }

    /// The same, as the arguments of a shell's `prefix`.
    pub fn under(&self, prefix: &str, flags: &[&str]) -> Command {
        let (run, mut shell) = (self.command(flags), Command::new("sh"));
        shell.args(["-c", &format!("{prefix} \"$@\""), "sh"]);
        shell.arg(run.get_program()).args(run.get_args());
        shell
    }

    /// A command other than `run` that takes the pipeline file.
    pub fn call(&self, command: &str, arguments: &[&str]) -> Output {
        matchrank().arg(command).arg(self.path("pipeline.toml")).args(arguments).output().unwrap()
    }

    /// Expects an exit code, a message with all of `words`, and the same run to stay the latest.
    #[track_caller]
    pub fn exits(&self, code: i32, flags: &[&str], words: &[&str]) -> Output {
        let latest = self.latest();
        let output = self.command(flags).output().unwrap();
        let message = stderr(&output);
        assert_eq!(output.status.code(), Some(code), "{message}");
        assert!(words.iter().all(|word| message.contains(word)), "{words:?} not in {message}");
        assert_eq!(self.latest(), latest);
        output
    }

    /// The published run's id.
    pub fn latest(&self) -> Option<String> {
        let pointer: Value = serde_json::from_str(&self.published().0?).unwrap();
        Some(pointer["run_id"].as_str().unwrap().to_owned())
    }

    /// Writes a file, and the folders above it.
    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    #[track_caller]
    pub fn run(&self, flags: &[&str]) -> Run {
        let output = self.command(flags).arg("--json").output().unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
        let manifest: Value = serde_json::from_slice(&output.stdout).unwrap();
        let folder = self.path("out/runs").join(manifest["run_id"].as_str().unwrap());
        Run { folder, manifest, log: stderr(&output), scratch: self.0.clone() }
    }

    /// Expects exit code 2, a message with all of `words`, and no change to what is published.
    #[track_caller]
    pub fn refuses(&self, flags: &[&str], words: &[&str]) {
        let published = self.published();
        assert!(self.exits(2, flags, words).stdout.is_empty());
        assert_eq!(self.published(), published);
    }

    pub fn published(&self) -> (Option<String>, Option<PathBuf>, usize) {
        (
            fs::read_to_string(self.path("out/latest.json")).ok(),
            fs::read_link(self.path("out/latest")).ok(),
            fs::read_dir(self.path("out/runs")).map_or(0, Iterator::count),
        )
    }
}

pub struct Run {
    pub folder: PathBuf,
    pub manifest: Value,
    pub log: String,
    scratch: Rc<TempDir>,
}

impl Run {
    pub fn id(&self) -> &str {
        self.manifest["run_id"].as_str().unwrap()
    }

    pub fn validation_ndcg(&self) -> f64 {
        self.metric("matchrank", "validation", "ndcg", 10)
    }

    pub fn table(&self, name: &str) -> Table {
        Table::read(&self.folder.join(name))
    }

    pub fn college_ids(&self) -> Vec<String> {
        self.table("embeddings/colleges.parquet").texts("college_id")
    }

    /// Each student's row of scores, by id.
    pub fn scores(&self) -> BTreeMap<String, Vec<f64>> {
        let table = self.table("scores");
        table.texts("student_id").into_iter().zip(table.vectors("scores")).collect()
    }

    pub fn flat_scores(&self) -> Vec<f64> {
        self.scores().into_values().flatten().collect()
    }

    /// The metrics of everyone, without those of slices.
    pub fn overall(&self) -> Table {
        self.table("metrics.parquet").only("slice_column", "")
    }

    pub fn metric(&self, model: &str, split: &str, metric: &str, k: u32) -> f64 {
        let rows = self.overall().only("model", model).only("split", split);
        let values = rows.only("metric", metric).only("k", &k.to_string()).floats("value");
        assert_eq!(values.len(), 1);
        values[0]
    }

    /// What `recommend` answers to each line.
    pub fn recommend(&self, lines: &[impl AsRef<str>], top_k: usize) -> Vec<Value> {
        self.serve(lines, &[&format!("--top-k={top_k}")]).0
    }

    /// The same under any flags, and its standard error.
    pub fn serve(&self, lines: &[impl AsRef<str>], flags: &[&str]) -> (Vec<Value>, String) {
        let file = self.scratch.path().join("requests.jsonl");
        fs::write(&file, lines.iter().flat_map(|x| [x.as_ref(), "\n"]).collect::<String>())
            .unwrap();
        let mut command = matchrank();
        command.arg("recommend").arg(&self.folder).args(flags);
        let output = command.stdin(fs::File::open(file).unwrap()).output().unwrap();
        assert!(output.status.success(), "{}", stderr(&output));
        (
            stdout(&output).lines().map(|line| serde_json::from_str(line).unwrap()).collect(),
            stderr(&output),
        )
    }

    pub fn explain(&self, student: &str, college: &str) -> Output {
        matchrank().arg("explain").arg(&self.folder).args([student, college]).output().unwrap()
    }

    /// The stages that did their work rather than skip it.
    pub fn worked(&self) -> Vec<&str> {
        let stages = self.manifest["stages"].as_array().unwrap().iter();
        stages.filter(|s| s["cached"] == false).map(|s| s["name"].as_str().unwrap()).collect()
    }
}
