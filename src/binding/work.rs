//! Runs one call from Python.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::{Error, ErrorKind, Result};
use crate::monitor::{Event, Monitor, on_threads};

/// Runs `work` on threads of its own, since a forked child would wait for its parent's. The monitor
/// hears every warning, and a panic becomes an error.
pub fn perform<T: Send>(
    threads: usize,
    monitor: &Monitor,
    work: impl FnOnce(&Monitor) -> Result<T> + Send,
) -> Result<T> {
    let (outcome, warnings) = monitor.with_warnings(|monitor| {
        catch_unwind(AssertUnwindSafe(|| on_threads(threads, || work(monitor))))
    });
    warnings.iter().for_each(|warning| monitor.emit(Event::Warning(&warning.to_string())));
    outcome.unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str);
        let cause = cause.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        let message = format!("a bug in matchrank, which is worth reporting: {cause}");
        Err(Error::new(ErrorKind::Machine, message))
    })
}
