//! Gives a column of the sums, after the players' own, to each pair of players that shares a path.

use rustc_hash::FxHashMap;

#[derive(Debug)]
pub(super) struct PairNumbers {
    n_players: usize,
    columns: FxHashMap<[u32; 2], u32>,
    pairs: Vec<[u32; 2]>,
}

impl PairNumbers {
    pub fn new(n_players: usize) -> Self {
        Self { n_players, columns: FxHashMap::default(), pairs: Vec::new() }
    }

    /// The players of each pair, in the order of their columns.
    pub fn pairs(&self) -> &[[u32; 2]] {
        &self.pairs
    }

    /// The column of a pair, which gets the next one if it is new.
    pub fn insert(&mut self, a: u32, b: u32) -> u32 {
        let pair = [a.min(b), a.max(b)];
        *self.columns.entry(pair).or_insert_with(|| {
            self.pairs.push(pair);
            (self.n_players + self.pairs.len() - 1) as u32
        })
    }

    /// The column of a pair that has been inserted.
    pub fn column(&self, a: u32, b: u32) -> u32 {
        self.columns[&[a.min(b), a.max(b)]]
    }
}
