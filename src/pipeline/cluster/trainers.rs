//! An epoch of training, as a round of tasks.

use std::path::Path;

use super::exchange::Ticket;
use super::rounds::Rounds;
use super::task::{Step, read_state, write_state};
use crate::error::{Error, ErrorKind, Result};
use crate::train::{Census, Cluster, Orders, State, Tally};

pub struct Trainers<'a> {
    pub rounds: &'a Rounds<'a>,
    /// For each shard, its students and its pair table.
    pub cohorts: &'a [Ticket],
    pub tables: Vec<Ticket>,
    pub census: Census,
}

impl Cluster for Trainers<'_> {
    fn census(&self) -> &Census {
        &self.census
    }

    fn epoch(
        &self,
        orders: &Orders,
        start: &State,
        merge: &mut dyn FnMut(Tally, State),
    ) -> Result<()> {
        // Tuning takes a fault of the input for divergence, and would go on.
        let outcome = self.round(orders, start, merge);
        outcome.map_err(|cause| Error::new(ErrorKind::Machine, cause.to_string()))
    }
}

impl Trainers<'_> {
    fn round(
        &self,
        orders: &Orders,
        start: &State,
        merge: &mut dyn FnMut(Tally, State),
    ) -> Result<()> {
        let Self { rounds, cohorts, tables, .. } = self;
        let sent = rounds.send(|job| write_state(job.folder, start).map(|()| orders))?;
        let tickets = rounds.run(|shard| Step::Train {
            cohort: cohorts[shard].clone(),
            pairs: tables[shard].clone(),
            orders: sent.clone(),
        })?;
        let read = |ticket: &Ticket, scratch: &Path| {
            Ok((rounds.exchange.fetch(ticket, scratch)?, read_state(scratch, start[0].nrows())?))
        };
        let mut served = Vec::new();
        rounds.gather(&tickets, read, |(result, state)| {
            merge(result.facts.found, state);
            served.extend(result.files.into_values());
        })?;
        rounds.exchange.forget(&served);
        Ok(())
    }
}
