//! A list in one cell of text.

use serde_json::Value;

/// The items of `[1, 2]`, `{1,2}`, `['a' 'b']`, `a; b` and the like.
pub fn parse_list(text: &str) -> Vec<String> {
    if let Ok(items) = serde_json::from_str::<Vec<Value>>(text) {
        let spell = |item: Value| item.as_str().map_or_else(|| item.to_string(), str::to_owned);
        return items.into_iter().filter(|item| !item.is_null()).map(spell).collect();
    }
    let inner = bracketed(text);
    let text = inner.unwrap_or(text);
    let mark = [';', '|', ','].into_iter().find(|&mark| text.contains(mark));
    let is_mark = |c: char| mark.map_or(inner.is_some() && c.is_whitespace(), |mark| c == mark);
    let items = text.split(is_mark).map(|item| item.trim().trim_matches(['\'', '"']));
    items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
}

fn bracketed(text: &str) -> Option<&str> {
    text.trim().strip_prefix(['[', '{'])?.strip_suffix([']', '}'])
}

/// A bracketed list of numbers.
pub fn parse_vector(text: &str) -> Option<Vec<f64>> {
    let numbers = bracketed(text)?.split([',', ' ', '\n']).filter(|item| !item.is_empty());
    numbers.map(|item| item.parse().ok()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_cut_at_its_own_mark() {
        for text in [r#"["a", null, "7"]"#, "{a,7}", "['a' '7']", "a; 7;", "a|7"] {
            assert_eq!(parse_list(text), ["a", "7"], "{text}");
        }
        assert_eq!(parse_list("Law, Porto; Arts"), ["Law, Porto", "Arts"]);
        assert_eq!(parse_list("North College"), ["North College"]);
    }
}
