//! Copies a table's files from a bucket, so that they can be found and read like local ones.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::commits::is_marker;
use super::lakes::{DELTA_LOG, MARKERS, possible_tables};
use super::listing::{is_data, is_parquet};
use crate::error::{AtPath, Error, Result, bail};
use crate::s3::{Bucket, Object, odd_name, place_for_copy};
use crate::store::{LocalPath, create_file};
use crate::url::check_url;

/// What is needed of the files.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Names,
    Content,
}

/// The objects below a file, a folder or the plain start of a glob.
pub struct RemoteTable {
    url: PathBuf,
    /// The rest of the glob.
    pattern: PathBuf,
    bucket: Bucket,
    listed: Vec<Object>,
    copy: LocalPath,
}

impl RemoteTable {
    pub fn list(url: &Path) -> Result<Self> {
        check_url(url).map_err(Error::input)?;
        let is_plain = |path: &&Path| !path.to_string_lossy().contains(['*', '?', '[']);
        let base = url.ancestors().find(is_plain).expect("a bucket's name is plain");
        let pattern = url.strip_prefix(base).expect("an ancestor").to_owned();
        let (bucket, copy) = (Bucket::open(base)?, place_for_copy(url)?);
        Ok(Self { url: url.to_owned(), pattern, listed: list(&bucket)?, bucket, copy })
    }

    pub fn is_file(&self) -> bool {
        matches!(&self.listed[..], [only] if only.name.is_empty())
    }

    pub fn is_delta(&self) -> bool {
        self.pattern == Path::new("")
            && self.listed.iter().any(|x| Path::new(&x.name).starts_with(DELTA_LOG))
    }

    /// The copy of the plain start.
    fn root(&self) -> &Path {
        self.copy.ancestors().nth(self.pattern.iter().count()).expect("it ends in the pattern")
    }

    fn with_path(&self, object: &Object) -> (Object, PathBuf) {
        (object.clone(), self.root().join(&object.name).components().collect())
    }

    /// Of what is not data, only the folders are made.
    pub fn copy(&self, depth: Depth) -> Result<LocalPath> {
        let is_in_table = |name: &Path| {
            is_data(name) && name.ancestors().any(|path| matches(&self.pattern, path))
        };
        let is_wanted =
            |x: &&Object| is_in_table(Path::new(&x.name)) || is_marker(Path::new(&x.name));
        let parents: BTreeSet<_> =
            self.listed.iter().flat_map(|x| Path::new(&x.name).ancestors().skip(1)).collect();
        let mut files = Vec::new();
        for object in &self.listed {
            if let Some(name) = odd_name(&object.name) {
                if object.bytes > 0 && is_in_table(Path::new(&object.name)) {
                    bail!(
                        "{}: the key `{name}` has a part that is empty, a dot, over 255 bytes long or \
                         has a control character; rename it, or narrow the path",
                        self.url.display()
                    );
                }
                continue;
            }
            let (name, (_, path)) = (Path::new(&object.name), self.with_path(object));
            // An empty object marks a folder, unless it is a part that was cut short.
            let is_folder = object.bytes == 0
                && (parents.contains(name) || !is_parquet(&path) && !is_marker(name));
            let folder =
                if is_folder { &path } else { path.parent().expect("below the copy's own") };
            fs::create_dir_all(folder).or_cannot("create", folder)?;
            files.extend((!is_folder && is_wanted(&object)).then(|| (object.clone(), path)));
        }
        if files.iter().any(|file| is_parquet(&file.1)) {
            self.copy_markers_above()?;
        }
        for (_, path) in files.extract_if(.., |file| depth == Depth::Names && !is_marker(&file.1)) {
            create_file(&path)?;
        }
        self.bucket.download(&files)?;
        if depth == Depth::Content
            && !list(&self.bucket)?
                .iter()
                .filter(is_wanted)
                .eq(self.listed.iter().filter(is_wanted))
        {
            let name = self.url.display().to_string();
            return Err(Error::unfinished(&name, "it changed while it was read; run again"));
        }
        Ok(self.copy.clone())
    }

    /// Empty stand-ins for the files that show the URL to lie inside a table of another kind.
    fn copy_markers_above(&self) -> Result<()> {
        let above = possible_tables(&self.bucket.url).zip(self.root().ancestors().skip(1));
        for (url, folder) in above.take_while(|x| x.0.iter().count() > 1) {
            let bucket = Bucket::open(url)?;
            bucket.each(&MARKERS, |marker| {
                let names = bucket.glance(marker)?.into_iter().filter(|name| {
                    name.contains('/') && odd_name(&name.replace('/', "_")).is_none()
                });
                let flat = |name: String| folder.join(marker).join(name.replace('/', "_"));
                names.map(flat).try_for_each(|path| create_file(&path).map(drop))
            })?;
        }
        Ok(())
    }

    /// Copies what is needed to know a Delta table's files at `version`, or at the latest: the log
    /// from the last checkpoint on, and the deletion vectors.
    pub fn copy_delta_log(&self, version: Option<u64>) -> Result<LocalPath> {
        let number = |x: &Object| x.name.strip_prefix(DELTA_LOG)?.get(1..21)?.parse::<u64>().ok();
        let checkpoints = self
            .listed
            .iter()
            .filter(|x| x.name.ends_with(".checkpoint.parquet"))
            .filter_map(number);
        let first = checkpoints
            .filter(|&at| version.is_none_or(|version| at <= version))
            .max()
            .unwrap_or(0);
        let is_needed = |object: &&Object| {
            let name = &object.name;
            number(object).is_some_and(|at| at >= first)
                || name.starts_with("_delta_log/_sidecars/")
                || name.contains("deletion_vector_") && name.ends_with(".bin")
        };
        let log = self.copy.join(DELTA_LOG);
        fs::create_dir_all(&log).or_cannot("create", &log)?;
        let needed = self.listed.iter().filter(|x| x.bytes > 0).filter(is_needed);
        self.bucket.download(&Vec::from_iter(needed.map(|x| self.with_path(x))))?;
        Ok(self.copy.clone())
    }

    /// Those of the objects whose places are `paths`.
    pub fn named(&self, paths: &[PathBuf]) -> Result<Vec<&Object>> {
        let root = self.root().canonicalize().or_cannot("find", self.root())?;
        let listed = BTreeMap::from_iter(self.listed.iter().map(|x| (root.join(&x.name), x)));
        let find =
            |path: &PathBuf| listed.get(&path.canonicalize().unwrap_or(path.clone())).copied();
        Ok(paths.iter().filter_map(find).collect())
    }

    pub fn copy_named(&self, paths: &[PathBuf]) -> Result<()> {
        let found = self.named(paths)?.into_iter();
        self.bucket.download(&Vec::from_iter(found.map(|x| self.with_path(x))))
    }
}

/// One file needs no right to list.
fn list(bucket: &Bucket) -> Result<Vec<Object>> {
    match bucket.itself()? {
        Some(file) if file.bytes > 0 => Ok(vec![file]),
        empty => {
            // A Delta commit writes its files and then its entry in the log. So every file that the
            // log names is in a listing that starts later, but may not be in one that is under way.
            let (log, mut all) = (bucket.list(DELTA_LOG)?, bucket.list("")?);
            if !log.is_empty() {
                all.retain(|object| !Path::new(&object.name).starts_with(DELTA_LOG));
            }
            Ok(empty.into_iter().chain(log).chain(all).collect())
        }
    }
}

fn matches(pattern: &Path, path: &Path) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let glob = Pattern::new(&pattern.to_string_lossy());
    pattern == path || glob.is_ok_and(|glob| glob.matches_path_with(path, options))
}
