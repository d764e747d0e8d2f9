//! Encodes one profile that a program gives, on either side.

use super::distance::{AXES, is_in_range};
use super::{conform::lone_number, encoded::Encoded, encoder::Encoder, profile::Profile};
use super::{overlap::encode_terms, pair_rules::PairRules};
use crate::error::{Error, Result};
use crate::input::{Column, Values, folded, match_key};

pub struct ProfileReader<'a> {
    pub(super) encoder: &'a Encoder,
    pub(super) pairs: &'a PairRules,
    /// Which name of each pair of columns is this side's.
    pub(super) side: usize,
    pub(super) location: Option<&'a [String; 2]>,
}

impl ProfileReader<'_> {
    pub fn uses(&self, column: &str) -> bool {
        let features = self.encoder.columns.iter().map(|column| &column.name);
        let names = features.chain(self.location.into_iter().flatten());
        names
            .chain(self.pairs.compared(self.side))
            .chain(self.pairs.overlapping(self.side))
            .any(|name| folded(name) == folded(column))
    }

    pub fn encode(&self, profile: &Profile) -> Result<Encoded> {
        let given = self.encoder.columns.iter().map(|column| Column {
            name: column.name.clone(),
            values: Values::categories([profile.get(&column.name)]),
        });
        let (columns, problems) = self.encoder.conform(given.collect(), 1);
        if !problems.is_empty() {
            return Err(Error::input(format!("profile {}", problems.join("; "))));
        }
        let location = self.location.into_iter().flatten().enumerate().map(|(axis, name)| {
            let (text, unit) = (profile.get(name).unwrap_or("NaN"), AXES[axis].0);
            let degrees = lone_number(text).filter(|&degrees| is_in_range(axis, degrees));
            let problem =
                || format!("profile column `{name}`: `{text}` is not a {unit} in degrees");
            degrees.map(|degrees| vec![degrees]).ok_or_else(|| Error::input(problem()))
        });
        let location = location.collect::<Result<Vec<_>>>()?;
        let keys =
            self.pairs.compared(self.side).map(|x| vec![match_key(profile.get(x).unwrap_or(""))]);
        let mut member = Encoded::from(self.encoder.encode_columns(&columns, &[0], |_| ""));
        let cells = self.pairs.overlapping(self.side).map(|x| vec![profile.get(x).unwrap_or("")]);
        member.shared = encode_terms(&self.pairs.overlaps, &Vec::from_iter(cells));
        Ok(member.with_pair_columns(&location, &Vec::from_iter(keys), &[0]))
    }
}
