//! Where results are kept: tables in memory or in Parquet files, and the digests of those files.

mod artifacts;
pub mod columns;
mod durable;
mod in_use;
mod local;
mod locks;
mod names;
mod offsets;
mod results;
mod spill;
mod table;

pub use artifacts::{Artifacts, Fingerprint, Fingerprints};
pub use durable::{
    create_file, is_newer, json_bytes, link_or_copy, read_json, read_versioned, remove_file,
    remove_folder, rename, replace_file, sync, write_json,
};
pub use in_use::once_free;
pub use local::LocalPath;
pub use locks::{folder_lock, lock_file};
pub use names::{local_name, real_path, stored_name};
pub use offsets::{read_at, write_at};
pub use results::{Store, TableWriter};
pub use spill::{Spill, Spilled};
pub use table::{
    Columns, ParquetWriter, TableBatch, part_name, read_batches, read_table, record_batch,
    write_table,
};
