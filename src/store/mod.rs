//! Files: Parquet in and out, folders that commit atomically, and digests of their content.

mod artifacts;
pub mod columns;
mod durable;
pub mod latest;
mod local;
#[cfg(feature = "s3")]
pub mod s3;
mod spill;
mod table;
mod table_store;
#[cfg(feature = "pipeline")]
mod text;
mod url;

pub use artifacts::{Artifacts, Fingerprint};
pub use durable::{
    create_file, is_newer, json_bytes, link_or_copy, read_json, read_versioned, remove_file,
    remove_folder, replace_file, sync, write_json,
};
pub use local::LocalPath;
pub use spill::{Spill, Spilled};
pub use table::{
    Columns, TableBatch, TableWriter, part_name, read_batches, read_table, record_batch,
    write_table,
};
pub use table_store::{MemoryStore, TableStore};
#[cfg(feature = "pipeline")]
pub use text::{decode, guess_encoding};
pub use url::{as_url, check_url, is_url};
