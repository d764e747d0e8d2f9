//! A short way to write many checks.

/// Returns the message of the first condition that does not hold.
macro_rules! require {
    ($($holds:expr, $message:literal;)*) => { $($holds.then_some(()).ok_or(format!($message))?;)* };
}

pub(super) use require;
