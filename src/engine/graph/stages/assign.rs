//! `assign`: gives out the seats, on stated lists and on lists drawn from the model.

use serde::Serialize;

use crate::cohort::View;
use crate::format::{read_list_model, read_swapped, write_assignment};
use crate::graph::step::{JobFiles, Step, Workspace};
use crate::market::{
    Applicants, Blank, Drawer, ListSource, Placements, PriorityRule, SwappedRun, Unranked,
    assign_once,
};
use crate::{error::Result, monitor::Stage, store::Artifacts};

/// Where the baseline's priorities come from.
#[derive(Serialize)]
pub struct PriorityInputs<'a> {
    /// A run with the sides swapped.
    pub swapped: Option<Artifacts>,
    pub has_table: bool,
    pub keys: &'a [String],
}

impl PriorityInputs<'_> {
    pub fn open_run(&self) -> Result<Option<SwappedRun>> {
        self.swapped.clone().map(read_swapped).transpose()
    }

    /// The rule in force: the swapped `run` if there is one, else the table, else the keys.
    pub fn rule<'a>(&'a self, run: &'a Option<SwappedRun>) -> PriorityRule<'a> {
        let own = if self.has_table { PriorityRule::Table } else { PriorityRule::Keys(self.keys) };
        run.as_ref().map_or(own, PriorityRule::Swapped)
    }
}

#[derive(Serialize)]
pub struct AssignStep<'a> {
    pub files: JobFiles,
    /// The model of lists, if the students who have no list get a drawn one.
    pub lists: Option<Artifacts>,
    pub priorities: &'a PriorityInputs<'a>,
    pub unranked: Unranked,
    pub seed: u64,
}

impl Step for AssignStep<'_> {
    const STAGE: Stage = Stage::Assign;
    type Output = Placements;

    fn run(self, workspace: &Workspace) -> Result<Placements> {
        let ((cohort, model), run) = (&self.files.open()?, &self.priorities.open_run()?);
        let lists = self.lists.as_ref().map(|files| read_list_model(&files.store)).transpose()?;
        let drawer = lists.as_ref().map(|lists| Drawer::new(model, lists));
        let blank = if drawer.is_some() { Blank::Drawn } else { Blank::Unplaced };
        let students =
            &Applicants::of(View::latest(cohort), ListSource::Stated, Some(blank), self.seed)?;
        workspace.monitor.warn_of(students.without_list, "student(s) have no list, and get no seat; for a forecast, set `assign.blank = \"drawn\"`");
        let priorities = (self.priorities.rule(run), self.unranked);
        let (assignment, lottery) =
            assign_once(students, drawer.as_ref(), priorities, self.seed, workspace.monitor)?;
        write_assignment(workspace.store, students, &assignment, &lottery)?;
        Ok(assignment.placements(students))
    }
}
