//! The model of whole lists: fitting it, comparing it with the known lists, and drawing from it.

mod appeal;
mod colleges;
mod context;
mod counts;
mod draw;
mod drift;
mod entrants;
mod fit;
mod gradient;
mod kept_context;
mod learn;
mod newcomers;
mod sample;
mod walk;

pub use appeal::{Appeal, Appeals, Offsets, offsets_among};
pub use draw::{Drawer, DrawnList};
pub use drift::measure_drift;
pub use entrants::{Entrants, EntryInput};
pub use learn::ListLearner;
pub use walk::Walk;
