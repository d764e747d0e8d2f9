//! Whether the intervals hold a next year, in which the colleges' appeal has drifted.

use rand::RngExt;
use rand_distr::{Gumbel, StandardNormal};

use crate::project::{Project, draws};
use crate::simulation::measure;
use crate::table::{Table, ints};

const STUDENTS: i64 = 12_000;
const COLLEGES: i64 = 150;
const FIELDS: i64 = 5;

/// Three years, the last without its lists; and that year's true first choices and applicants.
fn three_years(drift: f64) -> (Project, [Vec<f64>; 2]) {
    let (project, draws) = (Project::empty(), &mut draws(1));
    let mut appeals =
        Vec::from_iter((0..COLLEGES).map(|_| 0.6 * draws.sample::<f64, _>(StandardNormal)));
    let (mut choices, mut truth) = (Vec::new(), [(); 2].map(|()| vec![0.0; COLLEGES as usize]));
    for year in 0..3 {
        appeals.iter_mut().for_each(|x| *x += drift * draws.sample::<f64, _>(StandardNormal));
        for student in year * STUDENTS..(year + 1) * STUDENTS {
            let suits = |college: i64| 2.0 * f64::from(college % FIELDS == student % FIELDS);
            let utility = |j: i64| {
                (appeals[j as usize] + suits(j) + draws.sample(Gumbel::new(0.0, 1.0).unwrap()), j)
            };
            let mut order = Vec::from_iter((0..COLLEGES).map(utility));
            order.sort_by(|a, b| b.0.total_cmp(&a.0));
            for (rank, &(_, college)) in (1..).zip(&order[..draws.random_range(2..=6)]) {
                match year {
                    2 => truth[usize::from(rank > 1)..]
                        .iter_mut()
                        .for_each(|x| x[college as usize] += 1.0),
                    _ => choices.push([student, college, rank, year]),
                }
            }
        }
    }
    let column = |at: usize| ints(choices.iter().map(|row| row[at]));
    project.put(
        "preferences",
        Table::new([
            ("student_id", column(0)),
            ("college_id", column(1)),
            ("rank", column(2)),
            ("year", column(3)),
        ]),
    );
    let profiles = |id, count: i64, repeats: i64| {
        let rows = || 0..3 * count;
        Table::new([
            (id, ints(rows().map(|x| x % repeats))),
            ("field", ints(rows().map(|x| x % FIELDS))),
            ("year", ints(rows().map(|x| x / count))),
        ])
    };
    project.put("students", profiles("student_id", STUDENTS, i64::MAX));
    project.put(
        "colleges",
        profiles("college_id", COLLEGES, COLLEGES)
            .with("seats", ints(vec![70; 3 * COLLEGES as usize])),
    );
    project.configure(
        "period = 'year'\nscore.matrix = false\ncolleges.capacity = 'seats'
        students.categorical = ['field']\ncolleges.categorical = ['field']\n[demand]\n[simulate]",
    );
    (project, truth)
}

#[test]
fn the_last_years_intervals_hold_whatever_the_drift() {
    for drift in [0.0, 0.1, 0.3] {
        let (project, truth) = three_years(drift);
        let run = project.run(&[]);
        let found = run.manifest["simulation"]["drift"].as_f64().unwrap();
        for (name, truth) in ["first_choices", "applicants"].into_iter().zip(truth) {
            let (demand, simulated) =
                (run.table("demand.parquet"), measure(&run, "colleges", "baseline", name));
            let covered =
                [(demand, format!("{name}_")), (simulated, String::new())].map(|(table, start)| {
                    let [low, high] =
                        ["low", "high"].map(|end| table.floats(&format!("{start}{end}")));
                    (0..truth.len()).filter(|&j| (low[j]..=high[j]).contains(&truth[j])).count()
                        as f64
                        / truth.len() as f64
                });
            println!(
                "drift {drift}, found {found:.3}: {name} covered {covered:.3?} by demand and simulate"
            );
            assert!(covered.iter().all(|share| (0.83..=0.97).contains(share)));
        }
        assert!((found - drift).abs() < 0.05);
    }
}
