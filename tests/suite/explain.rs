//! The parts of a score.

use crate::project::{Project, Run, stderr};
use crate::table::assert_close;

/// The names of the parts, having checked that they sum to the published score.
fn parts(run: &Run, student: &str, college: &str) -> Vec<String> {
    let text = String::from_utf8(run.explain(student, college).stdout).unwrap();
    let rows = text.lines().skip(1).map(|line| line.split_once('\t').unwrap());
    let (mut values, names): (Vec<f64>, Vec<_>) =
        rows.map(|(value, names)| (value.parse::<f64>().unwrap(), names.to_owned())).collect();
    let total = values.pop().unwrap();
    let column = run.college_ids().iter().position(|id| id == college).unwrap();
    assert_close(&[total, values.iter().sum()], &[run.scores()[student][column]; 2], 2e-4);
    assert!(values.windows(2).all(|two| two[0].abs() >= two[1].abs()));
    names
}

#[test]
fn named_parts_sum_to_the_published_score() {
    let project = Project::sample();
    for similarity in ["score.similarity=dot", "score.similarity=cosine"] {
        let run = project.run(&[similarity, "factorize.dimensions=3"]);
        let names = parts(&run, "2", "103");
        assert!(names.contains(&"interest=arts\tfield=business".to_owned()));
        assert!(names.contains(&"(constant)\tcollege_id=103".to_owned()));
    }
    let names = parts(&crate::pair_features::located().run(&[]), "1", "2");
    assert!(names.contains(&"(constant)\tlog distance".to_owned()));
}

#[test]
fn an_unknown_student_or_college_is_named() {
    let run = Project::sample().run(&[]);
    for (student, college, words) in [("0", "103", "no student `0`"), ("2", "x", "no college `x`")]
    {
        let output = run.explain(student, college);
        assert!(output.status.code() == Some(2) && stderr(&output).contains(words));
    }
}
