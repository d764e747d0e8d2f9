//! Finds the columns by which the preferences name students and colleges.

use arrow::array::Array;
use foldhash::HashSet;

use super::forms::{ForeignKey, KeyForm, distinct, one_row_forms, value_key};
use super::roles::{KnownColumn, Role, free_fields, is_named};
use crate::cohort::eligibility::is_one_pool;
use crate::error::Result;
use crate::input::{Field, Ids, Table, folded, match_key, text::Quantity};

pub struct Joins {
    /// Each table's known columns. A profile table's first is its id, and the preferences' first
    /// two are the student and the college.
    pub known: [Vec<KnownColumn>; 3],
    pub colleges: ForeignKey,
    pub is_by_label: bool,
    pub is_one_pool: bool,
    /// How well the tables join. It is 1 if the preferences name every student and every college,
    /// and nothing else.
    pub overlap: f64,
}

/// Whether a value stands twice in one period.
pub fn repeats(table: &Table, field: Field, period: Option<Field>) -> bool {
    let (Ok(ids), mut seen) = (Ids::read(table, field), HashSet::default()) else { return true };
    let periods = period.and_then(|period| table.texts(period).ok());
    let key =
        |row: usize| (periods.as_ref().map(|all| match_key(all.value(row))), ids.hash(row as u32));
    (0..ids.len()).any(|row| ids.has(row) && !seen.insert(key(row)))
}

/// Finds the columns that join the three tables. `periods` has each table's period column.
/// Without `has_students`, the first table holds only the ids that a log names.
pub fn find(tables: &[Table; 3], periods: [Option<Field>; 3], has_students: bool) -> Result<Joins> {
    let [students, colleges, preferences] = tables;
    let is_id = |side: usize, field| !repeats(&tables[side], field, periods[side]);
    let of_column =
        |x| ForeignKey { fields: vec![x], values: distinct(preferences, x), form: KeyForm::Column };
    let mut references = Vec::from_iter(preferences.data_fields().map(of_column));
    // On a form that is both tables, a student who answers again has a second row.
    let may_repeat = |field| is_one_form(tables) && names_person(students, field);
    let (student_id, at, ours) =
        best(tables, 0, &references, |field| is_id(0, field) || may_repeat(field))?;
    let mut student = references.remove(at);
    references.extend(one_row_forms(preferences, student.fields[0], colleges));

    let is_code = |field| is_named(colleges, field, "id code no nr number key");
    let code = colleges.data_fields().find(|&field| is_code(field) && is_id(1, field));
    let is_label = |field| {
        code.is_some()
            && !is_code(field)
            && colleges.numbers(field).is_err()
            && is_named(colleges, field, "name title label")
    };
    let (named, at, theirs) =
        best(tables, 1, &references, |field| is_id(1, field) || is_label(field))?;
    let mut college = references.remove(at);
    let college_id = code.filter(|_| is_label(named)).unwrap_or(named);

    let ids = [distinct(students, student_id), distinct(colleges, college_id)];
    let (choices, own) = count_choices(preferences, student.fields[0], &college);
    let is_one_pool =
        has_students && is_one_pool([students, colleges], ids.each_ref(), choices, own);
    // Either column then fits either side, and the one who chooses usually comes first.
    let is_student = |field| is_named(preferences, field, "student");
    if is_one_pool
        && matches!(college.form, KeyForm::Column)
        && college.fields < student.fields
        && !is_student(student.fields[0])
    {
        std::mem::swap(&mut student, &mut college);
    }
    let id = |field| vec![(field, Role::Id, "the preferences refer to its values")];
    let mut known = [
        id(student_id),
        id(college_id),
        vec![(student.fields[0], Role::Student, "its values are the students' ids")],
    ];
    if named != college_id {
        known[1][0].2 = "by its name, and no value repeats";
        known[1].push((named, Role::Label, "the preferences refer to its values"));
    }
    let (role, reason) = match college.form {
        KeyForm::Column => (Role::College, "its values name colleges"),
        KeyForm::Lists(_) => (Role::Choice, "its values name colleges"),
        KeyForm::Grid { .. } => (Role::Choice, "it is named after a college"),
    };
    known[2].extend(college.fields.iter().map(|&field| (field, role, reason)));
    let (is_by_label, overlap) = (named != college_id, ours + theirs);
    Ok(Joins { known, colleges: college, is_by_label, is_one_pool, overlap })
}

/// Whether the students and the preferences are one table, or copies of one.
fn is_one_form([students, _, preferences]: &[Table; 3]) -> bool {
    let [ours, theirs] =
        [students, preferences].map(|x| x.data_fields().map(|field| x.name(field)));
    students.height() == preferences.height() && ours.eq(theirs)
}

/// Whether a column tells people apart by their address or number, even if some have several rows.
fn names_person(table: &Table, field: Field) -> bool {
    let Ok(texts) = table.texts(field) else { return false };
    let named = |words| is_named(table, field, words);
    let is_address = |text: &str| text.contains('@') && !text.trim().contains(' ');
    let is_telling = texts.iter().flatten().all(is_address)
        || named("username login studentid")
        || named("student applicant candidate pupil matriculation your")
            && named("id number no nr");
    // Siblings share an address, which a column that tells the students themselves apart shows.
    let tells_apart = |other| {
        other != field
            && is_named(table, other, "student child pupil")
            && distinct(table, other).len() == table.height()
    };
    let is_shared = || repeats(table, field, None) && table.data_fields().any(tells_apart);
    is_telling
        && !named("parent parents guardian mother father carer teacher supervisor advisor")
        && texts.null_count() == 0
        && 2 * distinct(table, field).len() > table.height()
        && !is_shared()
}

/// A weight for a form's column as the students' id. Every column of a form matches itself, so this
/// decides: an address or a student's number is preferred to a time, which is new with each answer.
fn worth_on_form(table: &Table, field: Field) -> f64 {
    let is_time = |text: &str| text.contains(':') && Quantity::Date.read(text) != [None; 2];
    match table.texts(field) {
        // If somebody has answered twice, their address must win even over a column called `id`.
        _ if names_person(table, field) && repeats(table, field, None) => 2.5,
        _ if names_person(table, field) => 1.05,
        Ok(texts) if texts.iter().flatten().all(is_time) => 0.18,
        _ => 1.0,
    }
}

/// How many choices the columns of ids hold, and how many of them are the student's own id.
fn count_choices(table: &Table, student: Field, college: &ForeignKey) -> (usize, usize) {
    let (Ok(students), mut counts) = (table.texts(student), (0, 0)) else { return (0, 0) };
    let columns = college.fields.iter().filter(|_| !matches!(college.form, KeyForm::Grid { .. }));
    for colleges in columns.filter_map(|&field| table.texts(field).ok()) {
        for (ours, theirs) in students.iter().zip(&colleges).filter_map(|x| x.0.zip(x.1)) {
            counts = (counts.0 + 1, counts.1 + usize::from(value_key(ours) == value_key(theirs)));
        }
    }
    counts
}

/// The column of a profile table and the reference that have the most values in common, among the
/// columns that pass `is_fit`. Also returns their overlap, which is at most a half.
fn best(
    tables: &[Table; 3],
    side: usize,
    references: &[ForeignKey],
    is_fit: impl Fn(Field) -> bool,
) -> Result<(Field, usize, f64)> {
    let (table, preferences) = (&tables[side], &tables[2]);
    let usual = ["student_id", "college_id"][side];
    // Microsoft Forms numbers its responses.
    let counter = preferences.get("completion time").and(preferences.get("id"));
    let mut found = Vec::new();
    for field in table.data_fields() {
        let (ids, name) = (distinct(table, field), folded(table.name(field)));
        let worth =
            if side == 0 && is_one_form(tables) { worth_on_form(table, field) } else { 1.0 };
        for (at, ForeignKey { fields, values, form }) in references.iter().enumerate() {
            let shared = ids.intersection(values).count() as f64;
            // Small integers match by chance, so names count too.
            let theirs = folded(preferences.name(fields[0]));
            let is_id = is_named(table, field, "id");
            let is_one_row = !matches!(form, KeyForm::Column);
            let is_grid = matches!(form, KeyForm::Grid { holds_ranks: true, .. });
            let hints =
                [name == theirs, name == usual, theirs == usual, is_id, is_one_row, is_grid];
            let overlap = shared / (table.height() + values.len()) as f64;
            // If several sets of columns hold the same colleges, the largest has every choice.
            let places =
                if let KeyForm::Lists(_) = form { fields.len().min(20) as f64 } else { 0.0 };
            let hinted = 1.0 + hints.map(f64::from).iter().sum::<f64>();
            let weight = 0.02 * places + if counter == Some(fields[0]) { 0.1 } else { hinted };
            if 2.0 * shared > values.len() as f64 {
                found.push((overlap * weight * worth, field, at, overlap));
            }
        }
    }
    found.sort_by(|a, b| b.0.total_cmp(&a.0));
    let order = "give the tables in the order students, colleges, preferences";
    let name = &table.origin.name;
    // A far worse match is chance, and the better one an id with a repeated row.
    let fit = found.iter().take_while(|x| 5.0 * x.0 > found[0].0).find(|x| is_fit(x.1));
    match (fit, found.first()) {
        (Some(&(_, field, at, overlap)), _) => Ok((field, at, overlap)),
        (None, Some(&(_, field, ..))) => Err(table.fault(format!(
            "column `{}` would be the id, but its values repeat; keep one row for each id, or \
             {order}",
            table.name(field)
        ))),
        (None, None) => {
            Err(preferences.misnamed(format!("no column holds ids from {name}; {order}")))
        }
    }
}

/// The students' columns that name colleges, and so may give the answer away.
pub fn outcomes(tables: &[Table; 3], known: &[Vec<KnownColumn>; 3]) -> Vec<KnownColumn> {
    let [students, colleges, preferences] = tables;
    let choices = known[2].iter().filter(|column| column.1 == Role::Choice);
    let choices = students.get_all(choices.map(|x| preferences.name(x.0)));
    let ids = distinct(colleges, known[1][0].0);
    let reason = |field| {
        if choices.contains(&field) {
            return Some("it holds the choices themselves");
        }
        // Numbers match by chance.
        let values = students.numbers(field).is_err().then(|| distinct(students, field))?;
        (values.len() > 2 && 10 * values.intersection(&ids).count() > 9 * values.len()).then_some(
            "it names colleges; move it to `columns` only if it is known before the choices are made",
        )
    };
    let ignored = |field| Some((field, Role::Ignored, reason(field)?));
    free_fields(students, &known[0]).filter_map(ignored).collect()
}
