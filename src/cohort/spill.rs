//! The students' features on the disk: written a column at a time, and read a shard at a time.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use super::column::{Column, Values, coded};
use crate::error::{AtPath, Result};

/// A file with no name, so that it goes with the process.
pub struct Spill {
    folder: PathBuf,
    file: File,
    end: AtomicU64,
}

/// An offset, and a length in bytes.
type Span = (u64, usize);

enum Block {
    /// Numbers that lose nothing as float32.
    Singles(Span),
    Numbers(Span),
    Dates(Span),
    /// The codes, and the names as JSON.
    Categories(Span, Span),
    Vectors(usize, Span),
}

/// One column, with a block for each set of rows.
pub struct Spilled {
    name: String,
    blocks: Vec<Block>,
}

impl Spill {
    pub fn new(folder: &Path) -> Result<Self> {
        let file = tempfile::tempfile_in(folder).or_cannot("write in", folder)?;
        Ok(Self { folder: folder.to_owned(), file, end: AtomicU64::new(0) })
    }

    fn put<T: Pod>(&self, items: &[T]) -> Result<Span> {
        let bytes = bytemuck::cast_slice(items);
        let offset = self.end.fetch_add(bytes.len() as u64, Relaxed);
        self.file.write_all_at(bytes, offset).or_cannot("write in", &self.folder)?;
        Ok((offset, bytes.len()))
    }

    fn get<T: Pod>(&self, (offset, bytes): Span) -> Result<Vec<T>> {
        let mut items = vec![T::zeroed(); bytes / size_of::<T>()];
        self.file
            .read_exact_at(bytemuck::cast_slice_mut(&mut items), offset)
            .or_cannot("read in", &self.folder)?;
        Ok(items)
    }

    pub fn write(&self, Column { name, values }: Column, sets: &[&[u32]]) -> Result<Spilled> {
        let block = |rows: &&[u32]| {
            let rows = rows.iter().map(|&row| row as usize);
            let numbers = |all: &[f64]| Vec::from_iter(rows.clone().map(|row| all[row]));
            Ok(match &values {
                Values::Numbers(all) => match numbers(all) {
                    wide if wide.iter().any(|&x| f64::from(x as f32) != x && !x.is_nan()) => {
                        Block::Numbers(self.put(&wide)?)
                    }
                    narrow => {
                        Block::Singles(self.put(&Vec::from_iter(narrow.iter().map(|&x| x as f32)))?)
                    }
                },
                Values::Dates(all) => Block::Dates(self.put(&numbers(all))?),
                Values::Categories { codes, names } => {
                    let (codes, names) =
                        coded(rows.map(|row| names.get(codes[row] as usize).map(String::as_str)));
                    Block::Categories(
                        self.put(&codes)?,
                        self.put(&serde_json::to_vec(&names).expect("plain text"))?,
                    )
                }
                Values::Vectors { width, values } => {
                    let vectors = Vec::from_iter(rows.map(|row| &values[row * width..][..*width]));
                    Block::Vectors(*width, self.put(&vectors.concat())?)
                }
            })
        };
        Ok(Spilled { name, blocks: sets.iter().map(block).collect::<Result<_>>()? })
    }

    /// The rows of one set, in their order there.
    pub fn read(&self, column: &Spilled, set: usize) -> Result<Column> {
        let values = match column.blocks[set] {
            Block::Singles(span) => {
                Values::Numbers(self.get::<f32>(span)?.into_iter().map(f64::from).collect())
            }
            Block::Numbers(span) => Values::Numbers(self.get(span)?),
            Block::Dates(span) => Values::Dates(self.get(span)?),
            Block::Categories(codes, names) => Values::Categories {
                codes: self.get(codes)?,
                names: serde_json::from_slice(&self.get(names)?)
                    .or_cannot("read in", &self.folder)?,
            },
            Block::Vectors(width, span) => Values::Vectors { width, values: self.get(span)? },
        };
        Ok(Column { name: column.name.clone(), values })
    }
}
