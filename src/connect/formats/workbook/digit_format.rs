//! Number formats such as `00000`, by which a spreadsheet shows a stored number as a code.

use std::rc::Rc;

/// What is shown at each position: a fixed character, or else a digit.
#[derive(Clone)]
pub struct DigitFormat(Rc<[Option<char>]>);

/// A cell's row and column, and its format.
pub type FormattedCell = ((u32, u32), DigitFormat);

impl DigitFormat {
    /// Returns `None` for an amount's format, such as `0`, `0.00`, `#,##0`, `00%` or `00 "km"`.
    pub fn parse(code: &str) -> Option<Self> {
        // Later sections are for negative numbers, for zero and for text.
        let (mut signs, mut places) = (code.split(';').next()?.chars(), Vec::new());
        while let Some(sign) = signs.next() {
            match sign {
                '0' => places.push(None),
                '#' => places.extend(places.contains(&None).then_some(None)),
                '-' | ' ' | '(' | ')' => places.push(Some(sign)),
                '\\' => places.push(Some(signs.next()?)),
                '"' => places.extend(signs.by_ref().take_while(|&x| x != '"').map(Some)),
                // These only pad the cell with the next character, or with its width.
                '_' | '*' => drop(signs.next()),
                // Brackets hold a colour or a locale, or else a condition or elapsed time.
                '[' => {
                    let inner = String::from_iter(signs.by_ref().take_while(|&x| x != ']'));
                    let is_colour = inner.len() > 2 && inner.starts_with(char::is_alphabetic);
                    (is_colour || inner.starts_with("$-")).then_some(())?;
                }
                _ => return None,
            }
        }
        while places.pop_if(|place| *place == Some(' ')).is_some() {}
        let digits = places.iter().filter(|place| place.is_none()).count();
        (digits > 1 && places.last() == Some(&None)).then(|| Self(places.into()))
    }

    /// The number as the spreadsheet shows it, if it is whole and not negative.
    pub fn show(&self, number: f64) -> Option<String> {
        (number.fract() == 0.0 && (0.0..1e15).contains(&number)).then_some(())?;
        let width = self.0.iter().filter(|place| place.is_none()).count();
        let digits = format!("{:0width$}", number as u64);
        // The first place takes any digits for which there is no other.
        let (mut rest, mut count, mut shown) = (&*digits, digits.len() + 1 - width, String::new());
        for place in &*self.0 {
            match place {
                Some(sign) => shown.push(*sign),
                None => {
                    let (own, later) = rest.split_at(std::mem::replace(&mut count, 1));
                    shown.push_str(own);
                    rest = later;
                }
            }
        }
        Some(shown)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_is_shown_with_its_zeros_and_an_amount_is_left_alone() {
        let show = |code, number| DigitFormat::parse(code)?.show(number);
        for (code, number, shown) in [
            ("00000", 2134.0, "02134"),
            ("00", 123.0, "123"),
            ("[$-409]00000_);@", 0.0, "00000"),
            (r"00000\-0000", 21_341_234.0, "02134-1234"),
            (r#""S"0###"#, 12.0, "S0012"),
        ] {
            assert_eq!(show(code, number).as_deref(), Some(shown), "{code}");
        }
        for code in ["General", "0", "00.0", "#,##0", "###0", "00%", r#"00 "km""#, "[h]00", "\\"] {
            assert_eq!(show(code, 7.0), None, "{code}");
        }
        assert_eq!([show("00", 1.5), show("00", -1.0)], [None, None]);
    }
}
