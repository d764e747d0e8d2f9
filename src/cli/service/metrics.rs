//! What `/metrics` tells Prometheus.

use std::time::Duration;

use hyper::StatusCode;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::metrics::{counter::Counter, family::Family, gauge::ConstGauge, info::Info};
use prometheus_client::{encoding::text::encode, registry::Registry};

use crate::{connect::latest::is_run_id, recommend::Published};

pub struct Metrics {
    requests: Family<[(&'static str, String); 2], Counter>,
    seconds: Histogram,
}

impl Default for Metrics {
    fn default() -> Self {
        Self {
            requests: Family::default(),
            seconds: Histogram::new(exponential_buckets(0.000_25, 2.0, 16)),
        }
    }
}

impl Metrics {
    /// `path` must be one of a few, since each has counters of its own.
    pub fn count(&self, path: &str, status: StatusCode, time: Duration) {
        let labels = [("path", path.to_owned()), ("status", status.as_str().to_owned())];
        self.requests.get_or_create(&labels).inc();
        if path == "/recommend" {
            self.seconds.observe(time.as_secs_f64());
        }
    }

    pub fn text(&self, run: &Published) -> String {
        let (mut all, mut text) = (Registry::with_prefix("matchrank"), String::new());
        all.register("requests", "The requests that have been answered", self.requests.clone());
        all.register(
            "recommend_seconds",
            "The time that a recommendation takes",
            self.seconds.clone(),
        );
        let changes = ConstGauge::new(run.changes as i64);
        all.register("changed_colleges", "The colleges that have changed since the run", changes);
        // A label is written as it is, and a run's id has no character that would need escaping.
        if let Some((id, began)) = run.began.as_ref().filter(|began| is_run_id(&began.0)) {
            all.register("run", "The run that answers", Info::new([("run_id", id.clone())]));
            let began = ConstGauge::new(began.timestamp());
            all.register("run_start_time_seconds", "When that run began, in Unix time", began);
        }
        encode(&mut text, &all).expect("a string takes any text");
        text
    }
}
