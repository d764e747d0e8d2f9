//! The order and the names of the features that come from a log.

use super::trend;

/// The four weighted sets of a student's colleges, which are called bags.
pub const BAGS: [&str; 4] = ["the last choice", "recent choices", "all choices", "refusals"];
/// The bags that are also compared with a college by their embeddings.
pub const EMBEDDED_BAGS: [usize; 2] = [1, 2];
/// The four counts that a college has with each of its neighbours.
pub const COUNTS: [&str; 4] = ["soon after", "soon before", "after", "before"];
const OWN: [&str; 3] = ["chosen lately", "chosen often", "declined"];

/// The student features that describe a history as a whole.
pub const CONTEXT: [&str; 6] = [
    "(no history)",
    "(events since the run)",
    "(length of history)",
    "(time since the last event)",
    "(popularity of past choices)",
    "(likeness of past choices)",
];

/// Where each group of features starts. The trend comes first.
pub const FOLLOWS: usize = trend::WIDTH;
pub const EMBEDDED: usize = FOLLOWS + BAGS.len() * COUNTS.len();
pub const PEERS: usize = EMBEDDED + 2 * EMBEDDED_BAGS.len();
pub const SEEN: usize = PEERS + 1;
/// Each column of the colleges has a cosine with each bag, and then the squares of these.
pub const CONTENT: usize = SEEN + OWN.len();
pub const COLUMN_WIDTH: usize = 2 * BAGS.len();

/// How many features a history has with a college, which is compared in so many `columns`.
pub fn width(columns: usize) -> usize {
    CONTENT + columns * COLUMN_WIDTH
}

pub fn names(columns: &[String]) -> Vec<String> {
    let mut names = trend::names();
    names.extend(BAGS.iter().flat_map(|bag| COUNTS.map(|when| format!("chosen {when} {bag}"))));
    let powers = ["", ", squared"];
    for bag in EMBEDDED_BAGS {
        names.extend(powers.map(|power| format!("goes with {}{power}", BAGS[bag])));
    }
    names.push("chosen by students of a like profile".to_owned());
    names.extend(OWN.map(str::to_owned));
    for (column, power) in columns.iter().flat_map(|x| powers.map(|power| (x, power))) {
        names.extend(BAGS.map(|bag| format!("{column} like that of {bag}{power}")));
    }
    names
}

/// Weights that rank tolerably on any log. They pick the colleges that a first fit learns from.
pub fn rough_weights(columns: usize) -> Vec<f32> {
    let mut weights = vec![0.0; width(columns)];
    weights[1..4].fill(0.5);
    weights[FOLLOWS + COUNTS.len()..][..COUNTS.len()].fill(0.5);
    (weights[EMBEDDED], weights[PEERS], weights[SEEN]) = (2.0, 1.0, 3.0);
    for column in weights[CONTENT..].chunks_mut(COLUMN_WIDTH) {
        column[1] = 3.0 / (columns as f32).sqrt();
    }
    weights
}

/// About ln(1 + x), exactly so where 1 + x is a power of two, and straight in between. It is read
/// off the bits of the float, so that a loop over it runs in vector instructions.
#[inline(always)]
pub fn rough_log(x: f32) -> f32 {
    const STEP: f32 = std::f32::consts::LN_2 / (1 << 23) as f32;
    ((1.0 + x).to_bits() as i32 - 1f32.to_bits() as i32) as f32 * STEP
}
