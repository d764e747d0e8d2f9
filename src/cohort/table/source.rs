//! From a path to a table's files: one file, a folder of parts, or a glob.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use percent_encoding::percent_decode_str;
use rayon::prelude::*;
use walkdir::WalkDir;

use super::download::{Depth, download};
use crate::error::{AtPath, Error, Result};
use crate::store::s3::{Local, is_url};
use crate::store::{Fingerprint, json_bytes};

const HIVE_NULL: &str = "__HIVE_DEFAULT_PARTITION__";
/// What exports leave beside their data.
const SIDE_FILES: [&str; 9] =
    ["crc", "json", "log", "manifest", "md", "toml", "yaml", "yml", "ini"];
/// Folders that show that the files beside them are not simply the table.
const WARNING_SIGNS: [(&str, &str); 3] = [
    ("_temporary", "the export is unfinished; wait for it, or export again"),
    ("_delta_log", "it is a Delta table, whose files include deleted rows; export it as Parquet"),
    (".hoodie", "it is a Hudi table, whose files include deleted rows; export it as Parquet"),
];

/// A table's files, as they were when they were listed.
#[derive(Clone)]
pub struct Source {
    pub(super) path: Local,
    pub(super) parts: Vec<Part>,
}

#[derive(Clone)]
pub(super) struct Part {
    pub path: PathBuf,
    stamp: Option<(u64, SystemTime)>,
    /// The columns that the folders above it stand for.
    pub partitions: Vec<(String, Option<String>)>,
}

impl Source {
    /// `advice` says where the path came from.
    pub fn read(path: &Path, advice: &str) -> Result<Self> {
        Self::find(path, advice, Depth::Content)
    }

    /// Refuses what [`read`](Self::read) would, for a table that another program is to read.
    pub fn check(path: &Path, advice: &str) -> Result<()> {
        Self::find(path, advice, Depth::Names).map(drop)
    }

    fn find(path: &Path, advice: &str, depth: Depth) -> Result<Self> {
        let local = if is_url(path) { download(path, is_data, depth)? } else { path.into() };
        let path = &*local;
        let fault = |problem: &str| Error::input(format!("{}: {problem}", path.display()));
        let base = path.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new(""));
        let mut files = Vec::new();
        for found in matches(base, path).map_err(|problem| fault(&problem))? {
            list(&found, &mut files)?;
        }
        files.retain(|file| is_data(file.strip_prefix(base).unwrap_or(file)));
        files.sort();
        files.dedup();
        if files.is_empty() {
            let problem = if path.is_dir() { "the folder holds no table" } else { "no such file" };
            return Err(fault(&format!("{problem}; {advice}")));
        }
        let part = |path: PathBuf| Part {
            stamp: stamp(&path),
            partitions: partitions(path.strip_prefix(base).unwrap_or(&path)),
            path,
        };
        let parts = files.into_iter().map(part).collect();
        Ok(Self { path: local, parts })
    }

    /// A file is read more than once, and all that came of it must be of one version.
    pub fn check_unchanged(&self) -> Result<()> {
        match self.parts.iter().find(|part| part.stamp != stamp(&part.path)) {
            Some(part) => Err(Error::input(format!(
                "{}: it changed while it was read; run again",
                part.path.display()
            ))),
            None => Ok(()),
        }
    }

    /// Of the content alone: Spark gives its parts new names every night.
    pub fn fingerprint(&self) -> Result<Fingerprint> {
        let each =
            self.parts.par_iter().map(|x| Ok((Fingerprint::of_file(&x.path)?, &x.partitions)));
        Ok(match &each.collect::<Result<Vec<_>>>()?[..] {
            [(only, partitions)] if partitions.is_empty() => only.clone(),
            all => Fingerprint {
                bytes: all.iter().map(|part| part.0.bytes).sum(),
                ..Fingerprint::of_bytes(&json_bytes(&all))
            },
        })
    }
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let file = path.metadata().ok()?;
    Some((file.len(), file.modified().ok()?))
}

/// Only what lies past `base`, which exists, can be a pattern.
fn matches(base: &Path, path: &Path) -> std::result::Result<Vec<PathBuf>, String> {
    if base == path {
        return Ok(vec![path.to_owned()]);
    }
    let escaped = PathBuf::from(glob::Pattern::escape(&base.to_string_lossy()));
    let pattern = escaped.join(path.strip_prefix(base).expect("an ancestor"));
    let found = glob::glob(&pattern.to_string_lossy());
    let found = found.map_err(|cause| format!("no such file, and as a glob: {}", cause.msg))?;
    let found = found.collect::<std::result::Result<Vec<_>, _>>().map_err(|x| x.to_string())?;
    for folder in found.iter().flat_map(|file| file.ancestors().take_while(|x| x.starts_with(base)))
    {
        check_folder(folder)?;
    }
    Ok(found)
}

fn check_folder(folder: &Path) -> std::result::Result<(), String> {
    if folder.join("metadata").is_dir() && folder.join("data").is_dir() {
        return Err(
            "it is an Iceberg table, whose files include deleted rows; export it as Parquet".into(),
        );
    }
    match WARNING_SIGNS.iter().find(|(sign, _)| folder.join(sign).is_dir()) {
        Some((sign, problem)) => Err(format!("it holds `{sign}`, so {problem}")),
        None => Ok(()),
    }
}

fn list(path: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
    let is_shown = |x: &walkdir::DirEntry| x.depth() == 0 || is_data(x.file_name().as_ref());
    for entry in WalkDir::new(path).follow_links(true).into_iter().filter_entry(is_shown) {
        let entry = entry.or_cannot("list", path)?;
        if entry.file_type().is_dir() {
            let fault = |problem| Error::input(format!("{}: {problem}", entry.path().display()));
            check_folder(entry.path()).map_err(fault)?;
        } else if entry.file_type().is_file() {
            files.push(entry.into_path());
        }
    }
    Ok(())
}

/// Hadoop's convention hides names that start with a dot or an underscore.
fn is_data(relative: &Path) -> bool {
    relative.iter().map(|name| name.to_string_lossy().to_lowercase()).all(|name| {
        let is_side_file = SIDE_FILES.contains(&name.rsplit('.').next().unwrap_or_default());
        let is_hidden = name.starts_with(['.', '_', '~']) || name.starts_with("readme");
        !name.ends_with("$folder$")
            && (name.contains('=') && !name.starts_with('.') || !(is_hidden || is_side_file))
    })
}

fn partitions(relative: &Path) -> Vec<(String, Option<String>)> {
    let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
    let folders = relative.parent().into_iter().flatten();
    let pairs = folders.filter_map(|name| name.to_str()?.split_once('='));
    pairs
        .map(|(name, value)| (decoded(name), (value != HIVE_NULL).then(|| decoded(value))))
        .collect()
}
