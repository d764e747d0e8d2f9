//! The last few earlier periods as whole markets, with all their students, so that their seats can
//! be given out again. Training takes only some of those students.

use super::encoding::{Colleges, shared_terms};
use super::layout::{FEATURES, LAYOUT, ShardInfo, earlier_market, encoded_columns, json_table};
use super::layout::{lists_table, part_of};
use super::{split::ShardRows, tables::Tables};
use crate::index::PeriodIndex;
use crate::{error::Result, features::Encoders, monitor::Monitor, store::Store};

impl Tables {
    pub(super) fn write_earlier_markets(
        &self,
        encoders: &Encoders,
        colleges: &[Colleges],
        store: &Store,
        monitor: &Monitor,
    ) -> Result<()> {
        // The pieces of the students' columns are the shards', the sample's, and then these.
        let mut piece = self.shards.len() + 1;
        for shards in self.earlier_shards.chunk_by(|a, b| a.period == b.period) {
            let (period, mut infos) = (shards[0].period, Vec::new());
            let store = &store.within(&earlier_market(period));
            for (shard, &ShardRows { split, ref rows, .. }) in shards.iter().enumerate() {
                monitor.check_cancelled()?;
                let (columns, _) =
                    encoders.students.conform(self.shard_columns(piece)?, rows.len());
                let mut students = self.encode_students(encoders, rows, &columns);
                let all = Vec::from_iter(0..rows.len() as u32);
                students.shared = shared_terms(encoders, &self.shard_overlaps(piece)?, &all);
                let lists = self.open_lists(rows, &students, &colleges[period].set);
                let ids = self.students.ids.column(rows);
                store.write(&part_of(FEATURES, shard), encoded_columns(&ids, &students))?;
                store
                    .write(&part_of(lists_table(split), shard), self.list_columns(rows, &lists))?;
                self.write_for_seats(period, shard, rows, store)?;
                let (period, students) = (PeriodIndex::LATEST, rows.len());
                infos.push(ShardInfo { period, split, students, is_within: false });
                piece += 1;
            }
            self.write_seats(period, store)?;
            store.write(LAYOUT, json_table(&infos))?;
        }
        Ok(())
    }
}
