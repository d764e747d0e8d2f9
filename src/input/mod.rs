//! Sources of tables, and one table as plain columns, whatever format holds it.

mod arrays;
mod cells;
mod column;
#[cfg(feature = "pipeline")]
mod csv;
#[cfg(feature = "pipeline")]
mod detect;
mod diagnostics;
#[cfg(feature = "pipeline")]
mod download;
#[cfg(feature = "pipeline")]
mod files;
mod id_index;
mod ids;
mod memory;
mod origin;
#[cfg(feature = "pipeline")]
mod parquet;
#[cfg(feature = "pipeline")]
mod polars_arrays;
mod source;
mod stack;
mod table;
pub mod text;
mod typing;

pub use cells::doubles;
pub use column::{Column, MISSING, NO_KEY, Values, category_key, coded, match_key};
pub use diagnostics::Diagnostics;
#[cfg(feature = "pipeline")]
pub use files::TablePath;
pub use id_index::{IdIndex, id_texts};
pub use ids::{IdKey, Ids, id_order, plain_spelling, whole_number};
pub use memory::MemorySource;
pub use origin::Origin;
pub use source::{Source, folded};
pub use table::{Field, Table};
