//! A table in files: one file, a folder of parts, or a glob.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use percent_encoding::percent_decode_str;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::download::{Depth, download};
use super::source::{Part, Source, folded};
use super::{detect::read_file, diagnostics::Diagnostics, stack::constant_column};
use crate::error::{AtPath, Error, Result, bail, display_name};
use crate::store::{Fingerprint, LocalPath, is_url};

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

/// Where a table is, and what messages say of it.
#[derive(Clone, Serialize, Deserialize)]
pub struct TablePath {
    pub path: PathBuf,
    pub name: String,
    /// What to do if it is not there.
    pub advice: String,
}

impl TablePath {
    pub fn new(path: &Path, advice: &str) -> Self {
        Self { path: path.to_owned(), name: path.display().to_string(), advice: advice.to_owned() }
    }

    pub fn open(&self) -> Result<FileSource> {
        self.find(Depth::Content)
    }

    /// Refuses what [`open`](Self::open) would, for a table that another program is to read.
    pub fn check(&self) -> Result<()> {
        self.find(Depth::Names).map(drop)
    }

    fn find(&self, depth: Depth) -> Result<FileSource> {
        let Self { path, name, advice } = self;
        let local = if is_url(path) { download(path, is_data, depth)? } else { (**path).into() };
        let path = &*local;
        let fault = |problem: &str| Error::input(format!("{name}: {problem}"));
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
        let file = |path: PathBuf| DataFile {
            stamp: stamp(&path),
            partitions: partitions(path.strip_prefix(base).unwrap_or(&path)),
            path,
        };
        let files = files.into_iter().map(file).collect();
        Ok(FileSource { name: name.clone(), path: local, files })
    }
}

/// A table's files, as they were when they were listed.
pub struct FileSource {
    name: String,
    path: LocalPath,
    files: Vec<DataFile>,
}

struct DataFile {
    path: PathBuf,
    stamp: Option<(u64, SystemTime)>,
    /// The columns that the folders above it stand for.
    partitions: Vec<(String, Option<String>)>,
}

impl FileSource {
    /// A file's name within the table, and in full.
    fn names(&self, file: &DataFile) -> [String; 2] {
        match file.path.strip_prefix(&*self.path).map(|name| name.display().to_string()) {
            Ok(name) if name.is_empty() => [name, self.name.clone()],
            Ok(name) => [name.clone(), format!("{}/{name}", self.name)],
            Err(_) => [display_name(&file.path), display_name(&file.path)],
        }
    }
}

impl Source for FileSource {
    fn name(&self) -> &str {
        &self.name
    }

    fn parts(&self, id: &str, diagnostics: &Diagnostics) -> Result<Vec<Part>> {
        let read = |file: &DataFile| {
            let [name, full_name] = self.names(file);
            let mut part = Part { name, ..read_file(&file.path, &full_name, id, diagnostics)? };
            for (name, value) in file.partitions.clone() {
                if part.columns.iter().all(|column| folded(&column.0) != folded(&name)) {
                    part.columns.push((name, constant_column(value, part.height)));
                }
            }
            Ok(part)
        };
        // Collected first, so that the error is always the first file's.
        self.files.par_iter().map(read).collect::<Vec<_>>().into_iter().collect()
    }

    /// Names do not count: Spark gives its parts new ones every night.
    fn fingerprint(&self) -> Result<Fingerprint> {
        let each =
            self.files.par_iter().map(|x| Ok((Fingerprint::of_file(&x.path)?, &x.partitions)));
        Ok(match &each.collect::<Result<Vec<_>>>()?[..] {
            [(only, partitions)] if partitions.is_empty() => only.clone(),
            all => Fingerprint {
                bytes: all.iter().map(|x| x.0.bytes).sum(),
                ..Fingerprint::of_json(&all)
            },
        })
    }

    fn check_unchanged(&self) -> Result<()> {
        let changed = self.files.iter().find(|file| file.stamp != stamp(&file.path));
        let Some([_, name]) = changed.map(|file| self.names(file)) else { return Ok(()) };
        bail!("{name}: it changed while it was read; run again")
    }
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let file = path.metadata().ok()?;
    Some((file.len(), file.modified().ok()?))
}

/// Only what lies past `base`, which exists, can be a pattern.
fn matches(base: &Path, path: &Path) -> Result<Vec<PathBuf>, String> {
    if base == path {
        return Ok(vec![path.to_owned()]);
    }
    let escaped = PathBuf::from(glob::Pattern::escape(&base.to_string_lossy()));
    let pattern = escaped.join(path.strip_prefix(base).expect("an ancestor"));
    let found = glob::glob(&pattern.to_string_lossy());
    let found = found.map_err(|cause| format!("no such file, and as a glob: {}", cause.msg))?;
    let found = found.collect::<Result<Vec<_>, _>>().map_err(|x| x.to_string())?;
    let folders = found.iter().flat_map(|file| file.ancestors());
    folders.filter(|folder| folder.starts_with(base)).try_for_each(check_folder)?;
    Ok(found)
}

fn check_folder(folder: &Path) -> Result<(), String> {
    if folder.join("metadata").is_dir() && folder.join("data").is_dir() {
        Err("it is an Iceberg table, whose files include deleted rows; export it as Parquet")?;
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
            let fault =
                |problem| Error::input(format!("{}: {problem}", display_name(entry.path())));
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
    pairs.map(|(name, x)| (decoded(name), (x != HIVE_NULL).then(|| decoded(x)))).collect()
}
