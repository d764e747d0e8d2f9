//! `assign`: gives out the seats, on stated lists and on lists drawn from the model.

use serde::Serialize;

use crate::cohort::{Blank, Cohort, Scenario, SeatRules, View};
use crate::format::{read_list_model, read_model, read_swapped, write_assignment};
use crate::graph::step::{Step, Workspace};
use crate::market::{Admissions, Applicants, Drawer, ListSource, Placements, assign_once};
use crate::{error::Result, monitor::Stage, store::Artifacts};

#[derive(Serialize)]
pub struct AssignStep<'a> {
    pub cohort: Artifacts,
    /// The model and its model of lists, if the students who have no list get a drawn one.
    pub models: Option<[Artifacts; 2]>,
    /// A run with the sides swapped, which stands for the table of priorities.
    pub swapped: Option<Artifacts>,
    pub rules: &'a SeatRules,
    pub seed: u64,
}

impl Step for AssignStep<'_> {
    const STAGE: Stage = Stage::Assign;
    type Output = Placements;

    fn run(self, &Workspace { store, monitor, .. }: &Workspace) -> Result<Placements> {
        let (cohort, run) =
            (&Cohort::open(self.cohort)?, self.swapped.map(read_swapped).transpose()?);
        let read = |[model, lists]: [Artifacts; 2]| -> Result<_> {
            Ok((read_model(&model.store)?, read_list_model(&lists.store)?))
        };
        let models = self.models.map(read).transpose()?;
        let drawer = models.as_ref().map(|(model, lists)| Drawer::new(model, lists));
        let blank = if drawer.is_some() { Blank::Drawn } else { Blank::Unplaced };
        let students =
            &Applicants::of(View::latest(cohort), ListSource::Stated, Some(blank), self.seed)?;
        let scenario = &Scenario::baseline(cohort, self.rules.clone())?;
        let admissions = &Admissions::new(scenario, run.as_ref(), students, students)?;
        let result = assign_once(admissions, students, drawer.as_ref(), self.seed, monitor)?;
        let unplaced = students
            .is_blank
            .iter()
            .zip(&result.assignment.seats)
            .filter(|x| *x.0 && x.1.is_none());
        let problem = "student(s) have no list, and get no seat; for a forecast, `run` with `assign.blank = \"drawn\"`";
        monitor.warn_of(unplaced.count(), problem);
        write_assignment(store, students, admissions, &result)?;
        Ok(result.placements)
    }
}
