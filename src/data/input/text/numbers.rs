//! Numbers and booleans as text.

use unicode_normalization::UnicodeNormalization;

/// A text's value under each of two conventions: a decimal point or comma; day or month first.
pub type Reading = [Option<f64>; 2];

const CURRENCIES: [char; 7] = ['$', '€', '£', '¥', '₹', '₩', '₺'];
const GROUP_MARKS: [char; 5] = [' ', '\u{a0}', '\u{202f}', '\'', '’'];
const TRUE: [&str; 10] =
    ["true", "t", "yes", "y", "wahr", "ja", "vrai", "oui", "verdadero", "vero"];
const FALSE: [&str; 9] = ["false", "f", "no", "n", "falsch", "nein", "faux", "non", "falso"];

pub fn parse_flag(text: &str) -> Option<bool> {
    let among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    (among(&TRUE) || among(&FALSE)).then(|| among(&TRUE))
}

/// The words that [`parse_flag`] reads as `value`.
pub fn flag_words(value: bool) -> &'static [&'static str] {
    if value { &TRUE } else { &FALSE }
}

/// Whether the text starts with a zero and another digit, as a code may and a number does not.
pub fn is_code(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..])
}

/// The whole number that `value` is to 15 digits, if any: arithmetic on floats makes 50 × 1.1 into
/// 55.00000000000001.
pub fn without_noise(value: f64) -> f64 {
    let whole = value.round();
    if (value - whole).abs() <= 5e-15 * whole.abs() { whole } else { value }
}

/// The value with a decimal point, and with a decimal comma.
pub fn parse_number(text: &str) -> Reading {
    if !text.contains([',', '.'])
        && let Ok(plain) = text.parse()
    {
        return [Some(plain); 2];
    }
    if text.contains(|c| ('０'..='９').contains(&c)) {
        return parse_number(&text.nfkc().collect::<String>());
    }
    let bare =
        |text| str::trim_matches(text, |c: char| CURRENCIES.contains(&c) || c.is_whitespace());
    let text = bare(text);
    let bracketed = text.strip_prefix('(').and_then(|text| text.strip_suffix(')'));
    let negative = bracketed.or(text.strip_prefix(['-', '−']));
    let text = bare(negative.or(text.strip_prefix('+')).unwrap_or(text));
    let percent = text.strip_suffix('%');
    let text = percent.unwrap_or(text).trim_end();
    let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
    [('.', ','), (',', '.')].map(|(decimal, group)| {
        let exponent = i32::from(exponent.parse::<i16>().ok()?) - percent.map_or(0, |_| 2);
        let (whole, fraction) = digits.split_once(decimal).unwrap_or((digits, ""));
        let whole = ungrouped(whole, group).filter(|_| all_digits(fraction))?;
        let size: f64 = format!("{whole}.{fraction}e{exponent}").parse().ok()?;
        Some(if negative.is_some() { -size } else { size })
    })
}

/// The numbers of a column in which every cell is a number as programs write it, or a gap, and
/// which can be nothing else: no date, code or thousands. This is far quicker than reading each
/// cell in every way.
pub fn plain_numbers<'a>(
    cells: impl Iterator<Item = Option<&'a str>>,
    is_gap: fn(&str) -> bool,
) -> Option<Vec<f64>> {
    let mut values = Vec::with_capacity(cells.size_hint().0);
    let (mut points, mut eight_digits, mut present) = ([0, 0], 0, 0);
    for cell in cells {
        let text = cell.unwrap_or_default();
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let digits = |text: &str| text.bytes().take_while(u8::is_ascii_digit).count();
        let (whole, rest) = unsigned.split_at(digits(unsigned));
        let fraction = rest.strip_prefix('.').map(digits);
        // The exponent is short enough to be read the slow way too.
        let tail = rest.len() - fraction.map_or(0, |digits| digits + 1);
        match text.parse() {
            Ok(value) if !whole.is_empty() && tail <= 5 && !is_code(text) => values.push(value),
            _ if is_gap(text) => {
                values.push(f64::NAN);
                continue;
            }
            _ => return None,
        }
        let may_group = fraction == Some(3) && whole.len() <= 3 && !whole.starts_with('0');
        points[usize::from(may_group)] += usize::from(fraction.is_some());
        eight_digits += usize::from(unsigned.len() == 8 && fraction.is_none());
        present += 1;
    }
    ((points[0] > 0 || points[1] == 0) && 2 * eight_digits < present).then_some(values)
}

fn all_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}

/// The digits without the marks that group them. Groups are of three digits, or in India of two
/// before the last.
fn ungrouped(whole: &str, mark: char) -> Option<String> {
    let groups: Vec<_> = whole.split(|c| c == mark || GROUP_MARKS.contains(&c)).collect();
    let regular = match &groups[..] {
        [first, middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && middle.iter().all(|group| matches!(group.len(), 2 | 3))
                && last.len() == 3
        }
        _ => true,
    };
    (regular && groups.iter().all(|group| all_digits(group))).then(|| groups.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_is_read_under_both_conventions() {
        for (text, point, comma) in [
            ("52000", Some(52000.0), Some(52000.0)),
            ("3.45", Some(3.45), None),
            ("3,45", None, Some(3.45)),
            ("0,125", None, Some(0.125)),
            ("1.234", Some(1.234), Some(1234.0)),
            ("$1,234.50", Some(1234.5), None),
            ("-1.234,5 €", None, Some(-1234.5)),
            ("1\u{a0}234", Some(1234.0), Some(1234.0)),
            ("12,34,567", Some(1_234_567.0), None),
            ("(7)", Some(-7.0), Some(-7.0)),
            ("12.3 %", Some(0.123), None),
            ("1,5E+03", None, Some(1500.0)),
            ("28.03.2006", None, None),
            ("３．０５", Some(3.05), None),
            ("12a", None, None),
            ("$", None, None),
        ] {
            assert_eq!(parse_number(text), [point, comma], "{text}");
        }
    }
}
