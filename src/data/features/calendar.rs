//! Which colleges of a log are open at a time.

use std::sync::Arc;

use ndarray::Array2;

use super::open::Open;
use crate::index::indexes;

/// The open colleges at each cut of a log, which nearly every student is asked at.
#[derive(Default)]
pub struct Calendar {
    known: Vec<(f64, Arc<Open>)>,
    /// Whether no college opens or closes, so that one answer serves for any time.
    is_constant: bool,
}

impl Calendar {
    /// `times` says when each college opens and closes.
    pub fn new(times: &Array2<f64>, cuts: &[f64]) -> Self {
        let mut calendar =
            Self { is_constant: times.iter().all(|x| x.is_infinite()), ..Self::default() };
        calendar.known = cuts.iter().map(|&cut| (cut, calendar.open_at(times, cut))).collect();
        calendar
    }

    /// A college is open from the time at which it opens, and no longer at the time that it closes.
    pub fn open_at(&self, times: &Array2<f64>, now: f64) -> Arc<Open> {
        if let Some((_, open)) = self.known.iter().find(|known| self.is_constant || known.0 == now)
        {
            return open.clone();
        }
        let windows = times.as_slice().expect("row-major").chunks_exact(2);
        let open = windows.zip(indexes(times.nrows())).filter(|(x, _)| x[0] <= now && now < x[1]);
        let open = Vec::from_iter(open.map(|college| college.1));
        Arc::new(if open.len() == times.nrows() { Open::All(open.len()) } else { Open::Only(open) })
    }
}
