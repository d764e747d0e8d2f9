//! Progress on standard error: a bar on a terminal, plain lines in a log.

use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::terminal::log_line;
use crate::monitor::{Event, Monitor};

pub fn bar() -> ProgressBar {
    let style = ProgressStyle::with_template("{spinner} {prefix:9} {bar:24} {elapsed} {wide_msg}");
    let bar = ProgressBar::new(1).with_style(style.expect("a fixed template"));
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    bar.with_finish(ProgressFinish::AndClear)
}

pub fn monitor(bar: ProgressBar) -> Monitor {
    Monitor::new().on_event(move |event| match event {
        Event::Started(stage) => {
            bar.reset();
            bar.set_prefix(stage.to_string());
            bar.set_message("");
        }
        Event::Advanced { total, .. } => {
            bar.set_length(total as u64);
            bar.inc(1);
        }
        Event::Note(note) if bar.is_hidden() => log_line(&format!("{}: {note}", bar.prefix())),
        Event::Note(note) => bar.set_message(note.to_owned()),
        Event::Warning(warning) => bar.suspend(|| log_line(&format!("warning: {warning}"))),
        Event::Finished { stage, seconds, cached, .. } if bar.is_hidden() => {
            let outcome = if cached { "up to date" } else { "done" };
            log_line(&format!("{stage}: {outcome} ({seconds:.2} s)"));
        }
        _ => {}
    })
}
