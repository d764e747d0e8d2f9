//! What changes with size: maps for the ids, the matrix, the rated sample, and closed colleges.

use crate::project::{Project, Run};
use crate::table::{assert_close, dot, ints, texts};

/// 30,000 students with 2,000 features, and 4,400 colleges with nothing but ids, which makes too many
/// weights to hold. Each of four kinds of student chooses among a hundred colleges of its own.
fn catalogue() -> Project {
    let choice = |student: i64, rank: i64| {
        (student, student % 4 * 100 + (student / 4 * 7 + rank * 13) % 100, rank)
    };
    let choices: Vec<_> =
        (0..30_000).flat_map(|student| (1..3).map(move |rank| choice(student, rank))).collect();
    let project = Project::bare(30_000, 4400, &choices);
    project.edit("students", |table| {
        let column = |count: i64| texts((0..30_000).map(|student| format!("v{}", student % count)));
        table.with("kind", column(4)).with("school", column(1000)).with("town", column(999))
    });
    project
}

fn first_choices(run: &Run) -> Vec<(String, String)> {
    let best = run.table("recommendations").only("rank", "1");
    best.texts("student_id").into_iter().zip(best.texts("college_id")).collect()
}

#[test]
fn a_large_catalogue_learns_maps_for_its_ids_and_writes_nothing_large() {
    let project = catalogue();
    let flags = [
        "split.validation=0.02",
        "train.loss=plackett-luce",
        "train.epochs=2",
        "train.sampled_colleges=256",
    ];
    let run = project.run(&flags);
    let best = first_choices(&run);
    let is_of_kind = |x: &&(String, String)| {
        x.0.parse::<i64>().unwrap() % 4 == x.1.parse::<i64>().unwrap() / 100
    };
    assert!(best.len() == 30_000 && best.iter().filter(is_of_kind).count() > 29_700);
    assert!(!run.folder.join("scores").exists() && run.log.contains("score.matrix = true"));

    // The two maps of the ids give the weights that the factors stand for.
    let weight = |[ours, theirs]: [&str; 2]| {
        let vector = |map: &str, name| {
            run.table(&format!("model/{map}.parquet"))
                .only("feature", name)
                .vectors("vector")
                .remove(0)
        };
        let of = |kind| dot(&vector(ours, kind), &vector(theirs, "college_id=150"));
        of("kind=v1") - of("kind=v2")
    };
    let [whole, cut] =
        [["id_student_map", "id_college_map"], ["student_map", "college_map"]].map(weight);
    assert!(whole > 1.0 && (cut / whole - 1.0).abs() < 0.3, "{whole} {cut}");
    assert_eq!(run.table("model/weights.parquet").len(), 0);

    let training = run.overall().only("split", "train").only("model", "matchrank").only("k", "10");
    let students = |metric| training.only("metric", metric).floats("students")[0];
    assert!((21_000.0..24_500.0).contains(&students("ndcg")) && students("coverage") > 29_000.0);

    let warm = project.run(&[&flags[..], &["train.warm_start=true", "train.epochs=1"]].concat());
    let ndcgs = |run: &Run| run.table("history.parquet").floats("validation_ndcg");
    assert_close(&ndcgs(&warm)[..1], &[ndcgs(&run).into_iter().fold(0.0, f64::max)], 1e-6);
}

#[test]
fn vectors_for_the_ids_rank_as_well_and_are_stored_as_plain_weights() {
    let project = Project::synthetic(6000, 100);
    project.configure("loss = 'plackett-luce'\n[split]\nvalidation = 0.3");
    let plain = project.run(&[]);
    let [one, three] = ["--threads=1", "--threads=3"]
        .map(|x| project.run(&["train.id_dimensions=8", x, "--force"]));
    assert!(one.scores() == three.scores() && one.scores() != plain.scores());
    assert!(one.validation_ndcg() > 0.99 * plain.validation_ndcg());
    let [plain, vectors] =
        [&plain, &one].map(|run| run.table("model/weights.parquet").texts("college_feature"));
    assert_eq!(plain, vectors);
}

#[test]
fn regions_that_are_trained_together_rank_as_well_as_each_alone() {
    let recall = |regions: i64| {
        let college = |student: i64, rank: i64| {
            student % regions * 40
                + student / regions % 2 * 10
                + (student / regions / 2 + rank) % 10
        };
        let all = (0..400 * regions)
            .flat_map(|student| (1..4).map(move |rank| (student, college(student, rank), rank)));
        let project = Project::bare(400 * regions, 40 * regions, &Vec::from_iter(all));
        project.edit("students", |table| {
            let kinds = texts(
                (0..400 * regions).map(|student| ["a", "b"][(student / regions % 2) as usize]),
            );
            table
                .with("region", ints((0..400 * regions).map(|student| student % regions)))
                .with("kind", kinds)
        });
        project.edit("colleges", |table| {
            table.with("region", ints((0..40 * regions).map(|college| college / 40)))
        });
        let flags = [
            "eligibility.same=[['region', 'region']]",
            "split.validation=0.3",
            "train.loss=plackett-luce",
        ];
        let run = project.run(&flags);
        let is_open = |x: &(String, String)| {
            x.0.parse::<i64>().unwrap() % regions == x.1.parse::<i64>().unwrap() / 40
        };
        assert!(first_choices(&run).iter().all(is_open));
        run.metric("matchrank", "validation", "recall", 10)
    };
    assert!(recall(1) > 0.99 && recall(8) > 0.99);
}

#[test]
fn a_model_is_not_measured_on_its_own_training_students() {
    let run = (Project::split_sample(), Project::sample());
    let folder = run.0.run(&["train.epochs=1"]).folder;
    let model = format!("model='{}'", folder.display());
    run.1.refuses(&[&model], &["[split]", "was trained on"]);
    run.0.run(&[&model, "output=again"]);

    let features = std::fs::read_dir(folder.join("features")).unwrap().next().unwrap();
    std::fs::remove_file(features.unwrap().path()).unwrap();
    run.1.refuses(&[&model], &["[split]", "cannot be read", "features"]);
}
