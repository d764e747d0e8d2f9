//! Object storage: its objects are copied to and from local files, which the rest works on.

mod bucket;
mod client;
mod copies;
mod odd_keys;
mod retry;
mod transfer;

pub use bucket::{Bucket, Object, Version};
pub use copies::{lasting_folder, place_for_copy, stand_in};
pub use odd_keys::odd_name;

pub use retry::without_retries;
