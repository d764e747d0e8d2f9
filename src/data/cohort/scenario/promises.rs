//! The seats that a market's rules promise: its reserves, and its guarantees.

use super::stored::{Scenario, ScenarioColleges};
use crate::cohort::{seat_rules::Reserve, sharded::Cohort, view::View};
use crate::error::{Result, bail, first_few};
use crate::{index::CollegeIndex, ragged::Ragged};

impl Scenario {
    /// Each college's seats in each reserve.
    pub fn quotas(&self) -> Ragged<u64> {
        let ScenarioColleges { seats, columns, is_closed, .. } = &self.colleges;
        let quota = |college: usize, reserve: &Reserve| match (&reserve.seats, reserve.share) {
            _ if is_closed[college] => 0,
            (Some(name), _) => columns.quota(name, college),
            // In floating point, 0.29 of 100 seats falls just short of 29.
            (None, share) => (share.unwrap_or(0.0) * seats[college] as f64 + 1e-9) as u64,
        };
        (0..seats.len()).map(|j| self.rules.reserve.iter().map(move |x| quota(j, x))).collect()
    }

    /// The college that is guaranteed to each of `students`, unless it is closed. It is empty
    /// without that rule.
    pub fn guarantees(&self, students: &View) -> Result<Vec<Option<CollegeIndex>>> {
        let Some(name) = &self.rules.guarantee else { return Ok(Vec::new()) };
        let given = students.cohort.rule_columns(&students.shards).guarantees(name)?;
        Ok(given.into_iter().map(|x| x.filter(|&x| !self.colleges.is_closed[x])).collect())
    }

    /// Fails if a college has fewer seats than its reserves, or than its guarantees.
    pub fn check_promises(&self, baseline: &Cohort) -> Result<()> {
        let ScenarioColleges { ids, seats, columns, .. } = &self.colleges;
        let mut names = self.rules.reserve.iter().filter_map(|reserve| reserve.seats.as_ref());
        if let Some(name) = names.find(|name| columns.lacks_quotas(name)) {
            bail!(
                "the colleges' column `{name}` is empty, so its reserve would have no seats; check the export"
            );
        }
        let students = View::latest(self.students.as_ref().map_or(baseline, |x| &x.0));
        let mut guaranteed = vec![0; seats.len()];
        self.guarantees(&students)?.into_iter().flatten().for_each(|x| guaranteed[x] += 1);
        let reserved =
            self.quotas().iter().map(|x| x.iter().copied().fold(0, u64::saturating_add)).collect();
        for (counts, what, advice) in [
            (reserved, "reserved seats", "lower `reserve`"),
            (guaranteed, "guaranteed students", "correct the column of `guarantee`"),
        ] {
            let over = (0..seats.len()).filter(|&j| counts[j] > seats[j]);
            let over = first_few(
                over.map(|j| format!("`{:.80}` ({} for {} seats)", ids[j], counts[j], seats[j])),
            );
            if !over.is_empty() {
                bail!("there are more {what} than seats at {over}; {advice}, or add seats");
            }
        }
        Ok(())
    }
}
