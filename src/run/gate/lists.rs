//! Signs that the lists no longer belong to their students, as after a faulty join.
//!
//! No comparison of models shows that: on shuffled lists the new model, which has learned nothing
//! but popularity, is the better one. So the lists are checked against what the published run knew.

use crate::evaluate::{Mean, Rating, Returning};
use crate::format::ValidationRecord;

/// A difference of this many standard errors is taken as real.
const CLEAR: f64 = 3.0;
/// With fewer students than this, a standard error is unreliable, and no check decides.
pub(super) const MIN_STUDENTS: u64 = 10;
/// The share of the link between profiles and lists that must remain.
const KEPT_EFFECT: f64 = 2.0 / 3.0;
/// Lists are compared student by student if this share of the students is unchanged. They count as
/// shuffled once they have moved `MAX_LIST_CHANGE` of the way to being another student's.
const SAME_COHORT: f64 = 0.8;
const MAX_LIST_CHANGE: f64 = 2.0 / 3.0;
/// Lists that have moved less than this are the same lists.
const SMALL_LIST_CHANGE: f64 = 0.05;
/// The share of a lead over popularity that must remain.
const KEPT_LEAD: f64 = 1.0 / 3.0;

const ADVICE: &str = "check how the lists were joined to the students";

fn is_clear(mean: &Mean) -> bool {
    mean.count >= MIN_STUDENTS && mean.lower_bound(CLEAR) > 0.0
}

/// The three ratings that the checks compare.
pub struct ListCheck<'a> {
    /// The published model, on the published run's validation students and on today's.
    pub earlier: &'a Rating,
    pub today: &'a Rating,
    /// The new model, on today's.
    pub ours: &'a Rating,
}

impl ListCheck<'_> {
    /// The reason to refuse the lists. `returning` is `None` if the runs validate on other periods.
    pub fn fault(&self, returning: Option<&Returning>) -> Option<String> {
        let effect = self.today.profile_effect();
        // Lists that still fit the profiles are the students' own, however much they have changed.
        let moved = returning.filter(|_| !is_clear(&effect)).and_then(moved_lists);
        let are_lists_kept = returning.is_some_and(|returning| {
            let change = returning.list_change_beyond(SMALL_LIST_CHANGE);
            returning.unchanged_share() >= SAME_COHORT
                && change.count >= MIN_STUDENTS
                && change.value() < 0.0
        });
        moved.or_else(|| self.lost_effect(&effect, are_lists_kept))
    }

    /// Reports that the profiles no longer predict the lists, which also works for a new intake. If
    /// the students and their lists `are_kept`, the colleges' profiles are at fault.
    fn lost_effect(&self, today: &Mean, are_kept: bool) -> Option<String> {
        let earlier = self.earlier.profile_effect();
        let (kept, loss) = (today.value() / earlier.value(), earlier.value() - today.value());
        let is_lost = is_clear(&earlier)
            && today.count >= MIN_STUDENTS
            && kept < KEPT_EFFECT
            && loss > CLEAR * earlier.standard_error().hypot(today.standard_error());
        // Where tastes or colleges have changed, the new model finds as strong a link as there was.
        let is_relearned = || self.ours.profile_effect().size() >= KEPT_EFFECT * earlier.size();
        let advice = if are_kept { "check that each college has its own profile" } else { ADVICE };
        (is_lost && (are_kept || !is_relearned())).then(|| {
            format!(
                "the profiles tell only {:.0}% as much of the lists as they do of those that the \
                 published run recorded; {advice}",
                100.0 * kept.max(0.0)
            )
        })
    }
}

/// Reports that returning students have others' lists. It works even where profiles say little.
fn moved_lists(returning: &Returning) -> Option<String> {
    let change = returning.list_change_beyond(MAX_LIST_CHANGE);
    (returning.unchanged_share() >= SAME_COHORT && is_clear(&change)).then(|| {
        format!(
            "the lists of {} unchanged validation students are hardly more like those that the \
             published run recorded for them than like other students'; {ADVICE}",
            change.count
        )
    })
}

/// The check for a published run that keeps no validation lists: its model had a clear lead over
/// popularity, the new one has lost it, and to the published model the lists ignore the profiles.
pub fn lost_lead([earlier, ours]: [&ValidationRecord; 2], today: &Rating) -> Option<String> {
    let [then, now] = [earlier, ours].map(|x| x.ndcg - x.popularity);
    let is_lost = now < KEPT_LEAD * then
        && then - now > CLEAR * earlier.standard_error.hypot(ours.standard_error)
        && then > CLEAR * earlier.standard_error;
    let is_unrelated = |effect: Mean| effect.count >= MIN_STUDENTS && !is_clear(&effect);
    (is_lost && is_unrelated(today.profile_effect())).then(|| {
        format!(
            "the profiles no longer tell anything of the lists, and the lead over popularity has \
             fallen from the recorded {then:.4} to {now:.4}; {ADVICE}"
        )
    })
}
