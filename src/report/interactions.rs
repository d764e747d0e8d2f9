//! The pairs of a student feature and a college feature that move the scores most.

use ndarray::Axis;

use super::{charts::Bar, naming::Naming, nouns::Nouns};
use crate::{cohort::MIN_SLICE, features::Rows, index::FeatureIndex};
use crate::{kernels::top_k, model::RankingModel};

const SHOWN: usize = 12;
/// How many of the pairs may share one feature, so that one strong theme does not fill the list.
const MAX_ALIKE: usize = 2;

/// Each feature's standard deviation; 0 if too few rows have it.
fn spreads(rows: &Rows, least_holders: usize) -> Vec<f32> {
    let mut sums = vec![(0, 0.0, 0.0); rows.width()];
    for (feature, value) in (0..rows.len()).flat_map(|row| rows.entries(row)) {
        let (count, sum, squares) = &mut sums[feature];
        (*count, *sum, *squares) = (*count + 1, *sum + value, *squares + value * value);
    }
    let n = rows.len() as f32;
    let spread = |(count, sum, squares): (usize, f32, f32)| match count >= least_holders {
        true => (squares / n - (sum / n).powi(2)).max(0.0).sqrt(),
        false => 0.0,
    };
    sums.into_iter().map(spread).collect()
}

/// A bar for each of the strongest pairs, with the weight w that having both adds to a score. Pairs
/// are chosen by |w| · sd(x) · sd(c) among the features that enough of `students` have, and ordered
/// by |w|. The `coordinates` are left out, since a band of latitude means nothing to a reader.
pub fn strongest_interactions(
    model: &RankingModel,
    students: &Rows,
    (naming, nouns): (&Naming, &Nouns),
    coordinates: &[&String],
) -> Vec<Bar> {
    let names = [model.encoders().students.names(), model.encoders().colleges.names()];
    let (colleges, factors) = (model.colleges.set.rows(), &model.parameters.factors);
    let is_coordinate = |word: &str| coordinates.iter().any(|x| x.eq_ignore_ascii_case(word));
    let deviations = |rows, least_holders, names: &[String]| {
        let each = spreads(rows, least_holders).into_iter().zip(names);
        Vec::from_iter(each.map(|(sd, x)| if x.split(' ').any(is_coordinate) { 0.0 } else { sd }))
    };
    let mut ours = deviations(students, MIN_SLICE, &names[0]);
    // What describes a history in a log is no trait of a group of students.
    ours[model.encoders().students.context()].fill(0.0);
    let mut theirs = deviations(colleges, naming.least_holders, &names[1]);
    let first_id = theirs.len() - model.encoders().colleges.ids().len();
    if naming.labels.is_none() {
        theirs[first_id..].fill(0.0);
    }
    let mut strongest = Vec::new();
    let [rows, columns] =
        [&ours, &theirs].map(|sds| Vec::from_iter((0..sds.len()).filter(|&at| sds[at] > 0.0)));
    let others = factors.college_map.select(Axis(0), &columns);
    let blocks = rows.chunks(64).flat_map(|rows| {
        let block = factors.student_map.select(Axis(0), rows).dot(&others.t());
        rows.iter().enumerate().map(move |(at, &f)| (f, block.row(at).to_vec()))
    });
    for (f, weights) in blocks {
        let strengths: Vec<_> =
            weights.iter().zip(&columns).map(|(w, &g)| w.abs() * ours[f] * theirs[g]).collect();
        let mut best: Vec<(FeatureIndex, f32)> = Vec::new();
        top_k(&strengths, MAX_ALIKE.min(strengths.len()), &mut best);
        best.retain(|&(_, strength)| strength > 0.0);
        strongest.extend(
            best.iter().map(|&(g, x)| (x, f, columns[usize::from(g)], weights[usize::from(g)])),
        );
    }
    strongest.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut uses = vec![0; theirs.len()];
    strongest.retain(|&(_, _, g, _)| {
        uses[g] += 1;
        uses[g] <= MAX_ALIKE
    });
    strongest.truncate(SHOWN);
    strongest.sort_by(|a, b| b.3.abs().total_cmp(&a.3.abs()));

    let name = |side: usize, feature: usize| match [students, colleges][side].dense.ncols() {
        numbers if feature < numbers => format!("higher {}", names[side][feature]),
        _ if names[side][feature].contains(['<', '>']) => names[side][feature].clone(),
        _ => names[side][feature].replacen('=', " is ", 1),
    };
    let holder = |g| (0..colleges.len()).find(|&j| colleges.entries(j).any(|x| x.0 == g));
    let label = |g| Some(naming.labels?[holder(g)?].clone());
    let bar = |(_, f, g, weight): (f32, usize, usize, f32)| {
        let college = (g >= first_id).then(|| label(g)).flatten().unwrap_or_else(|| name(1, g));
        let lines = vec![
            format!("{}: {}", nouns.student.titles, name(0, f)),
            format!("{}: {college}", nouns.college.titles),
        ];
        Bar::signed(lines, weight.into())
    };
    strongest.into_iter().map(bar).collect()
}
