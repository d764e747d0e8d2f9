//! Converts between stored names, which are the same on every system, and this system's paths.
//!
//! A stored name is a file's name in a manifest, a run's id or an object's key. Its parts are
//! separated by `/`, and it may hold what Windows allows in no path, such as the colons of a time.

use std::io;
use std::path::{MAIN_SEPARATOR, Path, PathBuf};

/// The characters that Windows allows in no file's name.
const FORBIDDEN: [char; 8] = ['<', '>', ':', '"', '\\', '|', '?', '*'];
/// On Windows, a character that cannot be used is moved up by this much, into Unicode's range for
/// private use. Cygwin and WSL do the same. This character itself follows the name of a device.
const STAND_INS: char = '\u{f000}';

/// The relative path at which this system keeps a stored name.
pub fn local_name(stored: &str) -> String {
    if cfg!(windows) { with_stand_ins(stored) } else { stored.to_owned() }
}

/// A [`local_name`] in which `*` and `?` are still wildcards.
pub(super) fn local_pattern(stored: &str) -> String {
    match cfg!(windows) {
        true => with_stand_ins(stored).replace(stand_in('*'), "*").replace(stand_in('?'), "?"),
        false => stored.to_owned(),
    }
}

/// The stored name of a relative path. It undoes [`local_name`].
pub fn stored_name(relative: impl AsRef<Path>) -> String {
    let name = relative.as_ref().to_string_lossy().replace(MAIN_SEPARATOR, "/");
    if cfg!(windows) { without_stand_ins(&name) } else { name }
}

/// The absolute path of a file that exists, with no link in it. Use it in place of `canonicalize`,
/// whose result on Windows starts with `\\?\`, which globs and many programs cannot take.
pub fn real_path(path: &Path) -> io::Result<PathBuf> {
    let real = path.canonicalize()?;
    Ok(real.to_str().and_then(without_verbatim_prefix).map_or(real, PathBuf::from))
}

fn without_verbatim_prefix(path: &str) -> Option<String> {
    let rest = path.strip_prefix(r"\\?\")?;
    match rest.strip_prefix(r"UNC\") {
        Some(server_and_share) => Some(format!(r"\\{server_and_share}")),
        // A volume that has no drive letter can be named only with the prefix.
        None => (rest.get(1..2) == Some(":")).then(|| rest.to_owned()),
    }
}

fn stand_in(ascii: char) -> char {
    char::from_u32(u32::from(STAND_INS) + u32::from(ascii)).expect("within the private range")
}

fn with_stand_ins(stored: &str) -> String {
    let part_with_stand_ins = |part: &str| {
        // Windows would drop a dot or a space from the end of a name.
        let is_dropped = |at: usize, c| at + 1 == part.len() && ['.', ' '].contains(&c);
        let allowed =
            |(at, c)| if FORBIDDEN.contains(&c) || is_dropped(at, c) { stand_in(c) } else { c };
        let mut local = String::from_iter(part.char_indices().map(allowed));
        let stem = local.split('.').next().unwrap_or_default();
        if is_device(stem.trim_end_matches(' ')) {
            local.insert(stem.len(), STAND_INS);
        }
        local
    };
    Vec::from_iter(stored.split('/').map(part_with_stand_ins)).join("/")
}

fn without_stand_ins(local: &str) -> String {
    let original = |c: char| {
        let mut replaced = FORBIDDEN.into_iter().chain(['.', ' ']);
        replaced.find(|&ascii| stand_in(ascii) == c).unwrap_or(c)
    };
    local.chars().filter(|&c| c != STAND_INS).map(original).collect()
}

/// Whether Windows takes a file of this name, with any extension, for a device.
fn is_device(stem: &str) -> bool {
    matches!(
        stem.to_ascii_uppercase().as_bytes(),
        b"CON"
            | b"PRN"
            | b"AUX"
            | b"NUL"
            | [b'C', b'O', b'M', b'0'..=b'9']
            | [b'L', b'P', b'T', b'0'..=b'9']
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    const AWKWARD: [&str; 6] = [
        "runs/2026-01-02T04:00:00+00:00",
        r"a/..\..\b",
        "C:/x",
        "a./b /c",
        "nul/Com1.csv",
        "*?<>|\"",
    ];

    #[test]
    fn stand_ins_replace_only_what_windows_refuses() {
        for plain in ["scores/part-00000.parquet", "model/", "é=ü b/console.csv", ""] {
            assert_eq!(with_stand_ins(plain), plain);
        }
        assert_eq!(with_stand_ins("a:b./aux.csv"), "a\u{f03a}b\u{f02e}/aux\u{f000}.csv");
        for name in AWKWARD {
            let local = with_stand_ins(name);
            assert!(local != name && !local.contains(FORBIDDEN), "{name}");
            assert_eq!(without_stand_ins(&local), name);
        }
    }

    #[test]
    fn a_file_is_found_again_under_any_stored_name() {
        for name in AWKWARD {
            let folder = tempfile::tempdir().unwrap();
            crate::store::create_file(&folder.path().join(local_name(name))).unwrap();
            let last = walkdir::WalkDir::new(&folder).into_iter().last().unwrap().unwrap();
            assert_eq!(stored_name(last.path().strip_prefix(&folder).unwrap()), name);
        }
    }

    #[test]
    fn a_drive_or_a_share_is_named_as_users_write_it() {
        assert_eq!(without_verbatim_prefix(r"\\?\C:\out").unwrap(), r"C:\out");
        assert_eq!(without_verbatim_prefix(r"\\?\UNC\host\data").unwrap(), r"\\host\data");
        assert_eq!(without_verbatim_prefix(r"\\?\Volume{1}\out"), None);
        assert_eq!(without_verbatim_prefix("/srv/out"), None);
    }
}
