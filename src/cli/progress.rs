//! Progress on standard error: a bar on a terminal, plain lines in a log.

use std::io::Write;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::pipeline::Event;

/// A closed standard error must not stop a run.
pub fn log(line: &str) {
    writeln!(std::io::stderr(), "{line}").ok();
}

pub struct Progress(ProgressBar);

impl Progress {
    pub fn new() -> Self {
        let style =
            ProgressStyle::with_template("{spinner} {prefix:9} {bar:24} {elapsed} {wide_msg}");
        let bar = ProgressBar::new(1).with_style(style.expect("a fixed template"));
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(100));
        }
        Self(bar.with_finish(ProgressFinish::AndClear))
    }

    pub fn show(&self, event: Event) {
        let bar = &self.0;
        match event {
            Event::Started(stage) => {
                bar.reset();
                bar.set_prefix(stage.to_string());
                bar.set_message("");
            }
            Event::Advanced { total } => {
                bar.set_length(total as u64);
                bar.inc(1);
            }
            Event::Note(note) if bar.is_hidden() => log(&format!("{}: {note}", bar.prefix())),
            Event::Note(note) => bar.set_message(note.to_owned()),
            Event::Warning(warning) => bar.suspend(|| log(&format!("warning: {warning}"))),
            Event::Finished(stage) if bar.is_hidden() => {
                let outcome = if stage.cached { "up to date" } else { "done" };
                log(&format!("{}: {outcome} ({:.2} s)", stage.name, stage.seconds));
            }
            Event::Finished(_) => {}
        }
    }

    /// Takes the bar off the screen, before a result is printed there.
    pub fn clear(self) {
        self.0.finish_and_clear();
    }
}
