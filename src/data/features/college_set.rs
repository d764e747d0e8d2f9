//! One period's colleges, and each pair's features.

use std::{borrow::Cow, sync::Arc};

use ndarray::{aview1, s};

use super::overlap::{self, overlap_features, terms_behind};
use super::term_index::{TermIndex, TermSums};
use super::{calendar::Calendar, distance};
use super::{distance::Site, encoded::Encoded, pair_rules::PairRules, rows::Rows};
use crate::history::{CONTEXT, Catalogue, Snapshot, SnapshotTables};
use crate::index::{CollegeIndex, indexes};
use crate::{input::NO_KEY, kernels::ABSENT};

/// A site's gradient is summed in this many independent parts.
const SUMS: usize = 4;
/// The features of one pair alone cost as much as those of this many in a whole row, without
/// overlaps and with them.
const LONE_PAIR: usize = 8;
const LONE_OVERLAP: usize = 128;

pub struct CollegeSet {
    pub encoded: Encoded,
    pub(super) rules: Arc<PairRules>,
    overlaps: Vec<TermIndex>,
    /// Colleges share few places, so a distance is worked out once for each.
    sites: Arc<[Site]>,
    site_of: Vec<u32>,
    /// The colleges with each key in the first column that must be equal, in order.
    pub(super) by_key: foldhash::HashMap<u64, Vec<CollegeIndex>>,
    /// In a [`subset`](Self::subset), where each college of the whole set stands.
    pub(super) positions: Option<Vec<Option<CollegeIndex>>>,
    pub(super) calendar: Calendar,
    /// What the log says of these colleges. Scoring a log needs it, but knowing who is open does not.
    pub snapshot: Option<Arc<Snapshot>>,
}

/// One student's distances and overlaps, kept from scoring for the gradient.
#[derive(Default)]
pub struct PairScratch {
    distances: distance::KnownDistances,
    by_site: Vec<f32>,
    site_sums: Vec<[f32; SUMS]>,
    overlaps: Vec<TermSums>,
    row: Vec<f32>,
}

impl CollegeSet {
    pub fn new(encoded: Encoded, rules: impl Into<Arc<PairRules>>) -> Self {
        let rules = rules.into();
        let index = |(at, rule): (usize, &overlap::OverlapRule)| {
            TermIndex::new(&rule.vocabulary, (at, rules.overlaps.len()), &encoded.shared)
        };
        let overlaps = rules.overlaps.iter().enumerate().map(index).collect();
        let (mut sites, mut site_of) = (Vec::new(), Vec::new());
        let mut known = foldhash::HashMap::default();
        for site in encoded.sites() {
            site_of.push(*known.entry(site.map(f64::to_bits)).or_insert_with(|| {
                sites.push(site);
                sites.len() as u32 - 1
            }));
        }
        let mut by_key = foldhash::HashMap::<_, Vec<_>>::default();
        if !rules.required.is_empty() {
            let keys = encoded.keys.column(rules.matched.len());
            for (&key, j) in keys.iter().zip(indexes(keys.len())) {
                by_key.entry(key).or_default().push(j);
            }
        }
        let cuts = rules.log.as_ref().map_or(&[][..], |log| &log.cuts);
        Self {
            calendar: Calendar::new(&encoded.times, cuts),
            encoded,
            rules,
            overlaps,
            sites: sites.into(),
            site_of,
            by_key,
            positions: None,
            snapshot: None,
        }
    }

    /// These colleges as a log knows them. There must be a log.
    pub fn catalogue(&self) -> Catalogue<'_> {
        let rules = self.rules.log.as_ref().expect("there is a log");
        let Encoded { times, content, .. } = &self.encoded;
        Catalogue { rules, times, content, columns: self.rules.content.len() }
    }

    /// These colleges, with what a log says of them at one time.
    pub fn with_snapshot(&self, tables: SnapshotTables) -> Self {
        let snapshot = Some(Arc::new(Snapshot::new(tables, self.catalogue())));
        Self { snapshot, ..self.with_profiles(self.encoded.clone()) }
    }

    /// The students, with the features that describe their histories filled in if there is a log.
    pub fn with_context<'a>(&self, students: &'a Encoded) -> Cow<'a, Encoded> {
        let Some(snapshot) = &self.snapshot else { return Cow::Borrowed(students) };
        let mut filled = students.clone();
        let mut columns = filled.rows.dense.slice_mut(s![.., -(CONTEXT.len() as isize)..]);
        for (student, mut row) in columns.outer_iter_mut().enumerate() {
            row.assign(&aview1(
                &snapshot.context(&students.events[student], students.times[[student, 0]]),
            ));
        }
        Cow::Owned(filled)
    }

    /// Where the features of a history start among a pair's.
    pub fn history_start(&self) -> usize {
        self.rules.history_start()
    }

    /// These colleges, with another encoder's feature vectors.
    pub fn with_rows(&self, rows: Rows) -> Self {
        self.with_profiles(Encoded { rows, ..self.encoded.clone() })
    }

    /// Other colleges, under the same rules.
    pub fn with_profiles(&self, encoded: Encoded) -> Self {
        Self::new(encoded, self.rules.clone())
    }

    /// The `chosen` colleges. If they have less than half of the later features, they keep only those,
    /// whose old numbers are then returned.
    pub fn subset(&self, chosen: &[usize]) -> (Self, Option<Vec<u32>>) {
        let (mut encoded, mut positions) = (self.encoded.select(chosen), vec![None; self.len()]);
        chosen.iter().zip(indexes(chosen.len())).for_each(|(&j, at)| positions[j] = Some(at));
        let mut compact = encoded.rows.clone();
        let features =
            Some(compact.compact()).filter(|kept| 2 * kept.len() < encoded.rows.hot_width);
        if features.is_some() {
            encoded.rows = compact;
        }
        (Self { positions: Some(positions), ..self.with_profiles(encoded) }, features)
    }

    /// Makes these colleges stand for the ones at `places` in a whole set of `count`.
    pub fn in_place_of(self, places: &[CollegeIndex], count: usize) -> Self {
        let mut positions = vec![None; count];
        places.iter().zip(indexes(places.len())).for_each(|(&j, at)| positions[j] = Some(at));
        Self { positions: Some(positions), ..self }
    }

    /// Where a college of the whole set stands in this one.
    pub fn position(&self, college: CollegeIndex) -> Option<CollegeIndex> {
        self.positions.as_ref().map_or(Some(college), |all| all[college])
    }

    pub fn rows(&self) -> &Rows {
        &self.encoded.rows
    }

    pub fn len(&self) -> usize {
        self.encoded.len()
    }

    /// How many features a pair has.
    pub fn pair_width(&self) -> usize {
        self.rules.width()
    }

    pub fn has_locations(&self) -> bool {
        !self.sites.is_empty()
    }

    /// Scores that put the colleges in order of distance, and those of unknown distance last.
    pub fn nearness(&self, students: &Encoded, student: usize, scores: &mut Vec<f32>) {
        let home = distance::site(students.location.row(student));
        let by_site: Vec<_> =
            self.sites.iter().map(|site| distance::nearness(&home, site)).collect();
        scores.clear();
        scores.extend(self.site_of.iter().map(|&site| by_site[site as usize]));
    }

    /// The scores of [`nearness`](Self::nearness) for the `open` colleges alone. The other scores
    /// are left as they were.
    pub fn nearness_of(
        &self,
        students: &Encoded,
        student: usize,
        open: &[CollegeIndex],
        scores: &mut Vec<f32>,
    ) {
        let home = distance::site(students.location.row(student));
        scores.resize(self.len(), 0.0);
        open.iter().for_each(|&j| scores[j] = distance::nearness(&home, self.site(j)));
    }

    fn site(&self, j: CollegeIndex) -> &Site {
        &self.sites[self.site_of[j] as usize]
    }

    /// rⱼ += weights · φⱼ, where φⱼ holds the features of the student with college j, less those
    /// of a history, which the [`Snapshot`] adds.
    /// A closed college's score becomes [`ABSENT`]. Returns how many are open.
    pub fn add_pair_scores(
        &self,
        students: &Encoded,
        student: usize,
        weights: &[f32],
        scores: &mut [f32],
        scratch: &mut PairScratch,
    ) -> usize {
        if self.has_locations() {
            let distances = scratch.distances.between(students.location.row(student), &self.sites);
            let term = |x: &distance::Entries| x.iter().map(|&(f, x)| weights[f] * x).sum::<f32>();
            scratch.by_site.clear();
            scratch.by_site.extend(distances.iter().map(term));
            for (score, &site) in scores.iter_mut().zip(&self.site_of) {
                *score += scratch.by_site[site as usize];
            }
        }
        self.each_sparse_feature(students, student, |j, f, value| scores[j] += weights[f] * value);
        scratch.overlaps.resize_with(self.overlaps.len(), TermSums::default);
        let of_overlaps = weights[self.rules.overlap_start()..].as_chunks().0;
        for (at, (index, sums)) in self.overlaps.iter().zip(&mut scratch.overlaps).enumerate() {
            let weights = self.rules.overlaps[at].scaled(of_overlaps[at]);
            index.add_scores(&students.shared[student], weights, scores, sums);
        }
        let open = self.open(students, student);
        open.close_others(scores);
        open.len()
    }

    /// out = Σⱼ gradientsⱼ φⱼ, for the student whom `scratch` was last used to score.
    pub fn pair_gradient(
        &self,
        students: &Encoded,
        student: usize,
        gradients: &[f32],
        out: &mut [f32],
        scratch: &mut PairScratch,
    ) {
        out.fill(0.0);
        if self.has_locations() {
            // Consecutive colleges often share a site. With one sum a site, each addition would
            // wait for the last.
            scratch.site_sums.clear();
            scratch.site_sums.resize(self.sites.len(), [0.0; SUMS]);
            for (gradients, sites) in gradients.chunks(SUMS).zip(self.site_of.chunks(SUMS)) {
                for (at, (gradient, &site)) in gradients.iter().zip(sites).enumerate() {
                    scratch.site_sums[site as usize][at] += gradient;
                }
            }
            for (entries, sums) in scratch.distances.last().iter().zip(&scratch.site_sums) {
                let gradient: f32 = sums.iter().sum();
                entries.iter().for_each(|&(feature, value)| out[feature] += gradient * value);
            }
        }
        self.each_sparse_feature(students, student, |j, f, value| out[f] += gradients[j] * value);
        let of_overlaps = out[self.rules.overlap_start()..].as_chunks_mut().0;
        for (at, (index, sums)) in self.overlaps.iter().zip(&scratch.overlaps).enumerate() {
            of_overlaps[at] = self.rules.overlaps[at].scaled(index.gradient(gradients, sums));
        }
    }

    /// Does what [`add_pair_scores`](Self::add_pair_scores) does to the scores of some colleges
    /// of a whole set, which are the student's [`reachable`](Self::reachable) ones.
    pub fn add_pair_scores_among(
        &self,
        (students, student): (&Encoded, usize),
        weights: &[f32],
        (among, scores): (&[CollegeIndex], &mut [f32]),
        scratch: &mut PairScratch,
    ) {
        let cost = if self.overlaps.is_empty() { LONE_PAIR } else { LONE_OVERLAP };
        if self.pair_width() > 0 && cost * among.len() > self.len() {
            let mut row = std::mem::take(&mut scratch.row);
            row.resize(self.len(), 0.0);
            among.iter().zip(&*scores).for_each(|(&college, &score)| row[college] = score);
            self.add_pair_scores(students, student, weights, &mut row, scratch);
            among.iter().zip(scores).for_each(|(&college, score)| *score = row[college]);
            scratch.row = row;
            return;
        } else if self.pair_width() > 0 {
            self.each_pair_feature(students, student, among, |at, f, x| {
                scores[at] += weights[f] * x
            });
        }
        for column in self.rules.matched.len() + self.rules.required.len()..students.keys.ncols() {
            let (allows, theirs) =
                (self.rule(students, student, column), self.encoded.keys.column(column));
            let closed =
                among.iter().zip(&mut *scores).filter(|x| !allows(theirs[usize::from(*x.0)]));
            closed.for_each(|(_, score)| *score = ABSENT);
        }
    }

    /// Visits (college, feature, value) for equal columns and for the student's rows of the table.
    fn each_sparse_feature(
        &self,
        students: &Encoded,
        student: usize,
        mut visit: impl FnMut(usize, usize, f32),
    ) {
        for column in 0..self.rules.matched.len() {
            let ours = students.keys[[student, column]];
            let theirs = self.encoded.keys.column(column);
            let equal = theirs.into_iter().enumerate().filter(|x| ours != NO_KEY && *x.1 == ours);
            equal.for_each(|(j, _)| visit(j, self.rules.matched_start() + column, 1.0));
        }
        if !students.paired.is_empty() {
            let rows = students.pair_values[student].chunks_exact(self.rules.table_width());
            let paired = students.paired[student].iter().zip(rows);
            for (j, values) in paired.filter_map(|(&j, values)| Some((self.position(j)?, values))) {
                let features = (self.rules.table_start()..).zip(values);
                features.for_each(|(feature, &value)| visit(j.into(), feature, value));
            }
        }
    }

    /// Visits (position in `open`, feature, value) for φ of a few colleges of a whole set, less the
    /// features of a history.
    pub fn each_pair_feature(
        &self,
        students: &Encoded,
        student: usize,
        open: &[CollegeIndex],
        mut visit: impl FnMut(usize, usize, f32),
    ) {
        let home = self.has_locations().then(|| distance::site(students.location.row(student)));
        for (at, &j) in open.iter().enumerate() {
            let mut visit = |(feature, value)| visit(at, feature, value);
            if let Some(home) = &home {
                distance::entries(home, self.site(j)).into_iter().for_each(&mut visit);
            }
            for column in 0..self.rules.matched.len() {
                let ours = students.keys[[student, column]];
                if ours != NO_KEY && ours == self.encoded.keys[[j.into(), column]] {
                    visit((self.rules.matched_start() + column, 1.0));
                }
            }
            let values = self.table_row(students, student, j).iter().copied();
            (self.rules.table_start()..).zip(values).for_each(&mut visit);
            if !self.rules.overlaps.is_empty() {
                let sides = [&students.shared[student], &self.encoded.shared[j]];
                let values = overlap_features(&self.rules.overlaps, sides);
                (self.rules.overlap_start()..).zip(values).for_each(visit);
            }
        }
    }

    /// A pair's features from the table of pairs. Empty if the table has no row for the pair.
    fn table_row<'a>(&self, students: &'a Encoded, student: usize, j: CollegeIndex) -> &'a [f32] {
        if students.paired.is_empty() {
            return &[];
        }
        let Ok(row) = students.paired[student].binary_search(&j) else { return &[] };
        let width = self.rules.table_width();
        &students.pair_values[student][row * width..][..width]
    }

    pub fn has_log(&self) -> bool {
        self.rules.log.is_some()
    }

    /// Whether a score is the embeddings' dot product alone, for every college and these students.
    pub fn has_no_pair_terms(&self, students: &Encoded) -> bool {
        self.pair_width() == 0 && students.open.is_empty() && students.keys.ncols() == 0
    }

    /// The part of `add_pair_scores` that comes from the student's rows of the table, in a whole
    /// set.
    pub fn table_terms(
        &self,
        students: &Encoded,
        student: usize,
        weights: &[f32],
    ) -> impl Iterator<Item = (CollegeIndex, f32)> {
        let rows = students.pair_values[student].chunks_exact(self.rules.table_width());
        let weights = &weights[self.rules.table_start()..];
        let term = move |values: &[f32]| values.iter().zip(weights).map(|(x, w)| x * w).sum();
        students.paired[student].iter().copied().zip(rows.map(term))
    }

    /// φ for one pair: the plain twin of `add_pair_scores` and `pair_gradient`.
    pub fn pair_features(&self, students: &Encoded, student: usize, j: CollegeIndex) -> Vec<f32> {
        let college = usize::from(j);
        let mut features = vec![0.0; self.rules.matched_start()];
        if self.rules.location.is_some() {
            let home = distance::site(students.location.row(student));
            let entries =
                distance::entries(&home, &distance::site(self.encoded.location.row(college)));
            entries.into_iter().for_each(|(feature, value)| features[feature] += value);
        }
        features.extend((0..self.rules.matched.len()).map(|column| {
            let ours = students.keys[[student, column]];
            f32::from(ours != NO_KEY && ours == self.encoded.keys[[college, column]])
        }));
        features.extend(self.table_row(students, student, j));
        features.resize(self.rules.overlap_start(), 0.0);
        if !self.rules.overlaps.is_empty() {
            let sides = [&students.shared[student], &self.encoded.shared[college]];
            features.extend(overlap_features(&self.rules.overlaps, sides));
        }
        features.resize(self.rules.width(), 0.0);
        for (_, part) in self.snapshot.iter().flat_map(|x| x.causes(&students.asker(student), j)) {
            features[self.history_start()..].iter_mut().zip(part).for_each(|(sum, x)| *sum += x);
        }
        features
    }

    /// The terms behind one feature of a pair, the weightiest first; none unless it is an
    /// overlap's.
    pub fn shared_terms(
        &self,
        students: &Encoded,
        student: usize,
        j: CollegeIndex,
        feature: usize,
    ) -> Vec<&str> {
        let Some(feature) = feature
            .checked_sub(self.rules.overlap_start())
            .filter(|_| feature < self.history_start())
        else {
            return Vec::new();
        };
        let sides = [&students.shared[student], &self.encoded.shared[j]];
        terms_behind(&self.rules.overlaps, feature, sides)
    }
}
