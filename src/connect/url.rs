//! S3 URLs in the place of paths.

use std::path::{Path, PathBuf};

/// The schemes of an S3 URL. Spark users write `s3a`.
const SCHEMES: [&str; 2] = ["s3", "s3a"];

/// What follows the scheme of an S3 URL: the bucket and the key.
pub fn bucket_and_key(path: &Path) -> Option<&str> {
    let (scheme, rest) = path.to_str()?.split_once("://")?;
    let is_s3 = SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(scheme));
    is_s3.then(|| rest.trim_end_matches('/'))
}

/// An S3 URL in its one spelling, by which two can be compared.
pub fn as_url(path: &Path) -> Option<PathBuf> {
    bucket_and_key(path).map(|address| format!("s3://{address}").into())
}

pub fn is_url(path: &Path) -> bool {
    bucket_and_key(path).is_some()
}

/// Fails for a URL that cannot be used. The problem does not repeat it, since it may hold a secret.
pub fn check_url(path: &Path) -> Result<(), &'static str> {
    let Some(address) = bucket_and_key(path) else {
        let is_other = path.to_string_lossy().contains("://");
        return if is_other { Err("give a local path or an s3:// URL") } else { Ok(()) };
    };
    let mut segments = address.split('/');
    let bucket = segments.next().unwrap_or_default();
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    if !bucket.starts_with(|c: char| c.is_ascii_alphanumeric()) || !bucket.chars().all(is_plain) {
        return Err("write s3://BUCKET/KEY, and put keys and endpoints in the AWS variables");
    }
    match segments.any(|x| ["", ".", ".."].contains(&x) || x.contains(char::is_control)) {
        true => Err("an S3 key cannot have an empty part, `.` or `..`"),
        false => Ok(()),
    }
}
