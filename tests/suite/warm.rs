//! Training that starts from the published model.

use crate::project::{Project, Run};
use crate::table::assert_close;

const WARM: &str = "train.warm_start=true";

/// A cohort of which only the first `students` have arrived.
fn arrivals(all: usize) -> (Project, impl Fn(&Project, usize)) {
    let project = Project::synthetic(all, 100);
    let tables = ["students", "preferences"].map(|name| (name, project.input(name)));
    let admit = move |project: &Project, students: usize| {
        for (name, table) in &tables {
            project.put(
                name,
                table.filter("student_id", |id| id.parse::<usize>().unwrap() <= students),
            );
        }
    };
    (project, admit)
}

fn start(run: &Run) -> f64 {
    let history = run.table("history.parquet");
    assert_eq!(history.floats("epoch")[0], 0.0);
    history.floats("validation_ndcg")[0]
}

#[test]
fn thirty_nights_of_one_epoch_stay_with_a_cold_run() {
    let (project, admit) = arrivals(9100);
    let mut students = 5000;
    admit(&project, students);
    project.run(&[]);
    for night in 1..=30 {
        students += students / 50;
        admit(&project, students);
        let before = project.latest();
        let warm = project.run(&[WARM, "train.epochs=1"]);
        assert_eq!(warm.manifest["training"]["started_from"].as_str(), before.as_deref());
        if night == 1 || night == 30 {
            let cold = project.run(&["output=cold"]).manifest["validation"]["ndcg"].as_f64();
            assert!(warm.validation_ndcg() > 0.98 * cold.unwrap(), "night {night}");
        }
    }
}

#[test]
fn weights_carry_over_by_name_past_new_and_lost_colleges_and_categories() {
    let project = Project::sample();
    let cold = project.run(&[]);
    // Each change moves every later feature to another position.
    project.edit("colleges", |table| {
        let table = table.rows([5].into_iter().chain(2..60));
        table.respell("college_id", |row, id| if row == 0 { "1" } else { id }.to_owned())
    });
    project.edit("students", |table| {
        table.respell("region", |_, x| x.replace("Coast", "Abroad").replace("East", "West"))
    });
    let flags =
        [WARM, "preferences.unknown_ids=drop", "train.learning_rate=1e-12", "train.epochs=1"];
    let warm = project.run(&flags);
    let weight = |run: &Run, ours: &str, theirs: &str| {
        let table = run.table("model/weights.parquet").only("student_feature", ours);
        table.only("college_feature", theirs).floats("weight")
    };
    for (ours, theirs) in [("region=North", "college_id=140"), ("interest=law", "field=law")] {
        assert!(weight(&cold, ours, theirs)[0].abs() > 1e-3);
        assert_close(&weight(&warm, ours, theirs), &weight(&cold, ours, theirs), 1e-6);
    }
    assert_close(&weight(&warm, "region=Abroad", "field=law"), &[0.0], 1e-6);
    assert_close(&weight(&warm, "interest=law", "college_id=1"), &[0.0], 1e-6);
    assert!(start(&warm) > 0.8 * cold.validation_ndcg());
}

#[test]
fn a_changed_split_forces_a_cold_start() {
    let is_cold = |run: Run| {
        run.manifest["training"]["started_from"].is_null() && run.log.contains("split has changed")
    };
    let by_hash = Project::sample();
    by_hash.run(&[]);
    assert!(is_cold(by_hash.run(&[WARM, "split.validation=0.2"])));

    let by_column = Project::split_sample();
    by_column.run(&[]);
    assert!(!is_cold(by_column.run(&[WARM])));
    let moved = |row, old: &str| if row == 1 { "validation" } else { old }.to_owned();
    by_column.edit("students", |table| table.respell("split", moved));
    assert!(is_cold(by_column.run(&[WARM])));
}

#[test]
fn a_refit_is_published_but_metrics_and_warm_starts_use_the_model_before_it() {
    let project = Project::split_sample();
    let [plain, refitted] = ["false", "true"].map(|x| project.run(&[&format!("train.refit={x}")]));
    assert_eq!(refitted.table("student_metrics"), plain.table("student_metrics"));
    assert_eq!(
        refitted.table("evaluated/model/weights.parquet"),
        plain.table("model/weights.parquet")
    );

    // The refit has seen the test students' lists, so it puts their first choices higher.
    let firsts =
        project.input("preferences").only("rank", "1").filter("student_id", |x| x.ends_with('0'));
    let beaten = |run: &Run| -> usize {
        let scores = run.scores();
        let each = firsts.texts("student_id").into_iter().zip(firsts.floats("college_id"));
        each.map(|(id, j)| {
            scores[&id].iter().filter(|&&x| x < scores[&id][j as usize - 101]).count()
        })
        .sum()
    };
    assert!(beaten(&refitted) > beaten(&plain));
    let next = project.run(&[WARM, "seed=1", "train.refit=true"]);
    assert_close(
        &[start(&next)],
        &[plain.table("history.parquet").floats("validation_ndcg").into_iter().fold(0.0, f64::max)],
        1e-6,
    );
}

#[test]
fn a_stored_model_scores_a_new_cohort_with_no_training() {
    let trained = Project::sample().run(&["features.same=[['region', 'region']]"]);
    let project = Project::sample();
    project.edit("students", |table| {
        table.rows(0..50).respell("student_id", |_, id| format!("new {id}"))
    });
    project.edit("colleges", |table| table.rows(1..60));
    project.write("students.csv", project.input("students").plain_csv());
    let model = trained.folder.display();
    project.write("pipeline.toml", format!(
        "output = 'out'\nmodel = '{model}'\nstudents.path = 'students.csv'\ncolleges.path = 'colleges.parquet'\n"
    ));
    project.refuses(&[], &["`features.same`"]);
    project.configure("features.same = [['region', 'region']]");
    let run = project.run(&[]);
    assert!(!run.worked().contains(&"train"));
    assert_close(&run.scores()["new 7"], &trained.scores()["7"][1..], 1e-4);
    project.edit("colleges", |table| table.without("field"));
    project.refuses(&[], &["no column `field`"]);
}

#[test]
fn a_model_of_cosines_is_not_scored_by_dot_products() {
    let (project, cosine) = (Project::sample(), "score.similarity=cosine");
    let trained = project.run(&[cosine]);
    let model = format!("model={}", trained.folder.display());
    project.refuses(&[&model], &["`score.similarity = \"cosine\"`"]);
    assert_close(&project.run(&[&model, cosine]).flat_scores(), &trained.flat_scores(), 1e-4);
}
