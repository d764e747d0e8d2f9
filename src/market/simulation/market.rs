//! One scenario, ready to be drawn.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::cohort::Scenario;
use crate::market::{applicants::Applicants, lists::Entrants, priorities::Priorities};
use crate::{error::Result, features::Site, ragged::Ragged};

/// A market's students, and the groups in which they are counted.
pub struct Population<'a> {
    pub applicants: Applicants<'a>,
    pub sites: Vec<Site>,
    /// Each slice's column and value, in order; the first is everyone's, and is blank.
    pub slices: Vec<(String, String)>,
    /// Each student's, as positions in `slices`.
    pub slices_of: Ragged<u32>,
}

impl<'a> Population<'a> {
    pub fn new(applicants: Applicants<'a>) -> Result<Self> {
        let (mut numbers, mut slices_of) =
            (BTreeMap::from([(Default::default(), 0)]), Ragged::default());
        for (shard, positions) in applicants.shards() {
            let (slices, mut seen) =
                (applicants.view.cohort.slices(shard)?, foldhash::HashMap::default());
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
        let mut positions = vec![0; numbers.len()];
        numbers.values().zip(0..).for_each(|(&number, at)| positions[number as usize] = at);
        let slices_of =
            slices_of.with_items(slices_of.items().iter().map(|&x| positions[x as usize]));
        Ok(Self {
            sites: applicants.sites()?,
            applicants,
            slices: numbers.into_keys().collect(),
            slices_of,
        })
    }

    /// Only those who have stated a list count, and only as a whole. Their lists are drawn, or not.
    pub fn with_lists(mut applicants: Applicants<'a>, are_drawn: bool) -> Self {
        applicants.is_drawn =
            applicants.stated.iter().map(|list| are_drawn && !list.is_empty()).collect();
        let slices_of =
            applicants.stated.iter().map(|list| (!list.is_empty()).then_some(0)).collect();
        Self { applicants, sites: Vec::new(), slices: vec![Default::default()], slices_of }
    }
}

pub struct Market<'a> {
    pub scenario: &'a Scenario,
    pub students: Arc<Population<'a>>,
    pub priorities: Priorities<'a>,
    pub entrants: Option<Entrants<'a>>,
}

impl Market<'_> {
    pub fn has_students_of(&self, other: &Self) -> bool {
        std::ptr::addr_eq(Arc::as_ptr(&self.students), Arc::as_ptr(&other.students))
    }
}
