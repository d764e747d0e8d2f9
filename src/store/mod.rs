//! Files: Parquet in and out, folders that commit atomically, and digests of their content.

pub mod columns;
mod durable;
mod folder;
pub mod latest;
pub mod s3;
mod table;
mod text;

pub use durable::{
    is_newer, json_bytes, link_or_copy, read_json, read_versioned, remove_folder, replace_file,
    sync, write_json,
};
pub use folder::{Draft, Fingerprint, Folder, STAGE};
pub use table::{Batch, TableWriter, read_batches, read_table, read_whole, write_table};
pub use text::decode;

/// The file name of one shard of a table.
pub fn part_name(index: usize) -> String {
    format!("part-{index:05}.parquet")
}
