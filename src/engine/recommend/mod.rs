//! Ranks the colleges for a table of students, a profile or a request, and the students for a college.

mod answer;
mod both_sides;
mod college_rows;
mod encode;
mod follow;
mod live;
mod profile;
mod questions;
mod request;
mod scored;
mod server;
mod table;

pub use answer::Answer;
pub use encode::{IdNeed, read_feature};
pub use profile::Recommender;
pub use request::Question;
pub use scored::{Scored, ranked_table};
pub use server::{Failure, Published, Reply, Server};
pub use table::Students;
