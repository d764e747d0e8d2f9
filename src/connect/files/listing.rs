//! The data files that a local path names.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use percent_encoding::percent_decode_str;
use walkdir::WalkDir;

use super::lakes::{check_folder, check_inside};
use crate::error::{AtPath, Error, Result};
use crate::store::{LocalPath, real_path, stored_name};

const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// The extensions of the files that exports leave beside their data.
const SIDE_FILES: [&str; 9] =
    ["crc", "json", "log", "manifest", "md", "toml", "yaml", "yml", "ini"];

/// The part of a path that exists. Only what lies past it can be a pattern.
pub fn base_of(path: &Path) -> &Path {
    path.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new(""))
}

/// The table's files, in order of name. `name` is what messages call the table.
pub fn data_files(path: &LocalPath, name: &str) -> Result<Vec<PathBuf>> {
    let (base, mut files) = (base_of(path), Vec::new());

    for found in matches(base, path, name)? {
        list(path, &found, &mut files)?;
    }
    files.retain(|file| is_data(file.strip_prefix(base).unwrap_or(file)));
    files.sort();
    files.dedup();
    if files.iter().any(|file| is_parquet(file)) {
        let whole = real_path(&Path::new(".").join(base)).unwrap_or(base.to_owned());
        check_inside(&whole).map_err(|problem| Error::in_table(name, problem))?;
    }
    Ok(files)
}

pub fn is_parquet(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "parquet")
}

fn matches(base: &Path, path: &Path, name: &str) -> Result<Vec<PathBuf>> {
    if base == path {
        return Ok(vec![path.to_owned()]);
    }
    let escaped = PathBuf::from(glob::Pattern::escape(&base.to_string_lossy()));
    let pattern = escaped.join(path.strip_prefix(base).expect("an ancestor"));
    let found = glob::glob(&pattern.to_string_lossy()).map_err(|cause| {
        Error::in_table(name, format!("no such file, and as a glob: {}", cause.msg))
    })?;
    let found = found.collect::<Result<Vec<_>, _>>().map_err(|x| Error::in_table(name, x))?;
    let folders = BTreeSet::from_iter(found.iter().flat_map(|file| file.ancestors().skip(1)));
    for folder in folders.into_iter().filter(|folder| folder.starts_with(base)) {
        check_folder(folder, name)?;
    }
    Ok(found)
}

fn list(table: &LocalPath, path: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let is_shown = |x: &walkdir::DirEntry| x.depth() == 0 || is_data(x.file_name().as_ref());
    for entry in WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_shown) {
        let entry = entry.or_cannot("list", path)?;
        if entry.file_type().is_dir() {
            check_folder(entry.path(), &table.name_of(entry.path()))?;
        } else if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(())
}

/// Whether a path can be one of the table's files. By Hadoop's convention, a name that starts with
/// a dot or an underscore is hidden.
pub fn is_data(relative: &Path) -> bool {
    relative.iter().map(|name| name.to_string_lossy().to_lowercase()).all(|name| {
        let is_side_file = SIDE_FILES.contains(&name.rsplit('.').next().unwrap_or_default());
        let is_hidden = name.starts_with(['.', '_', '~']) || name.starts_with("readme");
        !name.ends_with("$folder$")
            && (name.contains('=') && !name.starts_with('.') || !(is_hidden || is_side_file))
    })
}

/// The columns that the folders above a file stand for.
pub fn partitions(relative: &Path) -> Vec<(String, Option<String>)> {
    let decoded = |text| percent_decode_str(&stored_name(text)).decode_utf8_lossy().into_owned();
    let folders = relative.parent().into_iter().flatten();
    let pairs = folders.filter_map(|name| name.to_str()?.split_once('='));
    pairs.map(|(name, x)| (decoded(name), (x != HIVE_NULL).then(|| decoded(x)))).collect()
}
