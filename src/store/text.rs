//! Bytes as text.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

/// The detector is slow, and this much of the text past its first accent is plenty.
const SAMPLE_BYTES: usize = 1 << 16;

/// `None` unless the bytes are text in one encoding.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    let sample = &bytes[..bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES)];
    detector.feed(sample, sample.len() == bytes.len());
    let (text, _, is_malformed) = detector.guess(None, Utf8Detection::Allow).decode(bytes);
    (!is_malformed && !text.contains('\0')).then_some(text)
}
