//! Students or colleges in encoded form.

use ndarray::{Array2, Axis};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::distance::{Site, site};
use super::rows::{Rows, select_rows};
use super::shared_term::{SharedTerm, can_be_shared};
use crate::history::{Asker, LogEvent};
use crate::{index::CollegeIndex, ragged::Ragged};

/// Each member's feature vector, and what is needed to pair it with the other side.
#[derive(Debug, Clone, Default)]
pub struct Encoded {
    pub rows: Rows,
    /// Latitude and longitude, NaN where missing; no columns without locations.
    pub location: Array2<f64>,
    /// The match keys of the columns that are compared with the other side.
    pub keys: Array2<u64>,
    /// The colleges that a table opens to each student. No lists without such a table.
    pub open: Ragged<CollegeIndex>,
    /// The colleges with which a table pairs each student. No lists without such a table.
    pub paired: Ragged<CollegeIndex>,
    /// The features of the pairs in `paired`, end to end.
    pub pair_values: Ragged<f32>,
    /// The terms of the columns that overlap with the other side's. No lists without such columns.
    pub shared: Ragged<SharedTerm>,
    /// In a log, the time at which each student is asked, or the times at which each college opens
    /// and closes. No columns without a log.
    pub times: Array2<f64>,
    /// Each student's events up to their time. No lists without a log.
    pub events: Ragged<LogEvent>,
    /// The terms by which each college is compared with a history. No lists without a log.
    pub content: Ragged<(u32, f32)>,
}

impl From<Rows> for Encoded {
    fn from(rows: Rows) -> Self {
        let shape = (rows.len(), 0);
        Self {
            location: Array2::zeros(shape),
            keys: Array2::zeros(shape),
            times: Array2::zeros(shape),
            rows,
            ..Self::default()
        }
    }
}

impl Encoded {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn bytes(&self) -> usize {
        let lists = self.open.items().len() + self.paired.items().len();
        let narrow = self.rows.dense.len() + self.rows.hot.len() + self.pair_values.items().len();
        let terms = self.rows.terms.items().len() + self.shared.items().len();
        4 * (narrow + lists) + 8 * (self.location.len() + self.keys.len() + terms)
    }

    /// Where each member is; none without locations.
    pub fn sites(&self) -> Vec<Site> {
        self.location.outer_iter().filter(|row| row.len() == 2).map(site).collect()
    }

    /// A digest that is equal for two members whose profiles mean the same to the model.
    pub fn digest(&self, row: usize, seed: u64) -> u64 {
        let shared = if self.shared.is_empty() { &[] } else { &self.shared[row] };
        let entries = self
            .rows
            .entries(row)
            .chain(shared.iter().filter(can_be_shared).map(|x| (x.0 as usize, x.1)));
        let mut words =
            Vec::from_iter(entries.map(|(f, x)| (f as u64) << 32 | u64::from(x.to_bits())));
        let bits = |x: &f64| if x.is_nan() { 1 } else { x.to_bits() };
        words.extend(self.location.row(row).iter().map(bits));
        words.extend(self.keys.row(row));
        xxh3_64_with_seed(bytemuck::cast_slice(&words), seed)
    }

    pub fn select(&self, rows: &[usize]) -> Self {
        Self {
            rows: self.rows.select(rows),
            location: select_rows(&self.location, rows),
            keys: select_rows(&self.keys, rows),
            open: self.open.select(rows.iter().copied()),
            paired: self.paired.select(rows.iter().copied()),
            pair_values: self.pair_values.select(rows.iter().copied()),
            shared: self.shared.select(rows.iter().copied()),
            times: select_rows(&self.times, rows),
            events: self.events.select(rows.iter().copied()),
            content: self.content.select(rows.iter().copied()),
        }
    }

    /// Adds the members of `later` after these.
    pub fn append(&mut self, later: &Self) {
        fn append<T: Clone>(ours: &mut Array2<T>, theirs: &Array2<T>) {
            ours.append(Axis(0), theirs.view()).expect("both were encoded alike");
        }
        append(&mut self.rows.dense, &later.rows.dense);
        append(&mut self.rows.hot, &later.rows.hot);
        append(&mut self.location, &later.location);
        append(&mut self.keys, &later.keys);
        append(&mut self.times, &later.times);
        self.rows.terms.append(&later.rows.terms);
        self.open.append(&later.open);
        self.paired.append(&later.paired);
        self.pair_values.append(&later.pair_values);
        self.shared.append(&later.shared);
        self.events.append(&later.events);
        self.content.append(&later.content);
    }

    /// Gives these students their `events`. Each is asked at `time`, or at their last event if
    /// that is later.
    pub fn set_events(&mut self, events: Ragged<LogEvent>, time: f64) {
        let now =
            |(student, _): (usize, _)| events[student].last().map_or(time, |x| x.time.max(time));
        self.times = Array2::from_shape_fn((events.len(), 1), now);
        self.events = events;
    }

    /// A student of a log.
    pub fn asker(&self, student: usize) -> Asker<'_> {
        let profile = self.rows.later_entries(student).collect();
        Asker { events: &self.events[student], now: self.times[[student, 0]], profile }
    }

    /// Sets the locations and match keys from some `rows` of their columns.
    pub fn with_pair_columns(self, location: &[Vec<f64>], keys: &[Vec<u64>], rows: &[u32]) -> Self {
        fn matrix<T: Copy>(columns: &[Vec<T>], rows: &[u32]) -> Array2<T> {
            let cell = |(row, column): (usize, usize)| columns[column][rows[row] as usize];
            Array2::from_shape_fn((rows.len(), columns.len()), cell)
        }
        Self { location: matrix(location, rows), keys: matrix(keys, rows), ..self }
    }
}
