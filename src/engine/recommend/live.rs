//! A run, with the colleges that requests have added, changed or withdrawn since.

use std::collections::BTreeMap;
use std::sync::Arc;

use chrono::Utc;
use rayon::prelude::*;

use super::both_sides::{BothSides, LiveChooser};
use super::college_rows::{CollegeRow, RowStatus, microseconds, spelled};
use super::profile::Recommender;
use super::{follow::ServedRun, request::JsonObject};
use crate::error::{Error, ErrorKind, Result, bail};
use crate::model::CollegeChange;
use crate::{
    features::NewTerms, index::CollegeIndex, kernels::ABSENT, monitor::Monitor, trained::Model,
};

/// Each change works through all the rows that are held, so their number is limited.
const MAX_ROWS: usize = 100_000;

#[derive(Clone)]
struct LiveRow {
    row: Arc<(CollegeRow, RowStatus)>,
    /// Whether an earlier row has added the college, which then stays in histories if it is withdrawn.
    was_added: bool,
    /// Its place in the equilibrium, which is costly and so worked out once.
    chooser: Option<Arc<LiveChooser>>,
}

/// It never changes, so that a request sees one state from start to end.
pub(super) struct LiveMarket {
    pub run: Arc<ServedRun>,
    rows: BTreeMap<String, LiveRow>,
    pub model: Model,
    terms: NewTerms,
    /// The colleges that the machine's clock opens or closes.
    windows: Vec<(CollegeIndex, [f64; 2])>,
    pub mutual: Option<BothSides>,
}

impl LiveRow {
    fn new(row: CollegeRow, run: &ServedRun) -> Result<Self> {
        let status = row.status(run)?;
        Ok(Self { row: Arc::new((row, status)), was_added: false, chooser: None })
    }

    /// What the row does to the run's model. A college that is withdrawn keeps its columns, so that
    /// withdrawing it cannot fail, and one that nobody knows is then left out.
    fn change<'a>(&'a self, id: &'a str, run: &ServedRun) -> Option<CollegeChange<'a>> {
        let ((row, status), ids) = (&*self.row, &run.model.ranking.colleges.ids);
        let (is_known, is_withdrawn) =
            (ids.find::<u32>(id).is_some(), status.has_seats == Some(false));
        let has_cells = self.was_added || !is_withdrawn && (status.has_columns || !is_known);
        let cells = has_cells.then_some(&row.cells);
        let change = CollegeChange { id, cells, times: status.times, has_seats: status.has_seats };
        (is_known || has_cells).then_some(change)
    }
}

impl LiveMarket {
    pub fn of(run: ServedRun) -> Result<Self> {
        Self::build(run.into(), BTreeMap::new(), &Monitor::new())
    }

    /// This market, after the rows that one request gives.
    pub fn with_rows(&self, given: &[JsonObject], monitor: &Monitor) -> Result<Self> {
        let (run, mut rows, mut ids) = (&*self.run, self.rows.clone(), Vec::new());
        let in_row = |at: usize, cause: Error| match cause.kind() {
            ErrorKind::Input => Error::input(format!("row {} of `colleges`: {cause}", at + 1)),
            _ => cause,
        };
        for (at, object) in given.iter().enumerate() {
            let mut add = || {
                let (id, mut row) = CollegeRow::read(object, run)?;
                let (status, ids) = (row.status(run)?, &self.model.ranking.colleges.ids);
                let earlier = rows.get(&id).filter(|_| !status.has_columns);
                let is_new = run.model.ranking.colleges.ids.find::<u32>(&id).is_none();
                let was_added = is_new && earlier.is_some_and(|x| x.change(&id, run).is_some());
                if !status.has_columns && !run.model.ranking.encoders().colleges.columns.is_empty()
                {
                    let exists = earlier.is_some() || ids.find::<u32>(&id).is_some();
                    if exists && !status.has_status && row.cells.names().count() > 1 {
                        bail!(
                            "it has no column that the model reads, and no `capacity` or `closes`; check the names"
                        );
                    } else if !exists && status.has_status && status.has_seats != Some(false) {
                        bail!(
                            "there is no college `{id:.100}`; check the id, or give its columns to add it"
                        );
                    }
                }
                if let Some(earlier) = earlier {
                    row.cells = earlier.row.0.cells.clone().with(&row.cells);
                }
                rows.insert(id.clone(), LiveRow { was_added, ..LiveRow::new(row, run)? });
                Ok(id)
            };
            ids.push(add().map_err(|cause| in_row(at, cause))?);
        }
        if rows.len() > MAX_ROWS {
            bail!(
                "more than {MAX_ROWS} colleges have changed since the run; publish a run that knows them"
            );
        }
        Self::build(self.run.clone(), rows.clone(), monitor).map_err(|cause| {
            let faulty = ids
                .iter()
                .enumerate()
                .find_map(|(at, id)| Some((at, check(run, id, &rows[id]).err()?)));
            faulty.map_or(cause, |(at, cause)| in_row(at, cause))
        })
    }

    /// The market of another run. It knows a change if it began after it, and has the college or has
    /// no need of it. Every other row holds on.
    pub fn under(&self, run: ServedRun, monitor: &Monitor) -> Result<Self> {
        let (run, mut rows) = (Arc::new(run), BTreeMap::new());
        for (id, LiveRow { row, was_added, .. }) in &self.rows {
            let (id, is_withdrawn) = (spelled(id, &run), row.1.has_seats == Some(false));
            let is_later = run.began.as_ref().is_some_and(|began| began.1 > row.0.given);
            let has_it = run.model.ranking.colleges.ids.find::<u32>(&id).is_some();
            let was_only_status = !row.1.has_columns
                && self.run.model.ranking.colleges.ids.find::<u32>(&id).is_some();
            if is_later && (has_it || is_withdrawn) || !has_it && was_only_status && !is_withdrawn {
                continue;
            }
            match LiveRow::new(row.0.clone(), &run)
                .map(|row| LiveRow { was_added: *was_added && !has_it, ..row })
                .and_then(|row| check(&run, &id, &row).map(|()| row))
            {
                Ok(row) => _ = rows.insert(id, row),
                Err(cause) => monitor.warn(format!(
                    "the new run cannot take the row of college `{id:.100}`: {cause}"
                )),
            }
        }
        Self::build(run, rows, monitor)
    }

    fn build(
        run: Arc<ServedRun>,
        mut rows: BTreeMap<String, LiveRow>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let (mut model, mut terms) = (run.model.clone(), NewTerms::default());
        let changes = Vec::from_iter(rows.iter().filter_map(|(id, row)| row.change(id, &run)));
        if !changes.is_empty() {
            let location = model.setup.config.colleges.location.as_ref();
            let (ranking, new, warnings) = model.ranking.with_changes(&changes, location)?;
            warnings.into_iter().for_each(|warning| monitor.warn(format!("`colleges` {warning}")));
            if ranking.rules.has_eligibility_table
                && ranking.colleges.set.len() > model.college_ids().len()
            {
                monitor.warn("`eligibility.table` has no row for a new college, so only a profile's `only` opens it");
            }
            (model.ranking, terms) = (ranking.into(), new);
        }
        let mut market =
            Self { run, rows: BTreeMap::new(), model, terms, windows: Vec::new(), mutual: None };
        let mut choosers = Vec::new();
        for (id, live) in &mut rows {
            let Some(college) = market.model.ranking.colleges.ids.find::<CollegeIndex>(id) else {
                continue;
            };
            let status = &live.row.1;
            market.windows.extend(
                status.window.iter().any(|x| x.is_finite()).then_some((college, status.window)),
            );
            let cells = live.change(id, &market.run).and_then(|change| change.cells);
            let is_admitted = status.has_seats.unwrap_or(cells.is_some());
            if let Some(sides) =
                market.run.mutual.as_ref().filter(|_| is_admitted && live.chooser.is_none())
            {
                let known = market.recommender(monitor).known()?;
                let (own, row) =
                    (market.scores_of(college, monitor)?, (college, cells, status.capacity));
                live.chooser =
                    Some(sides.admit((&market.model.ranking, known), row, own, monitor)?.into());
            }
            choosers.extend(live.chooser.clone().map(|chooser| (college, chooser)));
        }
        let mutual =
            market.run.mutual.clone().map(|x| BothSides::new(x, &market.model.ranking, choosers));
        Ok(Self { rows, mutual: mutual.transpose()?, ..market })
    }

    /// How many colleges have a row that the run does not know.
    pub fn changes(&self) -> usize {
        self.rows.len()
    }

    pub fn recommender<'a>(&'a self, monitor: &'a Monitor) -> Recommender<'a> {
        Recommender {
            model: &self.model,
            terms: Some(&self.terms),
            mutual: self.mutual.as_ref(),
            monitor,
        }
    }

    /// Takes the colleges that are withdrawn or not yet open out of some scores.
    pub fn drop_closed(&self, scores: &mut [f32]) {
        let now = microseconds(Utc::now());
        let closed =
            self.windows.iter().filter(|(_, [opens, closes])| !(*opens..*closes).contains(&now));
        closed.for_each(|(college, _)| scores[*college] = ABSENT);
        self.model.ranking.rules.drop_full_colleges(scores);
    }

    /// The score that each of the run's students gives to one college.
    pub fn scores_of(&self, college: CollegeIndex, monitor: &Monitor) -> Result<Vec<f32>> {
        let known = self.recommender(monitor).known()?;
        let shards = known
            .shards
            .par_iter()
            .map(|x| self.model.ranking.scores_of(college, &self.terms.apply(&x.1)));
        Ok(shards.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Fails if a model of `run` cannot read the row.
fn check(run: &ServedRun, id: &str, row: &LiveRow) -> Result<()> {
    let Some(cells) = row.change(id, run).and_then(|change| change.cells) else { return Ok(()) };
    let (model, location) = (&run.model.ranking, run.model.setup.config.colleges.location.as_ref());
    if model.colleges.ids.is_numeric()
        && id.parse::<i64>().is_err()
        && model.colleges.ids.find::<u32>(id).is_none()
    {
        bail!("the colleges' ids are whole numbers, and `{id:.100}` is not");
    }
    let other = run.mutual.as_ref().and_then(|sides| sides.other.model());
    let readers =
        [Some(model.encoders().of_colleges(location)), other.map(|x| x.encoders().of_students())];
    readers
        .iter()
        .flatten()
        .try_for_each(|reader| reader.encode_rows(&[cells], |_| "", &[]).map(drop))
}
