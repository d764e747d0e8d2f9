//! One version of a Delta table. delta_kernel replays the log, and its live files are then read like
//! any Parquet, a column at a time.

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

use super::source::{FileListing, FileSource};
use crate::error::{AtPath, Error, Result, display_name};
use crate::input::arrays::{plain, strict_cast};
use crate::input::diagnostics::Diagnostics;
use crate::input::source::{
    Cells, ColumnReader, Expected, Part, Selection, Source, Style, check_width, unreadable,
};
use crate::store::columns::take;
use crate::store::{Fingerprint, LocalPath, Spill};

pub struct DeltaSource {
    files: FileSource,
    log: DeltaState,
    /// How many files the version has, wanted or not.
    all_files: usize,
}

/// What the log says of the table.
#[derive(Serialize)]
struct DeltaState {
    version: u64,
    columns: Vec<DeltaColumn>,
    /// The oldest first.
    live: Vec<LiveFile>,
    /// Whether the files know their columns by id, whatever names they give them.
    has_column_ids: bool,
}

#[derive(Serialize)]
struct DeltaColumn {
    name: String,
    /// Its name in the files, which stays when the column is renamed.
    stored: String,
    /// Its number in the files, in a table that maps columns by id.
    id: Option<i64>,
    #[serde(skip)]
    kind: DataType,
}

#[derive(Serialize)]
struct LiveFile {
    #[serde(skip)]
    url: Url,
    /// By the columns' stored names.
    partitions: BTreeMap<String, String>,
    deleted_rows: Vec<u64>,
}

impl DeltaSource {
    /// `fetch` puts files in their places below `folder`, if that `is_copy` of a bucket's. Only the
    /// `wanted` ones of the live files are read.
    pub fn open(
        name: &str,
        folder: LocalPath,
        version: Option<u64>,
        wanted: Range<usize>,
        is_copy: bool,
        fetch: impl Fn(&[PathBuf]) -> Result<()>,
    ) -> Result<Self> {
        let root = folder.canonicalize().or_cannot("find", &folder)?;
        let mut log = replay(&root, version).map_err(|cause| log_fault(name, version, cause))?;
        let all_files = log.live.len();
        log.live = log.live.into_iter().take(wanted.end).skip(wanted.start).collect();
        check_width(log.columns.len()).map_err(|problem| Error::in_table(name, problem))?;
        let local = |file: &LiveFile| {
            let path = file.url.to_file_path().ok().filter(|_| file.url.scheme() == "file");
            path.filter(|path| !is_copy || path.starts_with(&root))
        };
        let outside =
            "the Delta table keeps its files elsewhere, as a shallow clone does; make a deep clone";
        let paths: Vec<_> = log
            .live
            .iter()
            .map(local)
            .collect::<Option<_>>()
            .ok_or_else(|| Error::in_table(name, outside))?;
        fetch(&paths)?;
        if let Some(lost) = paths.iter().find(|path| !path.is_file()) {
            let problem = format!(
                "version {} of the Delta table needs {}, which is gone",
                log.version,
                display_name(lost)
            );
            return Err(Error::in_table(
                name,
                format!("{problem}, as after a VACUUM; read a later `version`"),
            ));
        }
        let within =
            |path: PathBuf| path.strip_prefix(&root).map_or(path.clone(), |x| folder.join(x));
        let paths = paths.into_iter().map(within).collect();
        Ok(Self {
            files: FileSource::new(name, folder, paths, Selection::default()),
            log,
            all_files,
        })
    }

    pub fn listing(&self) -> FileListing {
        FileListing { files: self.all_files, version: Some(self.log.version), stamps: None }
    }

    /// A file's live rows, under the table's columns of today.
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
                "the Delta table knows its columns by id, and this file has none; rewrite the table",
            ));
        }
        // The table's schema alone says what a column is, and its files may be rewritten in any order.
        part.style = Style { is_unordered: true, ..Style::default() };
        part.frequencies.clear();
        (0..kept.len())
            .filter(|&row| kept[row])
            .zip(0..)
            .for_each(|(row, at)| part.lines.set(at, row as u32 + 1));
        part.height -= file.deleted_rows.len();
        let (kept, height) = ((!kept.is_empty()).then(|| BooleanArray::from(kept)), part.height);
        for DeltaColumn { name, stored: key, id, kind } in &self.log.columns {
            let in_file = if is_by_id { id.and_then(|id| names.get(&id)) } else { Some(key) };
            let (kept, typed) = (kept.clone(), |array| Ok(Cells { array, is_untyped: false }));
            let read: ColumnReader = match (
                file.partitions.get(key),
                in_file.and_then(|name| stored.remove(&name.to_lowercase())),
            ) {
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
    let (version, scan, mut files) =
        (snapshot.version(), snapshot.scan_builder().build()?, Vec::new());
    for batch in scan.scan_metadata(&engine)? {
        files =
            batch?.visit_scan_files(files, |files: &mut Vec<ScanFile>, file| files.push(file))?;
    }
    files.sort_by(|a, b| (a.modification_time, &a.path).cmp(&(b.modification_time, &b.path)));
    let live = files.into_iter().map(|file| {
        let deleted_rows = file.dv_info.get_row_indexes(&engine, &root)?.unwrap_or_default();
        Ok(LiveFile {
            url: root.join(&file.path)?,
            partitions: file.partition_values.into_iter().collect(),
            deleted_rows,
        })
    });
    let live = live.collect::<KernelResult<_>>()?;
    Ok(DeltaState { version, columns, live, has_column_ids: mode == ColumnMappingMode::Id })
}

/// A struct gives a column for each field. `above` are its name and its stored name, with a dot.
fn find_columns(
    schema: &StructType,
    mode: ColumnMappingMode,
    above: [&str; 2],
    found: &mut Vec<DeltaColumn>,
) -> KernelResult<()> {
    for field in schema.fields() {
        let (name, stored) =
            (above[0].to_owned() + field.name(), above[1].to_owned() + field.physical_name(mode));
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

fn log_fault(name: &str, version: Option<u64>, mut cause: KernelError) -> Error {
    while let KernelError::Backtraced { source, .. } = cause {
        cause = *source;
    }
    let problem = match (&cause, version) {
        (KernelError::Unsupported(what), _) => {
            format!(
                "the Delta table uses a feature that is not supported ({what}); export it as \
                 Parquet"
            )
        }
        (_, Some(version)) => format!(
            "version {version} of the Delta table cannot be read ({cause}); check `version`"
        ),
        (_, None) => format!(
            "the Delta table's log is damaged, or not supported ({cause}); export it as Parquet"
        ),
    };
    Error::in_table(name, problem).caused_by(cause)
}
