//! Runs the library on other threads, while the calling thread relays events and checks for Ctrl-C.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use matchrank::{Error, Event, Monitor};
use matchrank_base::monitor::on_threads;
use pyo3::prelude::*;

use crate::{convert::raised, settings::Settings};

const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(50);

enum Message {
    /// The listener's method, and its argument.
    Text(&'static str, String),
    Advanced(usize),
    Done,
}

#[pyclass(frozen)]
pub struct Worker {
    threads: usize,
    listener: Py<PyAny>,
}

#[pymethods]
impl Worker {
    #[new]
    fn new(threads: usize, listener: Py<PyAny>) -> Self {
        Self { threads, listener }
    }
}

impl Worker {
    /// Runs `work` with `settings`, under this call's threads and monitor.
    pub fn run_with<T: Send>(
        &self,
        py: Python,
        settings: &Settings,
        work: impl FnOnce(matchrank::Settings) -> matchrank::Result<T> + Send,
    ) -> PyResult<T> {
        let settings = settings.0.clone().threads(self.threads);
        self.run(py, |monitor| work(settings.monitor(monitor.clone())))
    }

    /// Runs `work` on its own threads. An exception from a signal or the listener cancels the work,
    /// and is raised once the work has ended.
    pub fn run<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&Monitor) -> matchrank::Result<T> + Send,
    ) -> PyResult<T> {
        let (sender, mut receiver) = channel();
        let events = sender.clone();
        let monitor = &Monitor::new().on_event(move |event| {
            _ = events.send(match event {
                Event::Started(stage) => Message::Text("started", stage.to_string()),
                Event::Note(note) => Message::Text("noted", note.to_owned()),
                Event::Warning(warning) => Message::Text("warned", warning.to_owned()),
                Event::Advanced { total, .. } => Message::Advanced(total),
                _ => return,
            });
        });
        let (listener, threads) = (self.listener.bind(py), self.threads);
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().spawn_scoped(scope, move || {
                // A forked child would wait for its parent's threads, so each call has its own.
                let outcome = caught(|| on_threads(threads, || monitor.telling_warnings(work)));
                _ = sender.send(Message::Done);
                outcome
            })?;
            let mut heard = Ok(());
            while heard.is_ok() {
                let waiting = &mut receiver;
                heard = match py.detach(move || waiting.recv_timeout(BETWEEN_SIGNAL_CHECKS)) {
                    Ok(Message::Text(method, text)) => {
                        listener.call_method1(method, (text,)).map(drop)
                    }
                    Ok(Message::Advanced(total)) => {
                        listener.call_method1("advanced", (total,)).map(drop)
                    }
                    Err(RecvTimeoutError::Timeout) => Ok(()),
                    Ok(Message::Done) | Err(RecvTimeoutError::Disconnected) => break,
                }
                .and_then(|()| py.check_signals());
            }
            monitor.cancel();
            let outcome = py.detach(|| thread.join()).expect("every panic is caught");
            heard.and(outcome.map_err(|error| raised(py, &error)))
        })
    }
}

/// Runs `work` on the calling thread. It must be brief, and must use no thread pool.
pub fn run_here<T: Send>(
    py: Python,
    work: impl FnOnce() -> matchrank::Result<T> + Send,
) -> PyResult<T> {
    py.detach(|| caught(work)).map_err(|error| raised(py, &error))
}

fn caught<T>(work: impl FnOnce() -> matchrank::Result<T>) -> matchrank::Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let cause = panic.downcast_ref::<String>().map(String::as_str);
        Err(Error::bug(cause.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default()))
    })
}
