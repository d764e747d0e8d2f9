//! The public library, and models stored by earlier releases.

use std::fs;

use matchrank::{ErrorKind, Model, Pipeline, Profile};

use crate::project::{Project, in_repository};
use crate::table::{Table, assert_close};

/// Each student's id and profile.
pub fn profiles(students: &Table) -> Vec<(String, Profile)> {
    let mut profiles = vec![Profile::new(); students.len()];
    for name in students.names() {
        for (profile, value) in profiles.iter_mut().zip(students.texts(name)) {
            *profile = profile.clone().with(&name.to_uppercase(), value);
        }
    }
    students.texts("student_id").into_iter().zip(profiles).collect()
}

fn scores(model: &Model, profile: &Profile) -> Vec<f64> {
    model.scores(profile).unwrap().into_iter().map(f64::from).collect()
}

#[test]
fn the_model_folder_alone_gives_the_batchs_scores() {
    for similarity in ["score.similarity=dot", "score.similarity=cosine"] {
        let project = Project::sample();
        let run = project.run(&[similarity]);
        let (published, top) = (run.scores(), run.table("recommendations").only("student_id", "1"));
        fs::rename(run.folder.join("model"), project.path("model")).unwrap();
        let model = Model::load(project.path("")).unwrap();
        assert_eq!(model.college_ids(), run.college_ids());
        let profiles = profiles(&project.input("students"));
        for (id, profile) in &profiles {
            assert_close(&scores(&model, profile), &published[id], 1e-4);
        }
        let best = model.recommend(&profiles[0].1, 10).unwrap();
        assert_eq!(
            best.into_iter().map(|x| x.college_id).collect::<Vec<_>>(),
            top.texts("college_id")
        );
    }
}

#[test]
fn an_unseen_category_is_refused_and_an_empty_one_is_missing() {
    let model = Model::load(in_repository("tests/fixtures/run-v1")).unwrap();
    let known = Profile::new().with("gpa", 3.5);
    let error = model.scores(&known.clone().with("region", "Abroad")).unwrap_err();
    assert!(error.to_string().contains("column `region`"), "{error}");
    assert_eq!(scores(&model, &known.clone().with("region", "")), scores(&model, &known));
    assert_ne!(scores(&model, &known.clone().with("region", "north")), scores(&model, &known));
    let error = model.scores(&known.with("born", "03/04/2005")).unwrap_err();
    assert!(error.kind() == ErrorKind::Input && error.to_string().contains("`born`"));
}

#[test]
fn a_stored_run_of_format_1_still_gives_its_scores() {
    let run = in_repository("tests/fixtures/run-v1");
    let (model, published) = (Model::load(&run).unwrap(), Table::read(&run.join("scores")));
    let students = Table::read(&in_repository("tests/fixtures/cohort-v1/students.parquet"));
    for (id, profile) in profiles(&students) {
        let expected = &published.only("student_id", &id).vectors("scores")[0];
        assert_close(&scores(&model, &profile), expected, 1e-4);
    }
}

#[test]
fn a_newer_damaged_or_absent_model_is_refused() {
    let project = Project::sample();
    let run = Pipeline::new(project.path("pipeline.toml")).threads(1).run().unwrap();
    assert!(run.folder().ends_with(run.id()) && run.warnings().is_empty());
    let refusal = || Model::load(run.folder()).err().unwrap().to_string();
    let model = run.folder().join("model");
    fs::copy(model.join("college_map.parquet"), model.join("student_map.parquet")).unwrap();
    assert!(refusal().contains("student_map.parquet"));
    fs::write(model.join("model.json"), r#"{"format_version": 99}"#).unwrap();
    assert!(refusal().contains("newer matchrank"));
    fs::remove_dir_all(model).unwrap();
    assert!(refusal().contains("model.json"));
}

#[test]
fn a_stored_model_of_format_2_closes_and_clips_as_it_did() {
    // Person 7 of 40, whose list had a wild entry. `scores.json` holds what was published for them.
    let folder = in_repository("tests/fixtures/model-v2");
    let published = fs::read(folder.join("scores.json")).unwrap();
    let published: Vec<(String, f32)> = serde_json::from_slice(&published).unwrap();
    let profile = Profile::new().with("id", 7).with("taste", "[9999, 1]");
    let best = Model::load(folder).unwrap().recommend(&profile, 40).unwrap();
    assert_eq!((best.len(), published.len()), (39, 39));
    for (ours, (id, score)) in best.iter().zip(published) {
        assert!(ours.college_id == id && (ours.score - score).abs() < 1e-4);
    }
}
