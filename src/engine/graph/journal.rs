//! Tells the monitor of each stage and warning, and keeps them in the manifest.

use std::time::Instant;

use crate::error::{Result, one_line};
use crate::format::{Manifest, StageRecord};
use crate::monitor::{Event, Monitor, Stage};

pub struct Journal<'a> {
    pub manifest: Manifest,
    pub monitor: &'a Monitor,
    /// The stages that earlier calls with the same run id went through.
    pub earlier: Vec<StageRecord>,
    /// When the last stage ended. The time to work out a stage's key so counts as that stage's.
    clock: Instant,
    /// The stage that was announced last.
    started: Option<Stage>,
}

impl<'a> Journal<'a> {
    /// `clock` is when the work began.
    pub fn new(mut manifest: Manifest, monitor: &'a Monitor, clock: Instant) -> Self {
        let earlier = std::mem::take(&mut manifest.stages);
        Self { manifest, monitor, earlier, clock, started: None }
    }

    pub fn start(&mut self, stage: Stage) -> Result<()> {
        self.monitor.check_cancelled()?;
        if self.started.replace(stage) != Some(stage) {
            self.monitor.emit(Event::Started(stage));
        }
        Ok(())
    }

    pub fn warn(&mut self, warning: String) {
        let warning = one_line(&warning);
        self.monitor.emit(Event::Warning(&warning));
        self.manifest.warnings.push(warning);
    }

    pub fn finish(&mut self, stage: Stage, cached: bool) {
        let seconds = std::mem::replace(&mut self.clock, Instant::now()).elapsed().as_secs_f64();
        let earlier = self.earlier.iter().filter(|record| record.name == stage);
        let seconds = earlier.fold(seconds, |sum, record| sum + record.seconds);
        self.monitor.finish(stage, seconds, cached);
        self.manifest.stages.push(StageRecord { name: stage, seconds, cached });
    }
}
