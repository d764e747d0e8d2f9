//! `init`: a commented pipeline file for three tables.

use std::path::PathBuf;

use toml::Value;

use crate::cohort::survey::{Role, Survey, Verdict, survey};
use crate::cohort::{Choices, Source};
use crate::error::{AtPath, Result};
use crate::store::s3::is_url;

/// The paths of the students, the colleges and the preferences.
pub fn pipeline_file(paths: [PathBuf; 3]) -> Result<String> {
    let [a, b, c] = paths.each_ref().map(|path| Source::read(path, "check the path"));
    let Survey { students, colleges, preferences, choices, same } = survey([a?, b?, c?])?;

    let mut file = "# Check each column's role, save this file, and give it to `matchrank run`.\noutput = \"out\"\n".to_owned();
    file += &single("period", &students, Role::Period);
    let tables = [("students", &students), ("colleges", &colleges), ("preferences", &preferences)];
    for ((section, verdicts), path) in tables.into_iter().zip(paths) {
        // Where the file will be saved is not known.
        let path = if is_url(&path) {
            path
        } else {
            std::path::absolute(&path).or_cannot("find", &path)?
        };
        file += &format!("\n[{section}]\n{}", line("path", path.to_string_lossy().as_ref()));
        file += &if section == "preferences" {
            links(verdicts, choices.as_ref())
        } else {
            profiles(verdicts)
        };
    }
    let split = single("column", &students, Role::Split);
    if !split.is_empty() {
        file += &format!("\n[split]\n{split}");
    }
    if !same.is_empty() {
        let pairs: Vec<_> = same.into_iter().map(Vec::from).collect();
        file += &format!(
            "\n[features]\n# These share their values, so their being equal is a feature.\n{}",
            line("same", pairs)
        );
    }
    Ok(
        file + "\n# Refuses to publish a model that is worse than the last, or a table that has shrunk.\n[gate]\nmax_drop = 0.05\nmax_row_drop = 0.2\n"
    )
}

fn line(key: &str, value: impl Into<Value>) -> String {
    format!("{key} = {}\n", value.into())
}

fn comment(verdict: &Verdict) -> String {
    let text = format!("{:?}: {}", verdict.role, verdict.reason);
    format!("# {}{}\n", text[..1].to_lowercase(), text[1..].replace(char::is_control, " "))
}

fn with<'a>(verdicts: &'a [Verdict], roles: &'a [Role]) -> impl Iterator<Item = &'a Verdict> {
    verdicts.iter().filter(|verdict| roles.contains(&verdict.role))
}

fn single(key: &str, verdicts: &[Verdict], role: Role) -> String {
    let entry = |x: &Verdict| format!("{key} = {}  {}", Value::from(&*x.name), comment(x));
    with(verdicts, &[role]).map(entry).collect()
}

fn many(key: &str, verdicts: &[Verdict], roles: &[Role]) -> String {
    let entry = |x: &Verdict| format!("    {},  {}", Value::from(&*x.name), comment(x));
    format!("{key} = [\n{}]\n", with(verdicts, roles).map(entry).collect::<String>())
}

fn profiles(verdicts: &[Verdict]) -> String {
    use Role::*;
    let singles = [("id", Id), ("label", Label), ("capacity", Capacity)];
    let mut keys = singles.map(|(key, role)| single(key, verdicts, role)).concat();
    keys += "# A column that appears later is a warning, until it is added to `columns` or to `ignore`.\n";
    keys +=
        &many("columns", verdicts, &[Number, Date, Vector, Category, Code, Latitude, Longitude]);
    if with(verdicts, &[Ignored]).next().is_some() {
        keys += &many("ignore", verdicts, &[Ignored]);
    }
    for (key, roles) in [("categorical", &[Code][..]), ("location", &[Latitude, Longitude])] {
        let named = roles.chunks(1).flat_map(|role| with(verdicts, role));
        let names: Vec<_> = named.map(|verdict| verdict.name.as_str()).collect();
        keys.extend((!names.is_empty()).then(|| line(key, names)));
    }
    keys
}

fn links(verdicts: &[Verdict], choices: Option<&Choices>) -> String {
    let singles = [
        ("student", Role::Student),
        ("college", Role::College),
        ("rank", Role::Rank),
        ("rank", Role::Score),
    ];
    let mut keys = singles.map(|(key, role)| single(key, verdicts, role)).concat();
    keys.extend(with(verdicts, &[Role::Score]).map(|_| line("high_first", true)));
    keys.extend(choices.map(|choices| match choices {
        Choices::One(name) => line("choices", name.as_str()),
        Choices::Many(names) => line("choices", names.clone()),
    }));
    let others = with(verdicts, &[Role::Choice, Role::Ignored]);
    keys.extend(others.map(|x| format!("# {:?}  {}", x.name, comment(x))));
    keys
}
