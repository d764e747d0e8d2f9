//! A run's tables: their columns, and their agreement with each other.

use std::collections::BTreeMap;

use crate::project::{Project, Run};
use crate::table::{assert_close, dot};

fn best_first(scores: &[f64]) -> Vec<usize> {
    let mut order: Vec<_> = (0..scores.len()).collect();
    order.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
    order
}

#[test]
fn every_table_has_its_documented_columns() {
    let run = Project::sample().run(&[]);
    for (name, columns) in [
        ("pairs", "student_id college_id other_id level other_level target"),
        ("model/weights.parquet", "student_feature college_feature weight"),
        ("model/student_map.parquet", "feature vector"),
        ("model/college_map.parquet", "feature vector"),
        ("model/singular_values.parquet", "dimension value"),
        ("embeddings/students", "student_id embedding"),
        ("embeddings/colleges.parquet", "college_id embedding"),
        ("scores", "student_id scores"),
        ("recommendations", "student_id college_id rank score"),
        ("student_metrics", "student_id split metric k value"),
        ("student_slices", "student_id list_length"),
        (
            "comparisons.parquet",
            "model baseline split slice_column slice_value metric k difference low high students p_value",
        ),
        ("history.parquet", "epoch loss validation_ndcg pairs seconds"),
        (
            "metrics.parquet",
            "run_id model split slice_column slice_value metric k value low high students",
        ),
    ] {
        assert_eq!(run.table(name).names().join(" "), columns);
    }
    for key in ["format_version", "run_id", "created", "status", "settings", "inputs", "stages"] {
        assert!(!run.manifest[key].is_null(), "{key}");
    }
}

#[test]
fn a_score_is_the_dot_product_of_the_published_embeddings() {
    let project = Project::sample();
    let embeddings = |run: &Run| {
        ["students", "colleges.parquet"]
            .map(|side| run.table(&format!("embeddings/{side}")).vectors("embedding"))
    };
    let matrix = |[students, colleges]: &[Vec<Vec<f64>>; 2], score: fn(&[f64], &[f64]) -> f64| {
        students.iter().flat_map(|x| colleges.iter().map(|c| score(x, c))).collect::<Vec<_>>()
    };
    let published = |run: &Run| run.table("scores").vectors("scores").concat();
    let [by_dot, by_cosine] = ["score.similarity=dot", "score.similarity=cosine"]
        .map(|similarity| project.run(&[similarity, "factorize.dimensions=6"]));
    assert_eq!(embeddings(&by_dot)[0][0].len(), 6);
    for run in [&by_dot, &by_cosine] {
        assert_close(&published(run), &matrix(&embeddings(run), dot), 1e-4);
    }
    let cosine = |a: &[f64], b: &[f64]| dot(a, b) / (dot(a, a) * dot(b, b)).sqrt();
    assert_close(&published(&by_cosine), &matrix(&embeddings(&by_dot), cosine), 1e-5);
}

#[test]
fn recommendations_are_the_top_of_the_scores_with_no_padding() {
    let project = Project::sample();
    for (setting, length) in [("score.top_k=4", 4), ("score.top_k=500", 60)] {
        let run = project.run(&[setting]);
        let (top, ids) = (run.table("recommendations"), run.college_ids());
        let (mut colleges, mut values, mut ranks) = (Vec::new(), Vec::new(), Vec::new());
        for scores in run.table("scores").vectors("scores") {
            for (&college, rank) in best_first(&scores)[..length].iter().zip(1..) {
                colleges.push(ids[college].clone());
                values.push(scores[college]);
                ranks.push(f64::from(rank));
            }
        }
        assert_eq!(top.len(), 2000 * length);
        assert!(top.texts("college_id") == colleges && top.floats("score") == values);
        assert!(top.floats("rank") == ranks);
    }
    assert!(!project.run(&["score.matrix=false"]).folder.join("scores").exists());
}

#[test]
fn metrics_recomputed_from_the_published_scores_agree() {
    let project = Project::split_sample();
    project.edit("preferences", |table| table.filter("student_id", |id| !id.ends_with("00")));
    let run = project.run(&["evaluate.cutoffs=[3]", "evaluate.levels=4"]);
    let lists = project.input("preferences");
    let mut gains = BTreeMap::<String, Vec<f64>>::new();
    let mut popularity = vec![0.0; 60];
    let rows = lists.texts("student_id").into_iter().zip(lists.floats("college_id"));
    for ((student, college), rank) in rows.zip(lists.floats("rank")) {
        let (college, gain) = (college as usize - 101, (5.0 - rank).max(1.0));
        if student.ends_with('0') {
            gains.entry(student).or_insert(vec![0.0; 60])[college] = gain;
        } else if !student.ends_with('1') {
            popularity[college] += gain;
        }
    }
    let dcg = |scores: &[f64], gains: &[f64]| -> f64 {
        best_first(scores).iter().zip([2f64, 3.0, 4.0]).map(|(&c, at)| gains[c] / at.log2()).sum()
    };
    let ndcg = |scores: &[f64], gains: &[f64]| dcg(scores, gains) / dcg(gains, gains);
    let scores = run.scores();
    let ours: BTreeMap<_, _> = gains.iter().map(|(id, g)| (id, ndcg(&scores[id], g))).collect();
    let baseline = gains.values().map(|gains| ndcg(&popularity, gains)).sum::<f64>() / 180.0;
    let found = ["matchrank", "popularity"].map(|model| run.metric(model, "test", "ndcg", 3));
    assert_close(&found, &[ours.values().sum::<f64>() / 180.0, baseline], 1e-9);

    let each = run.table("student_metrics").only("split", "test").only("metric", "ndcg");
    let expected: Vec<_> = each.texts("student_id").iter().map(|id| ours[id]).collect();
    assert_close(&each.floats("value"), &expected, 1e-9);
    let row = run.overall().only("split", "test").only("metric", "ndcg");
    let spread = expected.iter().map(|value| (value - found[0]).powi(2)).sum::<f64>() / 179.0;
    // Wilson's interval for as many coin tosses as would have this standard error. Student's t for
    // 179 degrees of freedom stands in the place of 1.96.
    let (mean, t) = (found[0], 1.973_305_433_8_f64);
    let tosses = mean * (1.0 - mean) / (spread / 180.0);
    let margin = t * (mean * (1.0 - mean) / tosses + (t / (2.0 * tosses)).powi(2)).sqrt();
    let ends =
        [-margin, margin].map(|x| (mean + t * t / (2.0 * tosses) + x) / (1.0 + t * t / tosses));
    assert_close(&["low", "high"].map(|end| row.floats(end)[0]), &ends, 1e-8);
    assert_eq!(row.floats("students"), [180.0; 3]);
    assert_eq!(run.manifest["cohort"]["splits"]["test"]["without_list"], 20);
}

#[test]
fn a_model_that_only_knows_popularity_is_flagged() {
    let choices: Vec<_> = (0..200).map(|student| (student, 2, 1)).collect();
    let run = Project::bare(200, 9, &choices).run(&["split.validation=0.3", "score.top_k=1"]);
    assert!(run.log.contains("does not beat popularity"));
    assert_eq!(run.manifest["scoring"]["colleges_recommended"], 1);
}

#[test]
fn unset_dimensions_are_few_and_cost_no_validation_quality() {
    let project = Project::synthetic(20_000, 100);
    let [chosen, full] = ["seed=0", "factorize.dimensions=999"].map(|flag| project.run(&[flag]));
    let ndcg = |run: &Run| run.metric("matchrank", "validation", "ndcg", 10);
    assert!(ndcg(&chosen) >= 0.998 * ndcg(&full));
    let width = |run: &Run| run.manifest["factors"]["dimensions"].as_u64().unwrap();
    assert!(width(&chosen) < width(&full));
}
