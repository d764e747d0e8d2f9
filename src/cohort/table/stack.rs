//! A column of a table, made of the pieces that its files hold.

use polars::prelude::{Column, DataType, PolarsResult};

use super::parquet::Unread;
use super::sheet::{Sheet, folded};
use crate::error::{Error, Result};

#[derive(Clone)]
pub struct Stored {
    pub cells: Column,
    /// Whether the cells are text only because the file has no types.
    pub is_untyped: bool,
}

pub enum Piece {
    Read(Stored),
    Unread(Unread),
    /// The value in a folder's name; null too for a file that lacks the column.
    Constant(Option<String>),
}

pub struct Stack {
    pub name: String,
    /// For each sheet, with its height.
    pieces: Vec<(Piece, usize)>,
}

/// Puts the sheets one under another, matching columns by name.
pub fn stack(
    mut sheets: Vec<Sheet>,
    warn: impl Fn(String),
) -> std::result::Result<Vec<Stack>, String> {
    sheets.retain(|sheet| sheet.height > 0);
    let heights: Vec<_> = sheets.iter().map(|sheet| sheet.height).collect();
    let (mut known, mut columns) = (foldhash::HashMap::default(), Vec::new());
    for (at, sheet) in sheets.into_iter().enumerate() {
        for (name, piece) in sheet.columns {
            let key = if heights.len() == 1 { name.clone() } else { folded(&name) };
            let slot = *known.entry(key).or_insert(columns.len());
            if slot == columns.len() {
                columns.push((name.clone(), Vec::from_iter(heights.iter().map(|_| None))));
            }
            if columns[slot].1[at].replace(piece).is_some() {
                return Err(format!("two columns are called `{name}`; rename one"));
            }
        }
    }
    let whole = |(name, pieces): (String, Vec<Option<Piece>>)| {
        if let lacking @ 1.. = pieces.iter().filter(|piece| piece.is_none()).count() {
            warn(format!(
                "{lacking} part(s) lack the column `{name}`, which counts as missing there"
            ));
        }
        let pieces = pieces.into_iter().map(|piece| piece.unwrap_or(Piece::Constant(None)));
        Stack { name, pieces: pieces.zip(heights.iter().copied()).collect() }
    };
    Ok(columns.into_iter().map(whole).collect())
}

impl Stack {
    pub fn read(&self, fault: impl Fn(String) -> Error) -> Result<Stored> {
        let read = |(piece, height): &(Piece, usize)| {
            Ok(match piece {
                Piece::Read(stored) => stored.clone(),
                Piece::Unread(column) => {
                    Stored { cells: column.read().map_err(Error::input)?, is_untyped: false }
                }
                Piece::Constant(value) => Stored {
                    cells: Column::new("".into(), vec![value.as_deref(); *height]),
                    is_untyped: true,
                },
            })
        };
        match &self.pieces.iter().map(read).collect::<Result<Vec<_>>>()?[..] {
            [only] => Ok(only.clone()),
            all => concatenate(all).map_err(|cause| {
                fault(format!("the parts disagree on the type of `{}` ({cause})", self.name))
            }),
        }
    }
}

fn concatenate(pieces: &[Stored]) -> PolarsResult<Stored> {
    // A writer has to guess the type of a part that is all null.
    let is_filled = |piece: &&Stored| piece.cells.null_count() < piece.cells.len();
    let filled = || pieces.iter().filter(is_filled);
    let dtype = filled()
        .map(|piece| piece.cells.dtype().clone())
        .reduce(shared_type)
        .unwrap_or(DataType::Null);
    let is_untyped =
        dtype.is_string() && filled().any(|x| x.is_untyped || !x.cells.dtype().is_string());
    let mut cells = Column::new_empty("".into(), &dtype);
    for piece in pieces {
        cells.append(&match is_filled(&piece) {
            true => piece.cells.strict_cast(&dtype)?,
            false => Column::full_null("".into(), piece.cells.len(), &dtype),
        })?;
    }
    Ok(Stored { cells, is_untyped })
}

/// Text holds any number or date exactly, and is typed again as a whole.
fn shared_type(a: DataType, b: DataType) -> DataType {
    match (a, b) {
        (a, b) if a == b => a,
        (DataType::List(a), DataType::List(b)) if a.is_float() || b.is_float() => {
            DataType::List(DataType::Float64.into())
        }
        (DataType::List(a), DataType::List(b)) => DataType::List(shared_type(*a, *b).into()),
        (a, b) if a.is_signed_integer() && b.is_signed_integer() => DataType::Int64,
        (a, b)
            if a.is_float() && b.is_primitive_numeric()
                || b.is_float() && a.is_primitive_numeric() =>
        {
            DataType::Float64
        }
        _ => DataType::String,
    }
}
