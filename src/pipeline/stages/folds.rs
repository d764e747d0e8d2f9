//! Cross-validation: each fold of students is judged by a model that never saw their lists.

use std::ops::ControlFlow;

use arrow::array::ArrayRef;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::checkpoints::Files;
use super::evaluate::{Examiner, panel};
use super::{Shards, factorize};
use crate::cohort::{Split, id_texts};
use crate::error::Result;
pub use crate::evaluate::CROSS_VALIDATION as SPLIT;
use crate::evaluate::Totals;
use crate::model::embed;
use crate::pipeline::cache::Job;
use crate::pipeline::progress::Event;
use crate::pipeline::settings::Settings;
use crate::score::Scorer;
use crate::train::{self, Summary, Task};

#[derive(Clone, Copy)]
pub struct Fold {
    pub index: u32,
    count: u32,
}

impl Fold {
    /// By a hash of the id that has nothing to do with the split's, or with `seed`.
    pub fn members(self, ids: &ArrayRef) -> Vec<bool> {
        let fold_of = |id: &str| xxh3_64_with_seed(id.as_bytes(), 1) % u64::from(self.count);
        id_texts(ids).iter().map(|id| fold_of(id.unwrap_or("")) == u64::from(self.index)).collect()
    }
}

/// Each fold's model has the run's settings and width, and stops on the other folds' validation students.
pub fn run(
    job: &Job,
    shards: &Shards,
    count: u32,
    (training, dimensions): (&Summary, usize),
    settings: &Settings,
) -> Result<Totals> {
    let (mut totals, mut rest) = (Totals::default(), Shards::open(shards.ingested)?);
    for fold in (0..count).map(|index| Fold { index, count }) {
        (job.watcher)(Event::Note(&format!("fold {} of {count}", fold.index + 1)));
        rest.hidden = Some(fold);
        let (holdout, teaching) = (rest.holdout(settings.evaluate.levels)?, rest.of(Split::Train));
        let load = |index: usize| rest.training_shard(teaching[index], settings);
        let task = Task {
            shards: &train::Shards::open(teaching.len(), &load, &rest.markets)?,
            seed: settings.seed,
            constant: rest.encoders.students.constant(),
            validate: &|weights| holdout.ndcg(weights),
            start: None,
            checkpoints: Some(&Files {
                folder: &job.checkpoints.join(fold.index.to_string()),
                watcher: job.watcher,
            }),
        };
        let fit = task.fit(&training.settled(&settings.train), |_| ControlFlow::Continue(()))?;
        let (factors, pair_weights) =
            &factorize::at_width(shards, &fit.weights, dimensions, settings)?;
        let (market, similarity) = (&shards.markets[0], settings.score.similarity);
        let college_embeddings = &embed(&market.colleges.rows, &factors.college_map, similarity)?;
        let scorer = Scorer {
            market,
            college_embeddings,
            student_map: &factors.student_map,
            pair_weights,
            similarity,
        };
        let examiner = Examiner {
            shards,
            panel: panel(&rest, settings)?,
            scorer,
            personal: None,
            fold: Some(fold),
        };
        totals.merge(examiner.judge(job, &[Split::Train, Split::Validation], SPLIT)?);
    }
    Ok(totals)
}
