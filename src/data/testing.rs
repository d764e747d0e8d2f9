//! Random rows and small cohorts for the unit tests of this layer, and of those above it.
#![allow(dead_code, unused_imports)]

#[path = "../base/testing.rs"]
mod numbers;

use arrow::array::AsArray;
use arrow::datatypes::Int64Type;
use ndarray::Array2;
use rand::RngExt;

use crate::cohort::{Choice, Cohort, Roles, Seen, Sources, ingest};
use crate::features::{CollegeSet, Encoded, OverlapRule, PairRules, Rows, Vocabulary};
use crate::input::MemorySource;
use crate::store::{Artifacts, Columns, Store, columns, columns::take, columns::texts};
use crate::{index::indexes, kernels::NO_FEATURE, monitor::Monitor, synth::draw_cohort};

pub use numbers::*;

/// A list from each choice's college and place.
pub fn list_of(choices: impl IntoIterator<Item = (u32, u32)>) -> Vec<Choice> {
    choices.into_iter().map(|(college, place)| Choice { college: college.into(), place }).collect()
}

/// Random feature vectors. If the seed is odd, the last two features are terms.
pub fn random_rows(rows: usize, numbers: usize, categories: usize, seed: u64) -> Rows {
    let draws = random_matrix(rows, categories, seed ^ 9);
    let code = |at: (usize, usize)| match (draws[at].abs() * 4.0) as u32 {
        3.. => NO_FEATURE,
        code => 3 * at.1 as u32 + code,
    };
    let (values, terms) = (random_matrix(rows, 2, seed ^ 7), 2 * (seed % 2) as usize);
    let terms_of = |row| {
        let all = (3 * categories as u32..).zip(values.row(row).to_vec());
        all.filter(|term| term.1 > 0.0)
    };
    let hot = Array2::from_shape_fn((rows, categories), code);
    let listed = (0..rows).filter(|_| terms > 0).map(terms_of).collect();
    Rows::new(random_matrix(rows, numbers, seed), hot, listed, 3 * categories + terms)
}

pub fn to_dense(rows: &Rows) -> Array2<f32> {
    let mut dense = Array2::zeros((rows.len(), rows.width()));
    for row in 0..rows.len() {
        rows.entries(row).for_each(|(feature, value)| dense[[row, feature]] = value);
    }
    dense
}

/// Students and colleges with every kind of pair feature, missing values and closed pairs.
pub fn random_market(students: usize, colleges: usize, seed: u64) -> (Encoded, CollegeSet) {
    let draws = &mut crate::random::stream(seed, "college set", 0);
    let [mut ours, theirs] = [(students, 1), (colleges, 2)].map(|(count, salt)| {
        let degrees = || [f64::NAN, 54.0, 54.1, 55.0][draws.random_range(0..4)];
        Encoded {
            location: Array2::from_shape_simple_fn((count, 2), degrees),
            keys: Array2::from_shape_simple_fn((count, 2), || draws.random_range(0..3)),
            shared: random_rows(count, 0, 0, (seed ^ (salt << 8)) | 1).terms,
            ..random_rows(count, 1, 1, seed ^ salt).into()
        }
    });
    for student in 0..students {
        ours.open.push(indexes(colleges).filter(|_| draws.random_bool(0.9)));
        ours.paired.push(indexes(colleges).filter(|_| draws.random_bool(0.3)));
        ours.pair_values.push(ours.paired[student].iter().map(|_| draws.random()));
    }
    let names = || [String::new(), String::new()];
    let vocabulary = Vocabulary::new(Default::default(), vec![(String::new(), 1.0); 2]);
    let rules = PairRules {
        overlaps: vec![OverlapRule { columns: names(), vocabulary, scales: [0.1; _] }],
        location: Some(names()),
        matched: vec![names()],
        required: vec![names()],
        table: Some(Vec::new()),
        ..PairRules::default()
    };
    (ours, CollegeSet::new(theirs, rules))
}

/// Encodes the students, the colleges and the preferences.
pub fn cohort_of(tables: [Columns; 3], roles: &Roles) -> Cohort {
    let [students, colleges, preferences] = tables.map(|x| MemorySource::of("a table", x));
    let sources =
        Sources { preferences: Some(preferences), ..Sources::new(Some(students), colleges) };
    let store = Store::memory();
    ingest(&sources, roles, None, &store, &Monitor::new()).unwrap();
    Cohort::open(Artifacts::seal(&store).unwrap()).unwrap()
}

/// 400 students and 12 colleges, in a shard a split. Only those whose id `has_list` have one.
pub fn small_cohort(has_list: impl Fn(i64) -> bool) -> Cohort {
    let (colleges, mut blocks) = draw_cohort(400, 12, 0);
    let [students, mut choices] = blocks.next().unwrap();
    let ids = choices[0].1.as_primitive::<Int64Type>().values().to_vec();
    let kept: Vec<u32> = (0..).zip(ids).filter(|row| has_list(row.1)).map(|row| row.0).collect();
    choices.iter_mut().for_each(|column| column.1 = take(&column.1, kept.clone()));
    cohort_of([students, colleges, choices], &Roles::default())
}

/// A log of 60 students with profiles, of every kind of event, and of colleges with a category and a
/// text, of which some close. If the seed is odd, what a student has seen stays open to them.
pub fn random_log(colleges: i64, seed: u64) -> Cohort {
    let draws = &mut crate::random::stream(seed, "log", 0);
    let mut draw = |count: i64, below: i64| -> Vec<i64> {
        (0..count).map(|_| draws.random_range(0..below)).collect()
    };
    let whole = columns::numbers::<Int64Type>;
    let word = |at: i64| ["view", "apply", "dismiss", "view"][at as usize % 4];
    let sentence = |at: i64| format!("word{} word{} word{}", at % 3, at % 5, at % 7);
    let students = vec![
        ("student_id", whole((0..60).collect())),
        ("taste", texts(draw(60, 3).into_iter().map(word))),
    ];
    let all = vec![
        ("college_id", whole((0..colleges).collect())),
        ("field", texts(draw(colleges, 3).into_iter().map(word))),
        ("title", texts(draw(colleges, 105).into_iter().map(sentence))),
        ("closes", whole(draw(colleges, 200).iter().map(|x| 60 + x).collect())),
    ];
    let events = vec![
        ("student_id", whole(draw(400, 60))),
        ("college_id", whole(draw(400, colleges))),
        ("time", whole(draw(400, 100))),
        ("kind", texts(draw(400, 4).into_iter().map(word))),
    ];
    let mut roles =
        Roles { seen: [Seen::Exclude, Seen::Keep][seed as usize % 2], ..Roles::default() };
    (roles.colleges.text, roles.colleges.closes) = (vec!["title".into()], Some("closes".into()));
    (roles.preferences.time, roles.preferences.kind) = (Some("time".into()), Some("kind".into()));
    let levels = [("view", 1.0), ("apply", 3.0), ("dismiss", 0.0)];
    roles.preferences.levels = Some(levels.map(|(kind, level)| (kind.into(), level)).into());
    cohort_of([students, all, events], &roles)
}
