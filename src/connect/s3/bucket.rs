//! The objects under one URL, by their names below it.

use std::path::{Path, PathBuf};

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt};
use object_store::path::Path as Key;
use object_store::{
    Error as Fault, ObjectMeta, ObjectStore, ObjectStoreExt, PutMode, UpdateVersion,
};
use rayon::prelude::*;

use super::client::{Session, connect, request_threads, wait};
use super::faults::{is_refusal, request_error};
use crate::error::{Error, Result, bail};
use crate::url::{bucket_and_key, check_url, url_below};

/// An object's ETag; `None` for an object that is not there.
pub type Version = Option<String>;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Object {
    /// The key below the URL; empty for the URL's own object.
    pub name: String,
    pub bytes: u64,
    pub version: Version,
}

pub struct Bucket {
    pub url: PathBuf,
    pub session: Session,
    pub(super) store: Box<dyn ObjectStore>,
    prefix: String,
}

impl Bucket {
    pub fn open(url: &Path, session: &Session) -> Result<Self> {
        check_url(url).map_err(Error::input)?;
        let address = bucket_and_key(url).expect("an S3 URL");
        let (bucket, prefix) = address.split_once('/').unwrap_or((&address, ""));
        let (url, store) = (format!("s3://{address}").into(), connect(bucket, session)?);
        Ok(Self { url, session: session.clone(), store, prefix: prefix.to_owned() })
    }

    pub(super) fn key(&self, name: &str) -> Result<Key> {
        let key = format!("{}/{name}", self.prefix);
        Key::parse(&key).map_err(|cause| Error::input(format!("{}: {cause}", self.url.display())))
    }

    pub(super) fn fault(&self, action: &str, name: &str) -> impl Fn(Fault) -> Error {
        let url = if name.is_empty() { self.url.clone() } else { url_below(&self.url, name) };
        // The cause is not kept as the source, since a server's reply may quote the keys.
        move |cause| request_error(action, &url, &cause)
    }

    fn object(&self, found: ObjectMeta) -> Object {
        let name = found.location.as_ref().strip_prefix(&self.prefix).unwrap_or_default();
        let name = name.trim_start_matches('/').to_owned();
        Object { name, bytes: found.size, version: found.e_tag }
    }

    /// The URL's own object. A reply to HEAD gives no reason, so a refusal counts as absence.
    pub fn itself(&self) -> Result<Option<Object>> {
        if self.prefix.is_empty() {
            return Ok(None);
        }
        match wait(self.store.head(&self.key("")?)) {
            Err(cause) if is_refusal(&cause) => Ok(None),
            found => Ok(Some(self.object(found.map_err(self.fault("read", ""))?))),
        }
    }

    /// Everything below a folder, from every page, in order of name.
    pub fn list(&self, folder: &str) -> Result<Vec<Object>> {
        let found = wait(self.store.list(Some(&self.key(folder)?)).try_collect::<Vec<_>>());
        let found = found.map_err(self.fault("list", folder))?;
        let mut objects: Vec<_> = found.into_iter().map(|x| self.object(x)).collect();
        objects.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(objects)
    }

    /// The first few names below a folder; none if the keys may not list it.
    pub fn glance(&self, folder: &str) -> Result<Vec<String>> {
        let first = self.store.list(Some(&self.key(folder)?)).take(100);
        match wait(first.try_collect::<Vec<_>>()) {
            Err(cause) if is_refusal(&cause) => Ok(Vec::new()),
            Err(cause) => Err(self.fault("list", folder)(cause)),
            Ok(found) => Ok(found.into_iter().map(|x| self.object(x).name).collect()),
        }
    }

    /// The names of the folders in a folder.
    pub fn folders(&self, folder: &str) -> Result<Vec<String>> {
        let found = wait(self.store.list_with_delimiter(Some(&self.key(folder)?)));
        let found = found.map_err(self.fault("list", folder))?.common_prefixes;
        Ok(found.iter().filter_map(|key| key.filename()).map(str::to_owned).collect())
    }

    /// A small object's content and version, if it is there.
    pub fn read(&self, name: &str) -> Result<Option<(Bytes, Version)>> {
        let key = self.key(name)?;
        let read = wait(async {
            let reply = self.store.get(&key).await?;
            let version = reply.meta.e_tag.clone();
            Ok((reply.bytes().await?, version))
        });
        match read {
            Err(x @ Fault::NotFound { .. }) if !x.to_string().contains("NoSuchBucket") => Ok(None),
            read => read.map(Some).map_err(self.fault("read", name)),
        }
    }

    pub fn write(&self, name: &str, content: Vec<u8>) -> Result<()> {
        let written = wait(self.store.put(&self.key(name)?, content.into()));
        written.map(drop).map_err(self.fault("write", name))
    }

    /// Writes only over the version `seen`. Returns the new one; `None` if another write was first.
    pub fn replace(&self, name: &str, seen: &Version, content: &[u8]) -> Result<Option<Version>> {
        let mode = match seen {
            Some(_) => PutMode::Update(UpdateVersion { e_tag: seen.clone(), version: None }),
            None => PutMode::Create,
        };
        let key = self.key(name)?;
        let cause = match wait(self.store.put_opts(&key, content.to_vec().into(), mode.into())) {
            Ok(written) => return Ok(Some(written.e_tag)),
            Err(cause) => cause,
        };
        // A write whose reply was lost is repeated, and then finds itself in the way.
        match (self.read(name), cause) {
            (Ok(Some((found, version))), _) if found == content => Ok(Some(version)),
            // A conflict that left the object as it was is no other writer's success.
            (Ok(now), Fault::Precondition { .. } | Fault::AlreadyExists { .. })
                if now.as_ref().map(|now| &now.1) != seen.is_some().then_some(seen) =>
            {
                Ok(None)
            }
            (_, cause) => Err(self.fault("write", name)(cause)),
        }
    }

    /// Fails if the server ignores the conditions that [`replace`](Self::replace) relies on. It is
    /// sent two writes that it must refuse, to an object that is there and may hold `content`.
    pub fn check_conditions(&self, name: &str, content: &[u8]) -> Result<()> {
        let never_seen = UpdateVersion { e_tag: Some(format!("\"{:032}\"", 0)), version: None };
        let writes =
            [("If-Match", PutMode::Update(never_seen)), ("If-None-Match", PutMode::Create)];
        for (header, mode) in writes {
            match wait(self.store.put_opts(&self.key(name)?, content.to_vec().into(), mode.into()))
            {
                Err(Fault::Precondition { .. } | Fault::AlreadyExists { .. }) => {}
                Err(cause) => return Err(self.fault("write", name)(cause)),
                Ok(_) => bail!(
                    "{}: the server ignores `{header}` on a write, so of two runs that race, one \
                     could vanish; upgrade the server, or give a folder as `output`",
                    self.url.display()
                ),
            }
        }
        Ok(())
    }

    /// Copies objects within the server, from the first name of each pair to the second.
    pub fn copy(&self, names: &[(String, String)]) -> Result<()> {
        self.each(names, |(from, to)| {
            wait(self.store.copy(&self.key(from)?, &self.key(to)?)).map_err(self.fault("write", to))
        })
    }

    /// Removes the named objects. One that is not there is no error.
    pub fn remove(&self, names: impl IntoIterator<Item = String>) -> Result<()> {
        self.remove_keys(names.into_iter().map(|name| self.key(&name)).collect::<Result<_>>()?)
    }

    fn remove_keys(&self, keys: Vec<Key>) -> Result<()> {
        let removed = self.store.delete_stream(Box::pin(futures_util::stream::iter(keys).map(Ok)));
        wait(removed.try_collect::<Vec<_>>()).map(drop).map_err(self.fault("remove from", ""))
    }

    pub fn remove_folder(&self, folder: &str) -> Result<()> {
        let objects = self.list(folder)?;
        self.remove(objects.iter().map(|x| x.name.clone()).filter(|name| name != folder))?;
        self.remove_markers_among(&objects)
    }

    /// Removes the empty objects by which Hadoop and S3's console mark a folder and those in it.
    pub fn remove_markers(&self, folder: &str) -> Result<()> {
        self.remove_markers_among(&self.list(folder)?)
    }

    /// A marker's key ends in a slash, which a listing drops.
    fn remove_markers_among(&self, objects: &[Object]) -> Result<()> {
        let deepest_first = objects.iter().rev().filter(|object| object.bytes == 0);
        let keys = deepest_first.map(|object| Ok(self.key(&object.name)?.join("")));
        self.remove_keys(keys.collect::<Result<_>>()?)
    }

    /// Makes requests side by side.
    pub fn each<T: Sync>(&self, items: &[T], send: impl Fn(&T) -> Result<()> + Sync) -> Result<()> {
        request_threads().install(|| items.par_iter().with_max_len(1).try_for_each(&send))
    }
}
