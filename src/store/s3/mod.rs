//! Object storage: its objects are copied to and from local files, which the rest works on.

mod bucket;
mod client;
mod copies;
mod transfer;

pub use bucket::{Bucket, Object, Version};
pub use copies::{lasting_folder, stand_in};
