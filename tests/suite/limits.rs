//! What is past a stated limit is refused before the work starts, by the setting to change.

use crate::project::Project;
use crate::table::texts;

fn refuses_before(project: &Project, stage: &str, flags: &[&str], words: &[&str]) {
    let log = crate::project::stderr(&project.exits(2, flags, words));
    assert!(!log.contains(&format!("{stage}: done")), "{log}");
}

#[test]
fn too_many_columns() {
    let project = Project::sample();
    let header: Vec<_> = (0..10_001).map(|at| format!("c{at}")).collect();
    project.write("wide.csv", format!("student_id,{}\n1\n", header.join(",")));
    refuses_before(&project, "ingest", &["students.path=wide.csv"], &["10000 columns"]);
}

#[test]
fn too_long_a_list() {
    let choices: Vec<_> = (0..50_001).map(|college| (0, college, college)).collect();
    let words = ["limit of 50000", "preferences.student"];
    refuses_before(&Project::bare(1, 50_002, &choices), "ingest", &[], &words);
}

#[test]
fn too_many_pairs() {
    let choices: Vec<_> = (0..60_000).map(|student| (student, 0, 1)).collect();
    let project = Project::bare(60_000, 100_000, &choices);
    let flags = ["pairs.unlisted=all", "score.matrix=false"];
    refuses_before(&project, "pairs", &flags, &["5999940000 rows", "pairs.unlisted"]);
}

#[test]
fn too_many_categories_are_pooled_and_too_large_a_w_is_refused() {
    let choices: Vec<_> = (0..60_000).map(|student| (student, 0, 1)).collect();
    let project = Project::bare(60_000, 100_001, &choices);
    let schools = texts((0..60_000).map(|student| format!("school {}", student % 2500)));
    project.edit("students", |table| table.with("school", schools));
    let words = ["2002 × 100001 weights", "students.ignore", "train.id_dimensions"];
    refuses_before(&project, "train", &["train.id_dimensions=2002"], &words);
    project.edit("colleges", |table| {
        (0..51).fold(table, |table, column| {
            let values = texts((0..100_001).map(|college| format!("v{}", college % 2000)));
            table.with(&format!("c{column}"), values)
        })
    });
    refuses_before(&project, "ingest", &[], &["2002 × 102000 weights", "students.ignore"]);
    project.edit("colleges", |table| table.rows(0..2));
    assert!(project.run(&["--until=ingest"]).log.contains("limit of 2000 categories"));
}

#[test]
fn a_matrix_larger_than_the_free_disk() {
    let project = Project::bare(1, 2, &[(0, 0, 1)]);
    let free = fs4::available_space(project.path("")).unwrap();
    let side = (free as f64 / 2.0).sqrt() as i64;
    let project = Project::bare(side, side, &[(0, 0, 1)]);
    let log = crate::project::stderr(&project.exits(
        1,
        &["score.matrix=true"],
        &["score.matrix = false"],
    ));
    assert!(!log.contains("train"), "{log}");
}

#[test]
fn too_many_slices_for_so_many_cutoffs() {
    let choices: Vec<_> = (0..20_000).map(|student| (student, student % 5, 1)).collect();
    let project = Project::bare(20_000, 100, &choices);
    let names = Vec::from_iter((0..10).map(|column| format!("school{column}")));
    let schools = texts((0..20_000).map(|student| format!("school {}", student % 300)));
    project.edit("students", |all| names.iter().fold(all, |all, x| all.with(x, schools.clone())));
    let flags = [
        format!("evaluate.slices={names:?}"),
        format!("evaluate.cutoffs={:?}", Vec::from_iter(1..=100)),
    ];
    refuses_before(&project, "pairs", &[&flags[0], &flags[1]], &["100 cutoffs", "evaluate.slices"]);
}
