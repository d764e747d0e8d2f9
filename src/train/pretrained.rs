//! A model that was trained elsewhere, put to this cohort's colleges.

use super::factorize::{FactorOptions, FactorSummary, personal_model, summarize};
use crate::cohort::{Cohort, View};
use crate::error::Result;
use crate::evaluate::{Holdout, Popularity};
use crate::index::CollegeIndex;
use crate::model::{CoListing, Model, Parameters, Personal};
use crate::monitor::Monitor;

/// `cohort` must have been encoded for `trained`, and `popularity` be that of its training lists.
pub fn use_pretrained(
    cohort: &Cohort,
    trained: &Model,
    popularity: &Popularity,
    options: FactorOptions,
    monitor: &Monitor,
) -> Result<(Model, FactorSummary)> {
    let (encoders, similarity) = (cohort.encoders.clone(), options.similarity);
    if trained.parameters.similarity != similarity {
        monitor.warn("`score.similarity` is not the one that `model` was published with");
    }
    let parameters = Parameters { encoders, similarity, ..trained.parameters.clone() };
    let mut model = parameters.for_colleges(cohort.latest_colleges())?;
    let (then, now) = (&trained.colleges.ids, &cohort.latest_colleges().ids);
    let earlier = then.positions_of::<CollegeIndex>(&now.array);
    let later = now.positions_of::<CollegeIndex>(&then.array);
    let Personal { companions, typical, params } = &trained.personal;
    let companions = earlier.iter().map(|college| {
        let all = college.iter().flat_map(|&college| &companions[college]);
        all.filter_map(|&(other, count)| Some((later[other]?, count)))
    });
    // A college that is new gets its typical score from this cohort.
    let fresh = personal_model(cohort, &model, CoListing::new(0))?.typical;
    let typical = fresh.into_iter().zip(&earlier).map(|(new, at)| at.map_or(new, |at| typical[at]));
    model.personal =
        Personal { companions: companions.collect(), typical: typical.collect(), params: *params };
    let holdout = Holdout::of(&View::all(cohort), options.gain_levels)?;
    summarize(cohort, &model, &holdout, popularity, options).map(|summary| (model, summary))
}
