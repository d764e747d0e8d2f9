//! Runs the graph on a disk. Only such a run looks at the published run, and writes a report.

use super::{cache::Cache, previous::warm_start, report::ReportStep};
use crate::cohort::{CAPACITIES, Cohort, LABELS, OtherRows, Split, published_tables};
use crate::error::{Result, bail};
use crate::format::StoredRun;
use crate::graph::{Findings, Ingested, Plan, TablePaths, stages::StartLoader};
use crate::monitor::Stage;
use crate::report::{Notes, ReportData, drift_since};

pub struct DiskRun<'a> {
    pub plan: Plan<'a, Cache<'a>>,
    /// The run that was published when this one began, or an error that says how it is damaged.
    pub published: Option<Result<StoredRun>>,
}

impl<'a> DiskRun<'a> {
    pub fn ingest(&mut self, paths: &'a TablePaths) -> Result<Ingested> {
        let ingested = self.plan.ingest(paths, None, OtherRows::Refused)?;
        let config = self.plan.config;
        let is_gated =
            config.gate_options().is_some() && config.model.is_none() && !self.plan.has_no_model();
        if is_gated && !Cohort::open(ingested.files.clone())?.has_validation {
            bail!("[gate] needs validation students with lists; check [split], or remove [gate]");
        }
        let journal = &mut self.plan.journal;
        match &self.published {
            Some(Ok(run)) => {
                let drift = drift_since(&journal.manifest.table_stats, &run.manifest);
                for change in &drift.large {
                    journal.warn(format!("drift since the published run: {change}"));
                }
                journal.manifest.drift = Some(drift);
            }
            Some(Err(cause)) => journal.warn(format!("the published run is damaged: {cause}")),
            None => {}
        }
        // On a cluster these tables hold only the sample, unless they are a log's, and the tasks
        // have written the run's.
        if (self.plan.runner.cluster.is_none() || config.is_log()) && !self.plan.has_no_model() {
            self.plan.outputs.push(("", published_tables(&ingested.files)));
        }
        Ok(ingested)
    }

    /// Runs the stages after `ingest`, up to `last` or the report.
    pub fn run(&mut self, ingested: &Ingested, last: Stage) -> Result<Findings> {
        let (config, today) = (self.plan.config, self.plan.journal.manifest.clone());
        if last >= Stage::Score && !self.plan.has_no_model() && self.plan.runner.cluster.is_none() {
            self.plan.runner.matrix_cells = today.cohort.as_ref().map(|x| x.students * x.colleges);
        }
        let published = self.published.as_ref().filter(|_| config.train.warm_start && !today.tuned);
        let start =
            published.map(|x| Box::new(move |y: &_| warm_start(y, &today, x)) as StartLoader);
        let found = self.plan.run(ingested, start)?;
        if last >= Stage::Report {
            let located = [&config.students.location, &config.colleges.location];
            let data = ReportData {
                options: &config.evaluate,
                found: &found,
                top_k: found.mutual.as_ref().map(|_| config.score.top_k.get()),
                coordinates: located.into_iter().flatten().flatten().collect(),
                rules: found.placements.as_ref().map(|_| config.seat_rules()),
                has_least_scores: found.placements.is_some()
                    && config.colleges.minimum_cutoff.is_some(),
                nouns: &config.report.nouns,
                notes: Notes::of(&self.plan.journal.manifest),
            };
            let files = ingested.with_model(&Split::ALL, &[LABELS, CAPACITIES], &found.evaluated);
            self.plan.stage(ReportStep { files, data })?;
        }
        Ok(found)
    }
}
