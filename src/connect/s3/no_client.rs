//! Replaces `client/` in a build without the Cargo feature `s3`, where no bucket can be opened.

use object_store::ObjectStore;
use rayon::ThreadPool;

use crate::error::{Result, bail};

#[derive(Clone, Default)]
pub struct Session {}

impl Session {
    pub fn without_retries() -> Self {
        Self {}
    }
}

pub fn connect(bucket: &str, _: &Session) -> Result<Box<dyn ObjectStore>> {
    bail!(
        "s3://{bucket}: this build cannot reach S3; give a local path, or build matchrank with the \
         Cargo feature `s3`"
    )
}

pub fn endpoint() -> Option<String> {
    None
}

pub fn request_threads() -> &'static ThreadPool {
    unreachable!("no bucket is open")
}

pub fn wait<T>(_: impl Future<Output = T>) -> T {
    unreachable!("no bucket is open")
}
