//! Sources of tables, and one table as plain columns, whatever format holds it.

mod arrays;
mod cells;
mod column;
mod declared;
mod diagnostics;
#[cfg(feature = "pipeline")]
mod files;
#[cfg(feature = "pipeline")]
mod formats;
mod id_index;
mod ids;
mod memory;
mod origin;
mod row_order;
#[cfg(feature = "pipeline")]
mod shards;
mod source;
mod stack;
mod table;
mod terms;
pub mod text;
mod time_units;
mod typing;

pub use cells::doubles;
pub use column::{
    Column, MISSING, NO_KEY, Values, category_key, cells_of, coded, loose_key, match_key,
    strict_key,
};
pub use diagnostics::Diagnostics;
#[cfg(feature = "pipeline")]
pub use files::{FileListing, TablePath};
pub use id_index::{IdIndex, id_texts, typed_like};
pub use ids::{IdKey, Ids, id_order, plain_spelling, whole_number};
pub use memory::{FRAME, Frames, MemorySource};
pub use origin::Origin;
pub use row_order::RowOrder;
#[cfg(feature = "pipeline")]
pub use shards::{Cutter, shard_rows};
pub use source::{Expected, Selection, Source, folded};
pub use table::{Field, IdCells, Table};
pub use terms::{TermCounts, prose_or_set, read_terms};
pub use time_units::TimeReading;
pub use typing::Declared;
