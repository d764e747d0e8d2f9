//! Sets, free text, and what a student's share with a college's.

use std::fs;
use std::sync::Arc;

use arrow::array::{ArrayRef, ListBuilder, RecordBatch, StringBuilder};
use matchrank::{Dataset, Mode, Model, Profile, Settings, fit};
use rand::RngExt;
use serde_json::json;

use crate::project::{Project, Run, TABLES, draws, in_repository, stdout};
use crate::table::{Table, assert_close, ints, texts};

const SETS: [&str; 2] = ["students.sets=['skills']", "colleges.sets=['needs']"];
const TEXT: [&str; 2] = ["students.text=['skills']", "colleges.text=['needs']"];
const OVERLAP: &str = "features.overlap=[['skills','needs']]";
const IGNORED: [&str; 2] = ["students.ignore=['skills']", "colleges.ignore=['needs']"];

/// 1,500 students and 60 colleges, each with four draws from so many `skills`. A list holds the
/// three colleges that share the most.
fn market(skills: usize) -> Project {
    let (project, draws) = (Project::empty(), &mut draws(0));
    let [ours, theirs] = [1500, 60].map(|count| {
        let member = |_| [(); 4].map(|()| format!("s{}", draws.random_range(0..skills)));
        Vec::from_iter((0..count).map(member))
    });
    let mut choices = Vec::new();
    for (student, own) in (0..).zip(&ours) {
        let mut colleges = Vec::from_iter(0..60);
        colleges.sort_by_cached_key(|&college| {
            let shared = own.iter().filter(|skill| theirs[college as usize].contains(skill));
            (-(shared.count() as i64), draws.random::<u32>())
        });
        choices.extend((0..3).map(|place| [student, colleges[place], place as i64 + 1]));
    }
    let cells = |side: &[[String; 4]]| texts(side.iter().map(|skills| skills.join("; ")));
    project.put("students", Table::new([("student_id", ints(0..1500)), ("skills", cells(&ours))]));
    project.put("colleges", Table::new([("college_id", ints(0..60)), ("needs", cells(&theirs))]));
    let columns = [("student_id", 0), ("college_id", 1), ("rank", 2)];
    project.put(
        "preferences",
        Table::new(columns.map(|(name, at)| (name, ints(choices.iter().map(|x| x[at]))))),
    );
    project
}

fn ndcg(run: &Run) -> f64 {
    run.metric("matchrank", "test", "ndcg", 10)
}

fn with_overlap(keys: [&'static str; 2]) -> [&'static str; 3] {
    [keys[0], keys[1], OVERLAP]
}

fn as_lists(cells: &[String]) -> ArrayRef {
    let mut lists = ListBuilder::new(StringBuilder::new());
    cells.iter().for_each(|cell| lists.append_value(cell.split("; ").map(Some)));
    Arc::new(lists.finish())
}

#[test]
fn sets_and_words_are_features_only_when_asked_for() {
    let project = market(30);
    let unasked = project.run(&[]);
    assert!(unasked.log.contains("put it in `sets` or `text`"), "{}", unasked.log);
    assert_eq!(unasked.manifest["cohort"]["student_features"], 1);
    for keys in [SETS, TEXT] {
        let run = project.run(&keys);
        assert_eq!(run.manifest["cohort"]["student_features"], 31);
        assert!(ndcg(&run) > 0.6 && ndcg(&unasked) < 0.25, "{} {}", ndcg(&run), ndcg(&unasked));
    }
}

#[test]
fn an_overlap_finds_what_is_too_rare_to_learn_term_by_term() {
    // A skill is rare where there are many skills, or few training students. Among 1,000 skills
    // most lists are partly drawn by chance, so no model can do as well.
    for (skills, split, floor, gain) in
        [(300, "split.test=0.7", 0.65, 0.1), (1000, "split.test=0.1", 0.4, 0.05)]
    {
        let project = market(skills);
        let quality = |keys: &[&str]| ndcg(&project.run(&[keys, &[split]].concat()));
        let without = quality(&SETS);
        for keys in [SETS, TEXT, IGNORED] {
            let with = quality(&with_overlap(keys));
            assert!(with > floor && with > without + gain, "{skills} {keys:?}: {with} {without}");
        }
    }
}

#[test]
fn every_spelling_of_a_set_gives_the_same_scores() {
    let (project, keys) = (market(30), with_overlap(SETS));
    let (students, expected) = (project.input("students"), project.run(&keys).flat_scores());
    let spellings: [fn(&str) -> String; 5] = [
        |cell| cell.replace("; ", ", ").to_uppercase(),
        |cell| format!(" {}| |{cell};", cell.replace("; ", "|")),
        |cell| format!("['{}']", cell.replace("; ", "', '")),
        |cell| format!("{{{}}}", cell.replace("; ", ",")),
        |cell| Vec::from_iter(cell.rsplit("; ")).join("\n"),
    ];
    for spell in spellings {
        project.put("students", students.clone().respell("skills", |_, cell| spell(cell)));
        assert_eq!(project.run(&keys).flat_scores(), expected, "{}", spell("a; b"));
    }
    project.put("students", students.clone().with("skills", as_lists(&students.texts("skills"))));
    assert_eq!(project.run(&keys[1..]).flat_scores(), expected, "a list is a set unasked");
}

#[test]
fn text_with_no_spaces_is_cut_into_words_which_explain_names() {
    let (project, words) =
        (market(12), "音乐 旅行 电影 医院 学校 银行 农业 法律 历史 数学 经济 体育");
    for (table, column) in [("students", "skills"), ("colleges", "needs")] {
        let word = |skill: &str| words.split(' ').nth(skill[1..].parse().unwrap()).unwrap();
        project.edit(table, |table| {
            table.respell(column, |_, cell| cell.split("; ").map(word).collect())
        });
    }
    let run = project.run(&with_overlap(TEXT));
    let (cell, best) =
        (&project.input("students").texts("skills")[0], run.table("recommendations"));
    let college = &best.only("student_id", "0").texts("college_id")[0];
    let parts = stdout(&run.explain("0", college));
    let needs = &project.input("colleges").only("college_id", college).texts("needs")[0];
    let shared =
        parts.lines().find_map(|line| line.split_once("skills shared with needs (count): "));
    for word in words.split(' ') {
        assert_eq!(parts.contains(&format!("skills has {word}")), cell.contains(word));
        assert_eq!(shared.unwrap().1.contains(word), cell.contains(word) && needs.contains(word));
    }
    let score = parts.lines().last().unwrap().split('\t').next().unwrap().parse().unwrap();
    assert_close(&[score], &best.only("student_id", "0").floats("score")[..1], 1e-4);
}

#[test]
fn recommend_and_the_library_give_the_published_scores() {
    let project = market(30);
    project.edit("students", |table| {
        table.respell("skills", |row, x| x.repeat(usize::from(row % 9 > 0)))
    });
    let students = project.input("students");
    for keys in [SETS, TEXT, IGNORED].map(with_overlap) {
        let (run, cells) = (project.run(&keys), students.texts("skills"));
        for (student, skills) in [
            (0, json!(null)),
            (1, json!(cells[1])),
            (2, json!(Vec::from_iter(cells[2].split("; ")))),
        ] {
            let answer =
                &run.recommend(&[json!({"profile": {"skills": skills}}).to_string()], 1)[0];
            let best = run.scores()[&student.to_string()].iter().copied().fold(f64::MIN, f64::max);
            assert_close(&[answer["recommendations"][0]["score"].as_f64().unwrap()], &[best], 1e-4);
        }
        let batches = TABLES.map(|x| [RecordBatch::try_from_iter(project.input(x).0).unwrap()]);
        let [a, b, c] = batches.clone();
        let keys = keys.iter().map(|key| key.split_once('=').unwrap());
        let settings =
            keys.fold(Settings::new().mode(Mode::Deterministic), |all, x| all.set(x.0, x.1));
        let model = fit(&Dataset::new(a, b, c), &settings).unwrap().model;
        let scores = model.score_batch(&batches[0][0]).unwrap();
        assert_close(
            &Vec::from_iter(scores[5].iter().map(|&x| f64::from(x))),
            &run.scores()["5"],
            1e-4,
        );
    }
}

#[test]
fn a_warm_start_and_the_gate_follow_terms_by_name_and_drift_sees_new_ones() {
    let (project, keys) = (market(30), with_overlap(SETS));
    project.configure("train.warm_start = true\n[gate]");
    let cold = project.run(&keys);
    // A term that sorts first moves every other feature.
    project.edit("students", |table| {
        table.respell("skills", |row, x| format!("{x}; a{}; b{}", row % 2, row % 3))
    });
    let warm = project.run(&keys);
    let start = warm.table("history.parquet").floats("validation_ndcg")[0];
    let published = warm.manifest["gate"]["published_ndcg"].as_f64().unwrap();
    assert_close(&[start, published], &[cold.validation_ndcg(); 2], 0.03);
    let drift = &warm.manifest["drift"]["columns"]["students.skills"];
    assert_eq!(drift["new_categories"], json!(["a0", "a1", "b0", "b1", "b2"]));
    assert!(warm.log.contains("of `students.skills` have shifted"), "{}", warm.log);
}

#[test]
fn a_stored_model_counts_a_shared_term_that_it_never_saw() {
    let (project, keys) = (market(30), with_overlap(SETS));
    let trained = project.run(&keys);
    let model = format!("model={}", trained.folder.display());
    let stored = [&model, OVERLAP];
    assert_close(&project.run(&stored).flat_scores(), &trained.flat_scores(), 1e-5);
    for (table, column) in [("students", "skills"), ("colleges", "needs")] {
        project.edit(table, |x| {
            x.respell(column, |row, x| if row == 7 { "new; newer" } else { x }.into())
        });
    }
    let run = project.run(&stored);
    assert_eq!(run.table("recommendations").only("student_id", "7").texts("college_id")[0], "7");
    project.refuses(&stored[..1], &["`features.overlap` is not as it was"]);
}

#[test]
fn a_mistaken_key_is_named() {
    let project = market(30);
    project.refuses(&["students.sets=['skils']"], &["`students.sets`", "`skills`"]);
    project.refuses(&["features.overlap=[['needs','skills']]"], &["`features.overlap`"]);
    project.refuses(&[SETS[0], TEXT[0]], &["two of"]);
    project.refuses(&["features.raw=true", OVERLAP], &["`features.overlap`"]);
    project.edit("colleges", |table| table.respell("needs", |_, cell| cell.replace('s', "t")));
    assert!(project.run(&with_overlap(SETS)).log.contains("share nothing"));
    let prose = |_, cell: &str| {
        let letter = |c: char| c.to_digit(10).map_or(c, |digit| char::from(b'a' + digit as u8));
        format!("We want {}", String::from_iter(cell.chars().map(letter)).replace(';', " and"))
    };
    project.edit("colleges", |table| table.respell("needs", prose));
    assert!(project.run(&[OVERLAP]).log.contains("put the free text in `text`"));
}

#[test]
fn the_words_of_a_label_can_be_features() {
    let run = market(30).run(&["colleges.label=needs", TEXT[1]]);
    assert_eq!(run.manifest["cohort"]["college_features"], 30 + 60);
}

#[test]
fn init_proposes_the_sets_the_text_and_the_overlaps_of_the_jobs_example() {
    let project = Project::empty();
    for (table, file) in TABLES.into_iter().zip(["seekers", "vacancies", "applications"]) {
        let content = fs::read(in_repository(&format!("pipelines/jobs/{file}.csv"))).unwrap();
        project.write(&format!("{table}.csv"), content);
    }
    let proposed = crate::init::init(&project, "csv");
    let example = fs::read_to_string(in_repository("pipelines/jobs/pipeline.toml")).unwrap();
    let example: toml::Table = example.parse().unwrap();
    for key in [
        "students.sets",
        "students.text",
        "colleges.sets",
        "colleges.text",
        "colleges.label",
        "features.overlap",
    ] {
        let (section, key) = key.split_once('.').unwrap();
        assert_eq!(proposed[section][key], example[section][key], "{section}.{key}");
    }
}

#[test]
fn a_stored_model_of_format_2_reads_sets_and_words_as_it_did() {
    // `scores.json` holds what was published for this seeker.
    let folder = in_repository("tests/fixtures/model-v2-terms");
    let published = fs::read(folder.join("scores.json")).unwrap();
    let published: Vec<(String, f32)> = serde_json::from_slice(&published).unwrap();
    let profile = Profile::new()
        .with("skills", "Law, civil; C++")
        .with("about", "I like 音乐和旅行, and C#.");
    let best = Model::load(folder).unwrap().recommend(&profile, 40).unwrap();
    assert_eq!((best.len(), published.len()), (12, 12));
    for (ours, (id, score)) in best.iter().zip(published) {
        assert!(ours.college_id == id && (ours.score - score).abs() < 1e-4);
    }
}
