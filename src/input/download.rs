//! Copies a table's files from a bucket, so that they can be found and read like local ones.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use glob::{MatchOptions, Pattern};

use crate::error::{AtPath, Error, Result, bail};
use crate::store::s3::{Bucket, Object};
use crate::store::{LocalPath, check_url, create_file};

/// What is needed of the files.
#[derive(Clone, Copy)]
pub enum Depth {
    Names,
    Content,
}

/// `url` is a file, a folder or a glob. Of what `is_data` rejects, only the folders are made.
pub fn download(url: &Path, is_data: fn(&Path) -> bool, depth: Depth) -> Result<LocalPath> {
    check_url(url).map_err(Error::input)?;
    let is_plain = |path: &&Path| !path.to_string_lossy().contains(['*', '?', '[']);
    let base = url.ancestors().find(is_plain).expect("a bucket's name is plain");
    let pattern = url.strip_prefix(base).expect("an ancestor");
    let (bucket, copy) = (Bucket::open(base)?, LocalPath::for_copy_of(url)?);
    let root = copy.ancestors().nth(pattern.iter().count()).expect("it ends in the pattern");

    let is_wanted = |object: &Object| {
        let name = Path::new(&object.name);
        is_data(name) && name.ancestors().any(|path| matches(pattern, path))
    };
    let (listed, mut files) = (list(&bucket)?, Vec::new());
    let parents: BTreeSet<_> =
        listed.iter().flat_map(|x| Path::new(&x.name).ancestors().skip(1)).collect();
    for object in &listed {
        let path: PathBuf = root.join(&object.name).components().collect();
        // An empty object marks a folder, unless it is a part that was cut short.
        let is_folder = object.bytes == 0
            && (parents.contains(Path::new(&object.name))
                || path.extension().is_none_or(|x| x != "parquet"));
        let folder = if is_folder { &path } else { path.parent().expect("below the copy's own") };
        fs::create_dir_all(folder).or_cannot("create", folder)?;
        files.extend((!is_folder && is_wanted(object)).then(|| (object.clone(), path)));
    }
    match depth {
        Depth::Names => {
            return files.iter().try_for_each(|file| create_file(&file.1).map(drop)).map(|()| copy);
        }
        Depth::Content => bucket.download(&files)?,
    }
    match list(&bucket)?.into_iter().filter(is_wanted).eq(listed.into_iter().filter(is_wanted)) {
        true => Ok(copy),
        false => bail!("{}: it changed while it was read; run again", url.display()),
    }
}

/// One file needs no right to list.
fn list(bucket: &Bucket) -> Result<Vec<Object>> {
    match bucket.itself()? {
        Some(file) if file.bytes > 0 => Ok(vec![file]),
        empty => Ok(empty.into_iter().chain(bucket.list("")?).collect()),
    }
}

fn matches(pattern: &Path, path: &Path) -> bool {
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    let glob = Pattern::new(&pattern.to_string_lossy());
    pattern == path || glob.is_ok_and(|glob| glob.matches_path_with(path, options))
}
