//! The one error type, sorted by who can put the fault right.

use std::fmt::{self, Display};
use std::panic::AssertUnwindSafe;
use std::path::{Path, PathBuf};
use std::sync::Arc;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// The result of anything in matchrank that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Returns an error of the kind [`ErrorKind::Input`], with a formatted message.
#[macro_export]
macro_rules! bail {
    ($($message:tt)*) => { return Err($crate::error::Error::in_one_line(&format!($($message)*))) };
}
pub use bail;

/// A failure, with a message that names its cause and what to do about it.
///
/// Where the system or a library failed, [`source`](std::error::Error::source) gives its error.
#[derive(Debug, Clone)]
pub struct Error {
    kind: ErrorKind,
    /// What could not be done, and to which file.
    action: Option<(&'static str, PathBuf)>,
    /// The URL of the object that the file is a copy of.
    url: Option<PathBuf>,
    message: String,
    source: Option<Arc<AssertUnwindSafe<Cause>>>,
}

/// What has to change before trying again.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The machine failed, as with a full disk, or an export is still being written. Another
    /// attempt may succeed.
    Machine,
    /// A setting, a table, a profile or a stored model is wrong.
    Input,
    /// The gate would not publish the run, which is kept for inspection.
    Refused,
    /// Another run holds the output folder, or has published since this one began.
    Busy,
    /// The caller [cancelled](crate::monitor::Monitor::cancel) the work.
    Cancelled,
}

impl Error {
    /// The kind of fault.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The command's exit code for this failure.
    #[doc(hidden)]
    pub fn exit_code(&self) -> u8 {
        match self.kind {
            ErrorKind::Machine | ErrorKind::Cancelled => 1,
            ErrorKind::Input => 2,
            ErrorKind::Refused => 3,
            ErrorKind::Busy => 4,
        }
    }

    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, action: None, url: None, message: message.into(), source: None }
    }

    #[doc(hidden)]
    pub fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// The error that a panic is reported as.
    #[doc(hidden)]
    pub fn bug(cause: &str) -> Self {
        let message = format!("a bug in matchrank, which is worth reporting: {cause}");
        Self::new(ErrorKind::Machine, message)
    }

    /// Bad input, in a message that may quote the user's own names.
    #[doc(hidden)]
    pub fn in_one_line(message: &str) -> Self {
        Self::input(one_line(message))
    }

    /// A fault of the table or the file `name`.
    #[doc(hidden)]
    pub fn in_table(name: &str, problem: impl Display) -> Self {
        Self::in_one_line(&format!("{name}: {problem}"))
    }

    /// The table or the file `name` is still being written, so a later attempt may find it whole.
    #[doc(hidden)]
    pub fn unfinished(name: &str, problem: impl Display) -> Self {
        Self { kind: ErrorKind::Machine, ..Self::in_table(name, problem) }
    }

    #[doc(hidden)]
    pub fn caused_by(self, cause: impl Into<Cause>) -> Self {
        Self { source: Some(Arc::new(AssertUnwindSafe(cause.into()))), ..self }
    }

    /// Records the URL that `url_of` finds for the file that failed, for the message to show.
    #[doc(hidden)]
    pub fn with_url(self, url_of: impl FnOnce(&Path) -> Option<PathBuf>) -> Self {
        let url = self.action.as_ref().and_then(|(_, path)| url_of(path));
        Self { url: url.or(self.url), ..self }
    }

    /// Marks the failure as one that the user can put right.
    #[doc(hidden)]
    pub fn into_input(self) -> Self {
        Self { kind: ErrorKind::Input, ..self }
    }

    #[doc(hidden)]
    pub fn advise(self, advice: &str) -> Self {
        Self { message: format!("{}; {advice}", self.message), ..self }.into_input()
    }
}

impl Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some((action, path)) = &self.action {
            // A fault of the machine, such as a full disk, lies with the copy and not the bucket.
            let url = self.url.as_ref().filter(|_| self.kind != ErrorKind::Machine);
            write!(formatter, "cannot {action} {}: ", url.unwrap_or(path).display())?;
        }
        formatter.write_str(&Vec::from_iter(self.message.split('\n').map(one_line)).join("\n"))
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&*self.source.as_ref()?.0)
    }
}

/// Names the file behind a fault of the machine.
pub trait AtPath<T> {
    /// Reads as "cannot `action` `path`: cause".
    fn or_cannot(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<Cause>> AtPath<T> for Result<T, E> {
    fn or_cannot(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|cause| {
            let cause = cause.into();
            let error = Error::new(ErrorKind::Machine, cause.to_string()).caused_by(cause);
            Error { action: Some((action, path.to_owned())), ..error }
        })
    }
}

/// Spells out the control characters in `text`, so that a name can neither drive the terminal nor
/// forge a line of the log.
pub fn one_line(text: &str) -> String {
    let spelled =
        |x: char| if x.is_control() { x.escape_default().collect() } else { x.to_string() };
    text.chars().map(spelled).collect()
}

/// The known name that is spelled most like `name`, in any letter case.
pub fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    // The distance takes the product of the lengths in time.
    let start = |text: &str| format!("{text:.100}").to_lowercase();
    let name = start(name);
    known.min_by_key(|other| strsim::damerau_levenshtein(&name, &start(other)))
}

/// The first few items as a list for a message.
pub fn first_few<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items.by_ref().take(SHOWN).map(|x| x.to_string()).collect();
    shown.extend(items.next().map(|_| "...".to_owned()));
    shown.join(", ")
}
