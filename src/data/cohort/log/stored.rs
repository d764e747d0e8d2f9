//! A snapshot as two tables. A model keeps them, so they are a stored format.

use arrow::datatypes::{Float32Type, Float64Type, UInt32Type};

use crate::history::{SnapshotTables, Typical};
use crate::store::columns::{list_column, lists, numbers, packed};
use crate::store::{Columns, TableBatch};
use crate::{error::Result, index::CollegeIndex};

/// A table with a row for each college, and one with a row for each student feature that is not a
/// number. There is always one such feature, whose row also holds the snapshot's single numbers.
pub fn snapshot_columns(tables: &SnapshotTables) -> [Columns<'static>; 2] {
    let SnapshotTables { time, typical, counts, corrections, embeddings, neighbours, peers } =
        tables;
    let follows = numbers::<Float32Type>(neighbours.items().iter().flat_map(|x| x.1));
    let repeated = |value: f32| numbers::<Float32Type>(vec![value; peers.len()]);
    [
        vec![
            ("counts", packed(counts)),
            ("correction", numbers::<Float32Type>(corrections.iter().copied())),
            ("embedding", packed(embeddings)),
            ("neighbours", list_column::<UInt32Type, _>(neighbours, |x| x.0.0)),
            ("follows", lists(follows, neighbours.iter().map(|all| 4 * all.len()))),
        ],
        vec![
            ("colleges", list_column::<UInt32Type, _>(peers, |x| x.0.0)),
            ("lifts", list_column::<Float32Type, _>(peers, |x| x.1)),
            ("time", numbers::<Float64Type>(vec![*time; peers.len()])),
            ("typical_level", repeated(typical.level)),
            ("typical_length", repeated(typical.length)),
            ("typical_popularity", repeated(typical.popularity)),
        ],
    ]
}

/// Reads the tables of [`snapshot_columns`].
pub fn read_snapshot([colleges, peers]: [TableBatch; 2]) -> Result<SnapshotTables> {
    let neighbours = colleges.ragged::<UInt32Type>("neighbours")?;
    let follows = colleges.ragged::<Float32Type>("follows")?;
    let pairs = neighbours.items().iter().zip(follows.items().as_chunks().0);
    let first = |name| peers.numbers::<Float32Type>(name).map(|all| all[0]);
    Ok(SnapshotTables {
        time: peers.numbers::<Float64Type>("time")?[0],
        typical: Typical {
            level: first("typical_level")?,
            length: first("typical_length")?,
            popularity: first("typical_popularity")?,
        },
        counts: colleges.packed("counts")?,
        corrections: colleges.numbers::<Float32Type>("correction")?.to_vec(),
        embeddings: colleges.packed("embedding")?,
        neighbours: neighbours
            .with_items(pairs.map(|(&college, &x)| (CollegeIndex(college), x)))
            .into(),
        peers: peers
            .by_college::<Float32Type, _>("colleges", "lifts", |college, x| (college, x))?,
    })
}
