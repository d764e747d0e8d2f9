//! Puts the names of periods in order of time, or says that it cannot.

use std::sync::LazyLock;

use chrono::Month;
use regex::Regex;

use crate::input::text::{Quantity, Spelling, ordinal_word};

static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[0-9]+(?:st|nd|rd|th)?|\p{L}+").expect("a fixed pattern"));

/// The month in which each season of the northern year starts. Winter could be at either end of it.
const SEASONS: [(&str, u64); 4] = [("spring", 3), ("summer", 6), ("autumn", 9), ("fall", 9)];
const NUMERALS: [&str; 6] = ["i", "ii", "iii", "iv", "v", "vi"];

/// What a name such as `Spring 2025`, `2025-W09` or `Round 2` says of its time.
#[derive(Default)]
struct PeriodName {
    year: Option<u64>,
    /// Whether it names a school year, such as 2024/25, whose autumn comes before its spring.
    spans_years: bool,
    month: Option<u64>,
    /// Whether it names a month, beside which a number could be a day as well as a year.
    names_month: bool,
    numbers: Vec<u64>,
    /// The words that say nothing of time.
    words: Vec<String>,
}

impl PeriodName {
    fn parse(text: &str) -> Self {
        let (mut name, text) = (Self::default(), text.to_lowercase());
        for token in TOKEN.find_iter(&text).map(|token| token.as_str()) {
            let number = token.trim_end_matches(char::is_alphabetic).parse::<u64>().ok();
            let season = SEASONS.iter().find(|season| season.0 == token).map(|season| season.1);
            let month = token.replace("sept", "sep").parse().or(token.parse::<Month>());
            let numeral = (1..).zip(NUMERALS).find(|numeral| numeral.1 == token).map(|x| x.0);
            let year = name.year;
            let follows_year =
                |x: u64| year.is_some_and(|year| [year + 1, (year + 1) % 100].contains(&x));
            name.names_month |= month.is_ok();
            match (number, season.or(month.ok().map(|x| x.number_from_month().into()))) {
                (Some(year @ 1900..2200), _) if name.year.is_none() => name.year = Some(year),
                (Some(end), _) if follows_year(end) && text.contains(['/', '-', '–']) => {
                    name.spans_years = true;
                    name.numbers.push(end);
                }
                (Some(number), _) => name.numbers.push(number),
                (_, Some(month)) => name.month = Some(month),
                _ => match numeral.or(ordinal_word(token)) {
                    Some(number) => name.numbers.push(number),
                    None => name.words.push(token.to_owned()),
                },
            }
        }
        // A first number that no month can have is a year of two digits, as in `FY24` or `Fall 24`.
        if let (None, Some(&year @ 13..100)) = (name.year, name.numbers.first())
            && !name.names_month
            && (name.month.is_some() || name.numbers.len() > 1)
        {
            name.year = Some(2000 + year);
            name.numbers.remove(0);
            name.spans_years = name.numbers.first() == Some(&(year + 1));
        }
        name
    }

    fn key(&self) -> impl Ord + '_ {
        (self.year, self.month, &self.numbers, &self.words)
    }

    /// Whether this period, which sorts no later than `next`, is beyond doubt before it.
    fn is_before(&self, next: &Self) -> bool {
        if self.year != next.year || self.key() == next.key() {
            return self.year.is_some() && self.year != next.year;
        }
        let is_letter = |word: &String| ["a", "b", "c", "d"].contains(&word.as_str());
        // The first letters count too, as in `2025a` and `2025b`. Later ones may stand for seasons.
        let is_alike = |(a, b)| a == b || is_letter(a) && is_letter(b);
        let are_alike = self.words.len() == next.words.len()
            && self.words.iter().zip(&next.words).all(is_alike);
        let has_months = match (self.month, next.month) {
            (None, None) => true,
            (Some(first), Some(second)) if first == second => true,
            (Some(_), Some(_)) if self.year.is_some() => !self.spans_years,
            (Some(_), Some(_)) => !self.numbers.is_empty() && self.numbers == next.numbers,
            _ => false,
        };
        // Without a year, or beside a month, nothing says which number counts most.
        let all_rise = || self.numbers.iter().zip(&next.numbers).all(|(a, b)| a <= b);
        are_alike
            && has_months
            && self.numbers.len() == next.numbers.len()
            && (self.year.is_some() && self.month == next.month || all_rise())
    }
}

/// The distinct `names`, the earliest first. The error says what to change.
pub(super) fn in_order_of_time(
    mut names: Vec<&str>,
    spelling: Spelling,
) -> Result<Vec<&str>, String> {
    names.sort_unstable();
    names.dedup();
    let by = |value: &dyn Fn(&str) -> Option<f64>| {
        let mut valued = names.iter().map(|&x| Some((value(x)?, x))).collect::<Option<Vec<_>>>()?;
        valued.sort_by(|a, b| a.0.total_cmp(&b.0));
        valued.is_sorted_by(|a, b| a.0 < b.0).then(|| Vec::from_iter(valued.iter().map(|x| x.1)))
    };
    if let Some(order) = by(&|name| name.parse::<i64>().ok().map(|x| x as f64)) {
        return Ok(order);
    }
    let as_dates = [0, 1].map(|convention| by(&|name| Quantity::Date.read(name)[convention]));
    match (as_dates, Quantity::Date.stated(spelling)) {
        ([Some(first), Some(second)], stated) if first != second => {
            let (problem, advice) = Quantity::Date.complaints()[1];
            let order = stated.map(|convention| if convention == 0 { first } else { second });
            return order.ok_or(format!("the periods {problem}; {advice}"));
        }
        ([Some(order), _] | [_, Some(order)], _) => return Ok(order),
        _ => {}
    }
    let mut parsed = Vec::from_iter(names.iter().map(|&name| (PeriodName::parse(name), name)));
    parsed.sort_by(|a, b| a.0.key().cmp(&b.0.key()));
    // The outputs cover the last period, so only its place must be beyond doubt.
    let last = &parsed[parsed.len() - 1];
    match parsed[..parsed.len() - 1].iter().rfind(|other| !other.0.is_before(&last.0)) {
        Some(other) => Err(format!(
            "the names of the periods `{:.40}` and `{:.40}` do not say which is the later; name \
             each by its year and a number, as in `2025-1` and `2025-2`, or by a date",
            other.1, last.1
        )),
        None => Ok(parsed.into_iter().map(|period| period.1).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ordered(names: &str) -> Result<Vec<&str>, String> {
        in_order_of_time(names.rsplit(';').collect(), Spelling::default())
    }

    #[test]
    fn periods_come_in_order_of_time() {
        for names in [
            "999;2024;2025",
            "Autumn 2024;Spring 2025;Summer 2025;Autumn 2025",
            "2025 Spring;2025 Fall",
            "Fall 24;Spring 25",
            "Jan 20;Mar 20",
            "2024 late;2024 main;2025 main",
            "Winter 2024;Winter 2025",
            "Dec 2024;February 2025;Sept 2025",
            "2025-9;2025-10;2026-1",
            "Q4 2024;Q1 2025;Q2 2025",
            "12/2024;01/2025",
            "2023/24;2024/25",
            "24/25;25/26",
            "2024/25 term 1;2024/25 term 2",
            "Round 2;Round 10",
            "2025 I;2025 II",
            "2025a;2025b",
            "15/09/2024;01/02/2025",
            "01/09/2024;01/09/2025",
            "2024-09-01;2025-02-01",
            "only one",
        ] {
            assert_eq!(ordered(names).unwrap().join(";"), names);
        }
    }

    #[test]
    fn names_that_could_be_in_either_order_are_refused() {
        for names in [
            "last;next",
            "Winter 2025;Spring 2025",
            "Spring;Autumn",
            "2025 main;2025 clearing",
            "2024/25 Autumn;2024/25 Spring",
            "Q4 24;Q1 25",
            "Spring 2025;spring 2025",
            "2025;next",
            "Jan 20;Mar 15",
            "2024 Round 2 (Nov);2024 Round 3 (Jan)",
        ] {
            assert!(ordered(names).unwrap_err().contains("which is the later"), "{names}");
        }
        assert!(ordered("01/09/2025;02/03/2025").unwrap_err().contains("input.date_order"));
    }
}
