//! Where results are kept: tables in memory or in Parquet files, and the digests of those files.

mod artifacts;
pub mod columns;
mod durable;
mod local;
mod results;
mod spill;
mod table;

pub use artifacts::{Artifacts, Fingerprint, Fingerprints};
pub use durable::{
    create_file, is_newer, json_bytes, link_or_copy, lock_file, read_json, read_versioned,
    remove_file, remove_folder, replace_file, sync, write_json,
};
pub use local::LocalPath;
pub use results::{Store, TableWriter};
pub use spill::{Spill, Spilled};
pub use table::{
    Columns, ParquetWriter, TableBatch, part_name, read_batches, read_table, record_batch,
    write_table,
};
