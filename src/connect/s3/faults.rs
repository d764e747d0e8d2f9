//! Puts the faults of requests in plain words, without the keys.

use std::env;
use std::path::Path;

use crate::error::{Error, ErrorKind};

pub const SECRETS: [&str; 3] = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"];
/// A shorter value is no real secret, and would be found inside ordinary words.
const MIN_SECRET: usize = 8;

/// Whether the server answered, and found fault with the request.
pub fn is_refusal(cause: &object_store::Error) -> bool {
    cause.to_string().contains("status code: 4")
}

/// The cause is told from the error's text, since object_store gives a failed listing no kind.
pub fn request_error(action: &str, url: &Path, cause: &object_store::Error) -> Error {
    let text = cause.to_string();
    let tag = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    let has = |signs: &[&str]| signs.iter().any(|sign| text.contains(sign));
    let (kind, advice) = if has(&["NoSuchBucket"]) {
        (ErrorKind::Input, "there is no such bucket; check its name and AWS_ENDPOINT_URL")
    } else if has(&["Received redirect", "AuthorizationHeaderMalformed"]) {
        (ErrorKind::Input, "the bucket is in another region; set AWS_REGION")
    } else if has(&["code: 401", "code: 403", "ExpiredToken", "InvalidToken"]) {
        let advice = "access is denied; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, \
            AWS_SESSION_TOKEN and the bucket's policy";
        (ErrorKind::Input, advice)
    } else if has(&["/latest/api/token"]) {
        let advice = "no keys were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
        (ErrorKind::Input, advice)
    } else if has(&["code: 412"]) {
        (ErrorKind::Machine, "it changed while it was read; run again")
    } else {
        (ErrorKind::Machine, "the request failed; check the server and the network, and run again")
    };
    // A server's reply may quote the request, with its keys.
    let mut detail = tag("Code").or(text.split('<').next()).unwrap_or_default().trim().to_owned();
    for secret in SECRETS.into_iter().flat_map(env::var).filter(|x| x.len() >= MIN_SECRET) {
        detail = detail.replace(&secret, "***");
    }
    Error::new(kind, format!("cannot {action} {}: {advice} ({detail})", url.display()))
}
