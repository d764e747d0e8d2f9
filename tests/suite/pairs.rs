//! The pair table in its three forms.

use crate::project::{Project, Run};
use crate::table::assert_close;

/// Student 0 has a tie, a gap and a repeat; 1 a list of one; 2 a list of all; 3 no list.
fn project() -> Project {
    let first = [(0, 2, 1), (0, 0, 5), (0, 1, 5), (0, 2, 9), (1, 3, 1)];
    let all = [(2, 0, 1), (2, 1, 2), (2, 2, 3), (2, 3, 4), (2, 4, 5)];
    let project = Project::bare(4, 5, &[first, all].concat());
    project.configure("pairs.levels = 3");
    project
}

/// "college>other level>other_level" for each of a student's rows.
fn rows(run: &Run, student: &str) -> Vec<String> {
    let table = run.table("pairs").only("student_id", student);
    let [a, b, la, lb] = ["college_id", "other_id", "level", "other_level"].map(|c| table.texts(c));
    (0..table.len()).map(|i| format!("{}>{} {}>{}", a[i], b[i], la[i], lb[i])).collect()
}

#[test]
fn implied_has_one_row_for_all_the_unlisted() {
    let run = project().run(&[]);
    assert_eq!(rows(&run, "0"), ["2>0 3>2", "2>1 3>2", "2> 3>0", "0> 2>0", "1> 2>0"]);
    assert_eq!(rows(&run, "1"), ["3> 3>0"]);
    let all = ["0>1 3>2", "0>2 3>1", "0>3 3>1", "0>4 3>1", "1>2 2>1", "1>3 2>1", "1>4 2>1"];
    assert_eq!(rows(&run, "2"), all);
    assert!(rows(&run, "3").is_empty() && run.scores().contains_key("3"));
    let targets = run.table("pairs").floats("target");
    assert_close(&targets[1..4], &[0.731_059, 0.952_574, 0.880_797], 1e-6);
}

#[test]
fn all_writes_each_unlisted_college_and_a_number_samples_them() {
    let project = project();
    let all = rows(&project.run(&["pairs.unlisted=all"]), "1");
    assert_eq!(all, ["3>0 3>0", "3>1 3>0", "3>2 3>0", "3>4 3>0"]);
    let sampled = rows(&project.run(&["pairs.unlisted=3"]), "1");
    assert!(sampled.len() == 3 && sampled.iter().all(|row| all.contains(row)));
    assert_eq!(rows(&project.run(&["pairs.unlisted=99"]), "1"), all);
}

#[test]
fn the_manifest_counts_the_rows_and_the_pairs_trained_on() {
    let project = project();
    for (form, pairs) in [("implied", 19), ("all", 19), ("1", 13)] {
        let run = project.run(&[&format!("pairs.unlisted={form}")]);
        assert_eq!(run.manifest["pairs"]["rows"], run.table("pairs").len());
        assert_eq!(run.manifest["pairs"]["pairs"], pairs);
        assert_eq!(run.table("history.parquet").floats("pairs")[0], f64::from(pairs));
    }
}

#[test]
fn a_list_of_a_thousand_makes_rows_in_proportion() {
    let choices: Vec<_> = (0..1000).map(|college| (0, college, college + 1)).collect();
    let run = Project::bare(1, 1200, &choices).run(&[]);
    // Nine colleges stand above level 1 and beat all below them; each listed one beats the rest.
    assert_eq!(run.table("pairs").len(), (991..1000).sum::<usize>() + 1000);
    assert_eq!(run.table("recommendations").texts("college_id")[..3], ["0", "1", "2"]);
}
