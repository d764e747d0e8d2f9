//! Files of any size, to and from a bucket, a part at a time.

use std::fs::File;
use std::path::{Path, PathBuf};

use object_store::{GetOptions, ObjectStore, ObjectStoreExt};

use super::bucket::{Bucket, Object, Version};
use super::client::wait;
use crate::error::{AtPath, Result};
use crate::store::{create_file, local_name, once_free, read_at, write_at};

const PART_BYTES: u64 = 8 << 20;
/// S3's limit on the parts of one upload.
const MAX_PARTS: u64 = 10_000;

fn ranges(bytes: u64, size: u64) -> impl Iterator<Item = std::ops::Range<u64>> {
    (0..bytes.div_ceil(size)).map(move |part| part * size..bytes.min((part + 1) * size))
}

impl Bucket {
    /// Copies each object to its path. Fails if an object no longer has the version that it names.
    pub fn download(&self, objects: &[(Object, PathBuf)]) -> Result<()> {
        let mut parts = Vec::new();
        for (object, path) in objects {
            create_file(path)?;
            parts.extend(ranges(object.bytes, PART_BYTES).map(|range| (object, path, range)));
        }
        self.each(&parts, |(object, path, range)| {
            let key = self.key(&object.name)?;
            let options = GetOptions::new().with_range(Some(range.clone()));
            let options = options.with_if_match(object.version.clone());
            let bytes = wait(async { self.store.get_opts(&key, options).await?.bytes().await });
            let bytes = bytes.map_err(self.fault("read", &object.name))?;
            let file = once_free(|| File::options().write(true).open(path));
            file.and_then(|file| write_at(&file, &bytes, range.start)).or_cannot("write", path)
        })
    }

    /// Copies one of the bucket's folders to the same name under `root`.
    pub fn download_folder(&self, folder: &str, root: &Path) -> Result<()> {
        // An empty object marks a folder.
        let files = self.list(folder)?.into_iter().filter(|object| object.bytes > 0);
        self.download(&Vec::from_iter(files.map(|x| (x.clone(), root.join(local_name(&x.name))))))
    }

    /// Copies small objects, and folders, whose names end in a slash, to their names under `root`.
    pub fn download_named(&self, names: &[impl AsRef<str>], root: &Path) -> Result<()> {
        names.iter().map(AsRef::as_ref).try_for_each(|name| match name.ends_with('/') {
            true => self.download_folder(name, root),
            false => self.download_file(name, root).map(drop),
        })
    }

    /// Copies a small object to the same name under `root`, if it is there.
    pub fn download_file(&self, name: &str, root: &Path) -> Result<Version> {
        let Some((content, version)) = self.read(name)? else { return Ok(None) };
        let path = root.join(local_name(name));
        write_at(&create_file(&path)?, &content, 0).or_cannot("write", &path)?;
        Ok(version)
    }

    /// Sends each file under its name. An object appears whole or not at all.
    pub fn upload(&self, files: &[(PathBuf, String)]) -> Result<()> {
        self.each(files, |(path, name)| match path.metadata().or_cannot("read", path)?.len() {
            ..=PART_BYTES => self.write(name, std::fs::read(path).or_cannot("read", path)?),
            bytes => self.upload_in_parts(path, name, bytes),
        })
    }

    fn upload_in_parts(&self, path: &Path, name: &str, bytes: u64) -> Result<()> {
        let (file, fault) = (File::open(path).or_cannot("read", path)?, self.fault("write", name));
        let mut upload = wait(self.store.put_multipart(&self.key(name)?)).map_err(&fault)?;
        let sent = ranges(bytes, PART_BYTES.max(bytes.div_ceil(MAX_PARTS))).try_for_each(|range| {
            let mut part = vec![0; (range.end - range.start) as usize];
            read_at(&file, &mut part, range.start).or_cannot("read", path)?;
            wait(upload.put_part(part.into())).map_err(&fault)
        });
        let done = sent.and_then(|()| wait(upload.complete()).map(drop).map_err(&fault));
        // The parts of a failed upload are billed until it is aborted.
        done.inspect_err(|_| _ = wait(upload.abort()))
    }
}
