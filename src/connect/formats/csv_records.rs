//! The records of separated text, each with its line and the text that it was cut from.

use std::io::{self, Read};

use csv::{Reader, ReaderBuilder, StringRecord};
use regex::bytes::Regex;

use super::text_file::{NOT_TEXT, refusal};

const BLOCK_BYTES: u64 = 1 << 16;
const MAX_ROW_BYTES: usize = 64 << 20;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: u8,
    /// Whether spaces follow the separators. The reader sees a quote only straight after one.
    pub is_padded: bool,
    /// Whether a quote within quotes is `\"`, as Spark writes it, and not `""`.
    pub has_escapes: bool,
}

impl Dialect {
    pub fn plain(separator: u8) -> Self {
        Self { separator, is_padded: false, has_escapes: false }
    }

    /// Matches text in which every cell that opens a quote closes it at its end. The csv crate
    /// accepts any text.
    pub fn well_quoted(self) -> Regex {
        let ends = format!(r"\x{:02x}\r\n", self.separator);
        let inner = if self.has_escapes { r#"[^"\\]|\\."# } else { r#"[^"]|"""# };
        let cell = format!(r#"(?:"(?:{inner})*" *|[^"{ends}][^{ends}]*)?"#);
        Regex::new(&format!("(?s-u)^{cell}(?:[{ends}]{cell})*$")).expect("a fixed pattern")
    }
}

/// Keeps the text that the parser has taken, from the start of its current record on.
struct Window<R> {
    inner: R,
    separator: u8,
    padding: Option<Regex>,
    bytes: Vec<u8>,
    /// Where `bytes` starts in the stream.
    offset: u64,
    /// Where in `bytes` the current record starts.
    record: usize,
    /// Where in `bytes` the parser reads on.
    unread: usize,
}

impl<R: Read> Window<R> {
    fn refill(&mut self) -> io::Result<()> {
        self.bytes.drain(..self.record);
        self.offset += std::mem::take(&mut self.record) as u64;
        self.unread = self.bytes.len();
        let mut length = BLOCK_BYTES;
        // A block must not end between a separator and its quote.
        while self.inner.by_ref().take(length).read_to_end(&mut self.bytes)? > 0 {
            if self.bytes.len() > MAX_ROW_BYTES {
                let problem = format!("the row is longer than {} MiB", MAX_ROW_BYTES >> 20);
                return Err(refusal(format!("{problem}; close its quote, or shorten it")));
            }
            if self.padding.is_none()
                || ![b' ', self.separator].contains(&self.bytes[self.bytes.len() - 1])
            {
                break;
            }
            length = 16;
        }
        if let Some(padding) = &self.padding {
            let block = self.bytes.split_off(self.unread);
            self.bytes.extend(&*padding.replace_all(&block, &b"$1\""[..]));
        }
        Ok(())
    }
}

impl<R: Read> Read for Window<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.unread == self.bytes.len() {
            self.refill()?;
        }
        let length = (&self.bytes[self.unread..]).read(buffer)?;
        self.unread += length;
        Ok(length)
    }
}

pub struct Records<R> {
    reader: Reader<Window<R>>,
    line: u32,
    is_after_return: bool,
}

impl<R: Read> Records<R> {
    pub fn new(inner: R, Dialect { separator, is_padded, has_escapes }: Dialect) -> Self {
        let padding = is_padded.then(|| format!(r#"(\x{separator:02x}) +""#));
        let padding = padding.map(|pattern| Regex::new(&pattern).expect("a fixed pattern"));
        let bytes = Vec::new();
        let window = Window { inner, separator, padding, bytes, offset: 0, record: 0, unread: 0 };
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true);
        builder.delimiter(separator).escape(has_escapes.then_some(b'\\'));
        Self { reader: builder.from_reader(window), line: 1, is_after_return: false }
    }

    /// Fills `record`, and returns the line on which it starts and its text.
    pub fn read(&mut self, record: &mut StringRecord) -> io::Result<Option<(u32, &[u8])>> {
        let at_line = |problem: &dyn std::fmt::Display| {
            refusal(format!("near line {}: {problem}", self.line))
        };
        match self.reader.read_record(record).map_err(csv::Error::into_kind) {
            Ok(true) if record.as_slice().contains('\0') => return Err(at_line(&NOT_TEXT)),
            Ok(true) => {}
            Ok(false) => return Ok(None),
            Err(csv::ErrorKind::Io(cause)) if cause.kind() != io::ErrorKind::FileTooLarge => {
                return Err(cause);
            }
            Err(csv::ErrorKind::Io(cause)) => return Err(at_line(&cause)),
            Err(_) => return Err(at_line(&NOT_TEXT)),
        }
        let end = self.reader.position().byte();
        let window = self.reader.get_mut();
        let end = (end - window.offset) as usize;
        let text = &window.bytes[std::mem::replace(&mut window.record, end)..end];
        // The reader's own count misses bare returns, and the blank lines before a record.
        let (blank, text) = text.split_at(text.iter().take_while(|x| b"\r\n".contains(x)).count());
        let mut count = |text: &[u8]| {
            for &byte in text {
                let is_break = byte == b'\r' || byte == b'\n' && !self.is_after_return;
                self.line = self.line.saturating_add(is_break.into());
                self.is_after_return = byte == b'\r';
            }
            self.line
        };
        let line = count(blank);
        // A record without quotes has no break within it, so its end is enough.
        count(if text.contains(&b'"') { text } else { &text[text.len().saturating_sub(2)..] });
        Ok(Some((line, text)))
    }
}
