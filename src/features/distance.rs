//! Great-circle distance as features: a trend, and a curve that is free to bend at each doubling.

use ndarray::ArrayView1;

pub const EARTH_RADIUS_KM: f32 = 6371.0;
/// At 0, 1, 3, 7, ... km, to past the far side of the Earth.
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

pub fn squared_chord(a: &Site, b: &Site) -> f32 {
    ((a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2) + (a[2] - b[2]).powi(2)) as f32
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

#[cfg(test)]
mod tests {
    use ndarray::aview1;

    use super::*;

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
