//! Waits for files that another program has open.
//!
//! Windows may refuse to rename, remove or open such a file. A virus scanner, a search index or a
//! reader of `latest.json` holds one for only a moment, which must not fail a run.

use std::io;
use std::time::{Duration, Instant};

const LONGEST_WAIT: Duration = Duration::from_secs(5);
const PAUSE: Duration = Duration::from_millis(20);

/// Windows' codes for a file that is in use. It also denies access to a file that is being
/// replaced, and finds a folder not empty while a file that was removed from it is still open.
const ACCESS_DENIED: i32 = 5;
pub(super) const SHARING_VIOLATION: i32 = 32;
const FOLDER_NOT_EMPTY: i32 = 145;

/// Repeats `attempt` for a few seconds while Windows says that a file is in use.
pub fn once_free<T>(attempt: impl FnMut() -> io::Result<T>) -> io::Result<T> {
    let in_use: &[i32] =
        if cfg!(windows) { &[ACCESS_DENIED, SHARING_VIOLATION, FOLDER_NOT_EMPTY] } else { &[] };
    repeat_on(in_use, LONGEST_WAIT, attempt)
}

fn repeat_on<T>(
    codes: &[i32],
    longest_wait: Duration,
    mut attempt: impl FnMut() -> io::Result<T>,
) -> io::Result<T> {
    let start = Instant::now();
    loop {
        match attempt() {
            Err(cause) if cause.raw_os_error().is_some_and(|code| codes.contains(&code)) => {
                if start.elapsed() >= longest_wait {
                    let message = format!("{cause}; if another program has it open, close it");
                    return Err(io::Error::new(cause.kind(), message));
                }
                std::thread::sleep(PAUSE);
            }
            outcome => return outcome,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The outcome of attempts that fail with each of `codes` in turn, and then succeed.
    fn after(codes: &[i32], longest_wait: Duration) -> io::Result<()> {
        let mut failures = codes.iter().map(|&code| io::Error::from_raw_os_error(code));
        repeat_on(&[SHARING_VIOLATION], longest_wait, || failures.next().map_or(Ok(()), Err))
    }

    #[test]
    fn only_a_file_in_use_is_waited_for_and_not_for_ever() {
        assert!(after(&[SHARING_VIOLATION; 3], Duration::MAX).is_ok());
        assert_eq!(after(&[2], Duration::MAX).unwrap_err().raw_os_error(), Some(2));
        let still_held = after(&[SHARING_VIOLATION; 9], PAUSE).unwrap_err();
        assert!(still_held.to_string().ends_with("close it"));
    }

    #[cfg(windows)]
    #[test]
    fn a_file_is_replaced_once_its_reader_closes_it() {
        use std::os::windows::fs::OpenOptionsExt;
        const SHARE_READ: u32 = 1;
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("latest.json");
        std::fs::write(&path, "old").unwrap();
        let reader = std::fs::File::options().read(true).share_mode(SHARE_READ).open(&path);
        assert!(std::fs::remove_file(&path).is_err());
        std::thread::spawn(move || {
            std::thread::sleep(10 * PAUSE);
            drop(reader);
        });
        crate::store::replace_file(&path, b"new").unwrap();
        assert_eq!(std::fs::read(&path).unwrap(), b"new");
    }
}
