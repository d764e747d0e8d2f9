//! Puts a model, trained here or elsewhere, to a cohort's colleges, and gives it a personal model.

use crate::model::{
    BLOCK_STUDENTS, CoListing, Parameters, Personal, PersonalParams, RankingModel, Similarity,
};
use crate::{cohort::Cohort, error::Result, index::CollegeIndex, kernels::ABSENT};

/// The colleges' typical scores are means over at most this many scores in all.
const TYPICAL_SCORES: usize = 20_000_000;

/// `cohort` must have been encoded for `trained`.
pub fn for_cohort(
    trained: &RankingModel,
    cohort: &Cohort,
    similarity: Similarity,
) -> Result<RankingModel> {
    let encoders = cohort.encoders.clone();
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
    Ok(model)
}

/// A college's typical score is its mean over the students of the first shard to whom it is open. In
/// a large catalogue, they are an even sample of that shard.
pub fn personal_model(cohort: &Cohort, model: &RankingModel, lists: CoListing) -> Result<Personal> {
    let (set, students) = (&model.colleges.set, cohort.students(0)?.1);
    let (embedded, mut totals) = (model.embedded(&students)?, vec![(0f32, 0f32); set.len()]);
    for group in set.open_groups(&students) {
        let step = (group.students.len() * group.colleges.len()).div_ceil(TYPICAL_SCORES).max(1);
        for rows in Vec::from_iter(group.students.into_iter().step_by(step)).chunks(BLOCK_STUDENTS)
        {
            for row in embedded.select(rows).among(&group.colleges).outer_iter() {
                for (college, &score) in group.colleges.iter().zip(row).filter(|x| *x.1 != ABSENT) {
                    totals[college] = (totals[college].0 + score, totals[college].1 + 1.0);
                }
            }
        }
    }
    let typical = totals.into_iter().map(|(sum, count)| sum / count.max(1.0)).collect();
    Ok(Personal { companions: lists.finish(), typical, params: PersonalParams::default() })
}
