//! A rank as a form words it.

use std::sync::LazyLock;

use regex::Regex;

use super::numbers::parse_flag;

const ORDINALS: &str = "first second third fourth fifth sixth seventh eighth ninth tenth";

static WORDED: LazyLock<Regex> = LazyLock::new(|| {
    let noun = "choice|preference|option|pick|rank|place|priority|stars?|wahl|choix|opción|scelta";
    let number =
        format!(r"([0-9]+)(?:st|nd|rd|th|er|re|e|º|ª|°|\.)?|({})", ORDINALS.replace(' ', "|"));
    let pattern = format!(
        r"(?i)^(?:(?:{noun}|no\.)\s*)?#?(?:{number})(?:\s*(?:{noun}))?(?:(?:\s[-–=]\s|\s?[:(])\D*)?$"
    );
    Regex::new(&pattern).expect("a fixed pattern")
});

/// The number of an ordinal, up to `tenth`, that stands anywhere in the text.
pub fn ordinal_word(text: &str) -> Option<u64> {
    let text = text.to_lowercase();
    (1..).zip(ORDINALS.split(' ')).find(|word| text.contains(word.1)).map(|word| word.0)
}

/// The number in `1st choice`, `First`, `Choice 1`, `#1`, `1 (best)` and the like.
pub fn parse_rank(text: &str) -> Option<f64> {
    let parts = WORDED.captures(text.trim())?;
    match parts.get(1) {
        Some(digits) => digits.as_str().parse().ok(),
        None => ordinal_word(&parts[2]).map(|rank| rank as f64),
    }
}

/// Whether a word or a sign says yes or no to a college, if it says either.
pub fn parse_verdict(text: &str) -> Option<bool> {
    let yes =
        "x ✓ ✔ ☑ ✅ 👍 like liked love interested selected chosen checked applied accept accepted";
    let no = "✗ ✘ ❌ 👎 dislike disliked pass nope reject rejected unranked unchecked \
              unselected uninterested never";
    let text = text.trim().trim_end_matches('\u{fe0f}').to_lowercase();
    let denies =
        ["not ", "no ", "don't ", "do not ", "would not "].iter().any(|x| text.starts_with(x));
    let is_among = |words: &str| words.split(' ').any(|word| word == text);
    parse_flag(&text)
        .or((denies || is_among(no)).then_some(false))
        .or(is_among(yes).then_some(true))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worded_rank_is_its_number() {
        for text in [
            "2",
            "2nd",
            "2nd Choice",
            "second choice",
            "Choice 2",
            "#2",
            "2.",
            "2 - fine",
            "2 (ok)",
        ] {
            assert_eq!(parse_rank(text), Some(2.0), "{text}");
        }
        for text in ["2x", "1st choice, 2nd choice", "2 March", "C2", "2-3", "last"] {
            assert_eq!(parse_rank(text), None, "{text}");
        }
    }
}
