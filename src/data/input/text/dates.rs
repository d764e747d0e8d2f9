//! Dates and times as text.

use std::sync::LazyLock;

use chrono::{Datelike, Month, NaiveDate, NaiveTime, Weekday};
use regex::Regex;

use super::numbers::Reading;

/// As in spreadsheets, 29 is 2029 and 30 is 1930.
const FIRST_SHORT_YEAR: u32 = 1930;
const TIME_FORMATS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];

/// Hours ahead of UTC, and the zones that have this offset.
const ZONES: [(i64, &str); 15] = [
    (-8, "PST"),
    (-7, "PDT MST"),
    (-6, "MDT CST"),
    (-5, "CDT EST"),
    (-4, "EDT"),
    (0, "Z UTC GMT WET"),
    (1, "CET BST WEST MEZ"),
    (2, "CEST EET MESZ SAST"),
    (3, "EEST MSK"),
    (8, "SGT HKT"),
    (9, "JST KST"),
    (10, "AEST"),
    (11, "AEDT"),
    (12, "NZST"),
    (13, "NZDT"),
];

static WITH_TIME: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"[0-9]{1,2}:[0-9:.]+(?:\s?[AaPp][Mm])?";
    let zone = r"(Z|[A-Z]{3,5})?\s?(?:([+-])([0-9]{1,2})(?::?([0-9]{2}))?)?(?: \(.*\))?";
    Regex::new(&format!(r"^(.+?)[T ,]+({time})\s?{zone}$")).expect("a fixed pattern")
});

/// Days since 1970, with the day first and with the month first.
pub fn parse_date(text: &str) -> Reading {
    let Some((day, time)) = split_time(text) else { return [None; 2] };
    calendar(day).map(|day| {
        let micros = day?.and_time(time.0).and_utc().timestamp_micros() - time.1 * 60_000_000;
        Some(micros as f64 / 86_400e6)
    })
}

/// The days since 1970 of a date such as 9999-12-31, which databases write for "never". Their
/// 0000-00-00 is NaN.
pub fn far_date(text: &str) -> Option<f64> {
    let day = text.split([' ', 'T']).next()?;
    let formats = ["%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y"].into_iter();
    let has_year = day.split(['-', '/', '.']).any(|part| part.len() == 4);
    let mut dates = formats.filter_map(|format| NaiveDate::parse_from_str(day, format).ok());
    let far = dates.find(|date| has_year && date.year() >= 2200 || day.starts_with("000"));
    let days = far.map(|date| (date - NaiveDate::default()).num_days() as f64);
    days.or((day == "0000-00-00").then_some(f64::NAN))
}

/// The name of a zone whose offset is not known, if the texts are not all in that zone. Times that
/// are all in one zone keep their order and their distances whatever its offset is.
pub fn unknown_zone_among_others<'a>(texts: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let mut names = Vec::new();
    for text in texts.filter(|text| text.contains(':')) {
        let parts = text.contains(|x: char| x.is_ascii_uppercase() && !"TZ".contains(x));
        let parts =
            parts.then(|| WITH_TIME.captures(text)).flatten().filter(|x| x.get(4).is_none());
        let name = parts.and_then(|parts| parts.get(3)).map_or("Z", |name| name.as_str());
        if !names.contains(&name) {
            names.push(name);
        }
    }
    names.iter().copied().find(|name| names.len() > 1 && zone_hours(name).is_none())
}

fn zone_hours(name: &str) -> Option<i64> {
    ZONES.iter().find(|zone| zone.1.split(' ').any(|known| known == name)).map(|zone| zone.0)
}

/// The date's text, then the time and its zone's offset in minutes.
fn split_time(text: &str) -> Option<(&str, (NaiveTime, i64))> {
    if !text.contains(':') {
        return Some((text, (NaiveTime::MIN, 0)));
    }
    let parts = WITH_TIME.captures(text)?;
    let clock = parts[2].replace(char::is_whitespace, " ");
    let time = TIME_FORMATS.iter().find_map(|x| NaiveTime::parse_from_str(&clock, x).ok())?;
    let number = |group| parts.get(group).map_or(Some(0), |x| x.as_str().parse::<i64>().ok());
    let sign = if parts.get(4).is_some_and(|sign| sign.as_str() == "-") { -1 } else { 1 };
    let name = parts.get(3).filter(|_| parts.get(4).is_none()).map_or("", |name| name.as_str());
    let hours = zone_hours(name).unwrap_or(0);
    Some((parts.get(1)?.as_str(), (time, 60 * hours + sign * (60 * number(5)? + number(6)?))))
}

fn calendar(text: &str) -> [Option<NaiveDate>; 2] {
    let words = text.split([' ', '-', '/', '.', ',']).filter(|word| !word.is_empty());
    let words: Vec<_> = words.filter(|word| word.parse::<Weekday>().is_err()).take(4).collect();
    let is_named = |word: &str| word.starts_with(char::is_alphabetic);
    let is_year = |word: &str| word.len() == 4 && !is_named(word);
    match words[..] {
        [all] if all.len() == 8 && all.is_ascii() => [on(&all[..4], &all[4..6], &all[6..]); 2],
        [year, month, day] if is_year(year) => [on(year, month, day); 2],
        [month, day, year] if is_named(month) => [on(year, month, day); 2],
        // Nobody puts the month first between dots.
        [day, month, year] if is_named(month) || text.contains('.') => [on(year, month, day); 2],
        [first, second, year] => [on(year, second, first), on(year, first, second)],
        _ => [None; 2],
    }
}

fn on(year: &str, month: &str, day: &str) -> Option<NaiveDate> {
    let year = match (year.len(), year.parse::<u32>().ok()?) {
        (4, year @ 1800..2200) => year,
        (2, year) => FIRST_SHORT_YEAR + (year + 2000 - FIRST_SHORT_YEAR) % 100,
        _ => return None,
    };
    let month = if month.eq_ignore_ascii_case("sept") { "sep" } else { month };
    let month = month.parse().ok().or(month.parse().ok().map(|x: Month| x.number_from_month()))?;
    let bare = ["st", "nd", "rd", "th"].iter().find_map(|ending| day.strip_suffix(ending));
    NaiveDate::from_ymd_opt(year as i32, month, bare.unwrap_or(day).parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_day_gives_that_day() {
        for text in [
            "2006-03-04",
            "2006/3/4",
            "20060304",
            "04.03.2006",
            "4-Mar-06",
            "Saturday, March 4th, 2006",
            "4 March 2006 12:00:00 AM",
            "2006-03-04T00:00:00.000Z",
            "2006-03-04 02:00:00+02",
            "2006-03-03T18:30-05:30",
            "2006-03-04T05:30+0530",
            "2006/03/04 1:00:00 AM GMT+1",
            "2006/03/04 5:30:00\u{202f}AM GMT+5:30",
            "2006/03/04 1:00:00 AM CET",
            "2006/03/03 7:00:00 PM EST",
            "Sat Mar 04 2006 01:00:00 GMT+0100 (Central European Standard Time)",
        ] {
            assert_eq!(parse_date(text), [Some(13211.0); 2], "{text}");
        }
        assert_eq!(parse_date("04/03/2006 12:00"), [Some(13211.5), Some(13241.5)]);
        assert_eq!(parse_date("12/31/69"), [None, Some(-1.0)]);
        for text in ["2006-02-30", "1.2.3", "12345678", "10:30", "North East"] {
            assert_eq!(parse_date(text), [None; 2], "{text}");
        }
    }
}
