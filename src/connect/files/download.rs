//! Copies a table's files from a bucket, so that they can be found and read like local ones.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use super::commits::is_marker;
use super::lakes::{DELTA_LOG, MARKERS, possible_tables};
use super::listing::{is_data, is_parquet};
use crate::error::{AtPath, Error, Result, bail};
use crate::s3::{Bucket, Object, Session, names_alike, odd_name, place_for_copy};
use crate::store::{LocalPath, create_file, local_name, real_path};
use crate::url::check_url;

/// Whether a copy needs the files' content, or only empty files of the same names.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    Names,
    Content,
}

/// The objects at a file's or a folder's URL, or below the part of a glob that has no wildcard.
pub struct RemoteTable {
    url: PathBuf,
    /// The glob from its first part with a wildcard on; empty for any other URL.
    pattern: PathBuf,
    bucket: Bucket,
    pub listed: Vec<Object>,
    /// The local place that stands for `url`.
    pub copy: LocalPath,
}

impl RemoteTable {
    pub fn list(url: &Path, session: &Session) -> Result<Self> {
        check_url(url).map_err(Error::input)?;
        let is_plain = |path: &&Path| !path.to_string_lossy().contains(['*', '?', '[']);
        let base = url.ancestors().find(is_plain).expect("a bucket's name is plain");
        let pattern = url.strip_prefix(base).expect("an ancestor").to_owned();
        let (bucket, copy) = (Bucket::open(base, session)?, place_for_copy(url)?);
        Ok(Self { url: url.to_owned(), pattern, listed: list(&bucket)?, bucket, copy })
    }

    pub fn is_file(&self) -> bool {
        matches!(&self.listed[..], [only] if only.name.is_empty())
    }

    pub fn is_delta(&self) -> bool {
        self.pattern == Path::new("")
            && self.listed.iter().any(|x| Path::new(&x.name).starts_with(DELTA_LOG))
    }

    /// The local place that stands for the URL without its pattern.
    fn root(&self) -> &Path {
        self.copy.ancestors().nth(self.pattern.iter().count()).expect("it ends in the pattern")
    }

    fn place_of(&self, object: &Object) -> PathBuf {
        self.root().join(local_name(&object.name)).components().collect()
    }

    /// Copies the table's files and commit markers. Other objects only have their folders made,
    /// since a folder such as `_temporary` says something about the table.
    pub fn copy(&self, depth: Depth) -> Result<LocalPath> {
        let is_in_table = |name: &Path| {
            is_data(name) && name.ancestors().any(|path| matches(&self.pattern, path))
        };
        let is_wanted =
            |x: &&Object| is_in_table(Path::new(&x.name)) || is_marker(Path::new(&x.name));
        let parents: BTreeSet<_> =
            self.listed.iter().flat_map(|x| Path::new(&x.name).ancestors().skip(1)).collect();
        let names = self.listed.iter().filter(is_wanted).map(|object| object.name.as_str());
        if cfg!(any(windows, target_os = "macos"))
            && let Some([first, second]) = names_alike(names)
        {
            bail!(
                "{}: the keys `{first}` and `{second}` differ only in their capitals, which this \
                 system's disks do not tell apart; rename one, or narrow the path",
                self.url.display()
            );
        }
        let mut files = Vec::new();
        for object in &self.listed {
            if let Some(name) = odd_name(&object.name) {
                if object.bytes > 0 && is_in_table(Path::new(&object.name)) {
                    bail!(
                        "{}: the key `{name}` has a part that is empty, a dot, over 255 bytes long \
                         or has a control character; rename it, or narrow the path",
                        self.url.display()
                    );
                }
                continue;
            }
            let (name, path) = (Path::new(&object.name), self.place_of(object));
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
        let wanted = |all: &[Object]| Vec::from_iter(all.iter().filter(is_wanted).cloned());
        if depth == Depth::Content && wanted(&list(&self.bucket)?) != wanted(&self.listed) {
            let name = self.url.display().to_string();
            return Err(Error::unfinished(&name, "it changed while it was read; run again"));
        }
        Ok(self.copy.clone())
    }

    /// Creates empty stand-ins for the files that show the URL to lie inside a Delta, Hudi or
    /// Iceberg table.
    fn copy_markers_above(&self) -> Result<()> {
        let above = possible_tables(&self.bucket.url).zip(self.root().ancestors().skip(1));
        for (url, folder) in above.take_while(|x| x.0.iter().count() > 1) {
            let bucket = Bucket::open(url, &self.bucket.session)?;
            bucket.each(&MARKERS, |marker| {
                let names = bucket.glance(marker)?.into_iter().filter(|name| {
                    name.contains('/') && odd_name(&name.replace('/', "_")).is_none()
                });
                let flat =
                    |name: String| folder.join(marker).join(local_name(&name.replace('/', "_")));
                names.map(flat).try_for_each(|path| create_file(&path).map(drop))
            })?;
        }
        Ok(())
    }

    /// The listed objects whose local copies are at `paths`.
    pub fn named(&self, paths: &[PathBuf]) -> Result<Vec<&Object>> {
        let root = real_path(self.root()).or_cannot("find", self.root())?;
        let listed =
            BTreeMap::from_iter(self.listed.iter().map(|x| (root.join(local_name(&x.name)), x)));
        let find = |path: &PathBuf| listed.get(&real_path(path).unwrap_or(path.clone())).copied();
        Ok(paths.iter().filter_map(find).collect())
    }

    pub fn copy_named(&self, paths: &[PathBuf]) -> Result<()> {
        self.download(self.named(paths)?)
    }

    /// Copies listed objects to their places in the local copy.
    pub fn download<'a>(&self, objects: impl IntoIterator<Item = &'a Object>) -> Result<()> {
        let placed = objects.into_iter().map(|object| (object.clone(), self.place_of(object)));
        self.bucket.download(&Vec::from_iter(placed))
    }
}

/// The objects at or below the URL. A single file is found without the right to list the bucket.
fn list(bucket: &Bucket) -> Result<Vec<Object>> {
    match bucket.itself()? {
        Some(file) if file.bytes > 0 => Ok(vec![file]),
        empty => {
            // A Delta commit writes its files and then its entry in the log. So a file that the log
            // names is in any listing that starts later, but may not be in one that is under way.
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
