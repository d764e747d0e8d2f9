//! The role of every column of the three tables.

use super::forms::{KeyForm, distinct, value_key};
use super::roles::{InferredKey, Role};
use super::{columns, events, joins, joins::Joins, log, order, times};
use crate::cohort::eligibility::availability;
use crate::cohort::roles::Roles;
use crate::input::{Diagnostics, Source, Table, TermCounts, folded, text::TermKind};
use crate::{error::Error, error::Result, store::Spill};

/// Two columns overlap if this share of the terms of one are also the other's.
const SHARED_TERMS: f64 = 0.3;
const SAMPLE_CELLS: usize = 20_000;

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
    /// The other keys of `[preferences]`.
    pub keys: Vec<InferredKey>,
    /// The sheet of each table that was given, where its workbook has several.
    pub sheets: Vec<Option<String>>,
    /// Whether the students and the colleges are the same people.
    pub is_one_pool: bool,
    /// How well the tables join, up to 1.
    pub overlap: f64,
    /// Student and college columns that hold the same kind of category.
    pub same: Vec<[String; 2]>,
    /// Student and college columns of sets or text that use the same terms.
    pub sharing: Vec<[String; 2]>,
}

/// Proposes a role for each column. Only a log can do without `students`. `usual` holds the default
/// roles.
pub fn infer_schema(
    students: Option<&dyn Source>,
    [colleges, preferences]: [&dyn Source; 2],
    usual: &Roles,
) -> Result<InferredSchema> {
    let (diagnostics, spill) = (&Diagnostics::default(), &Spill::temporary());
    let parse = |source: &dyn Source, section: &str| {
        Table::parse(source, &usual.expected(section), usual.spelling, spill, diagnostics)?
            .with_rows()
    };
    let students = students.map(|source| parse(source, "students")).transpose()?;
    let (colleges, preferences) =
        (parse(colleges, "colleges")?, parse(preferences, "preferences")?);
    let has_students = students.is_some();
    let students = match students {
        Some(table) => table,
        None => parse(&*log::students_of(&preferences, &colleges)?, "students")?,
    };
    let mut tables = [students, colleges, preferences];
    // A column with an error cell keeps its role, so that the run names the cell. Passed over, it
    // would leave a pipeline file that runs without one of the choices.
    let flaws = tables.each_mut().map(|table| std::mem::take(&mut table.style.flaws));
    let shared = |name| Some(tables.each_ref().map(|x| x.get(name))).filter(|x| !x.contains(&None));
    let mut periods =
        "year period intake cohort term season admission_year academic_year".split(' ');
    let periods = periods.find_map(shared).unwrap_or_default();
    let Joins { mut known, colleges, is_by_label, is_one_pool, overlap } =
        joins::find(&tables, periods, has_students)?;
    for (table, known) in tables.iter().zip(&known) {
        // A column of ids whose name looks like an id is a sign that the header is missing.
        let name = table.name(known[0].0);
        if table.style.may_lack_header
            && (name.contains(char::is_numeric) && !name.contains(char::is_lowercase))
        {
            return Err(table.misnamed(format!("a column of ids is called `{name}`")));
        }
    }
    let chosen = [&distinct(&tables[2], known[2][0].0), &colleges.values];
    for ((table, known), chosen) in tables.iter().zip(&known).zip(chosen) {
        let mut names = known.iter().map(|column| table.name(column.0));
        if let Some(name) = names.find(|name| chosen.contains(&value_key(name))) {
            return Err(table.fault(format!(
                "the header is missing or incomplete: the first full row holds `{name}`, which the \
                 preferences refer to; give every column a name in the row above it"
            )));
        }
    }
    // A log has no periods, so each of its profiles has one row.
    let has_periods = (0..2).any(|side| joins::repeats(&tables[side], known[side][0].0, None));
    let may_be_log = matches!(colleges.form, KeyForm::Column) && !has_periods;
    let times = may_be_log.then(|| log::recognise(&tables[2], &known[2])).flatten();
    if times.is_none() {
        if !has_students {
            return Err(tables[2].fault(
                "it is no log, which has a row for each event, a column of times and no ranks; \
                 only a log can do without a table of students, so give the tables in the order \
                 students, colleges, preferences",
            ));
        }
        for (known, field) in known.iter_mut().zip(periods.into_iter().flatten()) {
            known.push((field, Role::Period, "all three tables have it"));
        }
    }
    if let [Some(ours), Some(theirs)] = [0, 1].map(|side| columns::coordinates(&tables[side])) {
        for (known, fields) in known.iter_mut().zip([ours, theirs]) {
            let reason = "in degrees on both sides, so distance is a feature too";
            let axes = fields.into_iter().zip([Role::Latitude, Role::Longitude]);
            known.extend(axes.map(|(field, role)| (field, role, reason)));
        }
    }
    let (lists, mut keys) = (&tables[2], Vec::new());
    match (&colleges.form, &times) {
        (_, Some(times)) => {
            keys = log::keys(lists, &mut known[2], times)?;
            let joined = [known[1][usize::from(is_by_label)].0, known[2][1].0];
            let windows = times::of_windows([&tables[1], lists], &known[1], joined, times);
            known[1].extend(windows);
        }
        (KeyForm::Column, _) => {
            let reason = "by its name, whether the pair was on offer";
            known[2].extend(availability(lists).map(|field| (field, Role::Open, reason)));
            let ordered = order::of_rows(lists, &known[2]);
            let rank = ordered.as_ref().ok().and_then(|(rank, _)| *rank);
            // A column of ranks that holds nothing but errors looks like none.
            if let (None, Some(flaw)) = (&rank, flaws[2].iter().find(|flaw| !flaw.spares_features))
            {
                return Err(Error::input(&flaw.message));
            }
            known[2].extend(rank);
            events::check_all_are_choices(lists, &known[2])?;
            keys = ordered?.1;
        }
        (KeyForm::Lists(choices), _) => {
            let reason = "one row a student, the best choice first";
            keys.push(InferredKey::new("choices", choices.clone(), reason));
            let names = distinct(&tables[1], known[1][usize::from(is_by_label)].0);
            keys.extend(order::of_places(lists, &colleges.fields, &names));
        }
        (KeyForm::Grid { pattern, holds_ranks }, _) => {
            let reason = "one column a college; check that the cells are its ranks, and 1 the best";
            keys.push(InferredKey::new("options", pattern.as_str(), reason));
            keys.extend(order::of_grid(lists, &colleges.fields, *holds_ranks));
        }
    }
    keys.extend(is_by_label.then(|| InferredKey::new("by", "label", "colleges go by their names")));
    if !matches!(colleges.form, KeyForm::Column) && joins::repeats(lists, known[2][0].0, periods[2])
    {
        keys.push(InferredKey::new("repeats", "last", "some students have several rows"));
    }
    let outcomes = joins::outcomes(&tables, &known);
    known[0].extend(outcomes);
    let split = columns::split(&tables[0], &known[0]);
    known[0].extend(split.map(|column| match times {
        Some(_) => (column.0, Role::Ignored, "a log is split by time"),
        None => column,
    }));
    known[1].extend(columns::label(&tables[1], &known[1]).filter(|_| !is_by_label));
    known[1].extend(columns::capacity(&tables[1], &known[1]));
    tables.iter_mut().zip(flaws).for_each(|(table, flaws)| table.style.flaws = flaws);

    let [students, colleges, preferences] = [0, 1, 2].map(|side| {
        let table = &tables[side];
        let column = |field| {
            let (role, reason) = match known[side].iter().find(|known| known.0 == field) {
                Some((_, role, reason)) => (*role, (*reason).to_owned()),
                None if side == 2 && times.is_some() => {
                    (Role::Ignored, "an event has only a time, and a kind or a rating".to_owned())
                }
                None if side == 2 => (Role::Ignored, "a list needs only the order".to_owned()),
                None => columns::feature(table, field),
            };
            InferredColumn { name: table.name(field).to_owned(), role, reason }
        };
        table.data_fields().map(column).collect::<Vec<_>>()
    });
    Ok(InferredSchema {
        same: same_categories(&tables, [&students, &colleges]),
        sharing: sharing_terms(&tables, [&students, &colleges]),
        sheets: tables[usize::from(!has_students)..]
            .iter()
            .map(|x| x.style.sheet.clone())
            .collect(),
        students,
        colleges,
        preferences,
        keys,
        is_one_pool,
        overlap,
    })
}

fn sharing_terms(tables: &[Table], columns: [&[InferredColumn]; 2]) -> Vec<[String; 2]> {
    let [ours, theirs] = [0, 1].map(|side| {
        let all = tables[side].data_fields().zip(columns[side]);
        let read = |(field, column): (_, &InferredColumn)| {
            let cells = tables[side].term_cells(field).ok()?;
            let sample = Vec::from_iter(cells.iter().flatten().take(SAMPLE_CELLS));
            let count = |kind| TermCounts::of(kind, &sample).holders;
            let items = (column.role == Role::Set).then(|| count(TermKind::Set));
            Some((column.name.clone(), items, count(TermKind::Words)))
        };
        Vec::from_iter(all.filter(|x| matches!(x.1.role, Role::Set | Role::Text)).filter_map(read))
    });
    let pairs = ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b)));
    let alike = pairs.filter(|(a, b)| {
        let (a, b) = a.1.as_ref().zip(b.1.as_ref()).unwrap_or((&a.2, &b.2));
        let shared = a.keys().filter(|term| b.contains_key(*term)).count();
        shared as f64 > SHARED_TERMS * a.len().min(b.len()) as f64
    });
    alike.map(|(a, b)| [a.0.clone(), b.0.clone()]).collect()
}

/// Categories whose names end alike, such as `home_city` and `city`, and that share their values.
fn same_categories(tables: &[Table], columns: [&[InferredColumn]; 2]) -> Vec<[String; 2]> {
    let [ours, theirs] = [0, 1].map(|side| {
        let all = tables[side].data_fields().zip(columns[side]);
        let categories = all.filter(|x| matches!(x.1.role, Role::Category | Role::Code));
        Vec::from_iter(categories.map(|x| (&x.1.name, distinct(&tables[side], x.0))))
    });
    let last_word = |name: &str| folded(name).rsplit('_').next().map(str::to_owned);
    let pairs = ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b)));
    let alike = pairs.filter(|(a, b)| {
        last_word(a.0) == last_word(b.0) && 2 * a.1.intersection(&b.1).count() > b.1.len()
    });
    alike.map(|(a, b)| [a.0.clone(), b.0.clone()]).collect()
}
