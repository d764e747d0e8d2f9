//! Object storage: its objects are copied to and from local files, which the rest works on.

mod bucket;
#[cfg_attr(not(feature = "s3"), path = "no_client.rs")]
mod client;
mod copies;
mod faults;
mod odd_names;
mod transfer;

pub use bucket::{Bucket, Object, Version};
pub use client::Session;
pub use copies::{lasting_folder, mirror_in, place_for_copy};
pub use odd_names::{names_alike, odd_name};
