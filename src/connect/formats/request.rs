//! What the reader of any format is given.

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use crate::error::{Error, Result};
use crate::input::diagnostics::Diagnostics;
use crate::input::source::{Expected, Selection};
use crate::{monitor::Warning, store::Spill};

/// The outcome of a library's decoder.
pub type Decoded<T> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

pub struct FileRequest<'a> {
    pub path: &'a Path,
    /// What messages call the file.
    pub name: &'a str,
    pub selection: &'a Selection,
    pub expected: &'a Expected,
    pub spill: &'a Spill,
    pub diagnostics: &'a Diagnostics,
}

impl FileRequest<'_> {
    pub fn fault(&self, problem: impl Display) -> Error {
        Error::in_table(self.name, problem)
    }

    pub fn warn(&self, message: String) {
        self.diagnostics.warn(Warning::from(message).in_table(self.name));
    }

    /// The name of one of this table's keys, in backticks.
    pub fn key(&self, name: &str) -> String {
        format!("`{}.{name}`", self.expected.section)
    }

    /// Runs a decoder of `format`, whose failure means that the file is damaged.
    pub fn decoding<T>(&self, format: &str, decode: impl FnOnce() -> Decoded<T>) -> Result<T> {
        caught(decode).map_err(|cause| {
            let problem = format!("the {format} is truncated or damaged ({cause})");
            self.fault(format!("{problem}; export it again")).caused_by(cause)
        })
    }
}

/// Runs a decoder, and turns the panic that some kinds of damage cause into an error.
pub fn caught<T>(decode: impl FnOnce() -> Decoded<T>) -> Decoded<T> {
    catch_unwind(AssertUnwindSafe(decode)).unwrap_or_else(|_| Err("it cannot be decoded".into()))
}
