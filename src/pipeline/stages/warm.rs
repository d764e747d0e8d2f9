//! The published model, as a start for today's training.

use std::path::Path;

use foldhash::HashMap;
use ndarray::Array2;
use xxhash_rust::xxh3::xxh3_64;

use super::Shards;
use super::shards::students_path;
use crate::cohort::IdIndex;
use crate::error::{Error, Result};
use crate::features::{Encoded, Lineage};
use crate::pipeline::manifest::StoredRun;
use crate::pipeline::settings::Settings;

/// Today's weights, NaN where they are new. The error is why there can be no warm start.
pub fn start(shards: &Shards, settings: &Settings, published: &StoredRun) -> Result<Array2<f32>> {
    let earlier = &published.manifest.settings;
    if earlier.model.is_some() {
        return Err(Error::input("the published run's model was trained elsewhere"));
    } else if shards.split_differs(settings, published)? {
        return Err(Error::input("the split has changed since the published run"));
    } else if earlier.features.raw != settings.features.raw {
        return Err(Error::input("`features.raw` has changed since the published run"));
    }
    let model = published.evaluated_model()?;
    Ok(Lineage::between(&model.encoders, &shards.encoders)
        .carry(model.weights()?.view(), model.pair_weights.view()))
}

impl Shards<'_> {
    /// Whether the rule of the split is not the published run's, or any student has changed sides.
    pub fn split_differs(&self, settings: &Settings, published: &StoredRun) -> Result<bool> {
        let (earlier, now) = (&published.manifest.settings, &self.ingested.facts.found.sizes);
        let [was_given, is_given] = [earlier, settings].map(|x| x.split.column.is_some());
        if was_given != is_given || earlier.period.is_some() != settings.period.is_some() {
            return Ok(true);
        }
        let same_period =
            published.manifest.cohort.as_ref().filter(|then| then.period == now.period);
        let Some(then) = same_period.filter(|_| is_given) else {
            return Ok(!is_given && earlier.split != settings.split);
        };
        let keys = |folder: &Path, shard| -> Result<Vec<u64>> {
            let ids = IdIndex::new(&Encoded::read_ids(&students_path(folder, shard, 0))?);
            Ok(ids.texts.iter().map(|id| xxh3_64(id.as_bytes())).collect())
        };
        let mut sides = HashMap::default();
        for (shard, &split) in now.shards.iter().enumerate() {
            let keys = keys(&self.ingested.path, shard)?.into_iter();
            sides.extend(keys.map(|key| (key, split)));
        }
        for (shard, split) in then.shards.iter().enumerate() {
            let has_moved = |key| sides.get(&key).is_some_and(|side| side != split);
            if keys(&published.folder, shard)?.into_iter().any(has_moved) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
