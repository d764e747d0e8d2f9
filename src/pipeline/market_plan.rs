//! The parameters of the optional stages, which put a model to the market.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::inputs::{OtherInput, SWAPPED, ScenarioInputs};
use super::plan::Plan;
use crate::cohort::{
    CAPACITIES, Cohort, Fitted, LABELS, PRIORITIES, PRIORITY_COLUMNS, SLICES, Split, TableKeys,
};
use crate::pipeline::stages::{
    AssignStep, DemandStep, ListModelStep, MutualStep, OtherSideStep, PRETRAINED, PriorityInputs,
    ScenariosStep, SimulateStep,
};
use crate::store::{Artifacts, Fingerprint};
use crate::{error::Result, format::scoring_files, market::Blank, monitor::Stage};

impl Plan<'_> {
    /// Runs `mutual`, and returns its files.
    pub(super) fn mutual(&mut self) -> Result<Artifacts> {
        let Self { config, cache, executor, results, .. } = self;
        let list_length = cache.manifest.cohort.as_ref().and_then(|cohort| cohort.list_length());
        let step = MutualStep {
            files: results.with_model(
                &[Split::Validation, Split::Test],
                &[CAPACITIES],
                &results.model,
            ),
            other: results.other_side.clone(),
            top_k: config.score.top_k,
            max_iterations: config.mutual.as_ref().expect("planned for it").max_iterations,
            gain_levels: config.evaluate.levels,
            list_length: list_length.unwrap_or(config.pairs.levels.get() as f32),
        };
        let output = cache.run(step, executor, || Ok(()))?;
        cache.manifest.mutual = Some(results.mutual.insert(output.value).clone().into());
        results.add(&results.other_side.clone(), "");
        Ok(output.files)
    }

    /// Follows `ingest`. `known` is the fingerprint with which a begun run started.
    pub(super) fn read_other_side(&mut self, known: BTreeMap<String, Fingerprint>) -> Result<()> {
        let Self { config, cache, executor, results, .. } = self;
        let Some(section) = &config.mutual else { return Ok(()) };
        let opened = cache
            .earlier
            .is_empty()
            .then(|| OtherInput::open(config, &section.other))
            .transpose()?;
        let fingerprints = opened.as_ref().map_or(Ok(known), OtherInput::fingerprints)?;
        cache.manifest.inputs.extend(fingerprints.clone());
        let input =
            Box::new(|| opened.map_or_else(|| OtherInput::open(config, &section.other), Ok));
        let step = OtherSideStep {
            cohort: results.cohort(&Split::ALL, &[LABELS]),
            roles: config.roles(),
            keys: TableKeys { path: PathBuf::new(), ..section.other.0.clone() },
            fingerprints,
            input,
        };
        results.other_side = cache.prepare(Stage::Ingest, step, executor)?.files;
        Ok(())
    }

    /// Runs one of the stages that may need the model of lists, and returns its files.
    pub(super) fn market(&mut self, stage: Stage) -> Result<Artifacts> {
        let Self { config, cache, executor, results, .. } = self;
        let blank = config.assign.as_ref().and_then(|assign| assign.blank);
        let needs_lists = stage != Stage::Assign
            || Blank::draws_any(blank, &Cohort::open(results.ingested.clone())?)?;
        if needs_lists && results.lists.is_none() {
            let step = ListModelStep {
                files: results.with_model(&Split::ALL, &[], &results.model),
                evaluated: scoring_files(&results.evaluated),
                pretrained: results.ingested.within(PRETRAINED),
                period: cache
                    .manifest
                    .cohort
                    .as_ref()
                    .and_then(|x| x.period.clone())
                    .unwrap_or_default(),
                usual_length: config.pairs.levels.get() as usize,
                seed: config.seed,
            };
            let files = cache.prepare(stage, step, executor)?.files;
            results.add(&files, "");
            results.lists = Some(files);
        }
        let (lists, planned) = (results.lists.clone().filter(|_| needs_lists), "planned for it");
        let files = |tables: &[&str]| results.with_model(&Split::ALL, tables, &results.model);
        let priorities = PriorityInputs {
            swapped: results.ingested.within(SWAPPED),
            has_table: results.ingested.within(PRIORITIES).is_some(),
            keys: config.priority_by(),
        };
        Ok(match stage {
            Stage::Demand => {
                let prospects = config.demand.as_ref().expect(planned).prospects;
                let step = DemandStep {
                    files: files(&[CAPACITIES]),
                    lists: lists.expect(planned),
                    prospects,
                };
                let output = cache.run(step, executor, || Ok(()))?;
                results.forecast = Some(output.value);
                output.files
            }
            Stage::Assign => {
                let (rules, files) = (
                    config.assign.as_ref().expect(planned),
                    files(&[CAPACITIES, PRIORITIES, PRIORITY_COLUMNS]),
                );
                let (unranked, seed) = (rules.unranked, rules.seed.unwrap_or(config.seed));
                let output = cache.run(
                    AssignStep { files, lists, priorities, unranked, seed },
                    executor,
                    || Ok(()),
                )?;
                cache.manifest.placements =
                    Some(results.placements.insert(output.value).clone().into());
                output.files
            }
            _ => {
                let step = SimulateStep {
                    files: files(&[CAPACITIES, PRIORITIES, PRIORITY_COLUMNS, LABELS, SLICES]),
                    evaluated: scoring_files(&results.evaluated),
                    lists: lists.expect(planned),
                    scenarios: results.scenarios.clone(),
                    priorities,
                    options: config.simulate_options().expect(planned),
                };
                let output = cache.run(step, executor, || Ok(()))?;
                cache.manifest.simulation =
                    Some((&*results.simulation.insert(output.value)).into());
                output.files
            }
        })
    }

    /// Follows `ingest`. `known` are the fingerprints with which a begun run started.
    pub(super) fn read_scenarios(
        &mut self,
        fitted: &Fitted,
        known: BTreeMap<String, Fingerprint>,
    ) -> Result<()> {
        let Self { config, cache, executor, results, .. } = self;
        let opened = cache.earlier.is_empty().then(|| ScenarioInputs::open(config)).transpose()?;
        let fingerprints = opened.as_ref().map_or(known, |x| x.fingerprints.clone());
        cache.manifest.inputs.extend(fingerprints.clone());
        let recipe = config.recipe();
        let step = ScenariosStep {
            cohort: results.cohort(&Split::ALL, &[CAPACITIES, LABELS, PRIORITIES]),
            roles: config.roles(),
            fitted,
            priority_by: config.priority_by(),
            scenarios: recipe.scenarios(),
            fingerprints,
            inputs: Box::new(|| opened.map_or_else(|| ScenarioInputs::open(config), Ok)),
        };
        results.scenarios = cache.prepare(Stage::Ingest, step, executor)?.files;
        Ok(())
    }
}
