//! What training learns, and what may not change it.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::project::{Project, Run, TABLES};
use crate::table::{assert_close, dot, floats};

const WIDTH: usize = 3;
const PLANTED: [f64; 9] = [2.0, -1.0, 0.0, 0.5, 1.5, -1.0, -1.0, 0.0, 1.0];

/// Raw features, and lists of three from the planted W plus a little noise.
struct Planted {
    project: Project,
    students: Vec<Vec<f64>>,
    colleges: Vec<Vec<f64>>,
    lists: Vec<Vec<usize>>,
}

fn score(weights: &[f64], x: &[f64], c: &[f64]) -> f64 {
    x.iter().zip(weights.chunks(WIDTH)).map(|(x, row)| x * dot(row, c)).sum()
}

impl Planted {
    fn new(students: usize, colleges: usize) -> Self {
        let mut draws = Xoshiro256PlusPlus::seed_from_u64(7);
        let mut vectors = |count, width| -> Vec<Vec<f64>> {
            let mut vector = |_| (0..width).map(|_| draws.random_range(-1.0..1.0)).collect();
            (0..count).map(&mut vector).collect()
        };
        let noise = vectors(students, colleges);
        let (students, colleges) = (vectors(students, WIDTH), vectors(colleges, WIDTH));
        let (mut lists, mut choices) = (Vec::new(), Vec::new());
        for (i, x) in students.iter().enumerate() {
            let utility = |j: usize| score(&PLANTED, x, &colleges[j]) + 0.5 * noise[i][j];
            let mut list: Vec<_> = (0..colleges.len()).collect();
            list.sort_by(|&a, &b| utility(b).total_cmp(&utility(a)));
            list.truncate(3);
            choices.extend(list.iter().zip(1..).map(|(&j, rank)| (i as i64, j as i64, rank)));
            lists.push(list);
        }
        let project = Project::bare(students.len() as i64, colleges.len() as i64, &choices);
        for (name, vectors) in [("students", &students), ("colleges", &colleges)] {
            for f in 0..WIDTH {
                let column = floats(vectors.iter().map(|vector| vector[f]));
                project.edit(name, |table| table.with(&format!("f{f}"), column));
            }
        }
        project.configure("features.raw = true");
        Self { project, students, colleges, lists }
    }

    /// The mean loss over all pairs, from the definition.
    fn loss(&self, weights: &[f64]) -> f64 {
        let (mut total, mut pairs) = (0.0, 0.0);
        for (x, list) in self.students.iter().zip(&self.lists) {
            let level = |j| list.iter().position(|&c| c == j).map_or(0.0, |at| 10.0 - at as f64);
            let r = |j: usize| score(weights, x, &self.colleges[j]);
            for &a in list {
                for b in (0..self.colleges.len()).filter(|&b| level(b) < level(a)) {
                    let (o, target) = (r(a) - r(b), 1.0 / (1.0 + (level(b) - level(a)).exp()));
                    total += o.exp().ln_1p() - target * o;
                    pairs += 1.0;
                }
            }
        }
        total / pairs
    }
}

fn weights(run: &Run) -> Vec<f64> {
    run.table("model/weights.parquet").floats("weight")
}

#[test]
fn every_mode_and_form_reaches_the_same_least_loss() {
    let planted = Planted::new(300, 20);
    let mut losses = Vec::new();
    for mode in ["reference", "hogwild", "deterministic"] {
        for form in ["implied", "all"] {
            let flags = [format!("train.mode={mode}"), format!("pairs.unlisted={form}")];
            let run = planted.project.run(&[&flags[0], &flags[1], "train.epochs=100"]);
            let (weights, history) = (weights(&run), run.table("history.parquet").floats("loss"));
            let loss = planted.loss(&weights);
            assert_close(&history[99..], &[loss], 0.01 * loss);
            for (cell, nudge) in (0..9).flat_map(|cell| [(cell, 0.3), (cell, -0.3)]) {
                let mut nearby = weights.clone();
                nearby[cell] += nudge;
                assert!(planted.loss(&nearby) > loss, "{mode} {form} stopped short");
            }
            losses.push(loss);
        }
    }
    assert_close(&losses, &[losses[0]; 6], 0.003 * losses[0]);
}

#[test]
fn a_planted_model_is_recovered() {
    let found = weights(&Planted::new(1500, 60).project.run(&["train.mode=hogwild"]));
    let cosine = dot(&found, &PLANTED) / (dot(&found, &found) * dot(&PLANTED, &PLANTED)).sqrt();
    assert!(cosine > 0.99, "{cosine}");
}

#[test]
fn the_factors_reproduce_w_and_its_scores_at_full_rank() {
    let planted = Planted::new(100, 10);
    let run = planted.project.run(&[]);
    let map = |side| run.table(&format!("model/{side}_map.parquet")).vectors("vector");
    let (u, v, weights) = (map("student"), map("college"), weights(&run));
    let product: Vec<_> = u.iter().flat_map(|u| v.iter().map(|v| dot(u, v))).collect();
    assert_close(&product, &weights, 1e-5);
    let expected = planted.colleges.iter().map(|c| score(&weights, &planted.students[5], c));
    assert_close(&run.scores()["5"], &expected.collect::<Vec<_>>(), 1e-4);
    let values = run.table("model/singular_values.parquet").floats("value");
    assert_close(&[dot(&values, &values)], &[dot(&weights, &weights)], 1e-3);
}

#[test]
fn deterministic_gives_the_same_bytes_at_any_thread_count_and_in_any_order() {
    let project = Project::synthetic(12_000, 40);
    let files = |threads| {
        let mut files =
            project.run(&[threads, "--force", "train.epochs=3"]).manifest["files"].take();
        // These hold times, the run's id, and what changed since the last run.
        files["history.parquet"].take();
        files["metrics.parquet"].take();
        files["report.html"].take();
        files
    };
    let first = files("--threads=1");
    assert!(first["pairs/part-00001.parquet"].is_object());
    assert_eq!(files("--threads=5"), first);
    for name in TABLES {
        let table = project.input(name);
        let mut reversed = table.rows((0..table.len()).rev());
        reversed.0.reverse();
        project.put(name, reversed);
    }
    assert_eq!(files("--threads=2"), first);
}

#[test]
fn test_students_lists_change_no_score() {
    let project = Project::split_sample();
    let before = project.run(&[]);
    project.edit("preferences", |table| {
        let table = table.filter("student_id", |id| !id.ends_with("00"));
        let students = table.texts("student_id");
        let other = |row: usize| (101 + row % 60).to_string();
        table.respell("college_id", |row, id| match students[row].ends_with('0') {
            true => other(row),
            false => id.to_owned(),
        })
    });
    assert_eq!(project.run(&[]).worked(), ["ingest", "evaluate", "report", "publish"]);
    let after = project.run(&["--force"]);
    assert_eq!(after.scores(), before.scores());
    let ndcg = |run: &Run| run.metric("matchrank", "test", "ndcg", 10);
    assert!(ndcg(&after) < 0.5 * ndcg(&before));
}

#[test]
fn the_published_model_is_that_of_the_best_epoch() {
    let run = Project::sample().run(&["factorize.dimensions=999", "train.l2=0"]);
    let history = run.table("history.parquet").floats("validation_ndcg");
    let best = history.iter().copied().fold(0.0, f64::max);
    assert!(history.len() < 30 && history[history.len() - 1] < best);
    assert_close(&[run.metric("matchrank", "validation", "ndcg", 10)], &[best], 1e-6);
}

#[test]
fn a_diverging_rate_is_refused_by_name() {
    let project = Project::sample();
    for mode in ["hogwild", "deterministic", "reference"] {
        for rate in ["train.learning_rate=1000", "train.learning_rate=1e30"] {
            let mode = format!("train.mode={mode}");
            project.refuses(&[&mode, rate], &["diverged", "`train.learning_rate`"]);
        }
    }
}

#[test]
fn a_penalty_shrinks_the_weights() {
    let project = Planted::new(100, 10).project;
    let [free, held] = ["train.l2=0", "train.l2=5"].map(|l2| weights(&project.run(&[l2])));
    assert!(dot(&held, &held) < 0.25 * dot(&free, &free));
}

#[test]
fn a_sample_of_the_colleges_trains_nearly_as_well_as_all_of_them() {
    let project = Project::synthetic(6000, 800);
    project.configure(
        "epochs = 4\n[split]\nvalidation = 0.3\n[features]\nsame = [['region', 'region']]",
    );
    for loss in ["ranknet", "lambdarank", "plackett-luce"] {
        let loss = format!("train.loss={loss}");
        let exact = project.run(&[&loss]);
        let [one, three] = ["--threads=1", "--threads=3"]
            .map(|x| project.run(&[&loss, x, "train.sampled_colleges=128", "--force"]));
        assert!(weights(&one) == weights(&three) && weights(&one) != weights(&exact));
        assert!(one.validation_ndcg() > 0.97 * exact.validation_ndcg(), "{loss}");
    }
}
