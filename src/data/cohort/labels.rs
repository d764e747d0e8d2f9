//! Finds a college by its label, as a person typed it into a form.

use foldhash::HashMap;

use crate::error::{first_few, nearest};
use crate::input::category_key;

/// One period's labels, in the order of its colleges.
pub(super) struct Labels<'a> {
    pub all: Vec<&'a str>,
    exact: HashMap<&'a str, Vec<u32>>,
    loose: HashMap<String, Vec<u32>>,
}

/// The labels of a cohort without the ids that were added to tell equal ones apart.
pub(super) fn plain_labels<'a>(labels: &'a [String], ids: &[String]) -> Vec<&'a str> {
    let plain =
        |(label, id): (&'a String, _)| label.strip_suffix(&format!(" ({id})")).unwrap_or(label);
    labels.iter().zip(ids).map(plain).collect()
}

fn loosely(label: &str) -> String {
    category_key(&Vec::from_iter(label.split_whitespace()).join(" "))
}

impl<'a> Labels<'a> {
    pub fn new(all: Vec<&'a str>) -> Self {
        let mut exact = HashMap::<_, Vec<_>>::default();
        let mut loose = HashMap::<_, Vec<_>>::default();
        for (at, &label) in (0..).zip(&all) {
            exact.entry(label).or_default().push(at);
            loose.entry(loosely(label)).or_default().push(at);
        }
        Self { all, exact, loose }
    }

    /// The colleges that have the label as it is spelled, or failing that, nearly so.
    pub fn matches(&self, label: &str) -> &[u32] {
        let found = self.exact.get(label.trim()).or_else(|| self.loose.get(&loosely(label)));
        found.map_or(&[], Vec::as_slice)
    }

    /// What to say beside a label that names no college, or several. `id` gives a college's id.
    pub fn hint<'i>(&self, label: &str, id: impl Fn(u32) -> &'i str) -> String {
        let several @ &[first, ..] = self.matches(label) else {
            let near = nearest(label, self.all.iter().copied()).unwrap_or_default();
            return format!("the nearest is `{near:.80}`");
        };
        let ids = first_few(several.iter().map(|&x| id(x)));
        format!("`{:.80}` is the label of {ids}", self.all[first as usize])
    }
}
