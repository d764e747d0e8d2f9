//! Whether the published run's model can be built on, or compared with.

use xxhash_rust::xxh3::xxh3_64;

use crate::cohort::{Cohort, View};
use crate::error::{Result, bail};
use crate::format::{Manifest, StoredRun, read_model, read_student_ids};
use crate::{history::LogRules, input::id_texts, train::Method, train::WarmStart};

/// The published run's id and weights. The error is why there can be no warm start.
pub fn warm_start(
    cohort: &Cohort,
    today: &Manifest,
    published: &Result<StoredRun>,
) -> Result<(String, WarmStart)> {
    let published = published.as_ref().map_err(Clone::clone)?;
    if published.manifest.settings.model.is_some() {
        bail!("the published run's model was trained elsewhere");
    } else if cohort.log().is_none() && split_differs(cohort, today, published)? {
        bail!("the split has changed since the published run");
    } else if published.manifest.settings.features.raw != today.settings.features.raw {
        bail!("`features.raw` has changed since the published run");
    }
    let method = published.manifest.training.as_ref().map(|x| x.fit.method());
    if today.settings.train.is_auto() && matches!(method, Some(Method::Popularity { .. })) {
        bail!("the published model is popularity alone");
    }
    let model = read_model(&published.evaluated().store)?;
    if let Some(why) = why_unlike(model.log(), cohort.log()) {
        bail!("{why}");
    }
    let mut start = WarmStart::from_model(&model, &cohort.encoders)?;
    start.method = method;
    start.shortcuts =
        published.manifest.training.as_ref().map(|x| x.fit.shortcuts()).unwrap_or_default();
    Ok((published.manifest.run_id.clone(), start))
}

/// Why the published run's `log` cannot be built on or compared with, if it cannot.
pub fn why_unlike(log: Option<&LogRules>, today: Option<&LogRules>) -> Option<&'static str> {
    match (log, today) {
        (None, None) => None,
        (Some(_), None) | (None, Some(_)) => {
            Some("only one of this run and the published one is of a log")
        }
        (Some(then), Some(now)) if (then.scale, then.horizon) != (now.scale, now.horizon) => {
            Some("the horizon has changed since the published run")
        }
        (Some(then), Some(now)) => (then.cuts[0] > now.cuts[0])
            .then_some("the published run is of a later time, and has learned from later events"),
    }
}

/// Whether the rule of the split is not the published run's, or any student is in another split.
pub fn split_differs(cohort: &Cohort, today: &Manifest, published: &StoredRun) -> Result<bool> {
    let (earlier, now) = (&published.manifest.settings, &today.settings);
    let [was_given, is_given] = [earlier, now].map(|config| config.split.column.is_some());
    if was_given != is_given || earlier.period.is_some() != now.period.is_some() {
        return Ok(true);
    }
    let period = today.cohort.as_ref().map(|sizes| &sizes.period);
    let same_period = published.manifest.cohort.as_ref().filter(|x| Some(&x.period) == period);
    let Some(then) = same_period.filter(|_| is_given) else {
        return Ok(!is_given && earlier.split != now.split);
    };
    let keys = |ids| Vec::from_iter(id_texts(&ids).iter().flatten().map(|x| xxh3_64(x.as_bytes())));
    let mut sides = foldhash::HashMap::default();
    for shard in View::latest(cohort).shards {
        sides.extend(keys(cohort.ids(shard)?).into_iter().map(|x| (x, cohort.shards[shard].split)));
    }
    for (shard, split) in then.shards.iter().enumerate() {
        let ids = read_student_ids(&published.store, shard)?;
        if keys(ids).iter().any(|key| sides.get(key).is_some_and(|side| side != split)) {
            return Ok(true);
        }
    }
    Ok(false)
}
