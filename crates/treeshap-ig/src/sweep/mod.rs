//! The walk for many rows and small trees: a whole tile is tested at every split, in the order
//! that the tree is stored in, with no branch on the data.
//!
//! When each lane enters and leaves a node are two arrays of 32-bit [`keys`], which a split cuts in
//! a few vector steps. Only at the leaves do the lanes go one by one: the feature that enters a
//! leaf gains its value, and the one that leaves it loses it. Lanes that came by way of a switch go
//! to the [`ledger`] instead. A lane that may have a tie in a tree is left out of that tree
//! altogether.
//!
//! With one baseline for all lanes, a split writes two new arrays and its children share the others:
//!
//! ```text
//!   words:   0: entries   1: exits   2: branches   3: exits at x   4: entries at x   ...
//!
//!                       root (entries 0, exits 1), a split on x
//!                      /                                       \
//!        the baseline's side (entries 0, exits 3)      the other side (entries 4, exits 1)
//!
//!   array 3 is min(array 1, key of x), and array 4 is max(array 0, key of x)
//! ```

mod courses;
mod keys;
mod ledger;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;
use treeshap_core::engine::{FlatNode, Forest, LANES, Lanes};

use self::courses::Courses;
use self::keys::{AFTER_END, BEFORE_START, KeyIntervals, LaneWords, N_NUMBERS, TileSplit};
use self::ledger::Ledger;
use crate::costs::Savings;
use crate::paths::{Job, Paths, lanes_of};
use crate::plan::{LAST_SLOT, N_SLOTS};

/// The most splits in a tree that keys can number.
pub(crate) const MOST_SPLITS: usize = N_NUMBERS - 1;
/// Nodes are counted from their tree's root. The children of split `k` are `2k - 1` and `2k`.
const N_NODES: usize = 2 * N_NUMBERS;

/// The two values of the parameter `SWITCHES`.
const WITH_SWITCHES: bool = true;
const WITHOUT_SWITCHES: bool = false;

/// What a key's number stands for.
#[derive(Clone, Copy)]
struct Numbered {
    column: usize,
    threshold: f64,
    /// 1, or 0 for the ends of the path, which get no credit.
    factor: f64,
}

/// Where a node's arrays are in [`Sweep::words`].
#[derive(Clone, Copy, PartialEq)]
struct KeyArrays {
    entries: u32,
    exits: u32,
}

/// The root's entries, exits and branches.
const ROOT_WORDS: usize = 3;
/// The same three for each of two children.
const MOST_WORDS_A_SPLIT: usize = 6;

/// The arrays of a node with no numeric split above it.
const WHOLE_PATH: KeyArrays = KeyArrays { entries: 0, exits: 1 };

/// What the switches above a node mean for each lane.
#[derive(Clone, Copy, Default)]
struct Switches {
    /// The lanes that they do not keep away.
    allowed: u64,
    /// The lanes that have parted at any of them.
    parted: u64,
    /// Where the lanes' branches are in [`Sweep::words`].
    branches: usize,
    /// The lanes in which the parent's feature must not have switched.
    unswitched: u64,
    /// The lanes in which it must have.
    switched: u64,
}

/// For each slot, the node whose [`Switches`] are about that feature: the last on the way down
/// whose parent switched on it, or else the root.
#[derive(Clone, Copy)]
#[repr(align(64))]
struct Deciders([u16; N_SLOTS]);

pub(crate) struct Sweep {
    courses: Courses,
    numbered: Box<[Numbered; N_NUMBERS]>,
    // One entry for each node of the current tree.
    arrays: Box<[KeyArrays; N_NODES]>,
    switches: Box<[Switches; N_NODES]>,
    deciders: Box<[Deciders; N_NODES]>,
    /// The first three are the root's entries, exits and branches.
    words: Vec<LaneWords>,
    n_words: usize,
    leaves: Vec<SweptLeaf>,
    ledger: Ledger,
}

/// A leaf of the current tree.
#[derive(Clone, Copy, Default)]
struct SweptLeaf {
    node: usize,
    /// The lanes that pass through it on a straight path.
    credited: u64,
}

impl Default for Sweep {
    fn default() -> Self {
        Self {
            courses: Courses::default(),
            numbered: Box::new(
                [Numbered { column: 0, threshold: f64::NAN, factor: 0.0 }; N_NUMBERS],
            ),
            arrays: Box::new([WHOLE_PATH; N_NODES]),
            switches: Box::new([Switches::default(); N_NODES]),
            deciders: Box::new([Deciders([0; N_SLOTS]); N_NODES]),
            words: [BEFORE_START, AFTER_END, 0].map(|word| LaneWords([word; LANES])).to_vec(),
            n_words: 0,
            leaves: Vec::new(),
            ledger: Ledger::default(),
        }
    }
}

impl Sweep {
    /// Adds to `sums`, which are outputs by columns. For each tree, pushes the lanes that it left
    /// out to `left_out`.
    #[simd]
    pub fn add<S: Simd>(
        &mut self,
        simd: S,
        job: &Job<'_>,
        savings: &mut Savings,
        sums: &mut [Lanes],
        left_out: &mut Vec<u64>,
    ) {
        let meets_switches = job.meets_switches();
        let lanes = job.paths.rows.all_rows();
        self.courses.forget(job.paths.rows.values.len());
        for tree in job.trees.clone() {
            let shape = &job.plan.model.trees()[tree];
            if !savings.allow(shape) {
                left_out.push(lanes);
                continue;
            }
            let taken = if shape.n_leaves() == 2 {
                self.add_stump(simd, job, tree, sums);
                lanes
            } else if meets_switches {
                self.add_tree::<S, WITH_SWITCHES>(simd, job, tree, sums)
            } else {
                self.add_tree::<S, WITHOUT_SWITCHES>(simd, job, tree, sums)
            };
            savings.record(job.plan, shape, taken.count_ones() as usize);
            left_out.push(lanes & !taken);
        }
    }

    /// A tree of one split gives its whole jump to its feature, whenever that comes.
    #[inline(always)]
    fn add_stump<S: Simd>(&mut self, simd: S, job: &Job<'_>, tree: usize, sums: &mut [Lanes]) {
        let forest = job.plan.forest();
        let [root, left, right] = &forest.nodes[forest.roots[tree] as usize..][..3] else { return };
        let course = self.courses.find(simd, job, root.column());
        let [from_left, to_left] = course.left_ends(simd, job.plan, forest, &job.paths, root);
        let outputs = job.plan.model.trees()[tree].outputs();
        let leaves = forest.leaf(left, outputs.len()).iter().zip(forest.leaf(right, outputs.len()));
        for (output, (left, right)) in outputs.zip(leaves) {
            let sums = &mut sums[output * job.paths.rows.values.len() + root.column()];
            let jump = S::f64s::splat(simd, job.weight * (right - left));
            for vector in 0..Lanes::vectors::<S>(job.paths.rows.n_rows) {
                let sum = sums.load(simd, vector);
                let jumped = Lanes::mask(simd, from_left, vector).select(sum + jump, sum - jump);
                let crosses = Lanes::mask(simd, from_left ^ to_left, vector);
                sums.store::<S>(vector, crosses.select(jumped, sum));
            }
        }
    }

    /// Gives the lanes that it could take.
    #[inline(always)]
    fn add_tree<S: Simd, const SWITCHES: bool>(
        &mut self,
        simd: S,
        job: &Job<'_>,
        tree: usize,
        sums: &mut [Lanes],
    ) -> u64 {
        let forest = job.plan.forest();
        let root = forest.roots[tree] as usize;
        let n_splits = job.plan.model.trees()[tree].n_leaves() - 1;
        let nodes = &forest.nodes[root..=root + 2 * n_splits];
        let parents = &job.plan.parents[root..=root + 2 * n_splits];
        self.n_words = ROOT_WORDS;
        let most_words = ROOT_WORDS + MOST_WORDS_A_SPLIT * n_splits;
        if self.words.len() < most_words {
            self.words.resize(most_words, LaneWords([0; LANES]));
        }
        self.leaves.resize(n_splits + 2, SweptLeaf::default());

        let mut lanes = job.paths.rows.all_rows();
        self.switches[0] = Switches { allowed: lanes, branches: 2, ..Switches::default() };
        let mut n_leaves = 0;
        for number in 1..=n_splits {
            let at = parents[2 * number] as usize - root;
            let node = &nodes[at];
            let course = self.courses.find(simd, job, node.column());
            // An infinite end is too rare to be worth looking for beforehand.
            let left_out = if SWITCHES { course.wild } else { course.wild | course.switching };
            lanes &= !left_out;
            self.cut::<S, SWITCHES>(simd, &job.paths, node, at, number);
            if SWITCHES {
                lanes &= !self.switch(simd, job, forest, root + at, at, number);
            }
            for side in 0..2 {
                self.leaves[n_leaves].node = 2 * number - 1 + side;
                n_leaves += usize::from(node.has_leaf(side as u32));
            }
        }
        self.leaves.truncate(n_leaves);

        for SweptLeaf { node: leaf, credited } in &mut self.leaves {
            let arrays = self.arrays[*leaf % N_NODES];
            *credited = 0;
            if !SWITCHES || arrays != WHOLE_PATH {
                let allowed = if SWITCHES { self.switches[*leaf % N_NODES].allowed } else { !0 };
                lanes &= !(allowed & arrays.intervals(&self.words).cornered(simd));
                *credited = allowed & arrays.intervals(&self.words).passing(simd);
            }
        }
        if SWITCHES {
            self.set_aside_switches(simd, job, root, lanes);
            self.ledger.settle(simd, job, tree, sums);
        }
        let outputs = job.plan.model.trees()[tree].outputs();
        let n_columns = job.paths.rows.values.len();
        for (nth, output) in outputs.clone().enumerate() {
            let sums = &mut sums[output * n_columns..][..n_columns];
            let value = |leaf| job.weight * forest.leaf(&nodes[leaf], outputs.len())[nth];
            self.credit(lanes, value, sums);
        }
        lanes
    }

    /// Gives the children of split `number`, which is node `at`, their intervals.
    #[inline(always)]
    fn cut<S: Simd, const SWITCHES: bool>(
        &mut self,
        simd: S,
        paths: &Paths<'_>,
        node: &FlatNode,
        at: usize,
        number: usize,
    ) {
        let column = node.column();
        let threshold = node.threshold;
        self.numbered[number % N_NUMBERS] = Numbered { column, threshold, factor: 1.0 };
        let arrays = self.arrays[at % N_NODES];
        let children = &mut self.arrays[2 * number - 1..=2 * number];
        let course = self.courses.found(column);
        if SWITCHES && course.switching == u64::MAX {
            children.fill(arrays);
            return;
        }
        let first = self.n_words as u32;
        let (written, free) = self.words.split_at_mut(self.n_words);
        let rows = &paths.rows.values[column];
        let intervals = arrays.intervals(written);
        let cut = TileSplit { threshold, number: number as u8, rows, course, intervals };
        let starts = &paths.starts.values[column];
        if let Some(lane) = paths.shared {
            let from = starts.0[lane % LANES];
            cut.shared::<S, SWITCHES>(simd, from, &mut free.as_chunks_mut().0[0]);
            let from_right = usize::from(from > threshold);
            children[from_right] = KeyArrays { exits: first, ..arrays };
            children[1 - from_right] = KeyArrays { entries: first + 1, ..arrays };
            self.n_words += 2;
        } else {
            cut.paired::<S, SWITCHES>(simd, starts, &mut free.as_chunks_mut().0[0]);
            children[0] = KeyArrays { entries: first, exits: first + 1 };
            children[1] = KeyArrays { entries: first + 2, exits: first + 3 };
            self.n_words += 4;
        }
    }

    /// Gives the children of split `number` their [`Switches`]. It is node `at` of its tree and
    /// `in_forest` of the forest. Returns the lanes that it cannot follow.
    #[inline(always)]
    fn switch<S: Simd>(
        &mut self,
        simd: S,
        job: &Job<'_>,
        forest: &Forest,
        in_forest: usize,
        at: usize,
        number: usize,
    ) -> u64 {
        let node = &forest.nodes[in_forest];
        let course = self.courses.found(node.column());
        let (above, children) = self.switches.split_at_mut(2 * number - 1);
        let own = &above[at];
        let children = &mut children[..2];
        let inherited = self.deciders[at % N_NODES];
        self.deciders[2 * number - 1..=2 * number].fill(inherited);
        if course.switching & own.allowed == 0 {
            children.fill(*own);
            return 0;
        }
        let [from_left, to_left] = course.left_ends(simd, job.plan, forest, &job.paths, node);
        let arrays = self.arrays[at % N_NODES];
        let mut allowed = own.allowed;
        if arrays != WHOLE_PATH {
            allowed &= arrays.intervals(&self.words).possible(simd);
        }
        let crossed = allowed & course.switching & (from_left ^ to_left);
        let slot = usize::from(job.plan.marks()[in_forest]) % N_SLOTS;
        let decider = usize::from(self.deciders[at % N_NODES].0[slot]);
        let Switches { unswitched, switched, .. } = above[decider];
        let parting = crossed & !(unswitched | switched);

        let (written, free) = self.words.split_at_mut(self.n_words);
        let sides = &mut free.as_chunks_mut().0[0];
        self.ledger.part(simd, node.column(), parting, from_left, &written[own.branches], sides);
        let baseline_sides = [from_left, !from_left];
        let row_sides = [to_left, !to_left];
        for (side, child) in children.iter_mut().enumerate() {
            let as_baseline = baseline_sides[side] & !switched;
            let as_row = row_sides[side] & !unswitched;
            child.allowed = allowed & (as_baseline | as_row | !course.switching);
            child.parted = own.parted | parting;
            child.branches = self.n_words + side;
            child.unswitched = unswitched | parting & baseline_sides[side];
            child.switched = switched | parting & row_sides[side];
            let child = 2 * number - 1 + side;
            self.deciders[child].0[slot] = child as u16;
        }
        self.n_words += 2;
        if slot == LAST_SLOT { allowed & course.switching } else { 0 }
    }

    /// Moves the lanes that came to a leaf by way of a switch to the ledger.
    #[inline(always)]
    fn set_aside_switches<S: Simd>(&mut self, simd: S, job: &Job<'_>, root: usize, lanes: u64) {
        for SweptLeaf { node: leaf, credited } in &mut self.leaves {
            let switches = &self.switches[*leaf % N_NODES];
            let arrays = self.arrays[*leaf % N_NODES];
            let intervals = arrays.intervals(&self.words);
            let branches = &self.words[switches.branches];
            let leaf = (root + *leaf) as u32;
            let parted = lanes & switches.allowed & switches.parted;
            let mut staying = parted;
            if arrays != WHOLE_PATH {
                staying &= intervals.staying(simd);
                let passing = parted & *credited;
                self.ledger.arrive(&job.paths, &self.numbered, leaf, passing, intervals, branches);
            }
            self.ledger.stay(simd, leaf, staying, branches);
            *credited &= !switches.parted;
        }
    }

    #[inline(always)]
    fn credit(&self, lanes: u64, value: impl Fn(usize) -> f64, sums: &mut [Lanes]) {
        let numbered = &*self.numbered;
        for &SweptLeaf { node: leaf, credited } in &self.leaves {
            let KeyIntervals { entries, exits } =
                self.arrays[leaf % N_NODES].intervals(&self.words);
            let value = value(leaf);
            for lane in lanes_of(lanes & credited) {
                let entry = &numbered[entries.number(lane)];
                let exit = &numbered[exits.number(lane)];
                sums[entry.column].0[lane] += entry.factor * value;
                sums[exit.column].0[lane] -= exit.factor * value;
            }
        }
    }
}

impl KeyArrays {
    #[inline(always)]
    fn intervals(self, words: &[LaneWords]) -> KeyIntervals<'_> {
        KeyIntervals { entries: &words[self.entries as usize], exits: &words[self.exits as usize] }
    }
}
