//! What a scenario changes in the latest period's market, checked and encoded.

mod colleges;
mod keys;
mod profiles;
mod promises;
mod reader;
mod stored;
mod students;

pub use keys::{BASELINE, ScenarioKeys};
pub use reader::{ScenarioReader, ScenarioSources};
pub use stored::{PlannedColleges, Scenario, ScenarioColleges};
