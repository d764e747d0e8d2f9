//! The tables and runs that the settings name, each under the name that a manifest gives it.

use super::config::Config;
use crate::cohort::{NamedTable, TableKeys};
use crate::error::one_line;

/// The prefix of the names of a scenario's inputs, as in "scenario 1 students".
pub const SCENARIO: &str = "scenario ";
/// The name that a manifest gives the input `mutual.other`.
pub const OTHER_SIDE: &str = "other side";

pub struct TableSetting {
    pub name: String,
    /// The setting that names the table, such as `students.path` or `assign.priorities`.
    pub key: &'static str,
    /// How a message points to that setting.
    pub place: String,
    /// How the table is read. A main table has only `path`, `sheet`, `version` and `header` here.
    pub keys: TableKeys,
}

impl TableSetting {
    pub fn is_main(&self) -> bool {
        self.key.ends_with(".path")
    }
}

impl Config {
    /// The three main tables, even if their paths are unset, and then the further ones.
    pub fn tables(&self) -> Vec<TableSetting> {
        macro_rules! main {
            ($section:expr) => {{
                let (path, sheet) = ($section.path.clone(), $section.sheet.clone());
                let (version, header) = ($section.version, $section.header.clone());
                Some(TableKeys { path, sheet, version, header, ..TableKeys::default() })
            }};
        }
        let further = |table: Option<&NamedTable>| table.map(|table| table.0.clone());
        let all = [
            ("students", "students.path", main!(self.students)),
            ("colleges", "colleges.path", main!(self.colleges)),
            ("preferences", "preferences.path", main!(self.preferences)),
            ("features", "features.table", further(self.features.table.as_ref())),
            ("eligibility", "eligibility.table", further(self.eligibility.table.as_ref())),
            (OTHER_SIDE, "mutual.other", further(self.mutual.as_ref().map(|x| &x.other))),
            ("priorities", "assign.priorities", further(self.priorities())),
        ];
        let mut tables = Vec::new();
        let mut add = |name: String, key, place, keys: Option<TableKeys>| {
            tables.extend(keys.map(|keys| TableSetting { name, key, place, keys }));
        };
        for (name, key, keys) in all {
            add(name.to_owned(), key, format!("`{key}`"), keys);
        }
        for (number, scenario) in (1..).zip(self.scenarios()) {
            for (key, table) in [
                ("simulate.scenario.colleges", &scenario.colleges),
                ("simulate.scenario.students", &scenario.students),
                ("simulate.scenario.priorities", &scenario.priorities),
            ] {
                let own = key.trim_start_matches("simulate.scenario.");
                let place = format!("`{own}` in scenario `{}`", one_line(&scenario.name));
                add(format!("{SCENARIO}{number} {own}"), key, place, further(table.as_ref()));
            }
        }
        tables
    }
}
