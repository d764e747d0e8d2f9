//! The order of the cached stages, and what each one depends on.

use super::cache::{Cache, Done};
use super::manifest::{EVALUATED, StoredRun};
use super::progress::Stage;
use super::settings::Settings;
use super::stages::publish::{self, Files};
use super::stages::{
    LABELS, PRIORITIES, PUBLISHED, SLICES, Shards, adopt, assign, demand, evaluate, factorize,
    pairs, refit, report, score, train,
};
use crate::error::Result;
use crate::evaluate::Figure;
use crate::market::Forecast;
use crate::market::Placements;
use crate::model::{DESCRIPTION, MODEL, StoredModel};
use crate::store::Fingerprint;

/// What the stages so far add to a run.
#[derive(Default)]
pub struct Made {
    pub files: Files,
    pub figures: Vec<Figure>,
    /// Of the model that was evaluated.
    pub model: Option<Fingerprint>,
}

/// The stages after `ingest`, up to `last`.
pub struct Order<'a, 'b> {
    pub cache: &'a mut Cache<'b>,
    pub shards: &'a Shards<'a>,
    pub settings: &'a Settings,
    pub published: Option<&'a Result<StoredRun>>,
    pub last: Stage,
    pub made: Made,
}

pub type Factorized = Done<factorize::Found>;

impl Order<'_, '_> {
    pub fn run(mut self) -> Result<Made> {
        for table in [PUBLISHED, SLICES] {
            publish::add(&mut self.made.files, self.shards.ingested, table, "");
        }
        let Some(factorized) = self.model()? else {
            return Ok(self.made);
        };
        // With a refit the published scores come last, since they are the refitted model's.
        let refits = self.settings.train.refit;
        if !refits && self.last >= Stage::Score {
            self.score(&factorized)?;
        }
        if self.last < if refits { Stage::Score } else { Stage::Evaluate } {
            return Ok(self.made);
        }
        let evaluated = self.evaluate(&factorized)?;
        let refitted = (refits && self.last != Stage::Evaluate)
            .then(|| self.refit(&factorized))
            .transpose()?;
        if let Some(refitted) = refitted.as_ref().filter(|_| self.last != Stage::Refit) {
            self.score(refitted)?;
        }
        let published = refitted
            .as_ref()
            .map_or((&factorized.path, &factorized.files), |x| (&x.path, &x.files));
        let market =
            self.market([published.0, &factorized.path], [published.1, &factorized.files])?;
        if self.last >= Stage::Report {
            self.report(&factorized, &evaluated, &market)?;
        }
        Ok(Made { figures: evaluated.facts.found.figures, ..self.made })
    }

    pub fn add<T>(&mut self, stage: &Done<T>) {
        publish::add(&mut self.made.files, stage, "", "");
    }

    fn model(&mut self) -> Result<Option<Factorized>> {
        let (shards, settings) = (self.shards, self.settings);
        // Nothing that shapes the model reads the test students' lists, so it is not redone for them.
        let (cohort, gains) = (shards.fingerprint(false), settings.evaluate.levels);
        let trained = if settings.model.is_none() { self.train(&cohort)? } else { None };
        if self.last < Stage::Factorize {
            return Ok(None);
        }
        let key = (
            &cohort,
            trained.as_ref().map(|x| &x.files),
            &settings.factorize,
            settings.score.similarity,
            gains,
        );
        self.factorize(key, trained.as_ref()).map(Some)
    }

    pub fn factorize(
        &mut self,
        key: impl serde::Serialize,
        trained: Option<&Done<crate::train::Summary>>,
    ) -> Result<Factorized> {
        let (shards, settings) = (self.shards, self.settings);
        let factorized = self.cache.stage(Stage::Factorize, key, |job| match trained {
            Some(trained) => factorize::run(job, shards, &trained.path, settings),
            None => adopt::run(job, shards, settings),
        })?;
        let found = &factorized.facts.found;
        (self.cache.manifest.factors, self.cache.manifest.validation) =
            (Some(found.widths), found.rating);
        self.made.model = factorized.files.get(DESCRIPTION).cloned();
        self.add(&factorized);
        Ok(factorized)
    }

    fn train(&mut self, cohort: &Fingerprint) -> Result<Option<Done<crate::train::Summary>>> {
        let (shards, settings, published) = (self.shards, self.settings, self.published);
        shards.check_gate(settings)?;
        if self.last < Stage::Pairs {
            return Ok(None);
        }
        let will_score = self.last >= Stage::Score;
        let check_room = |folder: &_| {
            if will_score { score::check_room(folder, shards, &settings.score) } else { Ok(()) }
        };
        let key = (cohort, &settings.pairs, settings.seed);
        let paired = self.cache.stage(Stage::Pairs, key, |job| {
            check_room(job.folder).and_then(|()| pairs::run(job, shards, settings))
        })?;
        self.cache.manifest.pairs = Some(paired.facts.found);
        self.add(&paired);
        if self.last < Stage::Train {
            return Ok(None);
        }

        // A warm start's model is not in the key: on unchanged input, more epochs only overfit.
        let (options, tuned) = (
            crate::train::Options { refit: false, ..settings.train.clone() },
            self.cache.manifest.tuned,
        );
        let key = (cohort, &paired.files, options, settings.seed, settings.evaluate.levels, tuned);
        let trained = self.cache.stage(Stage::Train, key, |job| {
            check_room(job.folder)?;
            train::run(
                job,
                shards,
                (train::Students::Paired(&paired.path), published),
                (settings, tuned),
            )
        })?;
        self.cache.manifest.training = Some(trained.facts.found.clone());
        self.add(&trained);
        Ok(Some(trained))
    }

    fn score<T>(&mut self, model: &Done<T>) -> Result<()> {
        let (shards, settings) = (self.shards, &self.settings.score);
        let (files, path) = (&model.files, &model.path);
        let key = (shards.fingerprint(settings.completions), files, settings);
        let scored = self.cache.stage(Stage::Score, key, |job| {
            score::run(job, shards, &StoredModel::read(path)?, settings)
        })?;
        self.cache.manifest.scoring = Some(score::Coverage::of(&scored.facts.found));
        self.add(&scored);
        Ok(())
    }

    fn evaluate(&mut self, model: &Factorized) -> Result<Done<evaluate::Found>> {
        let (shards, settings) = (self.shards, self.settings);
        let training = self.cache.manifest.training.clone();
        let of_folds = settings
            .evaluate
            .folds
            .map(|_| (&training, &settings.train, &settings.pairs, settings.seed));
        let cohort = (shards.fingerprint(true), shards.files_under(SLICES));
        let key = (cohort, &model.files, &settings.evaluate, settings.score.completions, of_folds);
        let evaluated = self.cache.stage(Stage::Evaluate, key, |job| {
            evaluate::run(
                job,
                shards,
                (&StoredModel::read(&model.path)?, training.as_ref()),
                settings,
            )
        })?;
        self.add(&evaluated);
        Ok(evaluated)
    }

    /// `demand` and `assign`, where they are asked for.
    fn market(
        &mut self,
        models: demand::Models,
        files: impl serde::Serialize + Copy,
    ) -> Result<(Option<Forecast>, Option<Placements>)> {
        let (shards, settings) = (self.shards, self.settings);
        let key =
            || (shards.fingerprint(true), shards.files_under(LABELS), files, settings.pairs.levels);
        let (mut forecast, mut placements) = (None, None);
        if let Some(asked) = settings.demand.as_ref().filter(|_| self.last >= Stage::Demand) {
            let done = self.cache.stage(Stage::Demand, (key(), asked), |job| {
                demand::run(job, shards, models, (settings, asked))
            })?;
            self.add(&done);
            forecast = Some(done.facts.found);
        }
        if let Some(rules) = settings.assign.as_ref().filter(|_| self.last >= Stage::Assign) {
            let key = (key(), shards.files_under(PRIORITIES), rules.unranked, settings.seed);
            let done = self.cache.stage(Stage::Assign, key, |job| {
                assign::run(job, shards, (models, forecast.as_ref()), (settings, rules))
            })?;
            self.add(&done);
            placements = Some(done.facts.found);
        }
        self.cache.manifest.placements = placements.clone();
        Ok((forecast, placements))
    }

    pub fn report(
        &mut self,
        factorized: &Factorized,
        evaluated: &Done<evaluate::Found>,
        market: &(Option<Forecast>, Option<Placements>),
    ) -> Result<()> {
        let (shards, notes) = (self.shards, &report::Notes::of(self.cache.manifest));
        let (history, trained) =
            self.made.files.get("history.parquet").map(|x| (x.0.as_path(), &x.1)).unzip();
        let key = (
            evaluated.path.file_name(),
            &evaluated.files,
            trained,
            shards.files_under(LABELS),
            notes,
            market,
        );
        let sources = report::Sources {
            history,
            factorized,
            evaluated: &evaluated.facts.found,
            notes,
            market,
        };
        let reported = self
            .cache
            .stage(Stage::Report, key, |job| report::run(job, shards, sources, self.settings))?;
        self.add(&reported);
        Ok(())
    }

    fn refit(&mut self, evaluated: &Factorized) -> Result<Done<()>> {
        let (shards, settings) = (self.shards, self.settings);
        let training = self.cache.manifest.training.clone().expect("a refit follows a training");
        let key = (
            shards.fingerprint(true),
            &evaluated.files,
            &training,
            &settings.pairs,
            settings.train.mode,
            settings.seed,
        );
        let refitted = self.cache.stage(Stage::Refit, key, |job| {
            refit::run(job, shards, (&StoredModel::read(&evaluated.path)?, &training), settings)
        })?;
        publish::add(&mut self.made.files, evaluated, MODEL, EVALUATED);
        self.add(&refitted);
        Ok(refitted)
    }
}
