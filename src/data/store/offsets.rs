//! Reads and writes at a given offset, so that threads can share one open file.
//!
//! On Windows these calls also move the file's cursor, so do not mix them with plain reads.

use std::fs::File;
use std::io;

#[cfg(unix)]
pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::read_exact_at(file, bytes, offset)
}

#[cfg(unix)]
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(windows)]
pub fn read_at(file: &File, bytes: &mut [u8], offset: u64) -> io::Result<()> {
    io::Read::read_exact(&mut FileAt { file, offset }, bytes)
}

#[cfg(windows)]
pub fn write_at(file: &File, bytes: &[u8], offset: u64) -> io::Result<()> {
    io::Write::write_all(&mut FileAt { file, offset }, bytes)
}

/// A file with a cursor that no other thread shares.
#[cfg(windows)]
struct FileAt<'a> {
    file: &'a File,
    offset: u64,
}

#[cfg(windows)]
impl io::Read for FileAt<'_> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        std::os::windows::fs::FileExt::seek_read(self.file, bytes, self.offset)
            .inspect(|&count| self.offset += count as u64)
    }
}

#[cfg(windows)]
impl io::Write for FileAt<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        std::os::windows::fs::FileExt::seek_write(self.file, bytes, self.offset)
            .inspect(|&count| self.offset += count as u64)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use rayon::prelude::*;

    use super::*;

    #[test]
    fn threads_that_share_a_file_each_find_their_own_bytes() {
        let (file, blocks) = (tempfile::tempfile().unwrap(), 0..200u8);
        let offset = |block: u8| u64::from(block) * 1000;
        let last_first = blocks.clone().into_par_iter().rev();
        last_first.for_each(|block| write_at(&file, &[block; 1000], offset(block)).unwrap());
        blocks.into_par_iter().for_each(|block| {
            let mut found = [0; 1000];
            read_at(&file, &mut found, offset(block)).unwrap();
            assert_eq!(found, [block; 1000]);
        });
        let past_the_end = read_at(&file, &mut [0; 2], offset(200) - 1).unwrap_err();
        assert_eq!(past_the_end.kind(), io::ErrorKind::UnexpectedEof);
    }
}
