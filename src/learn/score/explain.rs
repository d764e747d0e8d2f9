//! One score as a sum over named features.

use crate::error::{Error, Result, bail};
use crate::features::{Encoded, Encoders};
use crate::model::RankingModel;

/// How many shared terms an overlap's part names.
const NAMED_TERMS: usize = 20;

/// What one feature of a student adds to a score, with one feature of the college or of the pair.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Contribution {
    /// The student's feature, such as `interest=law`.
    pub student_feature: String,
    /// The college's or the pair's feature, such as `field=law`. An overlap's is followed by what
    /// is shared, as in `skills shared with needs (count): python, sql`.
    pub other_feature: String,
    /// What the two add to the score.
    pub value: f64,
}

/// The parts of the score of a row of `students`, largest first. `college` is an id.
pub fn contributions(
    model: &RankingModel,
    students: &Encoded,
    student: usize,
    college: &str,
) -> Result<Vec<Contribution>> {
    let unknown = || Error::input(format!("the model has no college `{college}`; check the id"));
    let index = model.colleges.ids.find(college).ok_or_else(unknown)?;
    if !model.colleges.set.open(students, student).contains(index) {
        bail!("college `{college}` is not open to the student, so it has no score");
    }
    let Encoders { students: ours, colleges, pairs } = model.encoders();
    let of_pairs = pairs.names().into_iter().enumerate().map(|(feature, name)| {
        let mut shared = model.colleges.set.shared_terms(students, student, index, feature);
        if shared.len() > NAMED_TERMS {
            shared.splice(NAMED_TERMS.., ["..."]);
        }
        if shared.is_empty() { name } else { format!("{name}: {}", shared.join(", ")) }
    });
    let (ours, others) = (ours.names(), [colleges.names(), of_pairs.collect()].concat());
    let mut terms = model.terms(students, student, index);
    // A weight of 0 comes back from the factors as rounding.
    let largest = terms.iter().fold(0f32, |most, term| most.max(term.value.abs()));
    terms.retain(|term| term.value.abs() > f32::EPSILON * largest);
    terms.sort_by(|a, b| b.value.abs().total_cmp(&a.value.abs()));
    let named = terms.into_iter().map(|term| Contribution {
        student_feature: ours[term.student_feature].clone(),
        other_feature: others[term.other_feature].clone(),
        value: term.value.into(),
    });
    Ok(named.collect())
}
