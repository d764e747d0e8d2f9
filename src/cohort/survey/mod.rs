//! Looks at three tables that no pipeline file describes yet, and proposes each column's role.

mod columns;
mod joins;

use super::findings::Findings;
use super::roles::Choices;
use super::table::{Field, Source, Table, folded};
use super::text::Spelling;
use crate::error::Result;
pub use columns::Role;

/// A column, its role, and why it has that.
pub struct Verdict {
    pub name: String,
    pub role: Role,
    pub reason: String,
}

pub struct Survey {
    pub students: Vec<Verdict>,
    pub colleges: Vec<Verdict>,
    pub preferences: Vec<Verdict>,
    pub choices: Option<Choices>,
    /// Student and college columns that hold the same kind of category.
    pub same: Vec<[String; 2]>,
}

/// The students, the colleges and the preferences.
pub fn survey([students, colleges, preferences]: [Source; 3]) -> Result<Survey> {
    let findings = &Findings::default();
    let parse = |source, id| Table::parse(source, id, Spelling::default(), findings)?.with_rows();
    let tables = [
        parse(students, "student_id")?,
        parse(colleges, "college_id")?,
        parse(preferences, "student_id")?,
    ];
    let (mut known, choices) = joins::find(&tables)?;

    let has = |table: &Table, name| table.find(name, "").ok();
    let shared =
        |name| Some([has(&tables[0], name)?, has(&tables[1], name)?, has(&tables[2], name)?]);
    let periods =
        ["year", "period", "intake", "cohort", "term", "season", "admission_year", "academic_year"];
    for (known, field) in
        known.iter_mut().zip(periods.into_iter().find_map(shared).into_iter().flatten())
    {
        known.push((field, Role::Period, "all three tables have it".to_owned()));
    }
    if let [Some(ours), Some(theirs)] = [0, 1].map(|side| columns::coordinates(&tables[side])) {
        for (known, fields) in known.iter_mut().zip([ours, theirs]) {
            let reason = "in degrees on both sides, so distance is a feature too".to_owned();
            known.extend([
                (fields[0], Role::Latitude, reason.clone()),
                (fields[1], Role::Longitude, reason),
            ]);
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
        let verdict = |field| {
            let (role, reason) = match known[side].iter().find(|known| known.0 == field) {
                Some((_, role, reason)) => (*role, reason.clone()),
                None if side == 2 => (Role::Ignored, "a list needs only the order".to_owned()),
                None => columns::feature(table, field),
            };
            Verdict { name: table.name(field).to_owned(), role, reason }
        };
        table.data_fields().map(verdict).collect::<Vec<_>>()
    });
    let same = same_categories([(&tables[0], &students), (&tables[1], &colleges)]);
    Ok(Survey { students, colleges, preferences, choices, same })
}

/// A column whose role is settled.
type Known = (Field, Role, String);

fn free<'a>(table: &'a Table, known: &'a [Known]) -> impl Iterator<Item = Field> {
    table.data_fields().filter(|field| known.iter().all(|known| known.0 != *field))
}

/// Whether one of `words` is a word of the column's name, as in `home_zip` or `HomeZip`.
fn is_named(table: &Table, field: Field, words: &[&str]) -> bool {
    let (mut spaced, mut after_small) = (String::new(), false);
    for letter in table.name(field).chars() {
        spaced.extend((after_small && letter.is_uppercase()).then_some('_'));
        spaced.push(letter);
        after_small = letter.is_lowercase();
    }
    spaced.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| words.contains(&word))
}

/// Categories whose names end alike, such as `home_city` and `city`, and that share their values.
fn same_categories(sides: [(&Table, &[Verdict]); 2]) -> Vec<[String; 2]> {
    let [ours, theirs] = sides.map(|(table, verdicts)| {
        let all = table
            .data_fields()
            .zip(verdicts)
            .filter(|x| matches!(x.1.role, Role::Category | Role::Code));
        all.map(|(field, verdict)| (&verdict.name, joins::distinct(table, field)))
            .collect::<Vec<_>>()
    });
    let last_word = |name: &str| folded(name).rsplit('_').next().map(str::to_owned);
    let pairs = ours.iter().flat_map(|a| theirs.iter().map(move |b| (a, b)));
    let alike = pairs.filter(|(a, b)| {
        last_word(a.0) == last_word(b.0) && 2 * a.1.intersection(&b.1).count() > b.1.len()
    });
    alike.map(|(a, b)| [a.0.clone(), b.0.clone()]).collect()
}
