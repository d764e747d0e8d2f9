//! A text file, gzipped or not, as a stream of UTF-8.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use encoding_rs::UTF_8;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::request::FileRequest;
use crate::error::Error;
use crate::text::guess_encoding;

/// Tables compress some ten times over, so a file that unpacks by more than this is no table.
const MAX_INFLATION: u64 = 500;
/// Rows that differ take more than a byte each, however they are compressed.
const MAX_LINES_A_BYTE: u64 = 2;
/// The bytes and lines that any gzip may unpack to. A spreadsheet may save a million empty rows.
const FREE_BYTES: u64 = 32 << 20;
const FREE_LINES: u64 = 1 << 21;
pub const NOT_TEXT: &str =
    "it is neither Parquet nor text in one encoding; save it as Parquet or as CSV in UTF-8";

pub struct TextFile<'a> {
    pub request: &'a FileRequest<'a>,
    pub is_gzip: bool,
}

/// The error for what is past a limit, which [`TextFile::fault`] passes on as it is.
pub fn refusal(problem: String) -> io::Error {
    io::Error::new(io::ErrorKind::FileTooLarge, problem)
}

impl TextFile<'_> {
    pub fn bytes(&self) -> io::Result<Box<dyn Read>> {
        let file = File::open(self.request.path)?;
        Ok(match self.is_gzip {
            true => Box::new(Inflated { inner: MultiGzDecoder::new(file), bytes: 0, lines: 0 }),
            false => Box::new(file),
        })
    }

    /// Returns a function that gives the text from its start, each time that it is called.
    pub fn opener(&self) -> io::Result<impl Fn() -> io::Result<Box<dyn Read>>> {
        let encoding = guess_encoding(BufReader::new(self.bytes()?))?;
        let mut decoder = DecodeReaderBytesBuilder::new();
        // UTF-8 is passed on unchanged, so that a stray byte in it is noticed.
        decoder.encoding(Some(encoding).filter(|&x| x != UTF_8)).utf8_passthru(true);
        decoder.strip_bom(true).bom_override(true);
        Ok(move || Ok(Box::new(decoder.build(self.bytes()?)) as Box<dyn Read>))
    }

    pub fn fault(&self, cause: io::Error) -> Error {
        let problem = match cause.kind() {
            io::ErrorKind::FileTooLarge => cause.to_string(),
            _ if self.is_gzip => {
                format!("the gzip file is truncated or damaged ({cause}); export it again")
            }
            _ => format!("it cannot be read ({cause})"),
        };
        self.request.fault(problem).caused_by(cause)
    }
}

struct Inflated {
    inner: MultiGzDecoder<File>,
    bytes: u64,
    lines: u64,
}

impl Read for Inflated {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let breaks = |mark| buffer[..length].iter().filter(|&&byte| byte == mark).count() as u64;
        self.bytes += length as u64;
        self.lines += breaks(b'\n').max(breaks(b'\r'));
        let packed = self.inner.get_mut().stream_position()?;
        if self.bytes > FREE_BYTES + MAX_INFLATION * packed
            || self.lines > FREE_LINES + MAX_LINES_A_BYTE * packed
        {
            return Err(refusal(format!(
                "it unpacks to over {MAX_INFLATION} times its size, or {MAX_LINES_A_BYTE} lines \
                 a byte, which no table does; check the export, or unpack it first"
            )));
        }
        Ok(length)
    }
}
