//! The colleges' embeddings, projected onto a plane.

use foldhash::HashMap;
use ndarray::Axis;

use super::naming::Naming;
use crate::model::{Factors, RankingModel};
use crate::{error::Result, input::Declared, kernels::NO_FEATURE};

/// Only this many of the most popular colleges are drawn, since more would hide each other.
const MAX_DOTS: usize = 1500;
const NAMED: usize = 8;
/// The least gap between two named dots, as a share of the map, so that neither hides the other.
const ROOM: f64 = 0.06;
pub(super) const COLOURS: usize = 7;

#[derive(Default)]
pub struct CollegeMap {
    /// Each college's place and its position in `groups`, from the most popular college down.
    pub dots: Vec<((f64, f64), Option<usize>)>,
    /// Some dots, by position, and their labels.
    pub named: Vec<(usize, String)>,
    /// The commonest values of the college column that best tells the dots apart.
    pub groups: Vec<String>,
}

/// Places the colleges by their embeddings' first two principal components. In a log these are the
/// snapshot's embeddings, since the model's own know nothing of what is chosen together. If too few
/// colleges have one, there are no dots.
pub fn college_map(
    model: &RankingModel,
    popularity: &[f32],
    naming: &Naming,
) -> Result<CollegeMap> {
    let mut shown: Vec<_> = (0..popularity.len()).collect();
    shown.sort_by(|&a, &b| popularity[b].total_cmp(&popularity[a]));
    shown.truncate(MAX_DOTS);
    let embeddings = match &model.colleges.set.snapshot {
        Some(snapshot) => {
            let all = &snapshot.tables.embeddings;
            shown.retain(|&college| all.row(college).iter().any(|&x| x != 0.0));
            if shown.len() < 3 || all.ncols() < 2 {
                return Ok(CollegeMap::default());
            }
            all.select(Axis(0), &shown)
        }
        None => model.college_embeddings.dense.select(Axis(0), &shown),
    };
    let mut factors =
        Factors::of((&embeddings - &embeddings.mean_axis(Axis(0)).expect("two colleges")).view())?;
    factors.resize(2);
    let scale = |axis: usize| factors.singular_values.get(axis).map_or(0.0, |value| value.sqrt());
    let place =
        |x: ndarray::ArrayView1<f32>| (f64::from(x[0]) * scale(0), f64::from(x[1]) * scale(1));
    let places: Vec<_> = factors.student_map.outer_iter().map(place).collect();

    let (rows, encoder) = (model.colleges.set.rows(), &model.encoders().colleges);
    let (names, categories) =
        (encoder.names(), Vec::from_iter(encoder.columns_of(Declared::Category)));
    let name = |code: u32| &names[rows.dense.ncols() + code as usize];
    let is_category =
        |code| categories.iter().any(|column| name(code).starts_with(&format!("{column}=")));
    let groupings = rows.hot.columns().into_iter().map(|column| {
        let mut sums: HashMap<u32, (f64, f64, f64)> = HashMap::default();
        for (&college, (x, y)) in shown.iter().zip(&places).filter(|x| column[*x.0] != NO_FEATURE) {
            let sum = sums.entry(column[college]).or_default();
            *sum = (sum.0 + 1.0, sum.1 + x, sum.2 + y);
        }
        let mut groups: Vec<_> = sums
            .into_iter()
            .filter(|group| group.1.0 >= naming.least_holders.max(2) as f64 && is_category(group.0))
            .collect();
        groups.sort_by(|a, b| b.1.0.total_cmp(&a.1.0).then(a.0.cmp(&b.0)));
        groups.truncate(COLOURS);
        let explained: f64 = groups.iter().map(|(_, (count, x, y))| (x * x + y * y) / count).sum();
        (explained, groups.into_iter().map(|group| group.0).collect::<Vec<_>>(), column)
    });
    let best = groupings.max_by(|a, b| a.0.total_cmp(&b.0));
    let group_of =
        |j: usize| best.as_ref().and_then(|x| x.1.iter().position(|&code| code == x.2[j]));
    let codes = best.iter().flat_map(|best| &best.1);
    let label = |dot: usize| Some((dot, naming.labels?[shown[dot]].clone()));
    Ok(CollegeMap {
        dots: places.iter().copied().zip(shown.iter().copied().map(group_of)).collect(),
        named: apart(&places).into_iter().filter_map(label).collect(),
        groups: codes.map(|&code| name(code).clone()).collect(),
    })
}

/// The positions of the first few places that are not close to each other.
fn apart(places: &[(f64, f64)]) -> Vec<usize> {
    let (xs, ys): (Vec<_>, Vec<_>) = places.iter().copied().unzip();
    let end = |all: &[f64], pick: fn(f64, f64) -> f64| all.iter().copied().fold(0.0, pick);
    let rooms = [&xs, &ys].map(|all| ROOM * (end(all, f64::max) - end(all, f64::min)));
    let is_clear =
        |a: usize, b: usize| (xs[a] - xs[b]).abs() > rooms[0] || (ys[a] - ys[b]).abs() > rooms[1];
    let mut chosen = Vec::new();
    for dot in 0..places.len() {
        if chosen.len() < NAMED && chosen.iter().all(|&other| is_clear(dot, other)) {
            chosen.push(dot);
        }
    }
    chosen
}
