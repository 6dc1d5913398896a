//! A list of paths on their way down deep trees, moved a level at a time.
//!
//! In a deep tree each path visits a few nodes in a hundred, so rows in the lanes would leave most
//! lanes idle. Here every lane holds a real visit: one plain loop fetches what the visits need,
//! and the rest is vector work with no branch on the data.
//!
//! ```text
//!                item 0   item 1   ...
//!   word 0:    | place  | place  | ... |      place:  | tag: 26 bits | lane: 6 | node: 32 |
//!   word 1:    |        |        | ... |
//!   word 2:    |        |        | ... |      the tag and words 1 and 2 are the walk's own
//! ```

use fearless_simd::prelude::*;

use super::references::ReferenceLanes;
use super::{FlatNode, Forest, LANES, NodeLanes, References, Tile};

/// Room for the widest vector past the end of a list.
const SLACK: usize = 8;

/// Items of `N` words each, stored word by word.
#[derive(Debug)]
pub struct List<const N: usize> {
    words: [Vec<u64>; N],
    len: usize,
}

impl<const N: usize> Default for List<N> {
    fn default() -> Self {
        Self { words: std::array::from_fn(|_| Vec::new()), len: 0 }
    }
}

impl<const N: usize> List<N> {
    /// The number of items.
    #[inline(always)]
    pub fn count(&self) -> usize {
        self.len
    }

    /// Empties the list.
    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// Makes room for `extra` more items.
    #[inline(always)]
    pub fn reserve(&mut self, extra: usize) {
        let room = self.len + extra + SLACK;
        if self.words[0].len() < room {
            self.words.iter_mut().for_each(|words| words.resize(2 * room, 0));
        }
    }

    /// One word of every item.
    #[inline(always)]
    pub fn words(&self, word: usize) -> &[u64] {
        &self.words[word][..self.len]
    }

    /// One word of a vector of items.
    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S, word: usize, first: usize) -> S::u64s {
        S::u64s::from_slice(simd, &self.words[word][first..first + S::u64s::LEN])
    }

    /// Appends the lanes that `keep` selects, for which there must be room.
    #[inline(always)]
    pub fn push<S: Simd>(&mut self, keep: S::mask64s, items: [S::u64s; N]) {
        for (words, items) in self.words.iter_mut().zip(items) {
            items.compress(keep).store_slice(&mut words[self.len..self.len + S::u64s::LEN]);
        }
        self.len += keep.to_bitmask().count_ones() as usize;
    }
}

/// The visits of one level. An item's first word is its *place*: the node in the low 32 bits, the
/// lane in the next 6, and above [`Frontier::TAG_SHIFT`] whatever the walk likes.
#[derive(Debug, Default)]
pub struct Frontier {
    /// This level's items.
    pub current: List<3>,
    /// The next level's.
    pub next: List<3>,
    /// For each item: its node's two words, the row's value and the reference's.
    fetched: List<4>,
}

/// A vector of visits.
pub struct Visits<S: Simd> {
    /// The items.
    pub items: [S::u64s; 3],
    /// The lanes that hold an item.
    pub live: S::mask64s,
    /// Their nodes.
    pub nodes: NodeLanes<S>,
    /// The row's value at each, and the reference's. At a categorical split they are infinities on
    /// the right sides of its threshold.
    pub values: [S::f64s; 2],
}

/// The bits of the infinity that a threshold sends to the same side as a test of a set sends the
/// value with these bits.
#[inline(always)]
fn side_as_infinity(forest: &Forest, node: &FlatNode, value_bits: u64) -> u64 {
    let goes_left = !forest.goes_right(node, f64::from_bits(value_bits));
    f64::INFINITY.to_bits() | u64::from(goes_left) << 63
}

impl Frontier {
    /// The first bit of a place that is the walk's own.
    pub const TAG_SHIFT: u32 = 38;

    /// The lane of a place.
    #[inline(always)]
    pub fn lane(place: u64) -> usize {
        (place >> 32) as usize % LANES
    }

    /// Adds an item to the next level for each of a tile's rows, at a root. `rest` are the item's
    /// second and third words.
    pub fn start(&mut self, root: u32, tag: u64, n_rows: usize, rest: [u64; 2]) {
        self.next.reserve(n_rows);
        let List { words: [places, second, third], len } = &mut self.next;
        let place = tag << Self::TAG_SHIFT | u64::from(root);
        let added = *len..*len + n_rows;
        for (lane, item) in (0..).zip(&mut places[added.clone()]) {
            *item = place | lane << 32;
        }
        second[added.clone()].fill(rest[0]);
        third[added].fill(rest[1]);
        *len += n_rows;
    }

    /// Makes the next level the current one, with room for two children each. Gives its length.
    #[inline(always)]
    pub fn advance(
        &mut self,
        forest: &Forest,
        rows: Tile<'_>,
        references: References<'_>,
    ) -> usize {
        std::mem::swap(&mut self.current, &mut self.next);
        let count = self.current.len;
        self.next.clear();
        self.next.reserve(2 * count);
        self.fetched.reserve(count);
        let [thresholds, links, ours, theirs] =
            self.fetched.words.each_mut().map(|words| &mut words[..count]);
        let ReferenceLanes { columns: others, keep, fixed } = references.lanes();
        let others = &others[..rows.values.len()];
        for (at, &place) in self.current.words(0).iter().enumerate() {
            let node = &forest.nodes[place as u32 as usize];
            let lane = Self::lane(place);
            thresholds[at] = node.threshold.to_bits();
            links[at] = node.link();
            ours[at] = rows.values[node.column()].0[lane].to_bits();
            theirs[at] = others[node.column()].0[(lane & keep | fixed) % LANES].to_bits();
        }
        if forest.has_sets() {
            for (at, &place) in self.current.words(0).iter().enumerate() {
                let node = &forest.nodes[place as u32 as usize];
                if node.tests_set() {
                    ours[at] = side_as_infinity(forest, node, ours[at]);
                    theirs[at] = side_as_infinity(forest, node, theirs[at]);
                }
            }
        }
        count
    }

    /// The vector of visits that starts at item `first`.
    #[inline(always)]
    pub fn visits<S: Simd>(&self, simd: S, first: usize) -> Visits<S> {
        let lanes = S::u64s::from_fn(simd, |lane| lane as u64);
        let items = &self.current;
        let fetched = &self.fetched;
        Visits {
            items: [
                items.load(simd, 0, first),
                items.load(simd, 1, first),
                items.load(simd, 2, first),
            ],
            live: lanes.simd_lt((items.len - first) as u64),
            nodes: NodeLanes::new(
                S::f64s::from_bits(fetched.load(simd, 0, first)),
                fetched.load(simd, 1, first),
            ),
            values: [
                S::f64s::from_bits(fetched.load(simd, 2, first)),
                S::f64s::from_bits(fetched.load(simd, 3, first)),
            ],
        }
    }
}
