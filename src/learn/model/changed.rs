//! A model with colleges added or changed, as a run with that model would have them.

use std::sync::Arc;

use arrow::array::ArrayRef;
use arrow::datatypes::{DataType, Int64Type};
use ndarray::{Array2, Axis, concatenate};

use super::{chance::Chance, factors::embed, trained::Parameters, trained::RankingModel};
use crate::cohort::Colleges;
use crate::error::{Result, bail};
use crate::features::{CollegeSet, Encoders, NamedCells, NewTerms, Rows};
use crate::input::{IdIndex, typed_like};
use crate::{index::CollegeIndex, store::columns::numbers};

pub struct CollegeChange<'a> {
    /// The id, spelled as the model spells its own.
    pub id: &'a str,
    /// The college's columns. Only a college of the model may have none, and then keeps its own.
    pub cells: Option<&'a NamedCells>,
    /// In a log, when it opens and when it closes. A time that is not given stays as it is.
    pub times: [Option<f64>; 2],
    /// Whether it may be recommended, if that is said.
    pub has_seats: Option<bool>,
}

impl RankingModel {
    /// The model after `changes`, which name no college twice. The known colleges keep their places,
    /// and new ones follow. `location` names the colleges' columns of latitude and longitude. Also
    /// returns the terms that the changes have brought, and any warnings.
    pub fn with_changes(
        &self,
        changes: &[CollegeChange],
        location: Option<&[String; 2]>,
    ) -> Result<(Self, NewTerms, Vec<String>)> {
        let (before, mut ids) = (&self.colleges.set.encoded, self.colleges.ids.texts.clone());
        let places = Vec::from_iter(changes.iter().map(|change| {
            self.colleges.ids.find::<CollegeIndex>(change.id).map(usize::from).unwrap_or_else(
                || {
                    ids.push(change.id.to_owned());
                    ids.len() - 1
                },
            )
        }));
        let given = changes.iter().zip(&places).filter_map(|(x, &place)| Some((x.cells?, place)));
        let (cells, changed): (Vec<_>, Vec<usize>) = given.unzip();
        // Each college's row, once the rows that are given follow the model's own.
        let mut order = Vec::from_iter(0..ids.len());
        changed.iter().zip(before.len()..).for_each(|(&place, row)| order[place] = row);

        let mut encoders = Encoders::clone(self.encoders());
        let kept =
            order.iter().filter(|&&row| row < before.shared.len()).map(|&x| &before.shared[x]);
        let terms = NewTerms::learn(&mut encoders.pairs.overlaps, &cells, kept);
        let id_of = |row: u32| ids[changed[row as usize]].as_str();
        let (mut rows, warnings) =
            encoders.of_colleges(location).encode_rows(&cells, id_of, &self.college_keys())?;
        let unbounded = |(_, side): (usize, usize)| [f64::NEG_INFINITY, f64::INFINITY][side];
        rows.times = Array2::from_shape_fn((rows.len(), before.times.ncols()), unbounded);
        let Parameters { factors, similarity, .. } = &self.parameters;
        let embeddings = embed(&rows.rows, &factors.college_map, *similarity)?;
        let embeddings = [self.college_embeddings.dense.view(), embeddings.view()];
        let embeddings = concatenate(Axis(0), &embeddings).expect("both have the model's width");
        let mut encoded = before.clone();
        encoded.append(&rows);
        let (mut encoded, mut rules) = (encoded.select(&order), self.rules.clone());
        let mut is_full = vec![false; ids.len()];
        rules.without_seats.drain(..).for_each(|college| is_full[college] = true);
        for (change, &place) in changes.iter().zip(&places) {
            is_full[place] = change.has_seats.map_or(is_full[place], |has_seats| !has_seats);
            let times = encoded.times.row_mut(place).into_iter().zip(change.times);
            times.for_each(|(time, given)| *time = given.unwrap_or(*time));
        }
        rules.without_seats.extend((0..).zip(is_full).filter(|x| x.1).map(|x| CollegeIndex(x.0)));

        let snapshot = self.colleges.set.snapshot.as_ref();
        let tables = snapshot.map(|x| x.tables.for_changed(&encoded.content, &changed));
        let mut set = CollegeSet::new(encoded, encoders.pairs.clone());
        if let Some(tables) = tables {
            set = set.with_snapshot(tables);
        }
        let mut personal = self.personal.clone();
        (before.len()..ids.len()).for_each(|_| personal.companions.push([]));
        personal.typical.resize(ids.len(), 0.0);
        let model = Self {
            parameters: Parameters { encoders: encoders.into(), ..self.parameters.clone() },
            chance: self.chance.as_ref().map(|x| Chance::clone(x).for_rows(set.rows()).into()),
            college_embeddings: Rows::from(embeddings).select(&order),
            colleges: Arc::new(Colleges { ids: IdIndex::new(self.typed(&ids)?), set }),
            personal,
            rules,
            lists: None,
        };
        Ok((model, terms, warnings))
    }

    /// `ids` as numbers if the model's are, so that no answer changes its type.
    fn typed(&self, ids: &[String]) -> Result<ArrayRef> {
        let types = [self.colleges.ids.array.clone(), numbers::<Int64Type>([])];
        let is_fit =
            |x: &ArrayRef| (x.data_type() != &DataType::Utf8) == self.colleges.ids.is_numeric();
        match types.iter().map(|like| typed_like(ids, like)).find(is_fit) {
            Some(typed) => Ok(typed),
            None => bail!("the colleges' ids are whole numbers, so a new one must be one too"),
        }
    }
}
