//! Turns an HTTP request into a response.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use http_body_util::{BodyExt, Full};
use hyper::body::{Body, Bytes, Incoming};
use hyper::header::{
    ALLOW, AUTHORIZATION, CONTENT_TYPE, HeaderValue, RETRY_AFTER, WWW_AUTHENTICATE,
};
use hyper::{Method, Request, Response, StatusCode};
use serde_json::json;
use tokio::{task::spawn_blocking, time::timeout};

use super::{metrics::Metrics, openapi};
use crate::cli::terminal::log_line;
use crate::recommend::{Failure, Reply, Server};

const MAX_BODY_BYTES: usize = 2 << 20;
const BODY_TIME: Duration = Duration::from_secs(30);
const PATHS: [&str; 4] = ["/recommend", "/health", "/metrics", "/openapi.json"];
const JSON: &str = "application/json";

type HttpResponse = Response<Full<Bytes>>;

pub struct Service {
    pub server: Server,
    /// The digest of the token. Digests are compared in a time that tells nothing of them.
    token: Option<blake3::Hash>,
    metrics: Metrics,
}

pub fn log_warnings(warnings: &[String]) {
    warnings.iter().for_each(|warning| log_line(&format!("warning: {warning}")));
}

fn response_of(status: StatusCode, kind: &'static str, body: String) -> HttpResponse {
    let mut response = Response::new(Full::from(body));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(kind));
    let advice = match status {
        StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
        StatusCode::SERVICE_UNAVAILABLE => Some((RETRY_AFTER, "5")),
        _ => None,
    };
    response
        .headers_mut()
        .extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

fn refusal(status: StatusCode, problem: &str) -> HttpResponse {
    response_of(status, JSON, json!({"error": problem}).to_string())
}

impl Service {
    /// An empty `token` is none.
    pub fn new(server: Server, token: Option<&str>) -> Self {
        let token = token.map(str::trim).filter(|token| !token.is_empty());
        Self {
            server,
            token: token.map(|x| blake3::hash(x.as_bytes())),
            metrics: Metrics::default(),
        }
    }

    pub async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<HttpResponse, Infallible> {
        let (started, path) =
            (Instant::now(), PATHS.into_iter().find(|&x| x == request.uri().path()));
        let response = match (path, request.method()) {
            (Some("/recommend"), &Method::POST) => self.clone().recommend(request).await,
            (Some("/health"), &Method::GET | &Method::HEAD) => {
                let run_id = self.server.published().began.map(|began| began.0);
                response_of(
                    StatusCode::OK,
                    JSON,
                    json!({"status": "ok", "run_id": run_id}).to_string(),
                )
            }
            (Some("/metrics"), &Method::GET) => {
                let kind = "application/openmetrics-text; version=1.0.0; charset=utf-8";
                response_of(StatusCode::OK, kind, self.metrics.text(&self.server.published()))
            }
            (Some("/openapi.json"), &Method::GET) => {
                response_of(StatusCode::OK, JSON, openapi::description().to_string())
            }
            (Some(path), _) => {
                let method = if path == "/recommend" { "POST" } else { "GET" };
                let mut response =
                    refusal(StatusCode::METHOD_NOT_ALLOWED, &format!("use {method}"));
                response.headers_mut().insert(ALLOW, HeaderValue::from_static(method));
                response
            }
            (None, _) => {
                refusal(StatusCode::NOT_FOUND, &format!("the paths are {}", PATHS.join(", ")))
            }
        };
        self.metrics.count(path.unwrap_or("other"), response.status(), started.elapsed());
        Ok(response)
    }

    async fn recommend(self: Arc<Self>, request: Request<Incoming>) -> HttpResponse {
        let header = request.headers().get(AUTHORIZATION).and_then(|value| value.to_str().ok());
        let given =
            header.and_then(|x| x.split_once(' ')).filter(|x| x.0.eq_ignore_ascii_case("bearer"));
        let is_trusted =
            given.is_some_and(|x| Some(blake3::hash(x.1.trim().as_bytes())) == self.token);
        let body = match timeout(BODY_TIME, read(request.into_body())).await {
            Ok(Ok(body)) => body,
            Ok(Err(refusal)) => return *refusal,
            Err(_) => {
                return refusal(StatusCode::REQUEST_TIMEOUT, "the body took too long to arrive");
            }
        };
        let has_token = self.token.is_some();
        let Ok(Reply { json, failure, warnings }) =
            spawn_blocking(move || self.server.reply(Ok(&body), is_trusted)).await
        else {
            log_line("error: a request has met a bug in matchrank, which is worth reporting");
            return refusal(
                StatusCode::INTERNAL_SERVER_ERROR,
                "the request has met a bug in matchrank",
            );
        };
        log_warnings(&warnings);
        let status = match failure {
            None => StatusCode::OK,
            Some(Failure::BadRequest) => StatusCode::BAD_REQUEST,
            Some(Failure::NotTrusted) if has_token => StatusCode::UNAUTHORIZED,
            Some(Failure::NotTrusted) => StatusCode::FORBIDDEN,
            Some(Failure::Unavailable) => StatusCode::SERVICE_UNAVAILABLE,
        };
        response_of(status, JSON, json)
    }
}

/// A request's body, or the response that refuses it.
async fn read(mut body: Incoming) -> Result<Vec<u8>, Box<HttpResponse>> {
    let mut bytes = Vec::new();
    while (bytes.len() as u64).saturating_add(body.size_hint().lower()) <= MAX_BODY_BYTES as u64 {
        match body.frame().await {
            None => return Ok(bytes),
            Some(Ok(frame)) => {
                bytes.extend_from_slice(frame.data_ref().map_or(&[], |data| &data[..]))
            }
            Some(Err(_)) => {
                return Err(refusal(StatusCode::BAD_REQUEST, "the body was cut off").into());
            }
        }
    }
    // A client that is still sending would lose the response if the connection closed now.
    tokio::spawn(timeout(BODY_TIME, async move { while let Some(Ok(_)) = body.frame().await {} }));
    let problem =
        format!("the body is longer than {MAX_BODY_BYTES} bytes; send it in several requests");
    Err(refusal(StatusCode::PAYLOAD_TOO_LARGE, &problem).into())
}
