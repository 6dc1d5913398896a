//! Gives a number to each subset of players that shares a path, as the subsets are met.

use std::ops::Range;

use rustc_hash::FxHashMap;

/// The number of the subset without members.
pub(super) const EMPTY: u32 = 0;

/// A family of subsets that holds every subset of its own members.
#[derive(Debug)]
pub(super) struct SubsetNumbers {
    /// Where each subset's members start, and then where the last one's end.
    starts: Vec<usize>,
    members: Vec<u32>,
    /// Beside each member, the subset that is left without it.
    parts: Vec<u32>,
    /// From a subset and another player to the subset that they make.
    grown: FxHashMap<(u32, u32), u32>,
}

impl SubsetNumbers {
    pub fn new() -> Self {
        Self {
            starts: vec![0, 0],
            members: Vec::new(),
            parts: Vec::new(),
            grown: FxHashMap::default(),
        }
    }

    /// How many there are, the empty one included.
    pub fn len(&self) -> usize {
        self.starts.len() - 1
    }

    fn span(&self, subset: u32) -> Range<usize> {
        self.starts[subset as usize]..self.starts[subset as usize + 1]
    }

    /// A subset's players, in no particular order.
    pub fn members(&self, subset: u32) -> &[u32] {
        &self.members[self.span(subset)]
    }

    /// The subsets that lack one of its members.
    pub fn parts(&self, subset: u32) -> &[u32] {
        &self.parts[self.span(subset)]
    }

    /// The number of a subset with one more player, which has been inserted.
    pub fn with(&self, subset: u32, player: u32) -> u32 {
        self.grown[&(subset, player)]
    }

    /// The number of a subset with one more player. It gets the next one if it is new.
    pub fn insert(&mut self, subset: u32, player: u32) -> u32 {
        if let Some(&known) = self.grown.get(&(subset, player)) {
            return known;
        }
        let mut entries = vec![(subset, player)];
        for at in self.span(subset) {
            entries.push((self.insert(self.parts[at], player), self.members[at]));
        }
        let number = self.len() as u32;
        for (part, member) in entries {
            self.members.push(member);
            self.parts.push(part);
            self.grown.insert((part, member), number);
        }
        self.starts.push(self.members.len());
        number
    }

    /// Inserts `subset` with each choice of up to `room` of `others`, and lists their numbers: first
    /// its own, and then for each of the others in turn the choices that end with that one.
    pub fn insert_choices(
        &mut self,
        subset: u32,
        others: &[u32],
        room: usize,
        list: &mut Vec<u32>,
    ) {
        list.push(subset);
        if room == 0 {
            return;
        }
        for (at, &player) in others.iter().enumerate() {
            let larger = self.insert(subset, player);
            self.insert_choices(larger, &others[..at], room - 1, list);
        }
    }
}
