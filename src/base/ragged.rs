//! Many short lists in one allocation.

use std::ops::Index;

use smart_default::SmartDefault;

/// A list of `T` for each student, or each college.
#[derive(Debug, Clone, PartialEq, SmartDefault)]
pub struct Ragged<T> {
    ends: Vec<usize>,
    items: Vec<T>,
}

impl<T> Ragged<T> {
    pub fn with_capacity(lists: usize, items: usize) -> Self {
        Self { ends: Vec::with_capacity(lists), items: Vec::with_capacity(items) }
    }

    pub fn push(&mut self, list: impl IntoIterator<Item = T>) {
        self.items.extend(list);
        self.ends.push(self.items.len());
    }

    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &[T]> + Clone {
        (0..self.len()).map(|row| &self[row])
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    /// Cuts `items` into lists of the same lengths as these.
    pub fn with_items<U>(&self, items: impl IntoIterator<Item = U>) -> Ragged<U> {
        Ragged { ends: self.ends.clone(), items: items.into_iter().collect() }
    }

    pub fn list_mut(&mut self, row: usize) -> &mut [T] {
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        &mut self.items[start..self.ends[row]]
    }

    /// All the lists, end to end.
    pub fn items(&self) -> &[T] {
        &self.items
    }
}

impl<T: Copy> Ragged<T> {
    pub fn append(&mut self, later: &Self) {
        let start = self.items.len();
        self.ends.extend(later.ends.iter().map(|end| start + end));
        self.items.extend_from_slice(&later.items);
    }

    /// The lists of all `parts`, one after another.
    pub fn joined(parts: Vec<Self>) -> Self {
        let items = parts.iter().map(|part| part.items.len()).sum();
        let mut all = Self::with_capacity(parts.iter().map(Self::len).sum(), items);
        parts.into_iter().for_each(|part| all.append(&part));
        all
    }

    /// The lists of the given rows. An empty `Ragged` means "not in use", and stays empty.
    pub fn select(&self, rows: impl IntoIterator<Item = usize>) -> Self {
        let rows = rows.into_iter().filter(|_| !self.is_empty());
        rows.map(|row| self[row].iter().copied()).collect()
    }
}

impl<T, I: Into<usize>> Index<I> for Ragged<T> {
    type Output = [T];

    fn index(&self, row: I) -> &[T] {
        let row = row.into();
        let start = row.checked_sub(1).map_or(0, |before| self.ends[before]);
        &self.items[start..self.ends[row]]
    }
}

impl<T, L: IntoIterator<Item = T>> FromIterator<L> for Ragged<T> {
    fn from_iter<I: IntoIterator<Item = L>>(lists: I) -> Self {
        let mut ragged = Self::default();
        lists.into_iter().for_each(|list| ragged.push(list));
        ragged
    }
}
