//! A map of where the colleges stand, with a number of students for each place.

use std::collections::BTreeMap;

use minijinja::{Value, context};

use super::charts::{self, Disc};
use crate::features::EARTH_RADIUS_KM;

const NAMED: usize = 5;

/// Draws each college's location, label and value. Colleges in one place are summed.
pub fn places_map<'a>(colleges: impl Iterator<Item = ([f64; 2], &'a str, f64)>) -> Option<Value> {
    let mut places = BTreeMap::<_, ([f64; 2], Vec<_>)>::new();
    for (location, label, value) in colleges {
        let place = places.entry(location.map(f64::to_bits)).or_insert((location, Vec::new()));
        place.1.push((label, value));
    }
    let total = |colleges: &[(&str, f64)]| colleges.iter().map(|college| college.1).sum::<f64>();
    let mut places = Vec::from_iter(places.into_values().map(|x| (x.0, total(&x.1), x.1)));
    places.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    let ([latitude, longitude], largest) =
        places.first().map(|x| (x.0, x.1.abs())).filter(|x| places.len() > 1 && x.1 > 0.0)?;
    let mut named = Vec::new();
    for (_, total, colleges) in places.iter().take(NAMED).filter(|place| place.1.abs() >= 0.05) {
        let (main, _) = colleges.iter().max_by(|a, b| a.1.abs().total_cmp(&b.1.abs()))?;
        let others = (colleges.len() > 1).then(|| format!(" and {} more", colleges.len() - 1));
        let digits = usize::from(total.abs() < 100.0);
        named.push(format!("{main}{}: {total:.digits$}", others.unwrap_or_default()));
    }
    let discs = places.iter().enumerate().map(|(at, &([north, east], total, _))| Disc {
        // Degrees east are narrower away from the equator, and wrap around.
        centre: [
            ((east - longitude + 540.0) % 360.0 - 180.0) * latitude.to_radians().cos(),
            north - latitude,
        ]
        .map(|degrees| degrees.to_radians() * f64::from(EARTH_RADIUS_KM))
        .into(),
        share: total / largest,
        number: (at < named.len()).then_some(at + 1),
    });
    Some(context! { chart => charts::discs(&Vec::from_iter(discs)), named })
}
