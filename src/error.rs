//! The one error type, sorted by who can put the fault right.

use std::fmt::{self, Display};
use std::path::Path;

use regex::Regex;

/// Below a folder of this name, a local path stands for an object's URL.
pub(crate) const STAND_IN: &str = "s3:";

/// The result of anything in matchrank that can fail.
pub type Result<T> = std::result::Result<T, Error>;

/// A failure, with a message that names its cause and what to do about it.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

/// What has to change before trying again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The machine failed, as with a full disk.
    Machine,
    /// A setting, a table, a profile or a stored model is wrong.
    Input,
    /// The gate would not publish the run, which is kept for inspection.
    Refused,
    /// Another run holds the output folder, or has published since this one began.
    Busy,
}

impl Error {
    /// The kind of fault.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        // A full disk is this machine's, and not the bucket's.
        Self {
            kind,
            message: if kind == ErrorKind::Machine { message } else { with_urls(message) },
        }
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Names the file behind a fault of the machine.
pub(crate) trait AtPath<T> {
    /// Reads as "cannot `action` `path`: cause".
    fn or_cannot(self, action: &str, path: &Path) -> Result<T>;
}

impl<T, E: Display> AtPath<T> for std::result::Result<T, E> {
    fn or_cannot(self, action: &str, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            let message = format!("cannot {action} {}: {cause}", path.display());
            Error::new(ErrorKind::Machine, message)
        })
    }
}

/// Names objects by their URLs, and not by their local copies.
pub(crate) fn with_urls(text: String) -> String {
    if !text.contains(STAND_IN) {
        return text;
    }
    let copies = Regex::new(&format!(r"/\S*/{STAND_IN}/")).expect("a fixed pattern");
    copies.replace_all(&text, "s3://").into_owned()
}

/// The candidate spelled most like `name`, in any letter case.
pub(crate) fn nearest<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    let name = name.to_lowercase();
    candidates
        .into_iter()
        .min_by_key(|candidate| strsim::damerau_levenshtein(&name, &candidate.to_lowercase()))
}

/// The first few items as a list for a message.
pub(crate) fn first_few<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(SHOWN).map(|x| x.to_string()).collect();
    shown.extend(items.next().map(|_| "...".to_owned()));
    shown.join(", ")
}
