//! Files: Parquet in and out, folders that commit atomically, and digests of their content.

pub mod columns;
mod durable;
mod folder;
mod table;

pub use durable::{json_bytes, read_json, remove_folder, replace_file, sync, write_json};
pub use folder::{Draft, Fingerprint, Folder};
pub use table::{Batch, TableWriter, read_batches, read_table, write_table};

/// The file name of one shard of a table.
pub fn part_name(index: usize) -> String {
    format!("part-{index:05}.parquet")
}
