//! Sources of tables, and one table as plain columns, whatever format holds it.

pub mod arrays;
pub mod cells;
mod column;
pub mod declared;
pub mod diagnostics;
mod id_index;
pub mod ids;
mod location;
mod memory;
pub mod origin;
mod row_order;
pub mod source;
pub mod stack;
pub mod table;
mod terms;
pub mod text;
mod time_units;
mod typing;

pub use cells::doubles;
pub use column::{
    Column, MISSING, NO_KEY, Values, category_key, cells_of, code_counts, coded, loose_key,
    match_key, strict_key,
};
pub use diagnostics::Diagnostics;
pub use id_index::{IdIndex, id_texts, typed_like};
pub use ids::{IdKey, Ids, id_order, plain_spelling, whole_number};
pub use location::Location;
pub use memory::MemorySource;
pub use origin::Origin;
pub use row_order::RowOrder;
pub use source::{Expected, Selection, Source, folded};
pub use table::{Field, Table};
pub use terms::{TermCounts, prose_or_set, read_terms};
pub use time_units::TimeReading;
pub use typing::Declared;
