//! Every key of the schema, changed in turn, runs again the stages that depend on it and no other.

use std::collections::BTreeSet;
use std::fs;

use serde_json::Value;

use crate::project::{Project, Run, TABLES, matchrank, stdout};
use crate::table::{Table, floats, ints, texts};

const ALL: &str = "ingest pairs train factorize score evaluate demand assign simulate report";
const FROM_PAIRS: &str = "pairs train factorize score evaluate demand assign simulate report";
const FROM_TRAIN: &str = "train factorize score evaluate demand assign simulate report";
const FROM_FACTORIZE: &str = "factorize score evaluate demand assign simulate report";
const LOCATIONS: [&str; 2] = ["students.location=['lat','lon']", "colleges.location=['lat','lon']"];

/// A change, whose first setting is the one under test, and the stages that must run again. A
/// stage whose inputs come out the same, as after a column's twin is named, is not among them.
const CASES: &[(&[&str], &str)] = &[
    (&["output=elsewhere"], ALL),
    (&["seed=1"], FROM_PAIRS),
    (&["keep=3"], ""),
    // The model of lists knows its last period by name.
    (&["period=year"], "ingest demand assign simulate report"),
    (&["model=other/latest"], "ingest factorize score evaluate demand assign simulate report"),
    (&["input.decimal=,"], "ingest factorize score evaluate demand assign simulate report"),
    (&["input.date_order=dmy"], "ingest factorize score evaluate demand assign simulate report"),
    (&["students.path=copy/students.parquet"], ""),
    (&["students.id=student_twin"], "ingest"),
    (&["students.numeric=['gpa']"], "ingest"),
    (&["colleges.numeric=['tuition']"], "ingest"),
    (&["students.sets=['interest']"], ALL),
    (&["students.text=['interest']"], ALL),
    (&["colleges.sets=['field']"], ALL),
    (&["colleges.text=['field']"], ALL),
    (&["features.overlap=[['interest','field']]"], ALL),
    (&["preferences.options=college *", "preferences.path=grid.parquet"], "ingest"),
    (&["preferences.by=label", "preferences.college=name"], "ingest"),
    (&["preferences.ranked=false"], ALL),
    (&["preferences.not_chosen=[2]"], ALL),
    (
        &["preferences.least=2", "preferences.high_first=true"],
        "ingest pairs train factorize chance score evaluate demand assign simulate report",
    ),
    (&["preferences.repeats=last"], "ingest"),
    (&["eligibility.different=[['region','region']]"], ALL),
    (&["eligibility.open=rank", "eligibility.table=pairs.parquet"], ALL),
    (&["students.columns=['gpa']"], ALL),
    (&["students.ignore=['student_twin','year','lat','lon','side','home','gpa']"], ALL),
    (&["students.categorical=['first_generation']"], ALL),
    (&LOCATIONS, ALL),
    (&["colleges.path=copy/colleges.parquet"], ""),
    // The features of the colleges' ids are named after the column.
    (&["colleges.id=college_twin"], ALL),
    (&["colleges.columns=['field']"], ALL),
    (&["colleges.ignore=['college_twin','year','lat','lon','title','seats','field']"], ALL),
    (&["colleges.categorical=['public']"], ALL),
    (&[LOCATIONS[1], LOCATIONS[0]], ALL),
    (&["colleges.label=title"], "ingest assign simulate report"),
    (&["colleges.capacity=seats"], "ingest factorize score evaluate demand assign simulate report"),
    (&["preferences.path=copy/preferences.parquet"], ""),
    (&["preferences.student=student_twin"], "ingest"),
    (&["preferences.college=college_twin"], "ingest"),
    (&["preferences.rank=rank_twin"], "ingest"),
    (&["preferences.high_first=true"], ALL),
    (&["preferences.choices=choice_*", "preferences.path=wide.parquet"], "ingest"),
    (&["preferences.unknown_ids=drop"], "ingest"),
    (&["split.column=side"], ALL),
    (&["split.validation=0.2"], ALL),
    (&["split.test=0.2"], ALL),
    (
        &[
            "split.by_period=true",
            "period=year",
            "students.path=years/students.parquet",
            "colleges.path=years/colleges.parquet",
            "preferences.path=years/preferences.parquet",
        ],
        ALL,
    ),
    (&["features.raw=true", "students.columns=['gpa']"], ALL),
    (&["features.same=[['region','region']]"], ALL),
    (&["features.table=pairs.parquet"], ALL),
    (&["eligibility.same=[['region','region']]"], ALL),
    (&["eligibility.table=pairs.parquet"], ALL),
    (&["pairs.levels=2"], FROM_PAIRS),
    (&["pairs.unlisted=3"], FROM_PAIRS),
    (&["train.mode=reference"], FROM_TRAIN),
    (&["train.loss=lambdarank"], FROM_TRAIN),
    (&["train.epochs=1"], FROM_TRAIN),
    (&["train.learning_rate=0.01"], FROM_TRAIN),
    (&["train.l2=30"], FROM_TRAIN),
    (&["train.sampled_colleges=16"], FROM_TRAIN),
    (&["train.id_dimensions=2"], FROM_TRAIN),
    // With no published model the weights come out the same, and only the history is new.
    (&["train.warm_start=true"], "train report"),
    (&["train.refit=true"], "refit score demand assign simulate report"),
    (&["factorize.dimensions=2"], FROM_FACTORIZE),
    (&["score.top_k=3"], "score simulate"),
    (&["score.matrix=false"], "score"),
    (&["score.completions=true"], "score evaluate report"),
    (&["score.similarity=cosine"], FROM_FACTORIZE),
    (&["evaluate.cutoffs=[3]"], "evaluate report"),
    // The epoch and the width are chosen by these gains.
    (&["evaluate.levels=1"], FROM_TRAIN),
    (&["evaluate.convention=boosters"], "evaluate report"),
    (&["evaluate.slices=['region']"], "ingest evaluate simulate report"),
    (&["evaluate.folds=2"], "evaluate report"),
    (&["gate.max_drop=0.5"], ""),
    (&["gate.max_row_drop=0.5"], ""),
    (&["demand.prospects=3"], "demand"),
    (&["assign.priorities=priorities.parquet"], "ingest assign simulate report"),
    // The simulation takes its lists by the same rule.
    (&["assign.blank=unplaced"], "assign simulate report"),
    (
        &["assign.unranked=unacceptable", "assign.priorities=priorities.parquet"],
        "ingest assign simulate report",
    ),
    (&["assign.seed=1"], "assign report"),
    (&["assign.priority_by=['gpa']"], "ingest assign simulate report"),
    (&["assign.lottery=college"], "assign simulate report"),
    (&["assign.family=student_twin"], "ingest assign simulate report"),
    (&["assign.guarantee=home"], "ingest assign simulate report"),
    (&["assign.mechanism=immediate-acceptance"], "assign simulate report"),
    (&["assign.swaps=true"], "assign simulate report"),
    (&["assign.fallback=nearest", LOCATIONS[0], LOCATIONS[1]], ALL),
    (
        &["assign.reserve=[{students='first_generation', share=0.5}]"],
        "ingest assign simulate report",
    ),
    (
        &["colleges.minimum_cutoff=lat", "assign.priority_by=['gpa']"],
        "ingest assign simulate report",
    ),
    (&["colleges.cutoff=lat", "period=year"], "ingest demand assign simulate report"),
    (&["report.nouns=['child', 'school']"], "report"),
    (&["mutual.other=other/latest/recommendations"], "mutual report"),
    (&["mutual.max_iterations=99", "mutual.other=other/latest/recommendations"], "mutual report"),
    (&["simulate.draws=3"], "simulate report"),
    (&["simulate.seed=1"], "simulate report"),
    (&["simulate.lists=predicted"], "simulate report"),
    (
        &["simulate.scenario=[{name='a', close=[101], students='copy/students.parquet'}]"],
        "simulate report",
    ),
];

const ALL_OF_LOG: &str = "ingest pairs train factorize refit chance score evaluate report";

/// The same for the keys of a log, which are changed in `log_project`.
const LOG_CASES: &[(&[&str], &str)] = &[
    (&["preferences.time=time_twin"], "ingest"),
    (&["preferences.time=hour_later"], ALL_OF_LOG),
    (&["preferences.kind=kind_twin"], "ingest"),
    (&["preferences.levels={view=3, apply=1, dismiss=0}"], ALL_OF_LOG),
    (&["preferences.as_of=900"], ALL_OF_LOG),
    (&["colleges.opens=posted"], ALL_OF_LOG),
    (&["colleges.closes=expires"], ALL_OF_LOG),
    (&["split.horizon=50"], ALL_OF_LOG),
    (&["score.seen=keep"], ALL_OF_LOG),
];

/// The keys that say what to read of a file. `tests/python/test_workbooks.py`, `test_delta.py` and
/// `csv.rs` change each on files of their formats, and find the other rows read.
const OF_FILES: [&str; 3] = ["sheet", "version", "header"];

/// The sample with every stage on, and with unused columns and tables for the settings to name.
fn project() -> Project {
    let project = Project::sample();
    project.edit("preferences", |table| table.filter("student_id", |id| !id.ends_with('7')));
    project.put("wide", crate::forms::wide(&project));
    project.put(
        "grid",
        crate::surveys::grid(&project, |id, _| format!("college {id}"), |x| x.to_string()),
    );
    let names = crate::surveys::labels(&project);
    project.edit("preferences", |table| {
        let column = texts(table.texts("college_id").iter().map(|id| &names[id]));
        table.with("name", column)
    });
    for name in TABLES {
        let mut table = project.input(name);
        let rows = || 0..project.input(name).len() as i64;
        for column in ["student_id", "college_id", "rank"] {
            if table.names().contains(&column) {
                let twin = table.column(column).clone();
                table = table.with(&format!("{}_twin", column.trim_end_matches("_id")), twin);
            }
        }
        let table = table
            .with("lat", floats(rows().map(|row| (row % 7) as f64)))
            .with("lon", floats(rows().map(|row| (row % 5) as f64)))
            .with("year", ints(rows().map(|_| 2025)));
        let table = match name {
            "students" => {
                let homes = texts(rows().map(|row| if row == 0 { "101" } else { "" }));
                table
                    .with("side", texts(rows().map(|x| ["train", "validation"][x as usize % 2])))
                    .with("home", homes)
            }
            "colleges" => table
                .with("title", texts(rows().map(|x| format!("No. {x}"))))
                .with("seats", ints(rows())),
            _ => table,
        };
        let both = table.rows((0..table.len()).chain(0..table.len()));
        let years = ints([2024, 2025].into_iter().flat_map(|year| rows().map(move |_| year)));
        project.put(&format!("years/{name}"), both.with("year", years));
        project.put(&format!("copy/{name}"), table.clone());
        project.put(name, table);
    }
    let choices = project.input("preferences");
    let choices = choices.rows((0..choices.len()).step_by(2));
    let pairs = ["student_id", "college_id", "rank"].map(|x| (x, choices.column(x).clone()));
    project.put("pairs", Table::new(pairs));
    let all = || (1..=2000).flat_map(|student| (101..=160).map(move |college| (student, college)));
    let ids = [("student_id", ints(all().map(|x| x.0))), ("college_id", ints(all().map(|x| x.1)))];
    project
        .put("priorities", Table::new(ids).with("score", ints(all().map(|x| x.0 * x.1 % 97 + 1))));
    project.configure(
        "students.ignore = ['student_id', 'student_twin', 'year', 'lat', 'lon', 'side', 'home']
        colleges.ignore = ['college_id', 'college_twin', 'year', 'lat', 'lon', 'name', 'title', 'capacity', 'seats']
        train.epochs = 3\n[demand]\n[assign]\nblank = 'drawn'\n[simulate]\ndraws = 2",
    );
    project.run(&["output=other", "seed=9"]);
    project
}

/// A log of 1,000 hours, in which 200 students meet 30 colleges, with unused columns to name.
fn log_project() -> Project {
    let (project, events) = (Project::empty(), || 0..1000);
    let kinds = texts(events().map(|x| ["view", "view", "apply", "dismiss"][x as usize % 7 % 4]));
    let log = [
        ("student_id", ints(events().map(|x| x * 37 % 200))),
        ("college_id", ints(events().map(|x| (x * x + x / 7) % 30))),
        ("time", ints(events())),
        ("time_twin", ints(events())),
        ("hour_later", ints(events().map(|x| x + 1))),
        ("kind", kinds.clone()),
        ("kind_twin", kinds),
    ];
    project.put("preferences", Table::new(log));
    project.put("students", Table::new([("student_id", ints(0..200))]));
    let colleges = [
        ("college_id", ints(0..30)),
        ("posted", ints((0..30).map(|x| 20 * x))),
        ("expires", ints((0..30).map(|x| 700 + 20 * x))),
    ];
    project.put("colleges", Table::new(colleges));
    project.configure(
        "preferences.time = 'time'
        preferences.kind = 'kind'
        preferences.levels = { view = 1, apply = 3, dismiss = 0 }
        colleges.ignore = ['posted', 'expires']
        split.horizon = 100
        train.epochs = 3",
    );
    project
}

/// Each stage's folder in the cache.
fn folders(run: &Run) -> Vec<String> {
    serde_json::from_value(run.manifest["cache"].clone()).unwrap()
}

/// The digests of each stage's files, but for the history, which holds times.
fn digests(project: &Project, run: &Run) -> Vec<Value> {
    let digests = folders(run).into_iter().map(|name| {
        let receipt = fs::read(project.path(&format!("out/cache/{name}/stage.json"))).unwrap();
        let mut files = serde_json::from_slice::<Value>(&receipt).unwrap()["files"]["files"].take();
        files.as_object_mut().unwrap().remove("history.parquet");
        files
    });
    digests.collect()
}

#[test]
fn there_is_a_case_for_every_key_of_the_schema() {
    let schema = stdout(&matchrank().arg("schema").output().unwrap());
    let schema: Value = serde_json::from_str(&schema).unwrap();
    let mut keys = BTreeSet::new();
    for (name, section) in schema["properties"].as_object().unwrap() {
        match section["properties"].as_object() {
            Some(inner) => keys.extend(inner.keys().map(|key| format!("{name}.{key}"))),
            None => keys.extend([name.clone()]),
        }
    }
    let tested =
        CASES.iter().chain(LOG_CASES).map(|case| case.0[0].split_once('=').unwrap().0.to_owned());
    let of_files =
        TABLES.into_iter().flat_map(|table| OF_FILES.map(|key| format!("{table}.{key}")));
    assert_eq!(BTreeSet::from_iter(tested.chain(of_files)), keys);
}

#[test]
fn each_setting_runs_exactly_the_right_stages_again() {
    assert_cases(&project(), ALL, CASES);
}

#[test]
fn each_setting_of_a_log_runs_exactly_the_right_stages_again() {
    assert_cases(&log_project(), ALL_OF_LOG, LOG_CASES);
}

/// `all` names the stages of the project's first run.
fn assert_cases(project: &Project, all: &str, cases: &[(&[&str], &str)]) {
    let mut wrong = Vec::new();
    // Nothing is published, so that no case sees drift from the one before.
    let run = |flags: &[&[&str]]| project.run(&[&["--until=report"], &flags.concat()[..]].concat());
    let base = run(&[]);
    assert_eq!(base.worked().join(" "), all);
    fs::rename(project.path("out/cache"), project.path("base")).unwrap();
    for &(change, expected) in cases {
        for file in walkdir::WalkDir::new(project.path("base")).into_iter().flatten() {
            let name = file.path().strip_prefix(project.path("base")).unwrap().to_str().unwrap();
            if file.file_type().is_file() {
                project.write(&format!("out/cache/{name}"), fs::read(file.path()).unwrap());
            }
        }
        let changed = run(&[change]);
        if changed.worked().join(" ") != expected {
            wrong.push((change, changed.worked().join(" ")));
        } else if expected != all {
            // The stages that were skipped would have written the same files.
            let cached = digests(project, &changed);
            assert_eq!(cached, digests(project, &run(&[change, &["--force"]])), "{change:?}");
        }
        fs::remove_dir_all(project.path("out/cache")).unwrap();
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
