//! One scenario, ready to be drawn.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::cohort::{OTHER_SLICE, Scenario, pooled};
use crate::{applicants::Applicants, lists::Entrants, seats::Admissions};
use crate::{error::Result, features::Site, ragged::Ragged};

/// Each group is counted at every college in every draw, so their number is limited.
const MAX_GROUPS: usize = 60;

/// A column, and one of its values.
type SliceName = (String, String);

/// The name under which each numbered slice is shown: its own, or that of its column's pool of
/// small slices. A column that is all one pool says nothing, and is not shown.
fn shown_slices(numbers: &BTreeMap<SliceName, u32>, sizes: &[usize]) -> Vec<Option<SliceName>> {
    let mut shown = vec![Some(SliceName::default()); numbers.len()];
    for column in Vec::from_iter(numbers.iter().skip(1)).chunk_by(|a, b| a.0.0 == b.0.0) {
        let small = pooled(column.iter().map(|(name, at)| (name.1.as_str(), sizes[**at as usize])));
        for &((name, value), &at) in column {
            let value = if small.contains(&value.as_str()) { OTHER_SLICE } else { value };
            shown[at as usize] =
                (small.len() < column.len()).then(|| (name.clone(), value.to_owned()));
        }
    }
    shown
}

/// A market's students, and the groups in which they are counted.
pub struct Population<'a> {
    pub applicants: Applicants<'a>,
    pub sites: Vec<Site>,
    /// Each slice's column and value, in order; the first is everyone's, and is blank.
    pub slices: Vec<SliceName>,
    /// Each student's slices, as positions in `slices`.
    pub slices_of: Ragged<u32>,
    /// The slices that are counted at each college, as positions in `slices`. The first is everyone's.
    pub groups: Vec<usize>,
}

impl<'a> Population<'a> {
    pub fn new(applicants: Applicants<'a>) -> Result<Self> {
        let mut numbers = BTreeMap::from([(Default::default(), 0)]);
        let mut slices_of = Ragged::default();
        for (shard, positions) in applicants.shards() {
            let slices = applicants.view.cohort.slices(shard)?;
            let mut seen = foldhash::HashMap::default();
            for student in 0..positions.len() {
                let own = slices.by_columns(student).map(|slice| {
                    *seen.entry(slice).or_insert_with(|| {
                        let next = numbers.len() as u32;
                        *numbers.entry((slice.0.to_owned(), slice.1.to_owned())).or_insert(next)
                    })
                });
                slices_of.push([0].into_iter().chain(own));
            }
        }
        let mut sizes = vec![0; numbers.len()];
        slices_of.items().iter().for_each(|&slice: &u32| sizes[slice as usize] += 1);
        let shown = shown_slices(&numbers, &sizes);
        let slices = Vec::from_iter(BTreeSet::from_iter(shown.iter().flatten().cloned()));
        let position = |x: &Option<SliceName>| Some(slices.binary_search(x.as_ref()?).ok()? as u32);
        let positions = Vec::from_iter(shown.iter().map(position));
        let slices_of =
            slices_of.iter().map(|own| own.iter().filter_map(|&x| positions[x as usize])).collect();
        let (mut groups, all) = (Vec::new(), Vec::from_iter(0..slices.len()));
        for column in all.chunk_by(|&a, &b| slices[a].0 == slices[b].0) {
            if groups.len() + column.len() <= MAX_GROUPS {
                groups.extend(column);
            }
        }
        Ok(Self { sites: applicants.sites()?, applicants, slices, slices_of, groups })
    }

    /// A backtest's population: only students who have stated a list count, all in one slice. Their
    /// lists are drawn if `are_drawn`.
    pub fn with_lists(mut applicants: Applicants<'a>, are_drawn: bool) -> Self {
        applicants.is_drawn =
            applicants.stated.iter().map(|list| are_drawn && !list.is_empty()).collect();
        let slices_of =
            applicants.stated.iter().map(|list| (!list.is_empty()).then_some(0)).collect();
        Self { slices_of, ..Self::undivided(applicants) }
    }

    /// Everyone counts, all in one slice.
    pub fn undivided(applicants: Applicants<'a>) -> Self {
        let (slices, slices_of) =
            (vec![Default::default()], (0..applicants.len()).map(|_| [0]).collect());
        Self { applicants, sites: Vec::new(), slices, slices_of, groups: vec![0] }
    }
}

pub struct Market<'a> {
    pub scenario: &'a Scenario,
    pub students: Arc<Population<'a>>,
    pub admissions: Admissions<'a>,
    pub entrants: Option<Entrants<'a>>,
}
