//! Keys that S3 allows and that cannot be the path of a file, such as `a//b`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use crate::s3::odd_names::ODD;

static KEYS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(<Key>|<Prefix>)([^<]+)").expect("a fixed pattern"));
/// A control character, as itself or as XML spells it.
static CONTROLS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"[\x00-\x1f\x7f]|&#(x0*([01]?[[:xdigit:]]|7[fF])|0*([12]?\d|3[01]|127));")
        .expect("a fixed pattern")
});

/// A listing with its odd keys marked, since object_store refuses a whole page for one of them.
pub fn with_plain_keys(listing: &str) -> String {
    let mark = |found: &Captures| {
        let key = CONTROLS.replace_all(&found[2], ODD);
        let (inner, end) = key.strip_suffix('/').map_or((&*key, ""), |inner| (inner, "/"));
        let parts = inner.split('/').map(|x| if ["", ".", ".."].contains(&x) { ODD } else { x });
        format!("{}{}{end}", &found[1], Vec::from_iter(parts).join("/"))
    };
    KEYS.replace_all(listing, mark).into_owned()
}

#[cfg(test)]
mod tests {
    use object_store::path::Path;

    use super::*;
    use crate::s3::odd_name;

    #[test]
    fn every_key_can_be_parsed_and_only_an_odd_one_changes() {
        let listed = |key: &str| with_plain_keys(&format!("<Key>{key}"))[5..].to_owned();
        for key in ["a//b", "/a", "a//", "a/../b", "./a", "a\tb", "a&#x1;b", "a&#13;.csv"] {
            assert!(Path::parse(listed(key)).is_ok() && odd_name(&listed(key)).is_some(), "{key}");
        }
        for key in ["a/b/", "a..b/.c", "d&#39;Or &#x26; é", "a&amp;#1;"] {
            assert_eq!((listed(key), odd_name(key)), (key.to_owned(), None));
        }
    }
}
