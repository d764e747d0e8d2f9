//! One period's colleges as a student meets them: which are open, and each pair's features.

use ndarray::{ArrayView2, ArrayViewMut2};

use super::distance::{self, Site};
use super::encoded::Encoded;
use super::pair_rules::PairRules;
use crate::cohort::{Choice, Lists, MISSING, NO_KEY, without};
use crate::kernels::ABSENT;

pub struct Market {
    pub colleges: Encoded,
    rules: PairRules,
    /// Colleges share few places, so a distance is worked out once for each.
    sites: Vec<Site>,
    site_of: Vec<u32>,
    /// In a [`part`](Self::part), where each college of the whole stands, or [`MISSING`].
    positions: Option<Vec<u32>>,
}

/// The colleges that are open to one student.
pub enum Open {
    All(usize),
    /// In order.
    Only(Vec<u32>),
}

impl Open {
    pub fn len(&self) -> usize {
        match self {
            Self::All(colleges) => *colleges,
            Self::Only(colleges) => colleges.len(),
        }
    }

    pub fn nth(&self, position: usize) -> u32 {
        match self {
            Self::All(_) => position as u32,
            Self::Only(colleges) => colleges[position],
        }
    }

    /// How many open colleges come before this one.
    pub fn position(&self, college: u32) -> usize {
        match self {
            Self::All(_) => college as usize,
            Self::Only(colleges) => colleges.partition_point(|&other| other < college),
        }
    }

    pub fn contains(&self, college: u32) -> bool {
        let position = self.position(college);
        position < self.len() && self.nth(position) == college
    }

    /// Sets the score of every other college to [`ABSENT`].
    pub fn close_others(&self, scores: &mut [f32]) {
        if let Self::Only(open) = self {
            let mut next = 0;
            for college in open.iter().map(|&j| j as usize).chain([scores.len()]) {
                scores[next..college].fill(ABSENT);
                next = college + 1;
            }
        }
    }
}

/// One student's distances, kept from scoring for the gradient.
#[derive(Default)]
pub struct Meeting {
    distances: Vec<distance::Entries>,
    by_site: Vec<f32>,
}

impl Market {
    pub fn new(colleges: Encoded, rules: PairRules) -> Self {
        let (mut sites, mut site_of) = (Vec::new(), Vec::new());
        let mut known = foldhash::HashMap::default();
        for degrees in colleges.location.outer_iter().filter(|row| row.len() == 2) {
            let site = distance::site(degrees);
            site_of.push(*known.entry(site.map(f64::to_bits)).or_insert_with(|| {
                sites.push(site);
                sites.len() as u32 - 1
            }));
        }
        Self { colleges, rules, sites, site_of, positions: None }
    }

    /// The same colleges, with another encoder's feature vectors.
    pub fn with_rows(&self, rows: super::Rows) -> Self {
        Self::new(Encoded { rows, ..self.colleges.clone() }, self.rules.clone())
    }

    /// Some of the colleges, over just the categorical features that they have, and those features.
    pub fn part(&self, chosen: &[usize]) -> (Self, Vec<u32>) {
        let (mut colleges, mut positions) =
            (self.colleges.select(chosen), vec![MISSING; self.len()]);
        chosen.iter().zip(0..).for_each(|(&college, at)| positions[college] = at);
        let features = colleges.rows.compact();
        (Self { positions: Some(positions), ..Self::new(colleges, self.rules.clone()) }, features)
    }

    /// Where a college of the whole market stands in this one.
    pub fn position(&self, college: u32) -> Option<u32> {
        self.positions
            .as_ref()
            .map_or(Some(college), |all| Some(all[college as usize]).filter(|&at| at != MISSING))
    }

    pub fn len(&self) -> usize {
        self.colleges.len()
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
        let nearness = |site| (-distance::squared_chord(&home, site)).max(f32::MIN);
        let by_site: Vec<_> = self.sites.iter().map(nearness).collect();
        scores.clear();
        scores.extend(self.site_of.iter().map(|&site| by_site[site as usize]));
    }

    /// A missing value, on either side, closes nothing.
    pub fn open(&self, students: &Encoded, student: usize) -> Open {
        let mut open = match students.open.is_empty() {
            true if self.rules.required.is_empty() => return Open::All(self.len()),
            true => (0..self.len() as u32).collect(),
            false => {
                Vec::from_iter(students.open[student].iter().filter_map(|&j| self.position(j)))
            }
        };
        open.sort_unstable();
        for column in self.rules.matched.len()..students.keys.ncols() {
            let (ours, theirs) =
                (students.keys[[student, column]], self.colleges.keys.column(column));
            open.retain(|&j| ours == NO_KEY || [ours, NO_KEY].contains(&theirs[j as usize]));
        }
        Open::Only(open)
    }

    /// rⱼ += weights · φⱼ, where φⱼ holds the features of the student with college j.
    /// A closed college's score becomes [`ABSENT`]. Returns how many are open.
    pub fn meet(
        &self,
        (students, student): (&Encoded, usize),
        weights: &[f32],
        scores: &mut [f32],
        meeting: &mut Meeting,
    ) -> usize {
        if self.has_locations() {
            let home = distance::site(students.location.row(student));
            meeting.distances.clear();
            meeting.distances.extend(self.sites.iter().map(|site| distance::entries(&home, site)));
            let term = |x: &distance::Entries| x.iter().map(|&(f, x)| weights[f] * x).sum::<f32>();
            meeting.by_site.clear();
            meeting.by_site.extend(meeting.distances.iter().map(term));
            for (score, &site) in scores.iter_mut().zip(&self.site_of) {
                *score += meeting.by_site[site as usize];
            }
        }
        self.each_sparse_feature(students, student, |j, f, value| scores[j] += weights[f] * value);
        let open = self.open(students, student);
        open.close_others(scores);
        open.len()
    }

    /// out = Σⱼ slopesⱼ φⱼ, for the student whom `meeting` last met.
    pub fn pair_gradient(
        &self,
        (students, student): (&Encoded, usize),
        slopes: &[f32],
        out: &mut [f32],
        meeting: &mut Meeting,
    ) {
        out.fill(0.0);
        if self.has_locations() {
            meeting.by_site.fill(0.0);
            for (slope, &site) in slopes.iter().zip(&self.site_of) {
                meeting.by_site[site as usize] += slope;
            }
            for (entries, slope) in meeting.distances.iter().zip(&meeting.by_site) {
                entries.iter().for_each(|&(feature, value)| out[feature] += slope * value);
            }
        }
        self.each_sparse_feature(students, student, |j, f, value| out[f] += slopes[j] * value);
    }

    /// Visits (college, feature, value) for equal columns and for the student's rows of the table.
    fn each_sparse_feature(
        &self,
        students: &Encoded,
        student: usize,
        mut visit: impl FnMut(usize, usize, f32),
    ) {
        for column in 0..self.rules.matched.len() {
            let (ours, theirs) =
                (students.keys[[student, column]], self.colleges.keys.column(column));
            let equal = theirs.into_iter().enumerate().filter(|x| ours != NO_KEY && *x.1 == ours);
            equal.for_each(|(j, _)| visit(j, self.rules.matched_start() + column, 1.0));
        }
        if !students.paired.is_empty() {
            let rows = students.pair_values[student].chunks_exact(self.rules.table_width());
            let paired = students.paired[student].iter().zip(rows);
            for (j, values) in paired.filter_map(|(&j, values)| Some((self.position(j)?, values))) {
                let features = (self.rules.table_start()..).zip(values);
                features.for_each(|(feature, &value)| visit(j as usize, feature, value));
            }
        }
    }

    /// [`meet`](Self::meet) for the students from `first` on, whose weights are x · `pair_weights`.
    pub fn meet_block(
        &self,
        (students, first): (&Encoded, usize),
        pair_weights: ArrayView2<f32>,
        mut scores: ArrayViewMut2<f32>,
    ) {
        let (mut meeting, mut weights) =
            (Meeting::default(), ndarray::Array1::zeros(self.pair_width()));
        for (student, row) in (first..).zip(scores.outer_iter_mut()) {
            weights.fill(0.0);
            for (feature, value) in students.rows.entries(student).filter(|_| self.pair_width() > 0)
            {
                weights.scaled_add(value, &pair_weights.row(feature));
            }
            let (weights, row) =
                (weights.as_slice().expect("owned"), row.into_slice().expect("row-major"));
            self.meet((students, student), weights, row, &mut meeting);
        }
    }

    /// φ for one pair: the plain twin of `meet` and `pair_gradient`.
    pub fn pair_features(&self, students: &Encoded, student: usize, college: usize) -> Vec<f32> {
        let mut features = vec![0.0; self.rules.matched_start()];
        if self.rules.location.is_some() {
            let home = distance::site(students.location.row(student));
            let entries =
                distance::entries(&home, &distance::site(self.colleges.location.row(college)));
            entries.into_iter().for_each(|(feature, value)| features[feature] += value);
        }
        features.extend((0..self.rules.matched.len()).map(|column| {
            let ours = students.keys[[student, column]];
            f32::from(ours != NO_KEY && ours == self.colleges.keys[[college, column]])
        }));
        if !students.paired.is_empty()
            && let Ok(row) = students.paired[student].binary_search(&(college as u32))
        {
            let width = self.rules.table_width();
            features.extend(&students.pair_values[student][row * width..][..width]);
        }
        features.resize(self.pair_width(), 0.0);
        features
    }

    /// The lists of `students`, less closed colleges. A list never opens a college: a test
    /// student's would then show in their scores.
    pub fn open_lists<'a>(
        &self,
        students: &Encoded,
        lists: impl Iterator<Item = &'a [Choice]>,
    ) -> Lists {
        let mut kept = Lists::default();
        for (student, list) in lists.enumerate() {
            let open = self.open(students, student);
            if matches!(open, Open::All(_))
                || list.iter().all(|choice| open.contains(choice.college))
            {
                kept.push(list.iter().copied());
            } else {
                kept.push(without(list, |college| !open.contains(college)));
            }
        }
        kept
    }
}

#[cfg(test)]
impl From<super::Rows> for Market {
    fn from(colleges: super::Rows) -> Self {
        Self::new(colleges.into(), PairRules::default())
    }
}

#[cfg(test)]
impl Market {
    /// Students and colleges with every kind of pair feature, missing values and closed pairs.
    pub fn random(students: usize, colleges: usize, seed: u64) -> (Encoded, Self) {
        use ndarray::Array2;
        use rand::RngExt;

        let draws = &mut crate::random::stream(seed, "market", 0);
        let [mut ours, theirs] = [(students, 1), (colleges, 2)].map(|(count, salt)| {
            let degrees = || [f64::NAN, 54.0, 54.1, 55.0][draws.random_range(0..4)];
            Encoded {
                location: Array2::from_shape_simple_fn((count, 2), degrees),
                keys: Array2::from_shape_simple_fn((count, 2), || draws.random_range(0..3)),
                ..super::Rows::random(count, 1, 1, seed ^ salt).into()
            }
        });
        for student in 0..students {
            ours.open.push((0..colleges as u32).filter(|_| draws.random_bool(0.9)));
            ours.paired.push((0..colleges as u32).filter(|_| draws.random_bool(0.3)));
            ours.pair_values.push(ours.paired[student].iter().map(|_| draws.random()));
        }
        let names = || [String::new(), String::new()];
        let rules = PairRules {
            location: Some(names()),
            matched: vec![names()],
            required: vec![names()],
            table: Some(Vec::new()),
        };
        (ours, Self::new(theirs, rules))
    }
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, aview1};
    use proptest::prelude::*;

    use super::*;
    use crate::testing::{close, random_matrix, seeded};

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_block_of_pair_terms_equals_its_pairs_one_by_one(colleges in 1usize..20, seed: u64) {
            let (students, market) = Market::random(5, colleges, seed);
            let weights = random_matrix(students.rows.width(), market.pair_width(), seed);
            let mut scores = Array2::ones((3, colleges));
            market.meet_block((&students, 2), weights.view(), scores.view_mut());
            let tastes = students.rows.to_dense().dot(&weights);
            for ((row, college), &score) in scores.indexed_iter() {
                let (student, college_index) = (row + 2, college as u32);
                let keys = [students.keys[[student, 1]], market.colleges.keys[[college, 1]]];
                let is_open = students.open[student].contains(&college_index)
                    && (keys[0] == keys[1] || keys.contains(&NO_KEY));
                prop_assert_eq!(market.open(&students, student).contains(college_index), is_open);
                let features = market.pair_features(&students, student, college);
                let expected = 1.0 + tastes.row(student).dot(&aview1(&features));
                let agrees = if is_open { close(score, expected, 1e-5) } else { score == ABSENT };
                prop_assert!(agrees);
            }
        }
    }
}
