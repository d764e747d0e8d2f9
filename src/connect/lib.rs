//! The layer of matchrank that reaches outside: file formats, Delta tables, S3 and output folders.

#[cfg(test)]
use matchrank_base::random;
use matchrank_base::{error, monitor};
use matchrank_data::{input, store};

mod files;
mod folder_link;
mod formats;
pub mod latest;
pub mod s3;
mod shards;
#[cfg(test)]
#[path = "../base/testing.rs"]
mod testing;
mod text;
mod url;

pub use files::{FileListing, TablePath};
pub use shards::{Cutter, shard_rows};
pub use text::decode;
pub use url::{as_url, check_url, has_scheme, is_url};
