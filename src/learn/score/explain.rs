//! One score as a sum over named features.

use ndarray::s;

use crate::error::{Error, Result, bail};
use crate::features::{Encoded, Encoders};
use crate::{history::Reason, index::CollegeIndex, model::RankingModel};

/// How many shared terms an overlap's part names.
const NAMED_TERMS: usize = 20;

/// What one feature of a student adds to a score, with one feature of the college or of the pair.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Contribution {
    /// The student's feature, such as `interest=law`.
    pub student_feature: String,
    /// The college's or the pair's feature, such as `field=law`. An overlap's is followed by what
    /// is shared, as in `skills shared with needs (count): python, sql`. An event of a log
    /// reads as in `because of your application to 104`.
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
        let has_met = model.log().is_some_and(|log| {
            !log.keeps_seen && students.events[student].iter().any(|x| x.college == index)
        });
        let why = match model.log() {
            Some(_) if has_met => ": it is in their history, which `score.seen` leaves out",
            Some(_) => "; check when it opens and closes",
            None => "",
        };
        bail!("college `{college}` is not open to the student, so it has no score{why}");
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
    terms.retain(|term| term.other_feature < colleges.width() + pairs.history_start());
    let named = terms.into_iter().map(|term| Contribution {
        student_feature: ours[term.student_feature].clone(),
        other_feature: others[term.other_feature].clone(),
        value: term.value.into(),
    });
    let mut parts =
        Vec::from_iter(named.chain(of_history(model, students.select(&[student]), index)));
    // A weight of 0 comes back from the factors as rounding.
    let largest = parts.iter().fold(0f64, |most, part| most.max(part.value.abs()));
    parts.retain(|part| part.value.abs() > f64::from(f32::EPSILON) * largest);
    parts.sort_by(|a, b| b.value.abs().total_cmp(&a.value.abs()));
    Ok(parts)
}

/// What a log adds to one student's score: a part for each college of their history, and a few more.
fn of_history(model: &RankingModel, student: Encoded, college: CollegeIndex) -> Vec<Contribution> {
    let set = &model.colleges.set;
    let Some((log, snapshot)) = model.log().zip(set.snapshot.as_ref()) else { return Vec::new() };
    let weights = set.with_context(&student).rows.mapped(model.parameters.pair_weights.view());
    let weights = weights.slice(s![0, set.history_start()..]);
    let parts = snapshot.causes(&student.asker(0), college).into_iter().map(|(cause, features)| {
        let (ours, theirs) = match cause {
            Reason::Trend => ("(everyone)", "how much it is being chosen".to_owned()),
            Reason::Peers => ("(profile)", "chosen by students of a like profile".to_owned()),
            Reason::Seen => ("(history)", "because you have met it before".to_owned()),
            Reason::Event(event) => {
                let what = log.describe(event.level, &model.colleges.ids.texts[event.college]);
                ("(history)", format!("because of your {what}"))
            }
        };
        let value = weights.iter().zip(features).map(|(w, x)| f64::from(w * x)).sum();
        Contribution { student_feature: ours.to_owned(), other_feature: theirs, value }
    });
    parts.collect()
}
