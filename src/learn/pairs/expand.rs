//! The pairs of a cohort's students, counted or expanded.

use serde::{Deserialize, Serialize};

use super::group::{QueryGroup, QueryGroups, entries_of, level};
use super::options::{PairOptions, Unlisted};
use crate::cohort::{Choice, Shard, View};
use crate::error::{Result, bail};
use crate::{monitor::Monitor, random::stream};

const MAX_PAIR_ROWS: u64 = 5_000_000_000;

#[derive(
    Debug, Clone, Copy, Default, derive_more::Add, derive_more::Sum, Serialize, Deserialize,
)]
pub struct PairCounts {
    pub rows: u64,
    /// The number of pairs that the rows stand for.
    pub pairs: u64,
}

impl PairOptions {
    /// The size of the pair table, without expanding it. A table past the limit is an error.
    pub fn count(self, view: &View, monitor: &Monitor) -> Result<PairCounts> {
        let shards = view.map(monitor, |shard| {
            let open = |student| shard.colleges().set.open(&shard.students, student).len();
            let lists = shard.lists()?;
            let each = lists.iter().enumerate().map(|(at, list)| self.count_list(list, open(at)));
            Ok(each.sum::<PairCounts>())
        })?;
        match shards.into_iter().sum() {
            PairCounts { rows, .. } if rows > MAX_PAIR_ROWS => bail!(
                "the pair table would have {rows} rows, past the limit of {MAX_PAIR_ROWS}; set \
                 `pairs.unlisted = \"implied\"`, or lower `pairs.levels`"
            ),
            counts => Ok(counts),
        }
    }

    fn count_list(self, list: &[Choice], open: usize) -> PairCounts {
        let others = open - list.len();
        let (rows_each, pairs_each) = match self.unlisted {
            Unlisted::Implied => (others.min(1), others),
            Unlisted::All => (others, others),
            Unlisted::Sample(size) => [others.min(size.get() as usize); 2].into(),
        };
        let level_of = |choice: &Choice| level(choice.place, self.levels.get());
        let tiers = list.chunk_by(|a, b| level_of(a) == level_of(b));
        let tied: usize = tiers.map(|tier| tier.len().pow(2)).sum();
        let total = |each| ((list.len().pow(2) - tied) / 2 + list.len() * each) as u64;
        PairCounts { rows: total(rows_each), pairs: total(pairs_each) }
    }

    /// Visits the pairs of a shard's students in turn. A student without pairs has no entries.
    pub fn expand(
        self,
        shard: &Shard,
        seed: u64,
        mut visit: impl FnMut(QueryGroup) -> Result<()>,
    ) -> Result<()> {
        let stream = &mut stream(seed, "unlisted", shard.number);
        shard.lists()?.iter().enumerate().try_for_each(|(student, list)| {
            let open = shard.colleges().set.open(&shard.students, student);
            let has_pairs = self.count_list(list, open.len()).pairs > 0;
            let (entries, implied) =
                entries_of(if has_pairs { list } else { &[] }, &open, self, stream);
            visit(QueryGroup { entries: &entries, implied })
        })
    }

    pub fn groups(self, shard: &Shard, seed: u64) -> Result<QueryGroups> {
        let mut groups = QueryGroups::default();
        self.expand(shard, seed, |group| {
            groups.push(group);
            Ok(())
        })?;
        Ok(groups)
    }
}
