//! Which of an earlier model's features each of today's continues.

use foldhash::HashMap;

use super::{encoder::Encoder, encoders::Encoders, rule::Rule};
use crate::input::category_key;

/// The position in the earlier model of each of today's features.
#[derive(Clone)]
pub struct FeatureMapping {
    pub students: Vec<Option<usize>>,
    pub colleges: Vec<Option<usize>>,
    pub pairs: Vec<Option<usize>>,
}

impl FeatureMapping {
    pub fn between(earlier: &Encoders, today: &Encoders) -> Self {
        Self {
            students: of_side(&earlier.students, &today.students),
            colleges: of_side(&earlier.colleges, &today.colleges),
            pairs: by_name(&earlier.pairs.names(), &today.pairs.names()),
        }
    }
}

fn by_name(earlier: &[String], today: &[String]) -> Vec<Option<usize>> {
    let exact: HashMap<_, _> = earlier.iter().zip(0..).collect();
    let loose: HashMap<_, _> = earlier.iter().map(|name| category_key(name)).zip(0..).collect();
    let find = |name: &String| exact.get(name).or_else(|| loose.get(&category_key(name))).copied();
    today.iter().map(find).collect()
}

/// Maps one side's features. A bin's edges, and so its name, change with each fit, so a bin
/// continues the earlier bin of the same quantile.
fn of_side(earlier: &Encoder, today: &Encoder) -> Vec<Option<usize>> {
    let mut mapping = by_name(&earlier.names(), &today.names());
    let earlier_bins = bins(earlier);
    for (name, (start, count)) in bins(today) {
        if let Some(&(earlier_start, earlier_count)) = earlier_bins.get(&name) {
            for bin in 0..count {
                mapping[start + bin] =
                    Some(earlier_start + (2 * bin + 1) * earlier_count / (2 * count));
            }
        }
    }
    mapping
}

/// The first bin of each binned column, and how many it has.
fn bins(encoder: &Encoder) -> HashMap<String, (usize, usize)> {
    let (mut all, mut start) = (HashMap::default(), encoder.dense_width());
    for column in &encoder.columns {
        if let Rule::Number(rule) = &column.rule
            && rule.bins() > 0
        {
            all.insert(column.name.to_lowercase(), (start, rule.bins()));
        }
        start += column.rule.hot_width();
    }
    all
}
