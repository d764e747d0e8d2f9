//! Folders whose Parquet files are not simply the table, because deleted rows stay in them.

use std::path::Path;

use crate::error::Error;

pub const DELTA_LOG: &str = "_delta_log";
/// The folders that [`check_inside`] looks at.
pub const MARKERS: [&str; 3] = [DELTA_LOG, ".hoodie", "metadata"];

fn kind_of(folder: &Path) -> Option<&'static str> {
    let mut metadata = folder.join("metadata").read_dir().into_iter().flatten().flatten();
    let endings = ["metadata.json", "metadata.json.gz", ".avro"];
    if folder.join(DELTA_LOG).is_dir() {
        Some("a Delta")
    } else if folder.join(".hoodie").is_dir() {
        Some("a Hudi")
    } else {
        let is_icebergs = |name: &str| endings.iter().any(|ending| name.ends_with(ending));
        metadata.any(|x| is_icebergs(&x.file_name().to_string_lossy())).then_some("an Iceberg")
    }
}

fn refusal(kind: &str, how: &str) -> String {
    let advice = match kind {
        "a Delta" => "give the folder that holds `_delta_log` as the path",
        _ => "export it as Parquet",
    };
    format!("it {how} {kind} table, whose files include deleted rows; {advice}")
}

/// Fails if a folder whose files are about to be read is an unfinished export, or a Delta, Hudi or
/// Iceberg table. `name` is what messages call it.
pub fn check_folder(folder: &Path, name: &str) -> Result<(), Error> {
    if folder.join("_temporary").is_dir() {
        let problem =
            "it holds `_temporary`, so the export is unfinished; wait for it, or export again";
        return Err(Error::unfinished(name, problem));
    }
    let is_iceberg = folder.join("metadata").is_dir() && folder.join("data").is_dir();
    let kind = kind_of(folder).or(is_iceberg.then_some("an Iceberg"));
    kind.map_or(Ok(()), |kind| Err(Error::in_table(name, refusal(kind, "is, or reaches into,"))))
}

/// The folders above `path` that could be a table which it is a part of. Between a table and its
/// files lie partitions, `data`, short random prefixes, or in Hudi, bare values such as 2025/03.
pub fn possible_tables(path: &Path) -> impl Iterator<Item = &Path> {
    let is_inner = |path: &Path| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.contains('=')
            || name == "data"
            || name.len() == 2
            || name.starts_with(|c: char| c.is_ascii_digit())
    };
    let steps = path.ancestors().zip(path.ancestors().skip(1)).enumerate();
    steps.take_while(move |(at, (below, _))| *at == 0 || is_inner(below)).map(|(_, step)| step.1)
}

/// Fails if the Parquet files at or below `path` lie inside a Delta, Hudi or Iceberg table.
pub fn check_inside(path: &Path) -> Result<(), String> {
    possible_tables(path).find_map(kind_of).map_or(Ok(()), |kind| Err(refusal(kind, "lies inside")))
}
