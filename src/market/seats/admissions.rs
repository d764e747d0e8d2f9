//! A market's rules, put to its students and colleges.

use super::contest::{Contest, Merit, Reason, UNLISTED};
use super::priority_table::{SwappedRun, UNRANKED};
use super::{fallback::Surroundings, priorities::Priorities, priorities::ScoreUnit};
use crate::applicants::Applicants;
use crate::cohort::{BASELINE, Choice, Fallback, Lists, Lottery, Scenario};
use crate::error::{Result, bail};
use crate::input::{id_order, id_texts};
use crate::random::{derived, named};
use crate::{index::CollegeIndex, ragged::Ragged};

/// So few applications may all be under a least score that is right.
const FEW_APPLICATIONS: usize = 20;

/// A vector for each student is empty where its rule is not in force.
pub struct Admissions<'a> {
    pub scenario: &'a Scenario,
    pub priorities: Priorities<'a>,
    /// Each college's least score, if it has one.
    pub least_scores: &'a [Option<f64>],
    pub(super) quotas: Ragged<u64>,
    groups: Vec<u32>,
    pub(super) guarantees: Vec<Option<CollegeIndex>>,
    families: Vec<Option<u64>>,
    /// Each student's rank by id, by which the members of a family are told apart.
    turns: Vec<u32>,
    /// What each college's own lottery follows from.
    lotteries: Vec<usize>,
    pub(super) surroundings: Option<Surroundings<'a>>,
}

impl<'a> Admissions<'a> {
    /// `run` and `baseline` are as for [`Priorities::new`].
    pub fn new(
        scenario: &'a Scenario,
        run: Option<&'a SwappedRun>,
        students: &Applicants,
        baseline: &Applicants,
    ) -> Result<Self> {
        let (rules, colleges) = (&scenario.rules, &scenario.colleges);
        let stored = students.view.cohort.rule_columns(&students.view.shards);
        let mut groups = vec![0; students.len() * usize::from(!rules.reserve.is_empty())];
        for (bit, reserve) in rules.reserve.iter().enumerate() {
            let members = groups.iter_mut().zip(stored.group(&reserve.students)?);
            members.for_each(|(bits, is_member)| *bits |= u32::from(is_member) << bit);
        }
        let families =
            rules.family.as_ref().map(|x| stored.families(x)).transpose()?.unwrap_or_default();
        let (mut order, mut turns) = (Vec::from_iter(0..families.len()), vec![0; families.len()]);
        let ids = (!families.is_empty()).then(|| id_texts(&students.ids));
        order.sort_by_cached_key(|&at| ids.as_ref().map(|ids| id_order(ids.value(at))));
        order.into_iter().zip(0..).for_each(|(student, turn)| turns[student] = turn);
        let own_lotteries = colleges.ids.iter().filter(|_| rules.lottery == Lottery::College);
        let (priorities, has_fallback) = (
            Priorities::new(scenario, run, students, baseline)?,
            rules.fallback == Fallback::Nearest,
        );
        let least_scores = colleges.columns.least_scores.as_deref().unwrap_or_default();
        if scenario.name == BASELINE
            && priorities.unit().is_none()
            && least_scores.iter().any(Option::is_some)
        {
            bail!(
                "`colleges.minimum_cutoff` needs a priority score; give `assign.priorities`, or put a \
                 column of numbers in `assign.priority_by`"
            );
        }
        Ok(Self {
            scenario,
            priorities,
            least_scores,
            quotas: scenario.quotas(),
            groups,
            guarantees: scenario.guarantees(&students.view)?,
            families,
            turns,
            lotteries: own_lotteries.map(|id| named(0, id) as usize).collect(),
            surroundings: has_fallback
                .then(|| Surroundings::new(scenario, students))
                .transpose()?,
        })
    }

    /// The unit of the simulation's cut-offs. Several scores make no single one.
    pub fn cutoff_unit(&self) -> Option<&ScoreUnit> {
        self.priorities.unit().filter(|_| self.priorities.has_one_score)
    }

    /// What a student's lottery follows from: their `own` seed, or their family's.
    pub fn lottery_seed(&self, student: usize, own: u64, of_all: u64) -> u64 {
        self.families.get(student).copied().flatten().map_or(own, |x| derived(of_all, x as usize))
    }

    /// A student's ticket at a college, from the one that they were given. The lower one wins.
    pub fn ticket_at(&self, ticket: u64, college: CollegeIndex) -> u64 {
        self.lotteries.get(usize::from(college)).map_or(ticket, |&key| derived(ticket, key))
    }

    pub(super) fn turn(&self, student: usize) -> u32 {
        self.turns.get(student).copied().unwrap_or(0)
    }

    fn is_under_least_score(&self, student: usize, college: CollegeIndex) -> bool {
        let least = self.least_scores.get(usize::from(college)).copied().flatten();
        least.zip(self.priorities.unit()).is_some_and(|(least, unit)| {
            let score = self.priorities.score(student, college);
            !score.is_finite() || if unit.is_low_first { score > least } else { score < least }
        })
    }

    #[inline(always)]
    pub(super) fn merit(
        &self,
        tickets: &[u64],
        student: usize,
        college: CollegeIndex,
    ) -> Result<Merit, Reason> {
        let (priority, rank) =
            self.priorities.priority(student, college).ok_or(Reason::Unranked)?;
        if self.is_under_least_score(student, college) {
            return Err(Reason::UnderLeastScore);
        }
        let turn = !self.turn(student);
        Ok(Merit { priority, rank, luck: !self.ticket_at(tickets[student], college), turn })
    }

    /// Does `work` on the contest of these lists and tickets.
    pub(super) fn with_contest<T>(
        &self,
        lists: &Lists,
        tickets: &[u64],
        work: impl FnOnce(&Contest) -> T,
    ) -> T {
        work(&Contest {
            lists,
            tickets,
            seats: &self.scenario.colleges.seats,
            quotas: &self.quotas,
            groups: &self.groups,
            guarantees: &self.guarantees,
            mechanism: self.scenario.rules.mechanism,
            merit: &|student, college| self.merit(tickets, student, college),
        })
    }

    /// Fails if seats would go by priorities that nobody knows, or by a least score on another scale.
    pub fn check(&self, students: &Applicants, lists: &Lists) -> Result<()> {
        let applications = || {
            let each =
                lists.iter().enumerate().flat_map(|(at, list)| list.iter().map(move |x| (at, *x)));
            each.filter(|(_, choice)| choice.place != UNLISTED)
        };
        let has_least =
            |x: &Choice| self.least_scores.get(usize::from(x.college)).is_some_and(Option::is_some);
        let limited = || applications().filter(|x| has_least(&x.1));
        if !self.least_scores.is_empty()
            && limited().nth(FEW_APPLICATIONS).is_some()
            && limited().all(|(student, x)| self.is_under_least_score(student, x.college))
        {
            bail!(
                "`colleges.minimum_cutoff` would refuse every applicant; give it on the scale of the \
                 priority score, where a table's rank r counts as -r"
            );
        }
        let Some(table) = &self.priorities.table else { return Ok(()) };
        let (mut strangers, mut drawn, mut lacking, mut has_unknown) = (0, 0, 0, false);
        for (student, Choice { college, .. }) in applications() {
            strangers += usize::from(table.is_missing_from_run(student, college));
            let is_stated = || students.stated[student].iter().any(|x| x.college == college);
            if (students.is_drawn[student] || self.scenario.planned.is_some()) && !is_stated() {
                let is_unranked = table.priority(student, college) == UNRANKED;
                (drawn, lacking) = (drawn + 1, lacking + usize::from(is_unranked));
                has_unknown |= is_unranked && table.coverage.is_of_applications(college);
            }
        }
        let key = match &*self.scenario.name {
            BASELINE => "`assign.priorities`".to_owned(),
            name => format!("`priorities` in scenario `{name}`"),
        };
        if strangers > 0 {
            bail!(
                "the run that {key} names lacks the student or the college of {strangers} \
                 application(s); it must have these colleges as its students, and these students as \
                 its colleges, so run it again on the same tables"
            );
        } else if has_unknown || !table.coverage.is_enough(drawn, lacking) {
            bail!(
                "{key} has no row for {lacking} of the {drawn} choices that were drawn from the \
                 model, as when it holds only the applications that were made; give it a row for \
                 every pair, or order the students by their own columns with `priority_by`"
            );
        }
        Ok(())
    }
}
