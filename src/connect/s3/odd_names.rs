//! The names of objects that no file on this machine can have.

use foldhash::HashMap;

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

/// Two of the names, or of the folders in them, that a disk which ignores case would take for one.
pub fn names_alike<'a>(names: impl Iterator<Item = &'a str>) -> Option<[&'a str; 2]> {
    let mut spellings = HashMap::default();
    let with_folders = |name: &'a str| name.match_indices('/').map(|x| &name[..x.0]).chain([name]);
    names.flat_map(with_folders).find_map(|name| {
        let first = *spellings.entry(name.to_lowercase()).or_insert(name);
        (first != name).then_some([first, name])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_or_folders_that_differ_only_in_case_are_found() {
        let alike = |names: [&'static str; 2]| names_alike(names.into_iter());
        assert_eq!(alike(["zone=A/0.csv", "zone=a/1.csv"]), Some(["zone=A", "zone=a"]));
        assert_eq!(alike(["x/É.csv", "x/é.csv"]), Some(["x/É.csv", "x/é.csv"]));
        assert_eq!(alike(["zone=A/0.csv", "zone=A/1.csv"]), None);
    }
}
