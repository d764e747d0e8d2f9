//! Guesses the encoding of text, and decodes it.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

/// The detector is slow, and this much of the text past its first accent is plenty.
const SAMPLE_BYTES: u64 = 1 << 16;

pub fn guess_encoding(mut bytes: impl BufRead) -> io::Result<&'static Encoding> {
    while let length @ 1.. = bytes.fill_buf().map(|x| if x.is_ascii() { x.len() } else { 0 })? {
        bytes.consume(length);
    }
    let mut sample = Vec::new();
    let is_all = bytes.take(SAMPLE_BYTES).read_to_end(&mut sample)? < SAMPLE_BYTES as usize;
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, is_all);
    Ok(detector.guess(None, Utf8Detection::Allow))
}

/// The text that the bytes hold; `None` unless they are text in one encoding.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = guess_encoding(io::BufReader::new(bytes)).ok()?.decode(bytes);
    (!is_malformed && !text.contains('\0')).then_some(text)
}
