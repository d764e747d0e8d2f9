//! The stages of a run over many machines, as the driver sees them.

use std::collections::{BTreeMap, BTreeSet};

use super::exchange::Ticket;
use super::rounds::{Rounds, Scheduler};
use super::task::{Counted, Step};
use super::trainers::Trainers;
use crate::error::{Error, Result};
use crate::evaluate::Totals;
use crate::model::{CoListing, StoredModel};
use crate::pipeline::cache::{CACHE, Cache, Done, Job, exchange_name};
use crate::pipeline::manifest::StoredRun;
use crate::pipeline::order::{Factorized, Made, Order};
use crate::pipeline::progress::Stage;
use crate::pipeline::settings::Settings;
use crate::pipeline::stages::ingest::{self, Fitted, Inputs, Layout, Sizes};
use crate::pipeline::stages::publish::Files;
use crate::pipeline::stages::train::Students;
use crate::pipeline::stages::{
    PUBLISHED, SLICES, Shards, evaluate, factorize, pairs, score, train,
};
use crate::store::s3::is_url;
use crate::store::{Fingerprint, json_bytes, link_or_copy, part_name};
use crate::train::{Census, Mode};

pub struct Driver<'a> {
    rounds: Rounds<'a>,
    settings: &'a Settings,
    /// Of the exchange. It is every stage's key, so nothing is taken from the cache.
    name: String,
    /// Each shard, ingested.
    cohorts: Vec<Ticket>,
    /// For each shard, the number that each of its parts has in the run.
    numbers: Vec<Vec<usize>>,
    /// The tasks' files that join the run.
    files: Files,
}

fn check_supported(settings: &Settings) -> Result<()> {
    let unsupported = [
        ("[demand]", settings.demand.is_some()),
        ("[assign]", settings.assign.is_some()),
        ("`train.refit`", settings.train.refit),
        ("`evaluate.folds`", settings.evaluate.folds.is_some()),
        ("`train.mode = \"reference\"`", settings.train.mode == Mode::Reference),
    ];
    unsupported.iter().find(|key| key.1).map_or(Ok(()), |(key, _)| {
        Err(Error::input(format!(
            "{key} runs on one machine only; remove it, or use `matchrank run`"
        )))
    })
}

impl<'a> Driver<'a> {
    pub fn begin(scheduler: Scheduler<'a>, cache: &Cache, settings: &'a Settings) -> Result<Self> {
        check_supported(settings)?;
        let name = exchange_name(cache.manifest);
        let here = cache.root.join(&name);
        let place = if is_url(&settings.output) {
            settings.output.join(CACHE).join(&name)
        } else {
            here.clone()
        };
        let rounds = Rounds::begin(scheduler, settings, &place, here)?;
        Ok(Self {
            rounds,
            settings,
            name,
            cohorts: Vec::new(),
            numbers: Vec::new(),
            files: Files::new(),
        })
    }

    /// Returns the sample, and gives the manifest the sizes of the whole.
    pub fn ingest(&mut self, cache: &mut Cache) -> Result<Done<Layout>> {
        let (rounds, mut shards) = (&self.rounds, Vec::new());
        let retell =
            |cause: Error| Error::new(cause.kind(), rounds.retold(None, cause.to_string()));
        let mut inputs = Inputs::read(&rounds.sample()).map_err(retell)?;
        let mut fingerprints = std::mem::take(&mut inputs.fingerprints);
        fingerprints.retain(|name, _| ["colleges", "model"].contains(&name.as_str()));
        let sample = cache.stage(Stage::Ingest, &self.name, |job| {
            let layout = ingest::run(job, inputs, &rounds.sample()).map_err(retell)?;
            let fitted = rounds.send(|_| Fitted::of(job.folder, &layout))?;
            self.cohorts = rounds.run(|_| Step::Ingest {
                fitted: fitted.clone(),
                colleges: fingerprints["colleges"].clone(),
            })?;
            rounds.gather_facts(&self.cohorts, |shard: Done<Layout>| shards.push(shard))?;
            job.warnings = warnings(rounds, &job.warnings, &shards);
            Ok(layout)
        })?;

        let (mut sizes, mut portrait) =
            (Sizes::none_like(&sample.facts.found.sizes), sample.facts.found.portrait.clone());
        let layouts = || shards.iter().map(|shard| &shard.facts.found);
        if layouts().any(|layout| layout.sizes.period != sizes.period) {
            return Err(Error::input(
                "too few students are of the last period for every shard to have one; use `matchrank run`",
            ));
        }
        layouts().for_each(|layout| sizes.add(&layout.sizes));
        for (table, rows) in portrait.rows.iter_mut().filter(|table| table.0 != "colleges") {
            *rows = layouts().map(|layout| layout.portrait.rows[table]).sum();
        }
        // The last period's parts come first, as `Sizes::shards` lists them.
        let mut next = [0.., sizes.shards.len()..];
        for layout in layouts() {
            let places = layout.places.iter();
            self.numbers
                .push(places.flat_map(|x| next[usize::from(x.market > 0)].next()).collect());
        }
        for (at, shard) in shards.iter().enumerate() {
            [PUBLISHED, SLICES].iter().for_each(|table| self.keep(at, &shard.files, table));
        }
        // Spark's files differ from night to night, but what is read from them does not.
        let content = json_bytes(&Vec::from_iter(shards.iter().map(|shard| &shard.files)));
        fingerprints.insert("shards".to_owned(), Fingerprint::of_bytes(&content));
        (cache.manifest.inputs, cache.manifest.cohort, cache.manifest.portrait) =
            (fingerprints, Some(sizes), portrait);
        Ok(sample)
    }

    /// Adds to the run those of a task's parts whose names start with `prefix`.
    fn keep(&mut self, shard: usize, files: &BTreeMap<String, Fingerprint>, prefix: &str) {
        for (name, file) in files.iter().filter(|file| file.0.starts_with(prefix)) {
            let (table, part) = name.rsplit_once('/').expect("tasks write tables of parts");
            let mut numbers = self.numbers[shard].iter().enumerate();
            let (_, &number) =
                numbers.find(|x| part_name(x.0) == part).expect("one of the shard's parts");
            self.files.insert(
                format!("{table}/{}", part_name(number)),
                (self.rounds.exchange.address(file), file.clone()),
            );
        }
    }

    /// Runs a step on every shard, keeps its files, and visits what it found.
    fn round<T: serde::de::DeserializeOwned + Send>(
        &mut self,
        step: impl Fn(Ticket) -> Step,
        mut visit: impl FnMut(T),
    ) -> Result<Vec<Ticket>> {
        let (tickets, mut results) =
            (self.rounds.run(|shard| step(self.cohorts[shard].clone()))?, Vec::new());
        self.rounds.gather_facts(&tickets, |result: Done<T>| {
            visit(result.facts.found);
            results.push(result.files);
        })?;
        results.iter().enumerate().for_each(|(shard, files)| self.keep(shard, files, ""));
        Ok(tickets)
    }

    /// The stages from `pairs` to `report`.
    pub fn run(
        &mut self,
        cache: &mut Cache,
        sample: &mut Shards,
        published: Option<&Result<StoredRun>>,
    ) -> Result<Made> {
        let (settings, key) = (self.settings, &self.name.clone());
        let trained = match settings.model {
            None => Some(self.train(cache, sample, published)?),
            Some(_) => None,
        };
        let mut order = Order {
            cache,
            shards: sample,
            settings,
            published,
            last: Stage::Publish,
            made: Made::default(),
        };
        trained.iter().for_each(|trained| order.add(trained));
        let model = order.factorize(key, trained.as_ref())?;
        let sent = self.send_model(&model, sample)?;

        let scored = order.cache.stage(Stage::Score, key, |_| {
            let mut recommended = BTreeSet::new();
            self.round(
                |cohort| Step::Score { cohort, model: sent.clone() },
                |found: score::Recommended| recommended.extend(found),
            )?;
            Ok(score::Recommended::from_iter(recommended))
        })?;
        order.cache.manifest.scoring = Some(score::Coverage::of(&scored.facts.found));
        let evaluated =
            order.cache.stage(Stage::Evaluate, key, |job| self.evaluate(job, sample, &sent))?;
        order.add(&evaluated);
        order.report(&model, &evaluated, &(None, None))?;

        let mut made = Made { figures: evaluated.facts.found.figures, ..order.made };
        // Those are the sample's.
        made.files.retain(|name, _| !name.starts_with(factorize::STUDENTS));
        made.files.append(&mut self.files);
        Ok(made)
    }

    fn train(
        &mut self,
        cache: &mut Cache,
        sample: &mut Shards,
        published: Option<&Result<StoredRun>>,
    ) -> Result<Done<crate::train::Summary>> {
        let (settings, key, colleges) =
            (self.settings, &self.name.clone(), sample.markets[0].len());
        sample.check_gate(settings)?;
        let (mut census, mut popularity) = (Census::default(), vec![0.0; colleges]);
        let (mut companions, mut tables) = (CoListing::new(colleges), Vec::new());
        let paired = cache.stage(Stage::Pairs, key, |_| {
            let mut counts = pairs::Counts::default();
            tables = self.round(
                |cohort| Step::Pairs { cohort },
                |found: Counted| {
                    counts = counts.plus(found.pairs);
                    census.merge(&found.census);
                    popularity
                        .iter_mut()
                        .zip(found.popularity)
                        .for_each(|(sum, x)| *sum += f64::from(x));
                    companions.merge(found.companions);
                },
            )?;
            Ok(counts)
        })?;
        cache.manifest.pairs = Some(paired.facts.found);
        sample.everyone.popularity = Some(popularity.into_iter().map(|sum| sum as f32).collect());
        sample.everyone.companions = Some(companions);

        let (cluster, tuned) = (
            Trainers { rounds: &self.rounds, cohorts: &self.cohorts, tables, census },
            cache.manifest.tuned,
        );
        let trained = cache.stage(Stage::Train, key, |job| {
            train::run(job, sample, (Students::Cluster(&cluster), published), (settings, tuned))
        })?;
        cache.manifest.training = Some(trained.facts.found.clone());
        Ok(trained)
    }

    fn send_model(&self, model: &Factorized, sample: &Shards) -> Result<Ticket> {
        self.rounds.send(|job| {
            let stored = StoredModel::read(&model.path)?;
            stored
                .files()
                .try_for_each(|(name, path)| link_or_copy(&path, &job.folder.join(name)))?;
            sample.popularity(0, self.settings.evaluate.levels)
        })
    }

    fn evaluate(
        &mut self,
        job: &mut Job,
        sample: &Shards,
        model: &Ticket,
    ) -> Result<evaluate::Found> {
        let mut sums: Vec<(String, Totals)> = Vec::new();
        self.round(
            |cohort| Step::Evaluate { cohort, model: model.clone() },
            |found: Vec<(String, Totals)>| match sums.is_empty() {
                true => sums = found,
                false => sums.iter_mut().zip(found).for_each(|(sum, part)| sum.1.merge(part.1)),
            },
        )?;
        evaluate::conclude(job, sample, sums, self.settings)
    }
}

/// The sample's warnings, and the first of each other kind that a shard gave.
fn warnings(rounds: &Rounds, of_sample: &[String], shards: &[Done<Layout>]) -> Vec<String> {
    let of_shards = shards
        .iter()
        .enumerate()
        .flat_map(|(at, x)| x.facts.warnings.iter().map(move |x| (Some(at), x)));
    let (all, mut seen) = (of_sample.iter().map(|x| (None, x)).chain(of_shards), BTreeSet::new());
    let kind = |warning: &str| {
        warning
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .split_once(' ')
            .unwrap_or_default()
            .1
            .replace(char::is_numeric, "")
    };
    let told = all.filter(|x| seen.insert(kind(x.1))).map(|(shard, warning)| {
        let place = shard.map_or("the sample".to_owned(), |at| format!("shard {at}"));
        format!("in {place}: {}", rounds.retold(shard, warning.clone()))
    });
    told.collect()
}
