//! Encodes one profile that a program gives, on either side.

use super::distance::{AXES, is_in_range};
use super::profile::{NamedCells, Profile};
use super::{conform::lone_number, encoded::Encoded, encoder::Encoder, match_keys::KnownKeys};
use super::{overlap::encode_terms, pair_rules::PairRules, unknown_values::UnknownValues};
use crate::error::{Error, Result, bail};
use crate::input::{Column, Values, folded};

pub struct ProfileReader<'a> {
    pub(super) encoder: &'a Encoder,
    pub(super) pairs: &'a PairRules,
    /// Which name of each pair of columns is this side's.
    pub(super) side: usize,
    pub(super) location: Option<&'a [String; 2]>,
}

impl ProfileReader<'_> {
    /// The columns that the model reads, of which some may come twice.
    pub fn columns(&self) -> impl Iterator<Item = &String> {
        let features = self.encoder.columns.iter().map(|column| &column.name);
        features
            .chain(self.location.into_iter().flatten())
            .chain(self.pairs.compared(self.side))
            .chain(self.pairs.overlapping(self.side))
    }

    pub fn uses(&self, column: &str) -> bool {
        self.columns().any(|name| folded(name) == folded(column))
    }

    /// Encodes a profile, and returns the warnings too. `others` are the other side's keys in each
    /// compared column.
    pub fn encode(
        &self,
        profile: &Profile,
        others: &[KnownKeys],
    ) -> Result<(Encoded, Vec<String>)> {
        let cells = &profile.cells;
        cells.check_spelling("the profile", self.columns())?;
        if profile.only.is_none() {
            self.check_eligibility_columns(cells)?;
        }
        let given = self.encoder.columns.iter().map(|column| Column {
            name: column.name.clone(),
            values: Values::categories([cells.get(&column.name)]),
        });
        let (columns, problems) = self.encoder.conform(given.collect(), 1);
        if !problems.is_empty() {
            bail!("profile {}", problems.join("; "));
        }
        let warnings = UnknownValues::count(self.encoder, &columns, &[0]).check();
        let warnings = warnings.map_err(|problem| Error::input(format!("profile {problem}")))?;
        let location = self.location.into_iter().flatten().enumerate().map(|(axis, name)| {
            let (text, unit) = (cells.get(name).unwrap_or("NaN"), AXES[axis].0);
            let degrees = lone_number(text).filter(|&degrees| is_in_range(axis, degrees));
            let problem =
                || format!("profile column `{name}`: `{text}` is not a {unit} in degrees");
            degrees.map(|degrees| vec![degrees]).ok_or_else(|| Error::input(problem()))
        });
        let location = location.collect::<Result<Vec<_>>>()?;
        let compared = self.pairs.compared(self.side).zip(others);
        let keys = Vec::from_iter(compared.map(|(name, known)| known.keys_of([cells.get(name)])));
        let mut member = Encoded::from(self.encoder.encode_columns(&columns, &[0], |_| ""));
        let terms = self.pairs.overlapping(self.side).map(|x| vec![cells.get(x).unwrap_or("")]);
        member.shared = encode_terms(&self.pairs.overlaps, &Vec::from_iter(terms));
        Ok((member.with_pair_columns(&location, &keys, &[0]), warnings))
    }

    /// Requires the columns of eligibility, without which closed colleges would be recommended.
    fn check_eligibility_columns(&self, cells: &NamedCells) -> Result<()> {
        let rules = self.pairs.comparisons().skip(self.pairs.matched.len());
        for (key, name) in rules.map(|(key, names)| (key, &names[self.side])) {
            if !cells.has(name) {
                bail!(
                    "the profile has no column `{name}`, which `{key}` needs; give it, with an empty \
                     value if it is unknown, or give the open colleges in `only`"
                );
            }
        }
        Ok(())
    }
}
