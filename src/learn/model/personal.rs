//! The personal model: a student's shared scores, moved by what goes with their choices.

use std::collections::BTreeMap;

use foldhash::HashMap;
use rayon::prelude::*;
use serde::{Deserialize, Serialize, Serializer};
use smart_default::SmartDefault;

use crate::cohort::{Choice, Lists};
use crate::kernels::{ABSENT, softmax};
use crate::{index::CollegeIndex, ragged::Ragged, random::derived};

/// Only a list's first choices predict others, which keeps the cost of a long list linear.
const TOP_CHOICES: usize = 50;
/// The weight of a choice as evidence, relative to the choice one place higher.
const DECAY: f32 = 0.8;

/// How many choices stand above the tie that holds the last of the top choices, and how many up to
/// its end.
fn top_bounds(list: &[Choice]) -> (usize, usize) {
    let Some(last) = list.get(TOP_CHOICES - 1) else { return (list.len(), list.len()) };
    let count = |place| list.partition_point(|choice| choice.place < place);
    (count(last.place), count(last.place + 1))
}

/// The top choices, each with the number of choices that it stands for. A tie that runs past them
/// has no order, so it is sampled evenly, from a start that the list itself decides.
fn top_choices(list: &[Choice]) -> impl Iterator<Item = (&Choice, f32)> {
    let (above, end) = top_bounds(list);
    let (tie, room) = (&list[above..end], end.min(TOP_CHOICES) - above);
    let start = match tie.len() > room {
        true => tie.iter().fold(0, |seed, x| derived(seed, x.college.into())) % tie.len() as u64,
        false => 0,
    };
    let sampled = (0..room).map(move |nth| {
        let at = (start as usize + nth * tie.len() / room) % tie.len();
        (&tie[at], tie.len() as f32 / room as f32)
    });
    list[..above].iter().map(|choice| (choice, 1.0)).chain(sampled)
}

/// Counts how often one college's applicants also list another.
#[derive(Serialize, Deserialize)]
pub struct CoListing(#[serde(serialize_with = "in_order")] Vec<HashMap<CollegeIndex, f32>>);

/// Writes each map in order of college, so that equal counts always give the same bytes.
fn in_order<S: Serializer>(all: &[HashMap<CollegeIndex, f32>], to: S) -> Result<S::Ok, S::Error> {
    to.collect_seq(all.iter().map(BTreeMap::from_iter))
}

impl CoListing {
    pub fn new(colleges: usize) -> Self {
        Self(vec![HashMap::default(); colleges])
    }

    /// nₐⱼ += DECAY^place(a) / √(length − 1), so that a long list does not drown short ones.
    /// Each thread takes some of the colleges a, so every sum is still in the order of the lists.
    pub fn add(&mut self, lists: &Lists) {
        let size = self.0.len().div_ceil(rayon::current_num_threads()).max(1);
        self.0.par_chunks_mut(size).enumerate().for_each(|(chunk, own)| {
            for list in lists.iter() {
                let spread = (list.len() as f32 - 1.0).sqrt();
                for (chosen, times) in top_choices(list) {
                    let at = usize::from(chosen.college).wrapping_sub(chunk * size);
                    let Some(counts) = own.get_mut(at) else { continue };
                    let weight = times * DECAY.powi(chosen.place as i32) / spread;
                    let others = list.iter().filter(|other| other.college != chosen.college);
                    others.for_each(|other| *counts.entry(other.college).or_default() += weight);
                }
            }
        });
    }

    pub fn merge(&mut self, other: Self) {
        for (ours, theirs) in self.0.iter_mut().zip(other.0) {
            theirs.into_iter().for_each(|(other, count)| *ours.entry(other).or_default() += count);
        }
    }

    pub fn finish(self) -> Ragged<(CollegeIndex, f32)> {
        self.0.into_iter().map(BTreeMap::from_iter).collect()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, SmartDefault, Serialize, Deserialize)]
pub struct PersonalParams {
    /// γ: how far the profile tilts what goes with a choice.
    #[default = 0.4]
    pub profile: f32,
    /// κ: how many lists' worth of trust the shared model gets beside the counts.
    #[default = 4.0]
    pub prior: f32,
}

#[derive(Clone)]
pub struct Personal {
    /// The colleges j that are listed with each college a, and their counts nₐⱼ.
    pub companions: Ragged<(CollegeIndex, f32)>,
    /// r̄ⱼ: each college's score for the average student.
    pub typical: Vec<f32>,
    pub params: PersonalParams,
}

impl Personal {
    pub fn empty(colleges: usize) -> Self {
        let companions = CoListing::new(colleges).finish();
        Self { companions, typical: vec![0.0; colleges], params: PersonalParams::default() }
    }

    /// The log of each college's chance to be listed too, from a student's shared scores. A student
    /// with no choices keeps the shared scores.
    pub fn complete(&self, scores: &[f32], choices: &[Choice]) -> Vec<f32> {
        if choices.is_empty() {
            return scores.to_vec();
        }
        let mut completion = self.begin(scores, choices);
        completion.chances(self.params);
        completion.logs()
    }

    /// The part of the work that is the same for all parameters.
    pub fn begin<'a>(&'a self, scores: &[f32], choices: &'a [Choice]) -> Completion<'a> {
        let mut scores = scores.to_vec();
        choices.iter().for_each(|choice| scores[choice.college] = ABSENT);
        let mut shared = scores.clone();
        let log_sum = softmax(&mut shared);
        Completion {
            personal: self,
            choices: &choices[..top_bounds(choices).1],
            scores,
            log_sum,
            shared,
            tilt: (f32::NAN, Ragged::default()),
            trust: 0.0,
            chances: Vec::new(),
        }
    }
}

pub struct Completion<'a> {
    personal: &'a Personal,
    choices: &'a [Choice],
    /// The shared scores r, with [`ABSENT`] for the chosen colleges.
    scores: Vec<f32>,
    /// log Σ eʳ
    log_sum: f32,
    /// pⱼ = softmax(r)
    shared: Vec<f32>,
    /// The γ that was last used, and each choice's counts mₐⱼ under it.
    tilt: (f32, Ragged<(CollegeIndex, f32)>),
    /// The share of pⱼ in `chances`.
    trust: f32,
    chances: Vec<f32>,
}

impl Completion<'_> {
    /// Pⱼ = mean over the choices a of (mₐⱼ + κ pⱼ) / (Σⱼ mₐⱼ + κ); [`ABSENT`] if chosen or closed.
    pub fn chances(&mut self, params: PersonalParams) -> &[f32] {
        if self.tilt.0 != params.profile {
            let counts =
                self.choices.iter().map(|chosen| self.tilted(chosen.college, params.profile));
            self.tilt = (params.profile, counts.collect());
        }
        let share = |counts: &[(CollegeIndex, f32)]| {
            let total: f32 = counts.iter().map(|count| count.1).sum();
            1.0 / ((total + params.prior) * self.choices.len() as f32)
        };
        let trust = params.prior * self.tilt.1.iter().map(share).sum::<f32>();
        let of_shared = move |(&p, &r): (&f32, &f32)| if r == ABSENT { ABSENT } else { trust * p };
        self.trust = trust;
        self.chances.clear();
        self.chances.extend(self.shared.iter().zip(&self.scores).map(of_shared));
        for counts in self.tilt.1.iter() {
            let share = share(counts);
            counts.iter().for_each(|&(j, count)| self.chances[j] += share * count);
        }
        &self.chances
    }

    /// mₐⱼ ∝ nₐⱼ · e^(γ (rⱼ − r̄ⱼ)) over the colleges still to be had, with the same total as nₐⱼ.
    fn tilted(&self, chosen: CollegeIndex, profile: f32) -> Vec<(CollegeIndex, f32)> {
        let all = self.personal.companions[chosen].iter().copied();
        let mut counts: Vec<_> = all.filter(|&(j, _)| self.scores[j] != ABSENT).collect();
        let lift = |j: CollegeIndex| self.scores[j] - self.personal.typical[j];
        let mut tilts: Vec<_> = counts.iter().map(|&(j, _)| profile * lift(j)).collect();
        softmax(&mut tilts);
        let total: f32 = counts.iter().map(|count| count.1).sum();
        let tilted: f32 = counts.iter().zip(&tilts).map(|(count, tilt)| count.1 * tilt).sum();
        counts.iter_mut().zip(tilts).for_each(|(count, tilt)| count.1 *= tilt / tilted * total);
        counts
    }

    /// log Pⱼ of the last `chances`. A chance too small for a float keeps the shared order.
    fn logs(&self) -> Vec<f32> {
        let log = |(&chance, &score): (&f32, &f32)| match chance {
            f32::MIN_POSITIVE.. => chance.ln(),
            _ if score == ABSENT => ABSENT,
            _ => self.trust.ln() + score - self.log_sum,
        };
        self.chances.iter().zip(&self.scores).map(log).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::*;

    fn personal(lists: &[&[u32]]) -> Personal {
        let mut counts = CoListing::new(5);
        counts.add(&lists.iter().map(|list| list_of(list.iter().copied().zip(0..))).collect());
        let params = PersonalParams { profile: 1.0, prior: 1.0 };
        Personal { companions: counts.finish(), typical: vec![0.0; 5], params }
    }

    #[test]
    fn a_completion_matches_a_hand_calculation() {
        let personal = personal(&[&[0, 1], &[0, 1], &[0, 2], &[0, 4], &[3]]);
        // Among colleges 1 to 3, p is 1/6, 4/6, 1/6, and the counts 2, 1, 0 tilt to 1, 2, 0.
        let scores = personal.complete(&[9.0, 0.0, 4f32.ln(), 0.0, ABSENT], &list_of([(0, 0)]));
        let expected = [0.0, 7.0 / 24.0, 16.0 / 24.0, 1.0 / 24.0, 0.0];
        assert!(scores.iter().zip(expected).all(|(score, p)| close(score.exp(), p, 1e-6)));
        assert_eq!([scores[0], scores[4]], [ABSENT; 2]);
    }

    #[test]
    fn in_long_ties_the_last_colleges_teach_as_much_as_the_first() {
        let tie_without = |gap| list_of((0..200).filter(|&x| x != gap).map(|college| (college, 0)));
        let mut counts = CoListing::new(200);
        counts.add(&(0..200).map(tie_without).collect());
        let totals =
            Vec::<f32>::from_iter(counts.finish().iter().map(|x| x.iter().map(|x| x.1).sum()));
        let [first, last]: [f32; 2] = [&totals[..50], &totals[150..]].map(|x| x.iter().sum());
        assert!(close(first / last, 1.0, 0.1), "{totals:?}");
    }

    #[test]
    fn a_choice_that_nobody_made_leaves_the_shared_order_however_wide() {
        let scores =
            personal(&[&[0, 1]]).complete(&[-300.0, -200.0, 5.0, 1.0, 0.0], &list_of([(4, 0)]));
        assert!(scores[0].is_finite() && scores[0] < scores[1]);
        assert!(scores[1] < scores[3] && scores[3] < scores[2]);
    }
}
