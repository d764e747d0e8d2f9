//! Columns that an encoder was not fitted on, made into the kinds that it expects.

use super::encoder::{ColumnRule, Encoder};
use super::rule::Rule;
use crate::error::Result;
use crate::input::text::{Quantity, is_gap, parse_flag, parse_vector, settle};
use crate::input::{Column, MISSING, Origin, Values, folded};

impl Encoder {
    /// Picks the encoder's columns out of `given` and converts them. Also returns the problems. A
    /// column that has a problem is all missing.
    pub fn conform(&self, mut given: Vec<Column>, height: usize) -> (Vec<Column>, Vec<String>) {
        let mut problems = Vec::new();
        let blank = || Values::Categories { codes: vec![MISSING; height], names: Vec::new() };
        let columns = self.columns.iter().map(|ColumnRule { name, rule }| {
            let exact = given.iter().position(|column| column.name == *name);
            let at = exact.or_else(|| given.iter().position(|x| folded(&x.name) == folded(name)));
            let values = at.map_or_else(blank, |at| given.swap_remove(at).values);
            let values = converted(rule, values).unwrap_or_else(|problem| {
                problems.push(format!("column `{name}`: {problem}"));
                converted(rule, blank()).expect("a blank fits every rule")
            });
            Column { name: name.clone(), values }
        });
        (columns.collect(), problems)
    }

    /// Like [`conform`](Self::conform), but any problem is an error in the table `of`.
    pub fn conform_all(&self, of: &Origin, given: Vec<Column>, rows: usize) -> Result<Vec<Column>> {
        let (columns, problems) = self.conform(given, rows);
        let advice = "give it as it was when the model was trained";
        let fault = || of.fault(problems.join("; ")).advise(advice);
        problems.is_empty().then_some(columns).ok_or_else(fault)
    }
}

fn converted(rule: &Rule, values: Values) -> Result<Values, String> {
    let is_date = matches!(rule, Rule::Number(rule) if rule.is_date);
    let is_vector = matches!(rule, Rule::Vector(_) | Rule::RawVector(_));
    match (rule, values) {
        (Rule::Category(_), values @ Values::Categories { .. }) => Ok(values),
        (Rule::Category(_), Values::Terms { cells, .. }) => Ok(Values::categories(&cells)),
        (Rule::Terms(_), values @ Values::Terms { .. }) => Ok(values),
        (Rule::Terms(rule), Values::Categories { codes, names }) => {
            let cells = codes.iter().map(|&code| names.get(code as usize)).collect();
            Ok(Values::Terms { kind: rule.vocabulary.kind, cells })
        }
        (Rule::Category(_), Values::Numbers(all)) => {
            let texts: Vec<_> = all.iter().map(|x| x.is_finite().then(|| x.to_string())).collect();
            Ok(Values::categories(texts.iter().map(Option::as_deref)))
        }
        (_, Values::Categories { codes, names }) => {
            let width = rule.dense_width();
            let wanted = match is_vector {
                true => format!("a list of {width} numbers"),
                false => if is_date { "a date like 2007-03-14" } else { "a number" }.to_owned(),
            };
            let read = |name: &String| match () {
                () if is_gap(name) => Some(vec![f64::NAN; width]),
                () if is_vector => parse_vector(name).filter(|x| x.len() == width),
                () if is_date => settle(Quantity::Date.read(name), None).map(|x| vec![x]),
                () => lone_number(name).filter(|&x| fits(rule, x)).map(|x| vec![x]),
            };
            let known =
                names.iter().map(|x| read(x).ok_or_else(|| format!("`{x:.40}` is not {wanted}")));
            let known = known.collect::<Result<Vec<_>, _>>()?;
            let blank = vec![f64::NAN; width];
            let all =
                codes.iter().flat_map(|&code| known.get(code as usize).unwrap_or(&blank)).copied();
            Ok(match is_vector {
                true => Values::Vectors { width, values: all.map(|x| x as f32).collect() },
                false => Values::Numbers(all.collect()),
            })
        }
        (Rule::Raw | Rule::Number(_), values @ Values::Numbers(_)) if !is_date => Ok(values),
        (_, values @ Values::Dates(_)) if is_date => Ok(values),
        (_, values @ Values::Vectors { width, .. }) if is_vector && width == rule.dense_width() => {
            Ok(values)
        }
        _ => Err("it is not of the kind that the model was trained on".to_owned()),
    }
}

/// Whether a value is in range. A raw feature is not clipped, so it must fit an `f32`.
fn fits(rule: &Rule, value: f64) -> bool {
    !matches!(rule, Rule::Raw) || (value as f32).is_finite()
}

/// Reads a number that has no column to show its convention, so a lone point is a decimal point.
pub fn lone_number(text: &str) -> Option<f64> {
    let convention = (!text.contains(',')).then_some(0);
    settle(Quantity::Number.read(text), convention).or(parse_flag(text).map(f64::from))
}
