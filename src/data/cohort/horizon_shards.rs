//! Writes the snapshots of a log, and its horizons as shards that follow the latest period's.

use super::layout::{
    EARLIER, SLICES, ShardInfo, encoded_columns, latest_choices_name, list_columns, lists_table,
    part_of, snapshot_names,
};
use super::log::{Examples, Horizon, Horizons, snapshot_columns};
use super::{slices::Slices, split::Split, tables::Tables};
use crate::error::{Result, bail};
use crate::{index::PeriodIndex, monitor::Monitor, store::Store};

/// Returns each shard that was written, with its number of choices.
pub(super) fn write_horizons(
    tables: &Tables,
    backtest: &Horizons,
    horizons: &[Horizon],
    store: &Store,
    monitor: &Monitor,
) -> Result<Vec<(ShardInfo, usize)>> {
    let rules = backtest.colleges.catalogue().rules;
    let write_snapshot = |period: PeriodIndex| {
        monitor.check_cancelled()?;
        let snapshot = backtest.everyone.snapshot(backtest.colleges, rules.cuts[period]);
        let mut named = snapshot_names(period).into_iter().zip(snapshot_columns(&snapshot));
        named.try_for_each(|(name, columns)| store.write(&name, columns))?;
        let (ids, students) = backtest.everyone.latest_choices(rules.cuts[period], rules.horizon);
        store.write(&latest_choices_name(period), encoded_columns(&ids, &students))?;
        Result::Ok(snapshot.popularity())
    };
    write_snapshot(PeriodIndex::LATEST)?;
    let rows = Vec::from_iter(tables.shards.iter().flat_map(|shard| shard.rows.iter().copied()));
    let mut written = Vec::new();
    for (period, &horizon) in (1..).map(PeriodIndex).zip(horizons) {
        let split = horizon.split;
        let popularity = (split != Split::Train).then(|| write_snapshot(period)).transpose()?;
        let (at_cut, within) =
            rayon::join(|| backtest.at_cut(horizon), || backtest.within(horizon));
        let all = at_cut.iter().map(|x| (x, false)).chain(within.iter().map(|x| (x, true)));
        for (examples @ Examples { positions, ids, students, lists }, is_within) in all {
            let shard = tables.shards.len() + written.len();
            store.write(&part_of(EARLIER, shard), encoded_columns(ids, students))?;
            store.write(&part_of(lists_table(split), shard), list_columns(lists))?;
            if let Some(popularity) = popularity.as_ref().filter(|_| !is_within) {
                let rows = Vec::from_iter(positions.iter().map(|&at| rows[at]));
                let slices =
                    Slices::new(&tables.groupings, &rows).with(examples.slices(split, popularity));
                store.write(&part_of(SLICES, shard), slices.to_columns(ids))?;
            }
            let info = ShardInfo { period, split, students: positions.len(), is_within };
            written.push((info, lists.items().len()));
        }
    }
    let has_any = |split| written.iter().any(|x| x.0.split == split && !x.0.is_within);
    if let Some(split) = Split::ALL.into_iter().find(|&split| !has_any(split)) {
        bail!(
            "in the log's horizon of {}, nobody chooses a college that was open to them when it \
             began; check `colleges.opens`, `colleges.closes` and `score.seen`, or change \
             `split.horizon`",
            if split == Split::Train { "training" } else { split.name() }
        );
    }
    Ok(written)
}
