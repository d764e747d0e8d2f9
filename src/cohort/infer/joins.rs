//! Finds the columns by which the preferences name students and colleges, and give their order.

use foldhash::HashSet;

use super::roles::{KnownColumn, Role, free_fields, is_named};
use crate::input::{Field, Ids, NO_KEY, Table, folded, match_key};
use crate::{cohort::links::CollegeCells, cohort::roles::Choices, cohort::wide, error::Result};

/// The sets of values of a column, or of several that are read as one.
type ValueSet = HashSet<u64>;

fn values_of(ids: &Ids) -> ValueSet {
    let keys = (0..ids.len()).filter_map(|cell| ids.get(cell));
    keys.map(|key| match_key(key.trim_start_matches('0'))).filter(|&key| key != NO_KEY).collect()
}

pub fn distinct(table: &Table, field: Field) -> ValueSet {
    Ids::read(table, field).map(|ids| values_of(&ids)).unwrap_or_default()
}

/// A way in which the preferences might name one side.
struct ForeignKey {
    fields: Vec<Field>,
    values: ValueSet,
    choices: Option<Choices>,
}

/// What is known of each table's columns, and `preferences.choices` if there is one row a student.
pub fn find(tables: &[Table; 3]) -> Result<([Vec<KnownColumn>; 3], Option<Choices>)> {
    let preferences = &tables[2];
    let values = |field| distinct(preferences, field);
    let single = |field| ForeignKey { fields: vec![field], values: values(field), choices: None };
    let mut references: Vec<_> = preferences.data_fields().map(single).collect();
    let (student_id, at) = best(tables, 0, &references)?;
    let student = references.remove(at);
    references.extend(one_row_forms(preferences, student.fields[0]));
    let (college_id, at) = best(tables, 1, &references)?;
    let college = references.remove(at);

    let id = |field| vec![(field, Role::Id, "the preferences refer to its values".to_owned())];
    let mut links =
        vec![(student.fields[0], Role::Student, "its values are the students' ids".to_owned())];
    let role = if college.choices.is_some() { Role::Choice } else { Role::College };
    let reason = "its values are the colleges' ids";
    links.extend(college.fields.iter().map(|&field| (field, role, reason.to_owned())));
    Ok(([id(student_id), id(college_id), links], college.choices))
}

/// Columns of lists, and families of numbered columns.
fn one_row_forms(table: &Table, student: Field) -> Vec<ForeignKey> {
    let others = || table.data_fields().filter(|&field| field != student);
    let mut forms = Vec::new();
    for field in others() {
        let is_list =
            |cells: &CollegeCells| table.is_list(field) || cells.ids.len() > table.height();
        if let Some(cells) = wide::of_lists(table, field).ok().filter(is_list) {
            let choices = Some(Choices::One(table.name(field).to_owned()));
            forms.push(ForeignKey { fields: vec![field], values: values_of(&cells.ids), choices });
        }
    }
    let numbered = |x| Some((stem(table.name(x)), wide::place(table.name(x))?, x));
    let mut numbered: Vec<_> = others().filter_map(numbered).collect();
    numbered.sort_by(|a, b| (&a.0, a.1).cmp(&(&b.0, b.1)));
    for family in numbered.chunk_by(|a, b| a.0 == b.0).filter(|family| family.len() > 1) {
        let fields: Vec<_> = family.iter().map(|member| member.2).collect();
        let glob = Choices::One(family[0].0.clone());
        // A glob also takes in a further choice that a later export brings.
        let choices = match wide::fields(table, &glob) {
            Ok(matched) if matched == fields => glob,
            _ => Choices::Many(fields.iter().map(|&field| table.name(field).to_owned()).collect()),
        };
        let values = fields.iter().flat_map(|&field| distinct(table, field)).collect();
        forms.push(ForeignKey { fields, values, choices: Some(choices) });
    }
    forms
}

/// `choice_*` for `choice_1`, and `*_choice` for `1st_choice` or `first_choice`.
fn stem(name: &str) -> String {
    let numbered = |word: &str| match wide::place(word) {
        Some(_) if word.ends_with(|c: char| c.is_ascii_digit()) => {
            format!("{}*", word.trim_end_matches(|c: char| c.is_ascii_digit()))
        }
        Some(_) => "*".to_owned(),
        None => word.to_owned(),
    };
    folded(name).split('_').map(numbered).collect::<Vec<_>>().join("_")
}

/// The column of a profile table, and the reference, that have the most in common.
fn best(tables: &[Table; 3], side: usize, references: &[ForeignKey]) -> Result<(Field, usize)> {
    let (table, usual) = (&tables[side], ["student_id", "college_id"][side]);
    let mut best = (0.0, None);
    for field in table.data_fields() {
        let (ids, name) = (distinct(table, field), folded(table.name(field)));
        for (at, ForeignKey { fields, values, choices }) in references.iter().enumerate() {
            let shared = ids.intersection(values).count() as f64;
            if 2.0 * shared <= values.len() as f64 {
                continue;
            }
            // Small integers match by chance, so names count too.
            let theirs = folded(tables[2].name(fields[0]));
            let is_id = is_named(table, field, "id");
            let hints = [name == theirs, name == usual, theirs == usual, is_id, choices.is_some()];
            let overlap = shared / (table.height() + values.len()) as f64;
            let score = overlap * (1.0 + hints.map(f64::from).iter().sum::<f64>());
            if score > best.0 {
                best = (score, Some((field, at)));
            }
        }
    }
    best.1.ok_or_else(|| {
        tables[2].fault(format!(
            "no column holds ids from {}; give the tables in the order students, colleges, preferences",
            table.origin.name
        ))
    })
}

/// The students' columns that name colleges, and so may give the answer away.
pub fn outcomes(tables: &[Table; 3], known: &[Vec<KnownColumn>; 3]) -> Vec<KnownColumn> {
    let [students, colleges, preferences] = tables;
    let choices = known[2].iter().filter(|column| column.1 == Role::Choice);
    let choices: Vec<_> = choices.flat_map(|x| students.find(preferences.name(x.0), "")).collect();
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
    let ignored = |field| Some((field, Role::Ignored, reason(field)?.to_owned()));
    free_fields(students, &known[0]).filter_map(ignored).collect()
}

pub fn rank(table: &Table, known: &[KnownColumn]) -> Result<KnownColumn> {
    let numeric: Vec<_> =
        free_fields(table, known).filter(|&field| table.numbers(field).is_ok()).collect();
    let mut words = "rank ranking position order priority place choice preference pref".split(' ');
    if let Some(&field) = words.find_map(|word| numeric.iter().find(|&&x| is_named(table, x, word)))
    {
        return Ok((field, Role::Rank, "by its name; the lowest number is the best".to_owned()));
    }
    let words = "score rating stars points weight";
    let scores: Vec<_> = numeric.iter().filter(|&&x| is_named(table, x, words)).collect();
    match (&scores[..], &numeric[..]) {
        ([field], _) => {
            Ok((**field, Role::Score, "by its name; check that the highest is the best".to_owned()))
        }
        ([], [field]) => {
            let reason =
                "the only other number; if the highest is the best, set `high_first = true`";
            Ok((*field, Role::Rank, reason.to_owned()))
        }
        _ => Err(table.fault(
            "no column is clearly a rank; call one `rank` if 1 is the best choice, or `score` if \
             the highest is; number columns of choices, as in `choice_1`; or give the tables in \
             the order students, colleges, preferences",
        )),
    }
}
