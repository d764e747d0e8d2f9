//! The columns that `features.same`, `eligibility.same` and `eligibility.different` compare.
//!
//! A cell is stored as a digest of its spelling, its match key. The two sides may spell one value
//! differently, as `01` and 1 or as `yes` and true. So a cell that the other side lacks takes the
//! key of the spelling that the other side does have.

use foldhash::HashSet;
use xxhash_rust::xxh3::xxh3_64;

use super::spellings::{are_truth_values, number_spellings, truth_of, truth_spellings};
use super::{encoded::Encoded, pair_rules::PairRules};
use crate::input::text::{is_code, is_null};
use crate::input::{NO_KEY, category_key, coded, match_key, plain_spelling};

/// Fewer students than this may share no value with the colleges by chance.
const MIN_STUDENTS: usize = 20;

/// A cell's match key, whatever the other side holds. Cells of one category share it.
pub fn own_key(text: &str) -> u64 {
    match plain_spelling(text) {
        text if is_null(text) => NO_KEY,
        text => xxh3_64(category_key(text).as_bytes()).max(1),
    }
}

/// The match keys that one column of the other side holds.
pub struct KnownKeys {
    keys: HashSet<u64>,
    are_truth_values: bool,
}

impl KnownKeys {
    pub fn new(keys: impl IntoIterator<Item = u64>) -> Self {
        let keys = HashSet::from_iter(keys.into_iter().filter(|&key| key != NO_KEY));
        let words = truth_spellings(true).chain(truth_spellings(false));
        let held = Vec::from_iter(words.filter(|word| keys.contains(&match_key(word))));
        let are_truth_values = held.len() == keys.len() && are_truth_values(held.iter().copied());
        Self { keys, are_truth_values }
    }

    /// The keys that any of `groups` holds, for each compared column.
    pub fn of_members(groups: &[&Encoded]) -> Vec<Self> {
        let of_column =
            |column| Self::new(groups.iter().flat_map(|x| x.keys.column(column)).copied());
        (0..groups.first().map_or(0, |group| group.keys.ncols())).map(of_column).collect()
    }

    /// The match key of each cell of a column.
    pub fn keys_of<'a>(&self, cells: impl IntoIterator<Item = Option<&'a str>>) -> Vec<u64> {
        let (codes, values) = coded(cells);
        let by_truth = self.compares_truth(&values);
        let key_of = |value: &String| {
            // Models of formats 1 and 2 hold the stricter `match_key`.
            let (own, stored) = (own_key(value), match_key(value));
            let known = [stored, own].into_iter().find(|x| *x == NO_KEY || self.keys.contains(x));
            known.or_else(|| self.spellings_of(value, by_truth).first().copied()).unwrap_or(own)
        };
        let keys = Vec::from_iter(values.iter().map(key_of));
        codes.iter().map(|&code| keys.get(code as usize).copied().unwrap_or(NO_KEY)).collect()
    }

    /// A value of a column of numbers or of truth values that the other side spells in several
    /// ways.
    pub fn ambiguous_value<'a>(
        &self,
        cells: impl IntoIterator<Item = Option<&'a str>>,
    ) -> Option<String> {
        let values = coded(cells).1;
        let by_truth = self.compares_truth(&values);
        // Where both sides write leading zeros, `01` and `1` are two codes.
        if values.iter().any(|value| is_code(value)) {
            return None;
        }
        let mut shared =
            values.into_iter().filter(|x| by_truth || self.keys.contains(&match_key(x)));
        shared.find(|value| self.spellings_of(value, by_truth).len() > 1)
    }

    fn compares_truth(&self, values: &[String]) -> bool {
        self.are_truth_values
            && are_truth_values(values.iter().map(String::as_str).filter(|x| !is_null(x)))
    }

    /// The known keys that stand for `value`.
    fn spellings_of(&self, value: &str, by_truth: bool) -> Vec<u64> {
        let mut keys: Vec<_> = match truth_of(value).filter(|_| by_truth) {
            Some(truth) => truth_spellings(truth).map(match_key).collect(),
            None => number_spellings(value).iter().map(|x| match_key(x)).collect(),
        };
        keys.retain(|key| self.keys.contains(key));
        keys
    }
}

/// Which students the compared columns are checked on.
#[derive(Clone, Copy, PartialEq)]
pub enum StudentScope {
    /// The whole cohort that a model is trained on.
    Whole,
    /// Any students, who may be a few, or all alike.
    Part,
}

impl PairRules {
    /// Checks that each compared column of the students shares a value with the colleges'. Returns
    /// the warnings, or the problem.
    pub fn check_shared_values(
        &self,
        students: impl Fn(usize) -> Vec<u64>,
        colleges: &[KnownKeys],
        scope: StudentScope,
    ) -> Result<Vec<String>, String> {
        let mut warnings = Vec::new();
        for (column, ((key, [ours, theirs]), known)) in self.comparisons().zip(colleges).enumerate()
        {
            let mut keys = students(column);
            if keys.iter().any(|key| known.keys.contains(key))
                || scope == StudentScope::Part && keys.len() < MIN_STUDENTS
            {
                continue;
            }
            keys.retain(|&key| key != NO_KEY);
            let distinct = HashSet::from_iter(keys.iter()).len();
            let problem = format!(
                "column `{ours}` shares no value with the colleges' `{theirs}`, which `{key}` \
                 compares it with; spell the values alike in both tables, or take the pair out of `{key}`"
            );
            match (scope, key) {
                // A column such as a sibling's school may rightly be empty, and then opens no wrong
                // college.
                (_, "features.same" | "eligibility.different") if distinct == 0 => {
                    warnings.push(format!("column `{ours}` of `{key}` is empty"));
                }
                (StudentScope::Part, "features.same") => warnings.push(problem),
                // New people's own ids, or one group's value, are rightly no college's.
                (StudentScope::Part, "eligibility.different")
                    if distinct == 1 || distinct == keys.len() => {}
                _ => return Err(problem),
            }
        }
        Ok(warnings)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// For each student, the first college that is equal.
    fn equals(students: &[&str], colleges: &[&str]) -> Vec<Option<usize>> {
        let theirs = Vec::from_iter(colleges.iter().map(|x| own_key(x)));
        let ours = KnownKeys::new(theirs.clone()).keys_of(students.iter().copied().map(Some));
        ours.iter().map(|key| theirs.iter().position(|x| x == key)).collect()
    }

    #[test]
    fn a_value_meets_its_own_spelling_first_and_then_another() {
        assert_eq!(equals(&["1", "02", "3"], &["01", "2"]), [Some(0), Some(1), None]);
        assert_eq!(equals(&["1", "01"], &["01", "1"]), [Some(1), Some(0)]);
        assert_eq!(equals(&["STRASSE", "Gießen"], &["Straße", "giessen"]), [Some(0), Some(1)]);
        assert_eq!(equals(&["yes", "No"], &["0", "1"]), [Some(1), Some(0)]);
        assert_eq!(equals(&["1", "0.0"], &["TRUE", "FALSE"]), [Some(0), Some(1)]);
    }

    #[test]
    fn letters_among_other_codes_are_no_truth_values() {
        assert_eq!(equals(&["F", "M"], &["0", "1"]), [None, None]);
        assert_eq!(equals(&["N"], &["F", "M"]), [None]);
        assert_eq!(equals(&["N", "F"], &["F"]), [None, Some(0)]);
    }
}
