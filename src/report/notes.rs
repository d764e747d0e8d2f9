//! What the page says of the data. A second run on the same input has the same notes.

use serde::Serialize;

use crate::format::{CohortRecord, Manifest};

#[derive(Serialize)]
pub struct Notes {
    sizes: Option<CohortRecord>,
    /// Each table whose length has changed since the published run.
    rows: Vec<(String, [usize; 2])>,
    nulls: Vec<(String, f64)>,
    warnings: Vec<String>,
    is_refitted: bool,
}

impl Notes {
    pub fn of(manifest: &Manifest) -> Self {
        let rows = manifest.drift.iter().flat_map(|drift| drift.rows.clone());
        let nulls = manifest.table_stats.columns.iter().map(|x| (x.0.clone(), x.1.null_share));
        let mut nulls: Vec<_> = nulls.filter(|column| column.1 > 0.0).collect();
        nulls.sort_by(|a, b| b.1.total_cmp(&a.1));
        Self {
            sizes: manifest.cohort.clone(),
            rows: rows.filter(|(_, [then, now])| then != now).collect(),
            nulls,
            warnings: manifest.warnings.clone(),
            is_refitted: manifest.settings.train.refit,
        }
    }
}
