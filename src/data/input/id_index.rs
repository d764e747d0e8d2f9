//! Finds an id, as a person or a program typed it, among those of a run.

use arrow::array::{ArrayRef, AsArray, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;

use super::ids::whole_number;
use crate::store::columns::texts;

fn spelling(id: &str, is_numeric: bool) -> String {
    whole_number(id).filter(|_| is_numeric).map_or_else(|| id.to_owned(), |x| x.to_string())
}

/// A run's ids as text, spelled alike whatever type holds them.
pub fn id_texts(ids: &ArrayRef) -> StringArray {
    let texts = cast(ids, &DataType::Utf8).expect("ids are numbers or text").as_string().clone();
    if ids.data_type().is_integer() || ids.data_type() == &DataType::Utf8 {
        return texts;
    }
    texts.iter().map(|id| Some(spelling(id?, true))).collect()
}

/// `ids` in the type of `like`, if that spells each of them alike, and else as text.
pub fn typed_like(ids: &[String], like: &ArrayRef) -> ArrayRef {
    let spelled = texts(ids);
    let typed = cast(&spelled, like.data_type()).ok();
    typed.filter(|typed| id_texts(typed) == *spelled.as_string()).unwrap_or(spelled)
}

#[derive(Clone)]
pub struct IdIndex {
    /// The ids in their own type.
    pub array: ArrayRef,
    pub texts: Vec<String>,
    positions: foldhash::HashMap<String, u32>,
    /// The ids of text that are whole numbers with another spelling, such as `01`. It holds `None`
    /// for a number that several spell.
    by_value: foldhash::HashMap<i128, Option<u32>>,
}

impl IdIndex {
    pub fn new(array: ArrayRef) -> Self {
        let texts: Vec<_> = id_texts(&array).iter().map(|id| id.unwrap_or("").to_owned()).collect();
        let mut by_value = foldhash::HashMap::default();
        for (id, at) in texts.iter().zip(0..).filter(|x| x.0.starts_with('0') || x.0.contains('.'))
        {
            if let Some(number) = whole_number(id) {
                by_value.entry(number).and_modify(|x| *x = None).or_insert(Some(at));
            }
        }
        Self { positions: texts.iter().cloned().zip(0..).collect(), by_value, texts, array }
    }

    pub fn is_numeric(&self) -> bool {
        self.array.data_type() != &DataType::Utf8
    }

    pub fn find<I: From<u32>>(&self, id: &str) -> Option<I> {
        let find = |id| self.positions.get(&spelling(id, self.is_numeric())).copied();
        find(id).or_else(|| find(id.trim())).map(I::from)
    }

    /// Like [`find`](Self::find), but if the id was given as a number, 1 also finds `01`.
    pub fn find_typed<I: From<u32>>(&self, id: &str, is_number: bool) -> Option<I> {
        let by_value = || *self.by_value.get(&whole_number(id).filter(|_| is_number)?)?;
        self.find(id).or_else(|| by_value().map(I::from))
    }

    /// Where each of `ids` stands among these.
    pub fn positions_of<I: From<u32>>(&self, ids: &ArrayRef) -> Vec<Option<I>> {
        let is_number = ids.data_type().is_numeric();
        id_texts(ids).iter().map(|id| self.find_typed(id?, is_number)).collect()
    }
}
