//! `init`: a commented pipeline file for three tables, or for the colleges and a log.

use std::path::PathBuf;

use toml::Value;

use crate::cohort::infer::Role::*;
use crate::cohort::infer::{InferredColumn, InferredKey, InferredSchema, Role, infer_schema};
use crate::error::{AtPath, Result};
use crate::{connect::TablePath, connect::is_url, settings::Config};

/// How many ways of giving the tables their sheets are tried.
const MAX_SHEET_TRIALS: usize = 120;
/// The trials end once the tables join this well. Two tables that share a sheet lose `SHARED_SHEET`
/// from their score.
const CLEAR_JOIN: f64 = 0.8;
const SHARED_SHEET: f64 = 0.3;
/// Words that suggest a sheet of students, of colleges, and of preferences.
const SHEET_WORDS: [&[&str]; 3] = [
    &["student", "applicant", "candidate", "pupil", "seeker"],
    &["college", "school", "program", "course", "project", "job"],
    &["pref", "choice", "rank", "response", "wish"],
];

const GATE: &str = "
# Refuses to publish a model that is worse than the last, or a table that has shrunk.
[gate]\nmax_drop = 0.05\nmax_row_drop = 0.2\n";

/// The text of a pipeline file for the `paths` of the students, the colleges and the preferences.
/// With two paths, the students are left out.
pub fn pipeline_file(paths: Vec<PathBuf>) -> Result<String> {
    let schema = infer(&Vec::from_iter(paths.iter().map(|x| TablePath::new(x, "check the path"))))?;
    let InferredSchema { students, colleges, preferences, keys, sheets, .. } = schema;

    let mut file = "# Check each column's role, save this file, and give it to `matchrank run`.\noutput = \"out\"\n".to_owned();
    file += &single("period", &students, Role::Period);
    let tables = [("students", &students), ("colleges", &colleges), ("preferences", &preferences)];
    let mut path_text = String::new();
    let given = tables.into_iter().skip(3 - paths.len());
    for (((section, columns), path), sheet) in given.zip(paths).zip(sheets) {
        // Paths are made absolute, since the file may be saved anywhere.
        let whole = if is_url(&path) { Ok(path.clone()) } else { std::path::absolute(&path) };
        path_text = whole.or_cannot("find", &path)?.to_string_lossy().into_owned();
        file += &format!("\n[{section}]\n{}", line("path", path_text.as_str()));
        file.extend(sheet.map(|sheet| line("sheet", sheet)));
        file += &if section == "preferences" { links(columns, &keys) } else { profiles(columns) };
    }
    let mut rules = single("open", &preferences, Open);
    rules.extend((!rules.is_empty()).then(|| line("table", path_text)));
    if schema.is_one_pool {
        let ids = [&students, &colleges].map(|columns| with(columns, &[Id])[0].name.as_str());
        rules += "# Both sides are the same people, so nobody is offered to themselves.\n";
        rules += &line("different", vec![ids.to_vec()]);
    }
    file += &optional_section("eligibility", &rules);
    file += &optional_section("split", &single("column", &students, Role::Split));
    let InferredSchema { same, sharing, .. } = schema;
    let paired = [
        ("same", same, "These share their values, so their being equal is a feature."),
        ("overlap", sharing, "These use the same terms, so what a pair shares is a feature."),
    ];
    let features = paired.into_iter().filter(|key| !key.1.is_empty()).map(|(key, pairs, why)| {
        format!("# {why}\n{}", line(key, Vec::from_iter(pairs.into_iter().map(Vec::from))))
    });
    file += &optional_section("features", &String::from_iter(features));
    Ok(file + GATE)
}

/// Infers the schema. If the usual column names do not tell a workbook's sheets apart, the sheets
/// are tried in turn.
fn infer(tables: &[TablePath]) -> Result<InferredSchema> {
    let usual = Config::default().roles();
    let with = |sheets: Vec<Option<String>>| {
        let mut tables = tables.to_vec();
        tables.iter_mut().zip(sheets).for_each(|(table, sheet)| table.selection.sheet = sheet);
        let sources = tables.iter().map(TablePath::open).collect::<Result<Vec<_>>>()?;
        let (students, [colleges, preferences]) = sources.split_last_chunk().expect("two or three");
        infer_schema(students.first().map(|x| &**x), [&**colleges, &**preferences], &usual)
    };
    let shared = |sheets: &[Option<String>]| {
        let is_one = |(a, b): &(usize, usize)| {
            sheets[*a].is_some() && sheets[*a] == sheets[*b] && tables[*a].path == tables[*b].path
        };
        [(0, 1), (0, 2), (1, 2)].into_iter().filter(|x| x.1 < tables.len()).filter(is_one).count()
    };
    let evident = with(Default::default());
    if evident.as_ref().is_ok_and(|schema| shared(&schema.sheets) == 0) {
        return evident;
    }
    let mut trials = vec![Vec::new()];
    for table in tables {
        let sheets = table.sheets().unwrap_or_default();
        let sheets = if sheets.len() > 1 {
            sheets.into_iter().take(20).map(Some).collect()
        } else {
            vec![None]
        };
        let earlier = std::mem::take(&mut trials);
        for trial in &earlier {
            trials.extend(sheets.iter().map(|x| [&trial[..], std::slice::from_ref(x)].concat()));
        }
    }
    trials.retain(|sheets| sheets.iter().any(Option::is_some));
    trials.sort_by_cached_key(|sheets| {
        let names = sheets.iter().map(|sheet| sheet.as_deref().unwrap_or_default().to_lowercase());
        let named = names.zip(&SHEET_WORDS[3 - tables.len()..]);
        let unlikely = named.filter(|(name, words)| !words.iter().any(|x| name.contains(x)));
        (shared(sheets), unlikely.count())
    });
    // Small numbers join by chance, and a sheet joins itself, so the best join is taken.
    let mut best = (f64::MIN, evident);
    for sheets in trials.into_iter().take(MAX_SHEET_TRIALS) {
        let penalty = SHARED_SHEET * shared(&sheets) as f64;
        if let Some(schema) = with(sheets).ok().filter(|x| x.overlap - penalty > best.0 + 0.01) {
            best = (schema.overlap - penalty, Ok(schema));
        }
        if best.0 > CLEAR_JOIN - penalty {
            break;
        }
    }
    best.1
}

/// A section with no keys is left out.
fn optional_section(name: &str, keys: &str) -> String {
    if keys.is_empty() { String::new() } else { format!("\n[{name}]\n{keys}") }
}

fn line(key: &str, value: impl Into<Value>) -> String {
    format!("{key} = {}\n", value.into())
}

fn comment(column: &InferredColumn) -> String {
    let text = format!("{:?}: {}", column.role, column.reason);
    format!("# {}{}\n", text[..1].to_lowercase(), text[1..].replace(char::is_control, " "))
}

fn with<'a>(columns: &'a [InferredColumn], roles: &[Role]) -> Vec<&'a InferredColumn> {
    columns.iter().filter(|column| roles.contains(&column.role)).collect()
}

fn single(key: &str, columns: &[InferredColumn], role: Role) -> String {
    let entry = |x: &InferredColumn| format!("{key} = {}  {}", Value::from(&*x.name), comment(x));
    with(columns, &[role]).into_iter().map(entry).collect()
}

fn many(key: &str, columns: &[InferredColumn], roles: &[Role]) -> String {
    let entry = |x: &InferredColumn| format!("    {},  {}", Value::from(&*x.name), comment(x));
    format!("{key} = [\n{}]\n", String::from_iter(with(columns, roles).into_iter().map(entry)))
}

fn profiles(columns: &[InferredColumn]) -> String {
    let singles = [
        ("id", Id),
        ("label", Label),
        ("capacity", Capacity),
        ("opens", Opens),
        ("closes", Closes),
    ];
    let mut keys = singles.map(|(key, role)| single(key, columns, role)).concat();
    keys += "# A column that appears later is a warning, until it is added to `columns` or to `ignore`.\n";
    let features = [Number, Date, Vector, Category, Code, Set, Text, Latitude, Longitude];
    keys += &many("columns", columns, &features);
    if !with(columns, &[Ignored]).is_empty() {
        keys += &many("ignore", columns, &[Ignored]);
    }
    let kinds = [("categorical", &[Code][..]), ("sets", &[Set]), ("text", &[Text])];
    for (key, roles) in kinds.into_iter().chain([("location", &[Latitude, Longitude][..])]) {
        let named = roles.chunks(1).flat_map(|role| with(columns, role));
        let names: Vec<_> = named.map(|column| column.name.as_str()).collect();
        keys.extend((!names.is_empty()).then(|| line(key, names)));
    }
    keys
}

fn links(columns: &[InferredColumn], others: &[InferredKey]) -> String {
    let singles = [
        ("student", Student),
        ("college", College),
        ("time", Time),
        ("kind", Kind),
        ("rank", Rank),
        ("rank", Score),
    ];
    let mut keys = singles.map(|(key, role)| single(key, columns, role)).concat();
    keys.extend(others.iter().map(|x| format!("{} = {}  # {}\n", x.name, x.value, x.reason)));
    let others = with(columns, &[Choice, Ignored]).into_iter();
    keys.extend(others.map(|x| format!("# {:?}  {}", x.name, comment(x))));
    keys
}
