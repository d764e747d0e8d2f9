//! One version of a Delta table. delta_kernel replays the log, and the live files are then read
//! like any Parquet, a column at a time. This file is the Cargo feature `delta`.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{BooleanArray, LargeStringArray, NullArray};
use arrow::compute::filter;
use arrow::datatypes::DataType;
use delta_kernel::engine::arrow_conversion::TryIntoArrow;
use delta_kernel::object_store::local::LocalFileSystem;
use delta_kernel::scan::state::ScanFile;
use delta_kernel::schema::{DataType as DeltaType, StructType};
use delta_kernel::table_features::ColumnMappingMode;
use delta_kernel::{KernelError, KernelResult, Snapshot};
use delta_kernel_default_engine::DefaultEngineBuilder;
use serde::Serialize;
use url::Url;

use super::download::RemoteTable;
use super::lakes::DELTA_LOG;
use super::path::{OpenedFiles, TablePath};
use super::source::{FileListing, FileSource};
use crate::error::{AtPath, Error, Result};
use crate::input::arrays::{plain, strict_cast};
use crate::input::diagnostics::Diagnostics;
use crate::input::source::{
    Cells, ColumnReader, Expected, Part, Selection, Source, Style, check_width, unreadable,
};
use crate::s3::Object;
use crate::store::columns::take;
use crate::store::{Fingerprint, LocalPath, Spill, real_path};

struct DeltaSource {
    files: FileSource,
    log: DeltaState,
}

/// What the log says of the table.
#[derive(Serialize)]
struct DeltaState {
    version: u64,
    columns: Vec<DeltaColumn>,
    /// The files that make up this version, the oldest first.
    live: Vec<LiveFile>,
    /// Whether the files know their columns by id, whatever names they give them.
    has_column_ids: bool,
}

#[derive(Serialize)]
struct DeltaColumn {
    name: String,
    /// The column's name in the files, which stays when the column is renamed.
    stored: String,
    /// The column's number in the files, in a table that maps columns by id.
    id: Option<i64>,
    #[serde(skip)]
    kind: DataType,
}

#[derive(Serialize)]
struct LiveFile {
    #[serde(skip)]
    url: Url,
    /// The file's value for each partition column, by the column's stored name.
    partitions: BTreeMap<String, String>,
    deleted_rows: Vec<u64>,
}

/// Opens the live files at the `wanted` positions. `remote` is set if the table is in a bucket.
pub fn open_delta(
    table: &TablePath,
    remote: Option<&RemoteTable>,
    wanted: Range<usize>,
) -> Result<OpenedFiles> {
    let Selection { sheet: None, header: None, version, .. } = table.selection else {
        return Err(
            table.fault("it is a Delta table; remove `sheet` and `header` from its section")
        );
    };
    let folder = remote.map_or(Ok((*table.path).into()), |remote| copy_log(remote, version))?;
    let root = real_path(&folder).or_cannot("find", &folder)?;
    let mut log = replay(&root, version).map_err(|cause| log_fault(table, cause))?;
    let listing = FileListing { files: log.live.len(), version: Some(log.version), stamps: None };
    log.live = log.live.into_iter().take(wanted.end).skip(wanted.start).collect();
    check_width(log.columns.len()).map_err(|problem| table.fault(problem))?;
    let local = |file: &LiveFile| {
        let path = file.url.to_file_path().ok().filter(|_| file.url.scheme() == "file");
        path.filter(|path| remote.is_none() || path.starts_with(&root))
    };
    let outside =
        "the Delta table keeps its files elsewhere, as a shallow clone does; make a deep clone";
    let paths: Option<Vec<_>> = log.live.iter().map(local).collect();
    let paths = paths.ok_or_else(|| table.fault(outside))?;
    remote.iter().try_for_each(|remote| remote.copy_named(&paths))?;
    if let Some(lost) = paths.iter().find(|path| !path.is_file()) {
        let (version, lost) = (log.version, folder.name_of(lost));
        return Err(table.fault(format!(
            "version {version} of the Delta table needs {lost}, which is gone, as after a VACUUM; \
             read a later `version`"
        )));
    }
    let within = |path: PathBuf| path.strip_prefix(&root).map_or(path.clone(), |x| folder.join(x));
    let paths = paths.into_iter().map(within).collect();
    let files = FileSource::new(&table.name, folder, paths, Selection::default());
    Ok((listing, Box::new(DeltaSource { files, log })))
}

/// Copies what is needed to know the table's files at `version`, or at the latest: the log from
/// the last checkpoint on, and the deletion vectors.
fn copy_log(remote: &RemoteTable, version: Option<u64>) -> Result<LocalPath> {
    let number = |x: &Object| x.name.strip_prefix(DELTA_LOG)?.get(1..21)?.parse::<u64>().ok();
    let checkpoints = remote.listed.iter().filter(|x| x.name.ends_with(".checkpoint.parquet"));
    let is_early_enough = |&at: &u64| version.is_none_or(|version| at <= version);
    let first = checkpoints.filter_map(number).filter(is_early_enough).max().unwrap_or(0);
    let is_needed = |object: &&Object| {
        let name = &object.name;
        number(object).is_some_and(|at| at >= first)
            || name.starts_with("_delta_log/_sidecars/")
            || name.contains("deletion_vector_") && name.ends_with(".bin")
    };
    let log = remote.copy.join(DELTA_LOG);
    std::fs::create_dir_all(&log).or_cannot("create", &log)?;
    remote.download(remote.listed.iter().filter(|x| x.bytes > 0).filter(is_needed))?;
    Ok(remote.copy.clone())
}

impl DeltaSource {
    /// A file's rows that are not deleted, under the columns that the table has in this version.
    fn live_part(&self, mut part: Part, file: &LiveFile) -> Result<Part> {
        let fault = |problem| Error::in_table(self.name(), format!("{}: {problem}", part.name));
        let mut kept = vec![true; if file.deleted_rows.is_empty() { 0 } else { part.height }];
        for &row in &file.deleted_rows {
            *kept.get_mut(row as usize).ok_or_else(|| fault("its deletion vector is damaged"))? =
                false;
        }
        let mut stored =
            BTreeMap::from_iter(part.columns.drain(..).map(|x| (x.0.to_lowercase(), x.1)));
        let names = BTreeMap::from_iter(part.field_ids.drain(..));
        let is_by_id = self.log.has_column_ids && !names.is_empty();
        let is_named = |column: &DeltaColumn| stored.contains_key(&column.stored.to_lowercase());
        if self.log.has_column_ids && !is_by_id && !self.log.columns.iter().all(is_named) {
            return Err(fault(
                "the Delta table knows its columns by id, and this file has none; rewrite the \
                 table",
            ));
        }
        // Only the table's schema says what a column is. Its files may be rewritten in any order.
        part.style = Style { is_unordered: true, ..Style::default() };
        part.frequencies.clear();
        for (at, row) in (0..kept.len()).filter(|&row| kept[row]).enumerate() {
            part.lines.set(at, row as u32 + 1);
        }
        part.height -= file.deleted_rows.len();
        let (kept, height) = ((!kept.is_empty()).then(|| BooleanArray::from(kept)), part.height);
        for DeltaColumn { name, stored: key, id, kind } in &self.log.columns {
            let in_file = if is_by_id { id.and_then(|id| names.get(&id)) } else { Some(key) };
            let (kept, typed) = (kept.clone(), |array| Ok(Cells { array, is_untyped: false }));
            let column = in_file.and_then(|name| stored.remove(&name.to_lowercase()));
            let read: ColumnReader = match (file.partitions.get(key), column) {
                (Some(text), _) => {
                    let text =
                        LargeStringArray::from(vec![Some(text.as_str()).filter(|x| !x.is_empty())]);
                    let value = strict_cast(&text, kind).and_then(|value| plain(&value));
                    let value = value.map_err(|cause| unreadable(self.name(), name, cause));
                    Box::new(move || typed(take(&value.clone()?, vec![0; height])))
                }
                (None, Some(read)) => Box::new(move || match &kept {
                    Some(kept) => typed(filter(&read()?.array, kept).expect("as long as the file")),
                    None => read(),
                }),
                // The column was added after the file was written.
                (None, None) => Box::new(move || typed(Arc::new(NullArray::new(height)))),
            };
            part.columns.push((name.clone(), read));
        }
        Ok(part)
    }
}

impl Source for DeltaSource {
    fn name(&self) -> &str {
        self.files.name()
    }

    fn parts(
        &self,
        expected: &Expected,
        spill: &Spill,
        diagnostics: &Diagnostics,
    ) -> Result<Vec<Part>> {
        let parts = self.files.stored_parts(expected, spill, diagnostics)?.into_iter();
        parts.zip(&self.log.live).map(|(part, file)| self.live_part(part, file)).collect()
    }

    fn fingerprint(&self) -> Result<Fingerprint> {
        let files = self.files.fingerprint()?;
        let (bytes, version) = (files.bytes, Some(self.log.version));
        Ok(Fingerprint { bytes, version, ..Fingerprint::of_json(&(files, &self.log)) })
    }

    fn check_unchanged(&self) -> Result<()> {
        self.files.check_unchanged()
    }
}

fn replay(root: &Path, version: Option<u64>) -> KernelResult<DeltaState> {
    let engine = DefaultEngineBuilder::new(Arc::new(LocalFileSystem::new())).build();
    let root = Url::from_directory_path(root).expect("an absolute path");
    let builder =
        version.into_iter().fold(Snapshot::builder_for(&root), |x, version| x.at_version(version));
    let snapshot = builder.build(&engine)?;
    let (mode, mut columns) = (snapshot.table_configuration().column_mapping_mode(), Vec::new());
    find_columns(&snapshot.schema(), mode, ["", ""], &mut columns)?;
    let (scan, mut files) = (snapshot.clone().scan_builder().build()?, Vec::new());
    for batch in scan.scan_metadata(&engine)? {
        files =
            batch?.visit_scan_files(files, |files: &mut Vec<ScanFile>, file| files.push(file))?;
    }
    files.sort_by(|a, b| (a.modification_time, &a.path).cmp(&(b.modification_time, &b.path)));
    let live = files.into_iter().map(|file| {
        let deleted_rows = file.dv_info.get_row_indexes(&engine, &root)?.unwrap_or_default();
        let partitions = file.partition_values.into_iter().collect();
        Ok(LiveFile { url: root.join(&file.path)?, partitions, deleted_rows })
    });
    let live = live.collect::<KernelResult<_>>()?;
    let has_column_ids = mode == ColumnMappingMode::Id;
    Ok(DeltaState { version: snapshot.version(), columns, live, has_column_ids })
}

/// Adds a column for each field, and for each field of a struct. `above` holds the prefixes that
/// the enclosing structs give to a name and to a stored name.
fn find_columns(
    schema: &StructType,
    mode: ColumnMappingMode,
    above: [&str; 2],
    found: &mut Vec<DeltaColumn>,
) -> KernelResult<()> {
    for field in schema.fields() {
        let name = above[0].to_owned() + field.name();
        let stored = above[1].to_owned() + field.physical_name(mode);
        match field.data_type() {
            DeltaType::Struct(inner) => {
                find_columns(inner, mode, [&(name + "."), &(stored + ".")], found)?
            }
            kind => found.push(DeltaColumn {
                name,
                stored,
                id: field.column_mapping_id(),
                kind: kind.try_into_arrow()?,
            }),
        }
    }
    Ok(())
}

fn log_fault(table: &TablePath, mut cause: KernelError) -> Error {
    while let KernelError::Backtraced { source, .. } = cause {
        cause = *source;
    }
    let problem = match (&cause, table.selection.version) {
        (KernelError::Unsupported(what), _) => format!(
            "the Delta table uses a feature that is not supported ({what}); export it as Parquet"
        ),
        (_, Some(version)) => format!(
            "version {version} of the Delta table cannot be read ({cause}); check `version`"
        ),
        (_, None) => format!(
            "the Delta table's log is damaged, or not supported ({cause}); export it as Parquet"
        ),
    };
    table.fault(problem).caused_by(cause)
}
