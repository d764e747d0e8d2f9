//! Great-circle distance as features: a trend, and a curve that is free to bend at each doubling.

use std::sync::Arc;

use ndarray::ArrayView1;

pub const EARTH_RADIUS_KM: f32 = 6371.0;
/// The curve has knots at 0, 1, 3, 7, ... km, to past the far side of the Earth.
const KNOTS: usize = 16;
const TREND: usize = KNOTS;
const UNKNOWN: usize = KNOTS + 1;
pub const WIDTH: usize = KNOTS + 2;
/// Doublings of distance that make 1 in the trend.
const TREND_UNIT: f32 = 4.0;

pub fn names() -> impl Iterator<Item = String> {
    let knots = (0..KNOTS).map(|knot| format!("distance near {} km", (1 << knot) - 1));
    knots.chain(["log distance".to_owned(), "distance (missing)".to_owned()])
}

/// A point on the unit sphere; NaN where unknown.
pub type Site = [f64; 3];

/// Each axis of a location, and its limit in degrees.
pub const AXES: [(&str, f64); 2] = [("latitude", 90.0), ("longitude", 360.0)];

/// A value that is not finite is missing, and so in range.
pub fn is_in_range(axis: usize, degrees: f64) -> bool {
    !degrees.is_finite() || degrees.abs() <= AXES[axis].1
}

pub fn site(degrees: ArrayView1<f64>) -> Site {
    let (latitude, longitude) = (degrees[0].to_radians(), degrees[1].to_radians());
    [latitude.cos() * longitude.cos(), latitude.cos() * longitude.sin(), latitude.sin()]
}

fn squared_chord(a: &Site, b: &Site) -> f32 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) + (a[2] - b[2]).powi(2)) as f32
}

/// A score that falls as the distance grows, and is lowest where the distance is unknown.
pub fn nearness(a: &Site, b: &Site) -> f32 {
    (-squared_chord(a, b)).max(f32::MIN)
}

pub fn kilometres(a: &Site, b: &Site) -> f32 {
    // `clamp` keeps NaN, which `min` would not.
    2.0 * EARTH_RADIUS_KM * (squared_chord(a, b).sqrt() / 2.0).clamp(0.0, 1.0).asin()
}

/// The features that are not 0 for the distance between two sites.
pub type Entries = [(usize, f32); 3];

pub fn entries(a: &Site, b: &Site) -> Entries {
    let doublings = (1.0 + kilometres(a, b)).log2();
    if doublings.is_nan() {
        return [(UNKNOWN, 1.0), (0, 0.0), (0, 0.0)];
    }
    let knot = doublings as usize;
    let past = doublings - knot as f32;
    [(knot, 1.0 - past), (knot + 1, past), (TREND, doublings / TREND_UNIT)]
}

/// How many distances are remembered. They still fit in the processor's cache.
const REMEMBERED: usize = 1 << 13;

/// Students are often placed at their town's centre, so the distances from a home are kept.
#[derive(Default)]
pub struct KnownDistances {
    sites: Arc<[Site]>,
    /// Where each home's distances start.
    starts: foldhash::HashMap<[u64; 2], usize>,
    entries: Vec<Entries>,
    last_start: usize,
}

impl KnownDistances {
    /// The [`entries`] from a home, in degrees, to each of `sites`.
    pub fn between(&mut self, home: ArrayView1<f64>, sites: &Arc<[Site]>) -> &[Entries] {
        let key = [home[0], home[1]].map(f64::to_bits);
        let is_full = self.entries.len() >= REMEMBERED && !self.starts.contains_key(&key);
        if is_full || !Arc::ptr_eq(sites, &self.sites) {
            self.sites = sites.clone();
            self.starts.clear();
            self.entries.clear();
        }
        self.last_start = *self.starts.entry(key).or_insert_with(|| {
            let home = site(home);
            self.entries.extend(sites.iter().map(|other| entries(&home, other)));
            self.entries.len() - sites.len()
        });
        self.last()
    }

    /// What [`between`](Self::between) gave last.
    pub fn last(&self) -> &[Entries] {
        &self.entries[self.last_start..][..self.sites.len()]
    }
}

#[cfg(test)]
mod tests {
    use ndarray::aview1;

    use super::*;
    use crate::testing::*;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn remembered_distances_equal_fresh_ones(asked in vec((0u8..6, 0usize..9), 1..20)) {
            let at = |x: usize| site(aview1(&[50.0, x as f64 / 100.0]));
            let sets = [REMEMBERED / 3, 2].map(|count| (0..count).map(at).collect::<Arc<[Site]>>());
            let mut known = KnownDistances::default();
            for (latitude, set) in asked {
                let (home, sites) = ([f64::from(latitude), 1.0], &sets[set / 8]);
                let fresh = Vec::from_iter(sites.iter().map(|x| entries(&site(aview1(&home)), x)));
                prop_assert!(known.between(aview1(&home), sites) == fresh.as_slice());
            }
        }
    }

    #[test]
    fn distances_follow_the_great_circle() {
        let km = |a: [f64; 2], b: [f64; 2]| kilometres(&site(aview1(&a)), &site(aview1(&b)));
        let degree = EARTH_RADIUS_KM.to_radians();
        for (a, b, degrees) in [
            ([54.7, 25.3], [54.7, 25.3], 0.0),
            ([0.0, 179.5], [0.0, -179.5], 1.0),
            ([89.0, 0.0], [89.0, 180.0], 2.0),
            ([0.0, 10.0], [90.0, 77.0], 90.0),
            ([30.0, 0.0], [-30.0, 180.0], 180.0),
        ] {
            assert!((km(a, b) - degrees * degree).abs() < 0.01, "{a:?} {b:?}");
        }
        let far = entries(&[1.0, 0.0, 0.0], &[-1.0, 0.0, 0.0]);
        assert!(far[1].0 < KNOTS);
        assert_eq!(entries(&site(aview1(&[f64::NAN, 3.0])), &[1.0, 0.0, 0.0])[0], (UNKNOWN, 1.0));
    }
}
