//! The library on Arrow batches gives what the command gives on files.

use std::error::Error as _;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::{Arc, Mutex};

use arrow::array::{RecordBatch, StructArray};
use arrow::datatypes::{DataType, Field, TimeUnit};
use matchrank::{
    Dataset, Error, ErrorKind, Event, Metric, Mode, Model, Monitor, Pipeline, Profile, Settings,
    Stage, fit,
};

use crate::project::{Project, Run, TABLES, in_repository, matchrank, stdout};
use crate::real_cohorts::lithuania;
use crate::table::{Table, assert_close, texts};

fn batch(table: &Table) -> RecordBatch {
    RecordBatch::try_from_iter(table.0.clone()).unwrap()
}

/// Each table in two batches.
fn dataset(project: &Project) -> Dataset {
    let [students, colleges, preferences] = TABLES.map(|name| {
        let whole = batch(&project.input(name));
        [whole.slice(0, 7), whole.slice(7, whole.num_rows() - 7)]
    });
    Dataset::new(students, colleges, preferences)
}

/// Those of [`Project::sample`], and then `keys`.
fn settings(keys: &[&str]) -> Settings {
    let roles = ["colleges.label=name", "colleges.capacity=capacity"].iter().chain(keys);
    let keys = roles.map(|key| key.split_once('=').unwrap());
    keys.fold(Settings::new().mode(Mode::Deterministic), |all, (key, value)| all.set(key, value))
}

#[track_caller]
fn assert_same_scores(model: &Model, students: &Table, run: &Run) {
    assert_eq!(model.college_ids(), run.college_ids());
    let (ours, published) = (model.score_batch(&batch(students)).unwrap(), run.scores());
    // A closed college is null in a run, and negative infinity in memory.
    let comparable = |x: f64| if x.is_finite() { x } else { -1e9 };
    for (row, id) in ours.iter().zip(students.texts("student_id")) {
        let row = Vec::from_iter(row.iter().map(|&score| comparable(score.into())));
        assert_close(&row, &Vec::from_iter(published[&id].iter().copied().map(comparable)), 1e-5);
    }
}

#[track_caller]
fn assert_same_metrics(metrics: &[Metric], run: &Run) {
    let published = run.table("metrics.parquet");
    assert_eq!(Vec::from_iter(metrics.iter().map(|x| x.value)), published.floats("value"));
    assert_eq!(Vec::from_iter(metrics.iter().map(|x| &*x.metric)), published.texts("metric"));
    assert_eq!(Vec::from_iter(metrics.iter().map(|x| &*x.split)), published.texts("split"));
}

#[test]
fn a_fit_gives_the_commands_model_scores_and_metrics() {
    let cases: [&[&str]; 5] = [
        &[],
        &["train.loss=lambdarank", "score.similarity=cosine", "pairs.unlisted=5"],
        &["train.loss=plackett-luce", "features.same=[['region','region']]", "train.refit=true"],
        &["eligibility.same=[['region','region']]", "evaluate.slices=['gpa']"],
        &["evaluate.folds=3", "score.completions=true", "students.ignore=['born']"],
    ];
    for keys in cases {
        let project = Project::sample();
        let (run, ours) = (project.run(keys), fit(&dataset(&project), &settings(keys)).unwrap());
        assert_same_scores(&ours.model, &project.input("students"), &run);
        assert_same_metrics(&ours.metrics, &run);
        assert_eq!(serde_json::json!(ours.warnings), run.manifest["warnings"]);
        ours.model.save(project.path("saved")).unwrap();
        let [saved, published] = [project.path("saved"), run.folder]
            .map(|folder| std::fs::read(folder.join("model/model.json")).unwrap());
        assert!(saved == published, "{keys:?}");
    }
}

#[test]
#[cfg_attr(not(has_cohorts), ignore = "needs the real cohorts")]
fn a_tuned_fit_on_lithuania_gives_the_commands_scores() {
    let project = lithuania();
    let run = project.run(&["train.mode=deterministic", "train.epochs=2", "--tune"]);
    let settings = Settings::new().mode(Mode::Deterministic).epochs(2).tune(true);
    let settings = settings.set("colleges.label", "name").set("split.column", "split");
    let located = ["students.location", "colleges.location"].into_iter();
    let ours =
        fit(&dataset(&project), &located.fold(settings, |x, key| x.set(key, "['lat','lon']")));
    let ours = ours.unwrap();
    assert_same_scores(&ours.model, &project.input("students").rows(0..500), &run);
    assert_same_metrics(&ours.metrics, &run);
}

#[test]
fn a_loaded_model_recommends_and_evaluates_as_its_run_did() {
    let project = Project::sample();
    let run = project.run(&["score.completions=true"]);
    let model = Model::load(&run.folder).unwrap();
    let metrics = model.evaluate(&dataset(&project), &settings(&["score.completions=true"]));
    assert_same_metrics(&metrics.unwrap(), &run);
    let best = model.recommend_batch(&batch(&project.input("students").rows([4, 0])), 10).unwrap();
    for (best, id) in best.iter().zip(["5", "1"]) {
        let published = run.table("recommendations").only("student_id", id).texts("college_id");
        assert_eq!(Vec::from_iter(best.iter().map(|x| &*x.college_id)), published);
    }
}

#[test]
fn arrows_other_types_for_the_same_values_give_the_same_scores() {
    let project = Project::sample();
    let (run, students) = (project.run(&[]), project.input("students"));
    let categories = DataType::Dictionary(DataType::Int8.into(), DataType::Utf8.into());
    let model = Model::load(&run.folder).unwrap();
    for (column, kind) in [
        ("region", categories),
        ("region", DataType::Utf8View),
        ("interest", DataType::LargeUtf8),
        ("interest", DataType::Binary),
        ("income", DataType::Decimal128(12, 2)),
        ("income", DataType::Utf8),
        ("born", DataType::Date64),
        ("born", DataType::Timestamp(TimeUnit::Second, Some("+00:00".into()))),
    ] {
        assert_same_scores(&model, &students.clone().cast(column, &kind), &run);
    }
}

#[test]
fn a_structs_fields_are_columns_in_memory_as_in_parquet() {
    let project = Project::sample();
    project.edit("students", |table| {
        let field = Arc::new(Field::new("gpa", DataType::Float64, true));
        let school = StructArray::from(vec![(field, table.column("gpa").clone())]);
        table.without("gpa").with("school", Arc::new(school))
    });
    let (run, model) = (project.run(&[]), fit(&dataset(&project), &settings(&[])).unwrap().model);
    assert!(run.table("model/student_map.parquet").texts("feature").contains(&"school.gpa".into()));
    assert_same_scores(&model, &project.input("students"), &run);
}

#[track_caller]
fn assert_refused<T>(outcome: matchrank::Result<T>, words: &[&str]) {
    let error = outcome.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Input);
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}

#[test]
fn bad_batches_and_settings_are_refused_by_name() {
    let project = Project::sample();
    let (data, students) = (dataset(&project), project.input("students"));
    assert_refused(fit(&data, &Settings::new().epochs(0)), &["`train.epochs`"]);
    assert_refused(fit(&data, &Settings::new().l2(f64::NAN)), &["`train.l2`"]);
    assert_refused(fit(&data, &Settings::new().split(0.6, 0.6)), &["`split.test`"]);
    assert_refused(
        fit(&data, &settings(&["features.table=a.csv"])),
        &["a.csv", "`features.table`"],
    );
    assert_refused(
        fit(&data, &settings(&["train.warm_start=true"])),
        &["`train.warm_start`", "Pipeline"],
    );
    assert_refused(fit(&Dataset::new([], [], []), &settings(&[])), &["`students.path`", "a table"]);
    let unnamed = settings(&[]).table("simulate.scenario[0].students", data.students().to_vec());
    assert_refused(fit(&data, &unnamed), &["`scenario[0]`"]);

    let model = fit(&data, &settings(&[])).unwrap().model;
    assert_refused(
        model.score_batch(&batch(&students.clone().without("gpa"))),
        &["no column `gpa`"],
    );
    let words = students.rows(0..2).with("gpa", texts(["3.1", "good"]));
    assert_refused(model.score_batch(&batch(&words)), &["`gpa`", "`good`"]);
    let ambiguous = students.rows(0..2).with("income", texts(["1.250", "12.500"]));
    assert_refused(model.score_batch(&batch(&ambiguous)), &["`income`", "`1.250`", "its type"]);
    assert!(model.score_batch(&batch(&students.rows(0..0))).unwrap().is_empty());
    assert_refused(model.explain(&Profile::new(), 999), &["`999`"]);

    project.put("pairs", project.input("preferences"));
    let run = project.run(&["features.table=pairs.parquet"]);
    let paired = Model::load(&run.folder).unwrap();
    assert_refused(paired.evaluate(&data, &settings(&[])), &["`features.table`"]);
    let pairs = settings(&[]).table("features.table", data.preferences().to_vec());
    assert_same_metrics(&paired.evaluate(&data, &pairs).unwrap(), &run);

    project.edit("students", |table| table.rows((0..9).chain(8..2000)));
    assert_refused(
        fit(&dataset(&project), &settings(&[])),
        &["students: column `student_id`", "row 10"],
    );
}

#[test]
fn a_stored_model_of_format_1_is_saved_with_all_its_content_and_never_overwritten() {
    let (project, run) = (Project::empty(), in_repository("tests/fixtures/run-v1"));
    let model = Model::load(&run).unwrap();
    model.save(project.path("saved")).unwrap();
    let [saved, stored] =
        [project.path("saved"), run].map(|x| std::fs::read(x.join("model/model.json")).unwrap());
    let [mut saved, stored]: [serde_json::Value; 2] =
        [saved, stored].map(|bytes| serde_json::from_slice(&bytes).unwrap());
    assert!(saved.as_object_mut().unwrap().remove("rules").is_some());
    assert_eq!(std::mem::replace(&mut saved["format_version"], 1.into()), 3);
    assert_eq!(saved, stored);
    assert_refused(model.save(project.path("saved")), &["would be lost"]);
    project.write("request", "{}\n");
    let request = std::fs::File::open(project.path("request")).unwrap();
    let answer = matchrank().arg("recommend").arg(project.path("saved")).stdin(request).output();
    assert!(stdout(&answer.unwrap()).contains("college_id"));
}

/// A monitor that cancels the work when a line of the log starts with `words`, and the stages begun.
fn cancelling_at(words: &'static str) -> (Monitor, Arc<Mutex<Vec<Stage>>>) {
    let (monitor, begun) = (Monitor::new(), Arc::new(Mutex::new(Vec::new())));
    let (handle, seen) = (monitor.clone(), begun.clone());
    let listener = move |event: Event| match event {
        Event::Started(stage) => seen.lock().unwrap().push(stage),
        Event::Note(note) if note.starts_with(words) => handle.cancel(),
        _ => {}
    };
    (monitor.on_event(listener), begun)
}

#[test]
fn cancelling_stops_a_fit_and_a_pipeline_in_the_middle_of_training() {
    let project = Project::sample();
    let (monitor, begun) = cancelling_at("epoch 2");
    let endless = settings(&["split.validation=0"]).epochs(u32::MAX).monitor(monitor);
    assert_eq!(fit(&dataset(&project), &endless).err().unwrap().kind(), ErrorKind::Cancelled);
    assert_eq!(*begun.lock().unwrap(), [Stage::Ingest, Stage::Train]);

    let pipeline = Pipeline::new(project.path("pipeline.toml")).monitor(cancelling_at("epoch 2").0);
    assert_eq!(pipeline.run().unwrap_err().kind(), ErrorKind::Cancelled);
    assert_eq!(project.latest(), None);
    assert!(project.run(&[]).log.contains("resuming after epoch 2"));
}

#[test]
fn a_monitor_hears_the_warnings_of_a_table_that_is_scored() {
    let project = Project::sample();
    let model = fit(&dataset(&project), &settings(&["train.epochs=1"])).unwrap().model;
    let odd = |row: usize, cell: &str| if row < 3 { "astrology" } else { cell }.to_owned();
    let students = batch(&project.input("students").respell("interest", odd));
    let (sender, warnings) = std::sync::mpsc::channel();
    let monitor = Monitor::new().on_event(move |event| {
        if let Event::Warning(warning) = event {
            sender.send(warning.to_owned()).unwrap();
        }
    });
    let best = model.recommend_table(&[students], 2, &Settings::new().monitor(monitor)).unwrap();
    assert_eq!(best.num_rows(), 4000);
    assert!(warnings.try_iter().any(|warning| warning.contains("`interest`: 3 of")));
}

#[test]
fn an_error_gives_its_cause_and_the_released_types_keep_their_traits() {
    fn is_plain<T: Send + Sync + Clone + UnwindSafe + RefUnwindSafe>() {}
    fn is_shared<T: Send + Sync>() {}
    is_plain::<(Error, Pipeline, Profile)>();
    is_shared::<Model>();
    let project = Project::empty();
    project.write("file", "");
    let model = Model::load(in_repository("tests/fixtures/run-v1")).unwrap();
    let error = model.save(project.path("file/saved")).unwrap_err();
    let cause = error.source().unwrap().downcast_ref::<std::io::Error>().unwrap();
    assert_eq!(
        (error.kind(), cause.kind()),
        (ErrorKind::Machine, std::io::ErrorKind::NotADirectory)
    );
    let error = Pipeline::new(project.path("absent.toml")).run().unwrap_err();
    assert!(error.source().unwrap().is::<std::io::Error>());
}
