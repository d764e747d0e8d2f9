//! Small inputs from outside the repository, each of a kind that was once misread.

use std::fs;
use std::path::Path;

use crate::project::{Project, Run, outside};
use crate::table::assert_close;

/// Those that hold the clean cohort.
const AS_CLEAN: &str = "csv-hash-row csv-last-id-sum csv-no-header csv-quoted-newline csv-r-row-names \
    date-zone-name init-wrong-id list-spaces parquet-byte-stream-split parquet-extension-uuid rank-blank \
    rank-zero-unranked score-dislikes survey-grid-ordinals survey-question-mark survey-rank-per-option \
    survey-resubmission survey-three-headers zero-padded-number";

fn copy_of(folder: &Path) -> Project {
    let project = Project::empty();
    for file in fs::read_dir(folder).unwrap().flatten() {
        project.write(file.file_name().to_str().unwrap(), fs::read(file.path()).unwrap());
    }
    project
}

fn run(case: &str) -> Run {
    copy_of(&outside("MATCHRANK_CASES", "cases").join(case)).run(&["train.mode=deterministic"])
}

#[test]
#[cfg_attr(not(all(has_cases, has_forms)), ignore = "needs the cases")]
fn each_case_gives_the_scores_of_its_clean_twin() {
    let clean = copy_of(&outside("MATCHRANK_FORMS", "forms").join("clean"));
    let scores = || clean.run(&["train.mode=deterministic"]).flat_scores();
    let strict = scores();
    for case in AS_CLEAN.split_whitespace() {
        println!("{case}");
        assert_close(&run(case).flat_scores(), &strict, 1e-4);
    }
    clean.edit("preferences", |table| table.respell("rank", |_, rank| rank.replace('3', "2")));
    assert_close(&run("list-ties").flat_scores(), &scores(), 1e-4);
    clean.edit("preferences", |table| table.respell("rank", |_, _| "1".to_owned()));
    assert_close(&run("no-rank-column").flat_scores(), &scores(), 1e-4);
}

#[test]
#[cfg_attr(not(has_cases), ignore = "needs the cases")]
fn the_other_cases_give_what_is_expected() {
    assert_eq!(run("choice-flag-inverted").manifest["cohort"]["choices"], 300);

    let tags = run("tags-in-cell").table("model/college_map.parquet").texts("feature");
    assert!(tags.contains(&"tags has music".to_owned()));
    let long = run("long-lists-lose-to-popularity");
    let [ours, popularity] =
        ["matchrank", "popularity"].map(|x| long.metric(x, "test", "ndcg", 10));
    assert!(ours > popularity - 0.01, "{ours} {popularity}");

    let cosine = run("cosine-width-one");
    let scores = cosine.scores();
    assert!(cosine.manifest["factors"]["dimensions"].as_u64() > Some(1));
    assert!(scores["1"].windows(2).all(|pair| pair[0] != pair[1]));

    let folder = outside("MATCHRANK_CASES", "cases");
    let open = fs::read_to_string(folder.join("eligibility-flag-ignored/open.csv")).unwrap();
    let best = run("eligibility-flag-ignored").table("recommendations");
    for (student, college) in best.texts("student_id").iter().zip(best.texts("college_id")) {
        assert!(open.contains(&format!("\n{student},{college},1")));
    }

    let profile = fs::read_to_string(folder.join("recommend-na-category/profile.jsonl")).unwrap();
    let published = run("recommend-na-category");
    let answer = &published.recommend(&[profile.trim()], 1)[0]["recommendations"][0];
    let best = published.scores()["20"].iter().copied().fold(f64::MIN, f64::max);
    assert_close(&[answer["score"].as_f64().unwrap()], &[best], 1e-5);
}
