//! Repeats a request for as long as its fault may pass.
//!
//! object_store gives up after ten quick tries, and at once on `RequestTimeout`, on a conflict of
//! two writes and on a reply that is cut short. So requests are repeated below it, where they
//! are already signed.

use std::sync::Arc;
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
/// S3 accepts a signed request for 15 minutes.
const MAX_SECONDS: u64 = 840;
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
/// Once a request has given up, its session does not wait for this long, so a failed run ends soon.
const HURRY_SECONDS: i64 = 60;

/// What one run has seen of the server, which decides whether its requests are repeated.
///
/// All the buckets of a run are opened with clones of one session, since they are on one server:
/// an answer from the output shows that the inputs' address is right, and once an input has given
/// up, the output must not wait all over again. Two runs never share a session.
#[derive(Debug, Clone, Default)]
pub struct Session {
    /// Until the server answers, a failed connection is likelier a wrong address than an outage.
    has_answered: Arc<AtomicBool>,
    /// When a request last gave up, in seconds since 1970; 0 after any success.
    gave_up_at: Arc<AtomicI64>,
    tries_once: bool,
}

impl Session {
    /// A session that tries each request once, for a caller that others wait for.
    pub fn without_retries() -> Self {
        Self { tries_once: true, ..Self::default() }
    }

    pub(super) fn connector(&self) -> Result<RetryingConnector> {
        let seconds = std::env::var(VARIABLE).map_or(Some(DEFAULT_SECONDS), |x| x.parse().ok());
        let problem = || Error::input(format!("{VARIABLE} takes a number from 0 to {MAX_SECONDS}"));
        let seconds = seconds.filter(|&seconds| seconds <= MAX_SECONDS).ok_or_else(problem)?;
        let time = Duration::from_secs(if self.tries_once { 0 } else { seconds });
        Ok(RetryingConnector { session: self.clone(), time })
    }
}

#[derive(Debug)]
pub(super) struct RetryingConnector {
    session: Session,
    /// The time for which a request is repeated.
    pub time: Duration,
}

impl HttpConnector for RetryingConnector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        let client = ReqwestConnector::default().connect(options)?;
        let session = self.session.clone();
        Ok(HttpClient::new(RetryingClient { client, session, time: self.time }))
    }
}

#[derive(Debug)]
struct RetryingClient {
    client: HttpClient,
    session: Session,
    time: Duration,
}

type Attempt = std::result::Result<HttpResponse, HttpError>;

impl RetryingClient {
    /// The whole reply, and whether another try may fare better.
    async fn attempt(&self, request: HttpRequest) -> Result<(HttpResponse, bool), HttpError> {
        let is_listing = request.uri().query().is_some_and(|query| query.contains("list-type=2"));
        let (head, body) = self.client.execute(request).await?.into_parts();
        self.session.has_answered.store(true, Relaxed);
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
        let Session { has_answered, gave_up_at, .. } = &self.session;
        let (start, mut pause) = (Instant::now(), FIRST_PAUSE);
        loop {
            let outcome = match self.attempt(request.clone()).await {
                Ok((reply, false)) => {
                    gave_up_at.store(0, Relaxed);
                    return Ok(reply);
                }
                Err(cause) if !has_answered.load(Relaxed) => return Err(cause),
                outcome => outcome.map(|(reply, _)| reply),
            };
            let now = Utc::now();
            if self.time.is_zero() || now.timestamp() < gave_up_at.load(Relaxed) + HURRY_SECONDS {
                return outcome;
            } else if start.elapsed() >= self.time {
                gave_up_at.store(now.timestamp(), Relaxed);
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
