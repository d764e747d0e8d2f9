//! The model of whole lists at work: fitting it, holding it against the known lists, and drawing.

mod appeal;
mod colleges;
mod context;
mod counts;
mod draw;
mod drift;
mod entrants;
mod fit;
mod gradient;
mod learn;
mod newcomers;
mod sample;
mod walk;

pub use appeal::{Appeal, Appeals, Offsets};
pub use draw::{Drawer, DrawnList};
pub use entrants::{Entrants, EntryInput};
pub use learn::ListLearner;
pub use walk::Walk;
