//! Sorts rows and references into the kinds that a tree can tell apart.

use rustc_hash::FxHashMap;

use crate::engine::Block;

/// Marks a place that no kind has taken yet.
const NONE: u32 = u32::MAX;

/// The block's rows, followed by the references. A *person* is a position among them all.
#[derive(Clone, Copy)]
pub(super) struct People<'a> {
    pub rows: &'a Block,
    pub references: &'a Block,
}

impl People<'_> {
    pub fn len(self) -> usize {
        self.rows.n_rows() + self.references.n_rows()
    }

    #[inline]
    pub fn value(self, person: usize, column: usize) -> f64 {
        match person.checked_sub(self.rows.n_rows()) {
            Some(reference) => self.references.value(reference, column),
            None => self.rows.value(person, column),
        }
    }

    pub fn values(self, column: usize) -> impl Iterator<Item = f64> {
        let blocks = [self.rows, self.references].into_iter();
        let tiles = blocks.flat_map(|block| (0..block.n_tiles()).map(|tile| block.tile(tile)));
        tiles.flat_map(move |tile| &tile.values[column].0[..tile.n_rows]).copied()
    }
}

/// People, sorted into kinds that are numbered as they first occur.
#[derive(Default)]
pub(super) struct Kinds {
    pub of_person: Vec<u32>,
    /// The first person of each kind.
    pub examples: Vec<usize>,
}

impl Kinds {
    pub fn reset(&mut self, n_people: usize) {
        self.of_person.clear();
        self.of_person.resize(n_people, 0);
        self.examples.clear();
        self.examples.push(0);
    }

    pub fn len(&self) -> usize {
        self.examples.len()
    }

    pub fn tell_all_apart(&mut self) {
        self.examples = (0..self.of_person.len()).collect();
        self.of_person = (0..self.examples.len() as u32).collect();
    }

    /// Also tells people apart by their `traits`, which are below `n_traits`. `places` is scratch.
    pub fn refine(
        &mut self,
        traits: impl Iterator<Item = u32>,
        n_traits: usize,
        places: &mut Vec<u32>,
    ) {
        places.clear();
        places.resize(self.len() * n_traits, NONE);
        self.examples.clear();
        traits.enumerate().for_each(|(person, own)| {
            let kind = &mut self.of_person[person];
            let place = &mut places[*kind as usize * n_traits + own as usize];
            if *place == NONE {
                *place = self.examples.len() as u32;
                self.examples.push(person);
            }
            *kind = *place;
        });
    }
}

/// People by their value in one column.
pub(super) fn by_value(people: People<'_>, column: usize) -> Kinds {
    let mut kinds = Kinds::default();
    let mut numbers = FxHashMap::default();
    for (person, value) in people.values(column).enumerate() {
        kinds.of_person.push(*numbers.entry(value.to_bits()).or_insert_with(|| {
            kinds.examples.push(person);
            kinds.examples.len() as u32 - 1
        }));
    }
    kinds
}
