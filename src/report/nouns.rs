//! What the report calls the two sides.

use serde::Serialize;

/// The forms of one noun.
#[derive(Clone, Serialize)]
pub struct Noun {
    pub one: String,
    pub many: String,
    /// The singular after "a" or "an".
    pub a: String,
    /// The singular and the plural with a capital.
    pub title: String,
    pub titles: String,
}

#[derive(Clone, Serialize)]
pub struct Nouns {
    pub student: Noun,
    pub college: Noun,
}

fn plural(word: &str) -> String {
    let before_y = word.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u']));
    match (word, before_y) {
        ("child", _) => "children".to_owned(),
        ("person", _) => "people".to_owned(),
        (_, Some(stem)) => format!("{stem}ies"),
        _ if ["s", "x", "ch", "sh"].iter().any(|end| word.ends_with(end)) => format!("{word}es"),
        _ => format!("{word}s"),
    }
}

fn capitalised(word: &str) -> String {
    word.chars().take(1).flat_map(char::to_uppercase).chain(word.chars().skip(1)).collect()
}

impl Noun {
    /// `given` is a word, or its singular and its plural with a slash between them.
    fn of(given: &str) -> Self {
        let (one, many) = match given.split_once('/') {
            Some((one, many)) => (one.trim(), many.trim().to_owned()),
            None => (given.trim(), plural(given.trim())),
        };
        let starts_with_vowel = one.starts_with(['a', 'e', 'i', 'o']) || one.starts_with("und");
        let a = format!("{} {one}", if starts_with_vowel { "an" } else { "a" });
        Self { title: capitalised(one), titles: capitalised(&many), one: one.to_owned(), many, a }
    }
}

impl Nouns {
    pub fn of([student, college]: &[String; 2]) -> Self {
        Self { student: Noun::of(student), college: Noun::of(college) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_noun_gets_its_article_and_its_plural() {
        for (given, a, titles) in [
            ("child", "a child", "Children"),
            ("applicant", "an applicant", "Applicants"),
            ("university", "a university", "Universities"),
            ("class", "a class", "Classes"),
            ("woman / women", "a woman", "Women"),
        ] {
            let noun = Noun::of(given);
            assert_eq!((&*noun.a, &*noun.titles), (a, titles));
        }
    }
}
