//! The role of every column of the three tables.

use super::roles::Role;
use super::{columns, joins};
use crate::input::{Diagnostics, Source, Table, folded};
use crate::{cohort::roles::Choices, error::Result, input::text::Spelling};

/// A column, its role, and why it has that.
pub struct InferredColumn {
    pub name: String,
    pub role: Role,
    pub reason: String,
}

pub struct InferredSchema {
    pub students: Vec<InferredColumn>,
    pub colleges: Vec<InferredColumn>,
    pub preferences: Vec<InferredColumn>,
    pub choices: Option<Choices>,
    /// Student and college columns that hold the same kind of category.
    pub same: Vec<[String; 2]>,
}

/// The students, the colleges and the preferences.
pub fn infer_schema(sources: [&dyn Source; 3]) -> Result<InferredSchema> {
    let diagnostics = &Diagnostics::default();
    let parse = |at: usize, id| {
        Table::parse(sources[at], id, Spelling::default(), diagnostics)?.with_rows()
    };
    let tables = [parse(0, "student_id")?, parse(1, "college_id")?, parse(2, "student_id")?];
    let (mut known, choices) = joins::find(&tables)?;

    let has = |table: &Table, name| table.find(name, "").ok();
    let shared =
        |name| Some([has(&tables[0], name)?, has(&tables[1], name)?, has(&tables[2], name)?]);
    let periods = "year period intake cohort term season admission_year academic_year".split(' ');
    for (known, field) in known.iter_mut().zip(periods.filter_map(shared).take(1).flatten()) {
        known.push((field, Role::Period, "all three tables have it".to_owned()));
    }
    if let [Some(ours), Some(theirs)] = [0, 1].map(|side| columns::coordinates(&tables[side])) {
        for (known, fields) in known.iter_mut().zip([ours, theirs]) {
            let reason = "in degrees on both sides, so distance is a feature too";
            let axes = fields.into_iter().zip([Role::Latitude, Role::Longitude]);
            known.extend(axes.map(|(field, role)| (field, role, reason.to_owned())));
        }
    }
    if choices.is_none() {
        let rank = joins::rank(&tables[2], &known[2])?;
        known[2].push(rank);
    }
    let outcomes = joins::outcomes(&tables, &known);
    known[0].extend(outcomes);
    known[0].extend(columns::split(&tables[0], &known[0]));
    known[1].extend(columns::label(&tables[1], &known[1]));
    known[1].extend(columns::capacity(&tables[1], &known[1]));

    let [students, colleges, preferences] = [0, 1, 2].map(|side| {
        let table = &tables[side];
        let column = |field| {
            let (role, reason) = match known[side].iter().find(|known| known.0 == field) {
                Some((_, role, reason)) => (*role, reason.clone()),
                None if side == 2 => (Role::Ignored, "a list needs only the order".to_owned()),
                None => columns::feature(table, field),
            };
            InferredColumn { name: table.name(field).to_owned(), role, reason }
        };
        table.data_fields().map(column).collect::<Vec<_>>()
    });
    let same = same_categories(&tables, [&students, &colleges]);
    Ok(InferredSchema { students, colleges, preferences, choices, same })
}

/// Categories whose names end alike, such as `home_city` and `city`, and that share their values.
fn same_categories(tables: &[Table], columns: [&[InferredColumn]; 2]) -> Vec<[String; 2]> {
    let [ours, theirs] = [0, 1].map(|side| {
        let all = tables[side].data_fields().zip(columns[side]);
        let categories = all.filter(|x| matches!(x.1.role, Role::Category | Role::Code));
        Vec::from_iter(categories.map(|x| (&x.1.name, joins::distinct(&tables[side], x.0))))
    });
    let last_word = |name: &str| folded(name).rsplit('_').next().map(str::to_owned);
    let pairs = ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b)));
    let alike = pairs.filter(|(a, b)| {
        last_word(a.0) == last_word(b.0) && 2 * a.1.intersection(&b.1).count() > b.1.len()
    });
    alike.map(|(a, b)| [a.0.clone(), b.0.clone()]).collect()
}
