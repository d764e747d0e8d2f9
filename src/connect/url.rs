//! S3 URLs in the place of paths.

use std::path::{Component, MAIN_SEPARATOR, Path, PathBuf};

/// The schemes of an S3 URL. Spark users write `s3a`.
const SCHEMES: [&str; 2] = ["s3", "s3a"];

/// What follows the scheme of an S3 URL: the bucket and the key. On Windows, joining a name to a
/// URL adds a backslash, which is read here as a slash.
pub fn bucket_and_key(path: &Path) -> Option<String> {
    let (scheme, rest) = path.to_str()?.split_once("://")?;
    let is_s3 = SCHEMES.iter().any(|known| known.eq_ignore_ascii_case(scheme));
    is_s3.then(|| rest.replace(MAIN_SEPARATOR, "/").trim_end_matches('/').to_owned())
}

/// An S3 URL in its one spelling, by which two can be compared.
pub fn as_url(path: &Path) -> Option<PathBuf> {
    bucket_and_key(path).map(|address| format!("s3://{address}").into())
}

/// The URL of the object or the folder `name` below `url`.
pub fn url_below(url: &Path, name: &str) -> PathBuf {
    format!("{}/{name}", url.to_string_lossy().replace(MAIN_SEPARATOR, "/")).into()
}

/// Whether the path is a URL of any kind. On Windows, `C://data` is a folder on a drive.
pub fn has_scheme(path: &Path) -> bool {
    let has_drive = matches!(path.components().next(), Some(Component::Prefix(_)));
    !has_drive && path.to_string_lossy().contains("://")
}

pub fn is_url(path: &Path) -> bool {
    bucket_and_key(path).is_some()
}

/// Fails for a URL that cannot be used. The problem does not repeat it, since it may hold a secret.
pub fn check_url(path: &Path) -> Result<(), &'static str> {
    let Some(address) = bucket_and_key(path) else {
        return if has_scheme(path) { Err("give a local path or an s3:// URL") } else { Ok(()) };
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_has_slashes_on_every_system() {
        let output = Path::new("s3://bucket/out");
        assert_eq!(bucket_and_key(&output.join("runs/a:b")).unwrap(), "bucket/out/runs/a:b");
        assert_eq!(url_below(output, "a:b").as_os_str(), "s3://bucket/out/a:b");
    }

    #[test]
    fn a_drive_is_not_a_scheme() {
        assert!(check_url(Path::new("C:/data")).is_ok() && check_url(Path::new("gs://a")).is_err());
        assert_eq!(check_url(Path::new("C://data")).is_ok(), cfg!(windows));
    }
}
