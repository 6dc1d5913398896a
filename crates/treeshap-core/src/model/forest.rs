//! All of a model's trees in one compact array, for following rows without branching on the data.
//!
//! ```text
//!       a
//!      / \        nodes:  | a | b | 3 | 1 | 2 | the next tree ...
//!     b   3       left:     1   3   2   3   4                         a leaf is its own child
//!    / \
//!   1   2         bits:   | column: 26 | unused | set | missing left | right leaf | left leaf | split |
//! ```

use once_cell::race::OnceBox;
use rustc_hash::FxHashMap;

use super::ranking::ByteRanking;
use super::{Ensemble, Node, Side, Split, Test};

/// The trees, each in breadth-first order, so that a right child follows its left sibling.
#[derive(Debug, Default)]
pub struct Forest {
    /// The nodes of all trees.
    pub nodes: Vec<FlatNode>,
    /// The node that each tree starts at.
    pub roots: Vec<u32>,
    /// The tests that are not thresholds. Splits that test one small set alike share its number.
    sets: Vec<Test>,
    /// The values of the leaves that have several.
    vectors: Vec<f64>,
    /// Made by the first call that gains by it. Threads that race each make their own.
    pub(crate) ranking: OnceBox<Option<ByteRanking>>,
}

/// Larger sets seldom repeat.
const MOST_SMALL_SET_WORDS: usize = 16;

/// All that makes two splits on a small set alike.
#[derive(PartialEq, Eq, Hash)]
struct SmallSet {
    feature: usize,
    sends_missing_left: bool,
    starts_inside: bool,
    /// Its codes, or the bits of its cuts.
    words: Vec<u64>,
}

impl SmallSet {
    fn of(split: &Split) -> Option<Self> {
        let words = match &split.test {
            Test::OneOf(set) if set.codes().len() <= MOST_SMALL_SET_WORDS => {
                set.codes().iter().map(|&code| code.into()).collect()
            }
            Test::Within(set) if set.cuts.len() <= MOST_SMALL_SET_WORDS => {
                set.cuts.iter().map(|cut| cut.to_bits()).collect()
            }
            _ => return None,
        };
        Some(Self {
            feature: split.feature,
            sends_missing_left: split.missing == Side::Left,
            starts_inside: matches!(&split.test, Test::Within(set) if set.starts_inside),
            words,
        })
    }
}

/// The number of each small set among [`Forest::sets`].
type KnownSets = FxHashMap<SmallSet, usize>;

/// A node of a [`Forest`].
#[derive(Debug, Clone, Copy)]
#[repr(C)]
pub struct FlatNode {
    /// A numeric split's threshold. Other nodes keep their value here, or where to find their set
    /// or their values.
    pub threshold: f64,
    /// The left child; a leaf is its own.
    pub left: u32,
    /// The column's number, shifted left past the flag bits.
    bits: u32,
}

pub(crate) const SPLIT: u32 = 1;
const LEFT_IS_LEAF: u32 = 2;
const RIGHT_IS_LEAF: u32 = 4;
pub(crate) const MISSING_LEFT: u32 = 8;
const TESTS_SET: u32 = 16;
pub(crate) const FLAG_BITS: u32 = 6;
const _: () = assert!(crate::MAX_FEATURES <= 1 << (32 - FLAG_BITS));

impl FlatNode {
    /// The column that a split tests; 0 for a leaf.
    #[inline(always)]
    pub fn column(&self) -> usize {
        (self.bits >> FLAG_BITS) as usize
    }

    /// Whether it is a leaf.
    #[inline(always)]
    pub fn is_leaf(&self) -> bool {
        self.bits & SPLIT == 0
    }

    /// Whether a split's left (0) or right (1) child is a leaf.
    #[inline(always)]
    pub fn has_leaf(&self, side: u32) -> bool {
        self.bits >> side & LEFT_IS_LEAF != 0
    }

    /// The same split, with one child counted as a leaf.
    pub(crate) fn with_leaf(self, side: u32) -> Self {
        Self { bits: self.bits | LEFT_IS_LEAF << side, ..self }
    }

    /// Whether two splits are known to send every value the same way.
    #[inline(always)]
    pub(crate) fn tests_like(&self, other: &Self) -> bool {
        let differences = (self.bits ^ other.bits) & !(LEFT_IS_LEAF | RIGHT_IS_LEAF);
        differences == 0 && self.threshold == other.threshold
    }

    /// Whether it tests a set, of categories or of intervals, and not a threshold.
    #[inline(always)]
    pub fn tests_set(&self) -> bool {
        self.bits & TESTS_SET != 0
    }

    /// Whether a missing value goes left.
    #[inline(always)]
    pub fn sends_missing_left(&self) -> bool {
        self.bits & MISSING_LEFT != 0
    }

    /// All but the threshold, in one word for a vector's lane.
    #[inline(always)]
    pub(crate) fn link(&self) -> u64 {
        u64::from(self.bits) << 32 | u64::from(self.left)
    }

    /// The child on one side, or the node itself if it is a leaf.
    #[inline(always)]
    pub fn child(&self, right: bool) -> u32 {
        self.left + (u32::from(right) & self.bits & SPLIT)
    }
}

impl Forest {
    /// The flat form of a model, which the model keeps after the first call.
    pub fn of(model: &Ensemble) -> &Self {
        model.forest()
    }

    pub(crate) fn new(model: &Ensemble) -> Self {
        let mut forest = Self::default();
        forest.nodes.reserve_exact(model.trees().iter().map(|tree| tree.nodes().len()).sum());
        let columns = model.column_finder();
        let mut order = Vec::new();
        let mut known_sets = KnownSets::default();
        for tree in model.trees() {
            let root = forest.nodes.len();
            forest.roots.push(root as u32);
            order.clear();
            order.push(0);
            for at in 0..tree.nodes().len() {
                let node = match &tree.nodes()[order[at]] {
                    &Node::Leaf(leaf) => FlatNode {
                        threshold: forest.store_leaf(tree.leaf(leaf)),
                        left: (root + at) as u32,
                        bits: 0,
                    },
                    Node::Split(split) => {
                        let [left, right] = split
                            .children
                            .map(|child| matches!(tree.nodes()[child], Node::Leaf(_)));
                        let (threshold, kind) = forest.store_test(split, &mut known_sets);
                        let flags = (u32::from(left) * LEFT_IS_LEAF)
                            | (u32::from(right) * RIGHT_IS_LEAF)
                            | (u32::from(split.missing == Side::Left) * MISSING_LEFT);
                        let bits = (columns(split) as u32) << FLAG_BITS | SPLIT | kind | flags;
                        order.extend(split.children);
                        FlatNode { threshold, left: (root + order.len() - 2) as u32, bits }
                    }
                };
                forest.nodes.push(node);
            }
        }
        forest
    }

    /// Gives the leaf's [`FlatNode::threshold`]: its one value, or where its several start.
    fn store_leaf(&mut self, leaf: &[f64]) -> f64 {
        if let &[value] = leaf {
            return value;
        }
        self.vectors.extend_from_slice(leaf);
        (self.vectors.len() - leaf.len()) as f64
    }

    /// Gives the node's [`FlatNode::threshold`], and its flag for the kind of test.
    fn store_test(&mut self, split: &Split, known: &mut KnownSets) -> (f64, u32) {
        if let Test::AtMost(threshold) = split.test {
            return (threshold, 0);
        }
        let next = self.sets.len();
        let number = match SmallSet::of(split) {
            Some(set) => *known.entry(set).or_insert(next),
            None => next,
        };
        if number == next {
            self.sets.push(split.test.clone());
        }
        (number as f64, TESTS_SET)
    }

    /// Whether any split tests a set.
    pub fn has_sets(&self) -> bool {
        !self.sets.is_empty()
    }

    /// The values of a leaf in a tree with `width` outputs.
    #[inline(always)]
    pub fn leaf<'a>(&'a self, node: &'a FlatNode, width: usize) -> &'a [f64] {
        match width {
            1 => std::slice::from_ref(&node.threshold),
            _ => &self.vectors[node.threshold as usize..][..width],
        }
    }

    /// The test of a split that [tests a set](FlatNode::tests_set).
    #[inline(always)]
    pub fn set(&self, node: &FlatNode) -> &Test {
        &self.sets[node.threshold as usize]
    }

    /// As [`Test::cuts`], for any split.
    #[inline(always)]
    pub fn cuts<'a>(&'a self, node: &'a FlatNode) -> &'a [f64] {
        if node.tests_set() { self.set(node).cuts() } else { std::slice::from_ref(&node.threshold) }
    }

    /// Whether a prepared value goes right at a split.
    #[inline(always)]
    pub fn goes_right(&self, node: &FlatNode, value: f64) -> bool {
        let passes =
            if node.tests_set() { self.set(node).passes(value) } else { value <= node.threshold };
        !(passes | (value.is_nan() & node.sends_missing_left()))
    }
}
