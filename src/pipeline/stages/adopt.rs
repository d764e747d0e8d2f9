//! `factorize` under the key `model`: a stored model's maps, put to this cohort's colleges.

use super::Shards;
use super::factorize::{self, Found, Widths};
use super::shards::{STORED, positions};
use crate::error::Result;
use crate::model::{Personal, StoredModel, link_weights};
use crate::pipeline::cache::Job;
use crate::pipeline::settings::Settings;

pub fn run(job: &mut Job, shards: &Shards, settings: &Settings) -> Result<Found> {
    let folder = shards.ingested.path.join(STORED);
    let stored = StoredModel::read(&folder)?;
    let model = (&stored.factors()?, &stored.pair_weights);
    let (then, now) = (&stored.college_ids, &shards.college_ids[0]);
    let (earlier, later) = (positions(now, then), positions(then, now));
    link_weights(&folder, job.folder)?;
    if stored.similarity != settings.score.similarity {
        job.warnings
            .push("`score.similarity` is not the one that `model` was published with".to_owned());
    }
    factorize::write(job, shards, model, settings.score.similarity, |scorer| {
        let companions = earlier.iter().map(|college| {
            let all =
                college.iter().flat_map(|&college| &stored.personal.companions[college as usize]);
            all.filter_map(|&(other, count)| Some((later[other as usize]?, count)))
        });
        let mut typical = factorize::typical_scores(shards, scorer)?;
        for (typical, college) in typical.iter_mut().zip(&earlier) {
            *typical =
                college.map_or(*typical, |college| stored.personal.typical[college as usize]);
        }
        Ok(Personal { companions: companions.collect(), typical, balance: stored.personal.balance })
    })?;
    let rating =
        factorize::rating(shards, &shards.holdout(settings.evaluate.levels)?, model, settings)?;
    Ok(Found {
        widths: Widths { dimensions: model.0.dimensions(), rank: model.0.singular_values.len() },
        rating,
        spectrum: model.0.singular_values.clone(),
        by_width: Vec::new(),
    })
}
