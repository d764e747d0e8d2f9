//! Repeats a request for as long as its fault may pass.
//!
//! object_store gives up after ten quick tries, and at once on `RequestTimeout`, on a conflict of
//! two writes and on a reply that is cut short. So requests are repeated below it, as they are signed.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicI64};
use std::time::{Duration, Instant};

use bytes::Bytes;
use chrono::Utc;
use futures_util::future::BoxFuture;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpErrorKind, HttpRequest, HttpResponse, HttpService,
    ReqwestConnector,
};

use super::odd_keys::with_plain_keys;
use crate::error::{Error, Result};

const VARIABLE: &str = "MATCHRANK_S3_RETRY_SECONDS";
const DEFAULT_SECONDS: u64 = 180;
/// S3 takes a signed request for 15 minutes.
const MAX_SECONDS: u64 = 840;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// For this long after one request gave up, others do not wait, so that a failed run ends soon.
const HURRY_SECONDS: i64 = 60;

/// Until a server has answered, a connection that fails is likelier a wrong address than an outage.
static HAS_ANSWERED: AtomicBool = AtomicBool::new(false);
/// In seconds since 1970; 0 after any success.
static GAVE_UP_AT: AtomicI64 = AtomicI64::new(0);

thread_local! {
    static IS_HURRIED: Cell<bool> = const { Cell::new(false) };
}

/// Buckets that `work` opens try each request once. It is for a caller that others wait for.
pub fn without_retries<T>(work: impl FnOnce() -> T) -> T {
    let before = IS_HURRIED.replace(true);
    let outcome = work();
    IS_HURRIED.set(before);
    outcome
}

/// For how long a request is repeated.
#[derive(Debug, Clone, Copy)]
pub struct RetryTime(pub Duration);

impl RetryTime {
    pub fn from_env() -> Result<Self> {
        let seconds = std::env::var(VARIABLE).map_or(Some(DEFAULT_SECONDS), |x| x.parse().ok());
        let problem = || Error::input(format!("{VARIABLE} takes a number from 0 to {MAX_SECONDS}"));
        let seconds = seconds.filter(|&seconds| seconds <= MAX_SECONDS).ok_or_else(problem)?;
        Ok(Self(Duration::from_secs(if IS_HURRIED.get() { 0 } else { seconds })))
    }
}

impl HttpConnector for RetryTime {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        Ok(HttpClient::new(RetryingClient { client, time: self.0 }))
    }
}

#[derive(Debug)]
struct RetryingClient {
    client: HttpClient,
    time: Duration,
}

type Attempt = std::result::Result<HttpResponse, HttpError>;

impl RetryingClient {
    /// The whole reply, and whether another try may fare better.
    async fn attempt(&self, request: HttpRequest) -> Result<(HttpResponse, bool), HttpError> {
        let is_listing = request.uri().query().is_some_and(|query| query.contains("list-type=2"));
        let (head, body) = self.client.execute(request).await?.into_parts();
        HAS_ANSWERED.store(true, Relaxed);
        let mut body = body.bytes().await?;
        let may_pass = match head.status.as_u16() {
            408 | 409 | 429 | 500 | 502..=504 => true,
            400 => String::from_utf8_lossy(&body).contains("<Code>RequestTimeout</Code>"),
            _ => false,
        };
        if is_listing && head.status.is_success() {
            if !body.trim_ascii_end().ends_with(b"</ListBucketResult>") {
                let cause = std::io::Error::other("the listing was cut short");
                return Err(HttpError::new(HttpErrorKind::Interrupted, cause));
            }
            body = Bytes::from(with_plain_keys(&String::from_utf8_lossy(&body)));
        }
        Ok((HttpResponse::from_parts(head, body.into()), may_pass))
    }

    async fn repeat(&self, request: HttpRequest) -> Attempt {
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let outcome = match self.attempt(request.clone()).await {
                Ok((reply, false)) => {
                    GAVE_UP_AT.store(0, Relaxed);
                    return Ok(reply);
                }
                Err(cause) if !HAS_ANSWERED.load(Relaxed) => return Err(cause),
                outcome => outcome.map(|(reply, _)| reply),
            };
            let now = Utc::now();
            if self.time.is_zero() || now.timestamp() < GAVE_UP_AT.load(Relaxed) + HURRY_SECONDS {
                return outcome;
            } else if start.elapsed() >= self.time {
                GAVE_UP_AT.store(now.timestamp(), Relaxed);
                return outcome;
            }
            // Requests that failed together should not come back together.
            let share = 0.5 + f64::from(now.timestamp_subsec_micros() % 1000) / 2000.0;
            let left = self.time.saturating_sub(start.elapsed());
            tokio::time::sleep(pause.mul_f64(share).min(left)).await;
            pause = LONGEST_PAUSE.min(2 * pause);
        }
    }
}

impl HttpService for RetryingClient {
    fn call<'a: 'b, 'b>(&'a self, request: HttpRequest) -> BoxFuture<'b, Attempt> {
        Box::pin(self.repeat(request))
    }
}
