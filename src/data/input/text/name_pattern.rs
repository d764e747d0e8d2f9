//! Matches a column's name, by its words or by a pattern in which `*` stands for any text.

use std::sync::LazyLock;

use regex::Regex;

static GAP: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[\s_-]+").expect("a fixed pattern"));

/// Whether one of `words`, which spaces separate, is a word of `name`, as in `home_zip` or
/// `HomeZip`.
pub fn has_word(name: &str, words: &str) -> bool {
    let (mut spaced, mut after_small) = (String::new(), false);
    for letter in name.chars() {
        spaced.extend((after_small && letter.is_uppercase()).then_some('_'));
        spaced.push(letter);
        after_small = letter.is_lowercase();
    }
    let is_wanted = |word| words.split_whitespace().any(|wanted| wanted == word);
    spaced.to_lowercase().split(|c: char| !c.is_alphabetic()).any(is_wanted)
}

pub struct NamePattern(Regex);

impl NamePattern {
    /// As in any column's name, letter case means nothing, and a space or a hyphen matches `_`.
    pub fn new(pattern: &str) -> Self {
        // A run of spaces, hyphens and underscores counts as one.
        let literal =
            |text: &str| Vec::from_iter(GAP.split(text).map(regex::escape)).join(GAP.as_str());
        let pieces =
            Vec::from_iter(format!("{:.2000}", pattern.trim()).splitn(2, '*').map(literal));
        Self(Regex::new(&format!("(?is)^{}$", pieces.join("(.*)"))).expect("escaped, and short"))
    }

    /// What the `*` stands for, if the name matches.
    pub fn rest<'a>(&self, name: &'a str) -> Option<&'a str> {
        Some(self.0.captures(name.trim())?.get(1).map_or("", |rest| rest.as_str().trim()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_star_is_special() {
        let rest = |pattern, name| NamePattern::new(pattern).rest(name);
        assert_eq!(rest("Which (one)? *", "which_(one)?  [Oak - North]"), Some("[Oak - North]"));
        assert_eq!(rest("Q1_*", "Q1_12"), Some("12"));
        assert_eq!(rest("Q1_*", "Q12_1"), None);
        assert_eq!(rest("rank", "Rank"), Some(""));
    }
}
