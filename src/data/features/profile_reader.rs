//! Encodes the profiles that a program gives, on either side.

use ndarray::s;

use super::distance::{AXES, is_in_range};
use super::profile::{NamedCells, Profile};
use super::{conform::lone_number, encoded::Encoded, encoder::Encoder, match_keys::KnownKeys};
use super::{content::encode_content, pair_rules::PairRules, unknown_values::UnknownValues};
use super::{overlap::encode_terms, shared_term::can_be_shared};
use crate::error::{Error, Result, bail};
use crate::input::{Column, Values, folded};

pub struct ProfileReader<'a> {
    pub encoder: &'a Encoder,
    pub(super) pairs: &'a PairRules,
    /// Which name of each pair of columns is this side's.
    pub(super) side: usize,
    pub location: Option<&'a [String; 2]>,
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
        if self.columns().any(|name| name == column) {
            return true;
        }
        let wanted = folded(column);
        self.columns().any(|name| folded(name) == wanted)
    }

    /// Encodes a profile, and returns the warnings too. `others` are the other side's keys in each
    /// compared column.
    pub fn encode(
        &self,
        profile: &Profile,
        others: &[KnownKeys],
    ) -> Result<(Encoded, Vec<String>)> {
        profile.cells.check_spelling("the profile", self.columns())?;
        if profile.only.is_none() {
            self.check_eligibility_columns(
                &profile.cells,
                ", or give the open colleges in `only`",
            )?;
        }
        self.encode_all(&[&profile.cells], |_| "", others)
    }

    /// Encodes whole rows of this side's table. `id_of` gives each one's id.
    pub fn encode_rows<'a>(
        &self,
        rows: &[&NamedCells],
        id_of: impl Fn(u32) -> &'a str,
        known: &[KnownKeys],
    ) -> Result<(Encoded, Vec<String>)> {
        for cells in rows {
            cells.check_spelling("the profile", self.columns())?;
            self.check_eligibility_columns(cells, "")?;
        }
        self.encode_all(rows, id_of, known)
    }

    /// Encodes one member who is `stored`, with the columns in `cells` in place of their own.
    pub fn encode_changed(
        &self,
        mut stored: Encoded,
        cells: &NamedCells,
        others: &[KnownKeys],
    ) -> Result<(Encoded, Vec<String>)> {
        cells.check_spelling("the profile", self.columns())?;
        if !self.columns().any(|name| cells.has(name)) {
            return Ok((stored, Vec::new()));
        }
        let (given, warnings) = self.encode_all(&[cells], |_| "", others)?;
        let (mut dense, mut hot, mut slot, mut terms) = (0..0, 0..0, 0, Vec::new());
        for column in &self.encoder.columns {
            dense = dense.end..dense.end + column.rule.dense_width();
            hot = hot.end..hot.end + column.rule.hot_width() as u32;
            if cells.has(&column.name) {
                let (numbers, slots) =
                    (s![.., dense.clone()], s![.., slot..slot + hot.len().min(1)]);
                stored.rows.dense.slice_mut(numbers).assign(&given.rows.dense.slice(numbers));
                stored.rows.hot.slice_mut(slots).assign(&given.rows.hot.slice(slots));
            }
            let source = if cells.has(&column.name) { &given } else { &stored };
            terms.extend(source.rows.terms_of(0).iter().filter(|term| hot.contains(&term.0)));
            slot += hot.len().min(1);
        }
        stored.rows.terms = [terms].into_iter().take(stored.rows.terms.len()).collect();
        let is_given = |column: &(usize, &String)| cells.has(column.1);
        for (axis, _) in self.location.into_iter().flatten().enumerate().filter(is_given) {
            stored.location[[0, axis]] = given.location[[0, axis]];
        }
        for (column, _) in self.pairs.compared(self.side).enumerate().filter(is_given) {
            stored.keys[[0, column]] = given.keys[[0, column]];
        }
        let replaced = Vec::from_iter(self.pairs.overlapping(self.side).map(|x| cells.has(x)));
        let kept = stored.shared.items().iter().filter(can_be_shared);
        let kept = kept.filter(|term| !replaced[term.0 as usize % replaced.len()]);
        let shared = kept.chain(given.shared.items()).copied();
        stored.shared = [shared].into_iter().take(stored.shared.len()).collect();
        Ok((stored, warnings))
    }

    fn encode_all<'a>(
        &self,
        all: &[&NamedCells],
        id_of: impl Fn(u32) -> &'a str,
        others: &[KnownKeys],
    ) -> Result<(Encoded, Vec<String>)> {
        let rows = Vec::from_iter(0..all.len() as u32);
        let cells = |name: &str| Vec::from_iter(all.iter().map(|cells| cells.get(name)));
        let given = self.encoder.columns.iter().map(|column| Column {
            name: column.name.clone(),
            values: Values::categories(cells(&column.name)),
        });
        let (columns, problems) = self.encoder.conform(given.collect(), rows.len());
        if !problems.is_empty() {
            bail!("profile {}", problems.join("; "));
        }
        let warnings = UnknownValues::count(self.encoder, &columns, &rows).check();
        let warnings = warnings.map_err(|problem| Error::input(format!("profile {problem}")))?;
        let location = self.location.into_iter().flatten().enumerate().map(|(axis, name)| {
            let read = |cell: Option<&str>| {
                let (text, unit) = (cell.unwrap_or("NaN"), AXES[axis].0);
                let problem =
                    || format!("profile column `{name}`: `{text}` is not a {unit} in degrees");
                let degrees = lone_number(text).filter(|&degrees| is_in_range(axis, degrees));
                degrees.ok_or_else(|| Error::input(problem()))
            };
            cells(name).into_iter().map(read).collect()
        });
        let location = location.collect::<Result<Vec<_>>>()?;
        let compared = self.pairs.compared(self.side).zip(others);
        let keys = Vec::from_iter(compared.map(|(name, known)| known.keys_of(cells(name))));
        let mut members = Encoded::from(self.encoder.encode_columns(&columns, &rows, id_of));
        let texts =
            |name: &String| cells(name).into_iter().map(Option::unwrap_or_default).collect();
        let texts = Vec::from_iter(self.pairs.overlapping(self.side).map(texts));
        members.shared = encode_terms(&self.pairs.overlaps, &texts);
        if self.side == 1 && self.pairs.log.is_some() {
            members.content = encode_content(&self.pairs.content, &columns, &rows);
        }
        Ok((members.with_pair_columns(&location, &keys, &rows), warnings))
    }

    /// Requires the columns of eligibility, without which closed colleges would be recommended.
    fn check_eligibility_columns(&self, cells: &NamedCells, other_way: &str) -> Result<()> {
        let rules = self.pairs.comparisons().skip(self.pairs.matched.len());
        for (key, name) in rules.map(|(key, names)| (key, &names[self.side])) {
            if !cells.has(name) {
                bail!(
                    "the profile has no column `{name}`, which `{key}` needs; give it, with an empty \
                     value if it is unknown{other_way}"
                );
            }
        }
        Ok(())
    }
}
