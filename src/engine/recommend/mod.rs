//! Ranks the colleges for a table of students, a profile or a request.

mod encode;
mod follow;
mod profile;
mod request;
mod server;
mod table;

pub use encode::{IdNeed, read_feature};
pub use profile::Recommender;
pub use request::Question;
pub use server::Server;
pub use table::Students;
