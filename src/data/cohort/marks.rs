//! The values of `preferences.not_chosen`, however a table spells them.

use super::reading::Mark;
use crate::input::category_key;
use crate::input::text::{is_gap, parse_flag};

#[derive(Default)]
pub(super) struct Marks {
    numbers: Vec<f64>,
    words: Vec<String>,
    /// Whether an empty cell is a mark. `N/A` and the like are read as empty.
    pub has_blank: bool,
}

impl Marks {
    pub fn new(marks: &[Mark]) -> Self {
        let mut all = Self::default();
        for mark in marks {
            match mark {
                Mark::Number(number) => all.numbers.push(*number),
                Mark::Text(text) if is_gap(text.trim()) => all.has_blank = true,
                Mark::Text(text) => {
                    let flag = parse_flag(text).map(f64::from);
                    all.numbers.extend(text.trim().parse::<f64>().ok().or(flag));
                    all.words.push(category_key(text.trim()));
                }
            }
        }
        all
    }

    pub fn is_empty(&self) -> bool {
        self.numbers.is_empty() && self.words.is_empty()
    }

    pub fn has_number(&self, number: f64) -> bool {
        self.numbers.contains(&number)
    }

    pub fn has_text(&self, text: &str) -> bool {
        text.trim().parse().is_ok_and(|x| self.has_number(x))
            || self.words.contains(&category_key(text.trim()))
    }
}
