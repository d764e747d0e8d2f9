//! The names of objects that no file on this machine can have.

/// Stands in a listed name for a part or a character that no path can have. Unicode keeps this
/// character for a program's own use.
pub const ODD: &str = "\u{fdd0}";
/// Linux's limit for the name of a file.
const MAX_PART_BYTES: usize = 255;

/// How messages show a listed name that no file can have; `None` for any other name.
pub fn odd_name(name: &str) -> Option<String> {
    let is_odd = name.contains(ODD) || name.split('/').any(|part| part.len() > MAX_PART_BYTES);
    is_odd.then(|| name.replace(ODD, ""))
}
