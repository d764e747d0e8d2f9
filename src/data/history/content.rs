//! The colleges' columns as terms, indexed so that a history meets only the cells that share one.

use crate::ragged::Ragged;

/// One column. Many colleges have the same cell, so the work is done once for each distinct cell.
pub struct ContentColumn {
    pub cell_of: Vec<u32>,
    /// Each cell's terms in order, with weights whose squares add up to 1.
    pub cells: Ragged<(u32, f32)>,
    /// The cells that hold each term, and with what weight.
    pub holders: Ragged<(u32, f32)>,
}

impl ContentColumn {
    /// Indexes one of `count` columns. A term's number in `content` is its code × `count` + the
    /// position of its column.
    pub fn new(content: &Ragged<(u32, f32)>, column: u32, count: u32) -> Self {
        let (mut known, mut cells) = (foldhash::HashMap::default(), Ragged::default());
        let cell_of = content.iter().map(|terms| {
            let own = terms.iter().filter(|term| term.0 % count == column);
            let own = own.map(|&(term, weight)| (term / count, weight));
            let key = Vec::from_iter(own.clone().map(|(term, weight)| (term, weight.to_bits())));
            *known.entry(key).or_insert_with(|| {
                cells.push(own);
                cells.len() as u32 - 1
            })
        });
        let cell_of = Vec::from_iter(cell_of);
        let terms = cells.items().iter().map(|term| term.0 as usize + 1).max();
        let mut holders = vec![Vec::new(); terms.unwrap_or(0)];
        for (cell, terms) in (0..).zip(cells.iter()) {
            terms.iter().for_each(|&(term, weight)| holders[term as usize].push((cell, weight)));
        }
        Self { cell_of, cells, holders: holders.into_iter().collect() }
    }

    pub fn terms_of(&self, college: usize) -> &[(u32, f32)] {
        &self.cells[self.cell_of[college] as usize]
    }
}
