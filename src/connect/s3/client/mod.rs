//! The connection to S3, as the AWS variables describe it. This folder is the Cargo feature `s3`.

mod odd_keys;
mod retry;

use std::env;
use std::sync::Mutex;

use object_store::ClientConfigKey::{AllowHttp, Timeout};
use object_store::aws::AmazonS3Builder;
use object_store::aws::AmazonS3ConfigKey::{self as Key, Client};
use object_store::{ObjectStore, RetryConfig};
use rayon::{ThreadPool, ThreadPoolBuilder};
use regex::Regex;
use tokio::runtime::{Builder, Runtime};
use url::Url;

use super::faults::SECRETS;
use crate::error::{Error, Result, bail};
pub use retry::Session;

const REQUESTS_AT_ONCE: usize = 16;

/// The threads that serve requests, with the id of the process that started them.
static THREADS: Mutex<Option<&'static (u32, Runtime, ThreadPool)>> = Mutex::new(None);

/// A forked child has none of its parent's threads, so it starts its own.
fn threads() -> &'static (u32, Runtime, ThreadPool) {
    let (mut known, process) = (THREADS.lock().expect("threads can start"), std::process::id());
    known.take_if(|threads| threads.0 != process);
    known.get_or_insert_with(|| {
        let runtime = Builder::new_multi_thread().worker_threads(2).enable_all().build();
        let pool = ThreadPoolBuilder::new().num_threads(REQUESTS_AT_ONCE).build();
        let started = runtime.ok().zip(pool.ok()).expect("threads can start");
        Box::leak(Box::new((process, started.0, started.1)))
    })
}

/// The threads that wait for replies. They keep that waiting off a caller's own async threads.
pub fn request_threads() -> &'static ThreadPool {
    &threads().2
}

pub fn wait<T: Send>(request: impl Future<Output = T> + Send) -> T {
    request_threads().install(|| threads().1.block_on(request))
}

pub fn endpoint() -> Option<String> {
    let builder = AmazonS3Builder::from_env();
    builder.get_config_value(&Key::S3Endpoint).or(builder.get_config_value(&Key::Endpoint))
}

pub fn connect(bucket: &str, session: &Session) -> Result<Box<dyn ObjectStore>> {
    let mut builder = AmazonS3Builder::from_env().with_bucket_name(bucket);
    if let Some(endpoint) = endpoint() {
        let shape =
            Regex::new(r"(?-u)^https?://[\w.:\[\]-]+(/[\w./-]*)?$").expect("a fixed pattern");
        if !shape.is_match(&endpoint) || Url::parse(&endpoint).is_err() {
            bail!("write AWS_ENDPOINT_URL as https://HOST[:PORT], with no key in it");
        }
        // As in AWS's own tools, naming an http endpoint is asking for it.
        if endpoint.starts_with("http:") {
            builder = builder.with_config(Client(AllowHttp), "true");
        }
    }
    if env::var_os("AWS_TIMEOUT").is_none() {
        // A part of a large file may be slow, since it shares the line with the other requests.
        builder = builder.with_config(Client(Timeout), "120s");
    }
    check_keys(&builder)?;
    let connector = session.connector()?;
    let retries = RetryConfig { retry_timeout: connector.time, ..RetryConfig::default() };
    match builder.with_http_connector(connector).with_retry(retries).build() {
        Ok(store) => Ok(Box::new(store)),
        Err(cause) => Err(Error::input(format!("check the AWS variables: {cause}"))),
    }
}

fn check_keys(builder: &AmazonS3Builder) -> Result<()> {
    // object_store panics on what cannot go in a header, such as a line break read from a file.
    for name in SECRETS {
        if env::var(name).is_ok_and(|value| !value.chars().all(|c| c.is_ascii_graphic())) {
            bail!("{name} holds a space, a line break or an accent; remove it");
        }
    }
    let is_region =
        |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_".contains(c));
    if builder.get_config_value(&Key::Region).is_some_and(|region| !is_region(&region)) {
        bail!("write AWS_REGION as in eu-west-1, with no quotes or spaces");
    }
    let is_set = |key: &Key| builder.get_config_value(key).is_some();
    // The sources of keys in object_store's order, each with any second variable that it needs.
    let sources = [
        (Key::AccessKeyId, None),
        (Key::SecretAccessKey, None),
        (Key::WebIdentityTokenFile, Some(Key::RoleArn)),
        (Key::ContainerCredentialsRelativeUri, None),
        (Key::ContainerCredentialsFullUri, Some(Key::ContainerAuthorizationTokenFile)),
    ];
    let given = || sources.iter().filter(|source| is_set(&source.0));
    let is_whole = |source: &(Key, Option<Key>)| source.1.iter().all(is_set);
    if let Some((key, Some(lacking))) = given().next().filter(|_| !given().any(is_whole)) {
        let [key, lacking] = [key, lacking].map(|key| key.as_ref().to_uppercase());
        bail!("{key} needs {lacking}; set both, or give AWS_ACCESS_KEY_ID and its secret");
    }
    let has_keys = given().next().is_some()
        || builder.get_config_value(&Key::SkipSignature).is_some_and(|x| x == "true");
    // object_store ignores this variable, and would still ask the instance for a role.
    let is_barred =
        env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|x| x.eq_ignore_ascii_case("true"));
    let problem = "S3 needs keys; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
    if is_barred && !has_keys { Err(Error::input(problem)) } else { Ok(()) }
}
