//! Interventional Shapley interaction indices, from the background's patterns at each leaf.
//!
//! A row walks only the nodes that it can reach with some background row. Each leaf adds its shares
//! to one list for the whole path. When the walk leaves the split that first tested a player, the
//! subsets that end with that player are complete, and move to the row's sums.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*};
use fearless_simd_macros::simd;
use rayon::prelude::*;

use super::Visit;
use super::patterns::{Partner, Patterns, WeightedRows};
use super::ranks::MOST_PLAYERS;
use super::shares::{self, Meeting, Shares, add_scaled};
use super::trees::{ListedTree, is_first_test};
use crate::engine::{Block, Forest, Portion, WeightedBlock};
use crate::{Ensemble, Error, Monitor, Result, SimdLevel};

/// The rows whose sums for a subset lie side by side: one cache line.
const ROWS_IN_LINE: usize = 8;
/// The most numbers, and the most places for them, that are remembered of one tree's leaves.
const MOST_REMEMBERED: usize = 1 << 20;
/// With fewer background patterns, a leaf's shares are as quickly found again.
const FEWEST_PATTERNS_TO_REMEMBER: usize = 4;

pub(super) struct ByBackground {
    trees: Vec<ListedTree>,
    shares: Shares,
    /// None if references are paired.
    background: Option<WeightedBlock>,
    /// The patterns of the first trees. The others' are found again for each block.
    kept: Vec<Patterns>,
}

/// A block's sums: lines of rows by outputs by subsets by the rows in a line.
struct BlockSums {
    numbers: Vec<f64>,
    n_subsets: usize,
    n_outputs: usize,
    rows_in_line: usize,
}

/// The shares of one tree's leaves, for the patterns that the block's rows have shown so far.
#[derive(Default)]
struct Memory {
    /// For each fork and side, where its entries start, if it is a leaf worth remembering.
    first_entries: Vec<[Option<u32>; 2]>,
    /// For each of a leaf's patterns, where its shares start and the positions that they involve.
    entries: Vec<Option<(u32, u32)>>,
    shares: Vec<f64>,
}

enum Step {
    /// Take both sides of a fork, with the row's pattern so far.
    Enter { fork: usize, failed: u64 },
    /// Everything below the fork has been walked.
    Leave { fork: usize },
}

/// Walks trees for the rows of one block.
struct Walker<'a> {
    forest: &'a Forest,
    shares: &'a Shares,
    rows: &'a Block,
    sums: BlockSums,
    /// What the leaves so far give each subset of the current path, by rank.
    on_path: Vec<f64>,
    steps: Vec<Step>,
    partners: Vec<Partner>,
    memory: Memory,
    scratch: shares::Scratch,
}

impl ByBackground {
    /// Fails if a path has more players than a pattern has bits.
    pub fn check_paths(most_players: usize) -> Result<()> {
        if most_players <= MOST_PLAYERS {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "a path tests {most_players} different features, and for interactions of a given order \
             against a background the limit is {MOST_PLAYERS}; put features in groups, or use the \
             matrix of pairs"
        )))
    }

    /// Keeps about `table_bytes` of patterns.
    pub fn new(
        model: &Ensemble,
        trees: Vec<ListedTree>,
        order: usize,
        background: Option<WeightedBlock>,
        table_bytes: usize,
        monitor: &Monitor,
    ) -> Result<Self> {
        let mut kept = Vec::new();
        if let Some(background) = &background {
            let level = SimdLevel::default();
            let find = |tree| find_patterns(level, model, tree, all_rows(background), monitor);
            let mut bytes = 0;
            for trees in trees.chunks(rayon::current_num_threads()) {
                if bytes >= table_bytes {
                    break;
                }
                let found: Vec<Patterns> = match trees {
                    [tree] => vec![find(tree)?],
                    _ => trees.par_iter().map(find).collect::<Result<_>>()?,
                };
                bytes += found.iter().map(Patterns::bytes).sum::<usize>();
                kept.extend(found);
            }
        }
        let most_players = trees.iter().map(|tree| tree.plan.most_players).max().unwrap_or(0);
        Ok(Self { trees, shares: Shares::new(order, most_players), background, kept })
    }

    /// Visits the indices of each row of a block.
    pub fn run(
        &self,
        model: &Ensemble,
        portion: &Portion<'_>,
        n_subsets: usize,
        visit: Visit<'_>,
    ) -> Result<()> {
        let n_rows = portion.rows.n_rows();
        let mut walker = Walker {
            forest: model.forest(),
            shares: &self.shares,
            rows: portion.rows,
            sums: BlockSums::new(n_rows, model.n_outputs(), n_subsets),
            on_path: vec![0.0; self.shares.len(MOST_PLAYERS)],
            steps: Vec::new(),
            partners: Vec::new(),
            memory: Memory::default(),
            scratch: self.shares.scratch(),
        };
        let monitor = portion.monitor();
        for (number, tree) in self.trees.iter().enumerate() {
            let find = |against| find_patterns(portion.level, model, tree, against, monitor);
            let mut add = |patterns: &Patterns, rows| dispatch!(portion.level.token(), simd => walker.add_tree(simd, tree, patterns, rows, monitor));
            if let Some(patterns) = self.kept.get(number) {
                add(patterns, 0..n_rows)?;
            } else if let Some(background) = &self.background {
                add(&find(all_rows(background))?, 0..n_rows)?;
            } else if let Some(block) = portion.references {
                for row in 0..n_rows {
                    add(&find(WeightedRows { block, first: row, weights: &[1.0] })?, row..row + 1)?;
                }
            }
        }
        let mut indices = Vec::new();
        for row in 0..n_rows {
            monitor.check()?;
            walker.sums.copy_row(row, &mut indices);
            visit(&mut indices);
        }
        Ok(())
    }
}

fn all_rows(background: &WeightedBlock) -> WeightedRows<'_> {
    WeightedRows { block: &background.rows, first: 0, weights: &background.weights }
}

fn find_patterns(
    level: SimdLevel,
    model: &Ensemble,
    tree: &ListedTree,
    rows: WeightedRows<'_>,
    monitor: &Monitor,
) -> Result<Patterns> {
    let forest = model.forest();
    dispatch!(level.token(), simd => Patterns::new(simd, forest, &tree.plan, &tree.n_players, rows, monitor))
}

impl Walker<'_> {
    #[simd]
    fn add_tree<S: Simd>(
        &mut self,
        simd: S,
        tree: &ListedTree,
        patterns: &Patterns,
        rows: Range<usize>,
        monitor: &Monitor,
    ) -> Result<()> {
        self.memory.reset(tree, patterns, rows.len());
        for row in rows {
            for nth_output in 0..tree.outputs.len() {
                monitor.check()?;
                self.add_row(simd, tree, patterns, row, nth_output);
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn add_row<S: Simd>(
        &mut self,
        simd: S,
        tree: &ListedTree,
        patterns: &Patterns,
        row: usize,
        nth_output: usize,
    ) {
        let leaves = tree.plan.leaves(nth_output);
        // The positions whose subsets hold anything in `on_path`.
        let mut involved = 0;
        self.steps.push(Step::Enter { fork: 0, failed: 0 });
        while let Some(step) = self.steps.pop() {
            let (number, failed) = match step {
                Step::Enter { fork, failed } => (fork, failed),
                Step::Leave { fork } => {
                    let position = usize::from(tree.plan.forks[fork].position);
                    if involved >> position & 1 == 1 {
                        let amounts = &mut self.on_path[self.shares.ranks.ending_at(position)];
                        let output = tree.outputs.start + nth_output;
                        self.sums.take(row, output, tree.subsets(fork), amounts);
                        involved ^= 1 << position;
                    }
                    continue;
                }
            };
            let fork = &tree.plan.forks[number];
            if is_first_test(fork) {
                self.steps.push(Step::Leave { fork: number });
            }
            let value = self.rows.value(row, fork.split.column());
            let own_side = usize::from(self.forest.goes_right(&fork.split, value));
            for side in [1, 0] {
                let failed = failed | u64::from(side != own_side) << fork.position;
                if fork.split.has_leaf(side as u32) {
                    let leaf = Leaf {
                        fork: number,
                        side,
                        n_players: tree.n_players[number].into(),
                        value: leaves[number][side],
                    };
                    involved |= self.add_leaf(simd, patterns, leaf, failed);
                } else if patterns.admits(simd, number, side, failed) {
                    self.steps.push(Step::Enter { fork: fork.children[side] as usize, failed });
                }
            }
        }
    }

    /// Gives the positions of the players that got anything, as bits.
    #[inline(always)]
    fn add_leaf<S: Simd>(&mut self, simd: S, patterns: &Patterns, leaf: Leaf, failed: u64) -> u64 {
        let Self { shares, on_path, partners, memory, scratch, .. } = self;
        let len = shares.len(leaf.n_players);
        let entry = memory.entry(leaf, failed);
        let (start, involved) = match entry.and_then(|entry| memory.entries[entry]) {
            Some(remembered) => remembered,
            None => {
                patterns.find_partners(simd, leaf.fork, leaf.side, failed, partners);
                let meeting = Meeting { n_players: leaf.n_players, failed, partners };
                let start = memory.shares.len();
                let Some(entry) = entry.filter(|_| start < MOST_REMEMBERED) else {
                    return shares.add(meeting, leaf.value, on_path, scratch);
                };
                memory.shares.resize(start + len, 0.0);
                let involved = shares.add(meeting, 1.0, &mut memory.shares[start..], scratch);
                *memory.entries[entry].insert((start as u32, involved as u32))
            }
        };
        add_scaled(&mut on_path[..len], leaf.value, &memory.shares[start as usize..]);
        involved.into()
    }
}

/// One side of a fork.
#[derive(Clone, Copy)]
struct Leaf {
    fork: usize,
    side: usize,
    /// The players on its path.
    n_players: usize,
    value: f64,
}

impl Memory {
    /// The entry for a pattern, if the leaf has entries.
    #[inline(always)]
    fn entry(&self, leaf: Leaf, failed: u64) -> Option<usize> {
        let first = self.first_entries.get(leaf.fork)?[leaf.side]?;
        Some(first as usize + failed as usize)
    }

    /// Makes room for the leaves at which this many rows are likely to repeat their patterns.
    fn reset(&mut self, tree: &ListedTree, patterns: &Patterns, n_rows: usize) {
        self.first_entries.clear();
        self.entries.clear();
        self.shares.clear();
        if n_rows < ROWS_IN_LINE {
            return;
        }
        let most_players = (4 * n_rows).ilog2();
        for (number, fork) in tree.plan.forks.iter().enumerate() {
            let n_players = u32::from(tree.n_players[number]);
            let mut first_entries = [None; 2];
            for (side, first_entry) in first_entries.iter_mut().enumerate() {
                let is_worth_it = fork.split.has_leaf(side as u32)
                    && n_players <= most_players
                    && patterns.count(number, side) >= FEWEST_PATTERNS_TO_REMEMBER;
                if is_worth_it && self.entries.len() < MOST_REMEMBERED {
                    *first_entry = Some(self.entries.len() as u32);
                    self.entries.resize(self.entries.len() + (1 << n_players), None);
                }
            }
            self.first_entries.push(first_entries);
        }
    }
}

impl BlockSums {
    fn new(n_rows: usize, n_outputs: usize, n_subsets: usize) -> Self {
        let rows_in_line = n_rows.min(ROWS_IN_LINE);
        let numbers = vec![0.0; n_rows.next_multiple_of(rows_in_line) * n_outputs * n_subsets];
        Self { numbers, n_subsets, n_outputs, rows_in_line }
    }

    /// Where a row's sum for the first subset is.
    #[inline(always)]
    fn start(&self, row: usize, output: usize) -> usize {
        let line = row / ROWS_IN_LINE;
        (line * self.n_outputs + output) * self.n_subsets * self.rows_in_line + row % ROWS_IN_LINE
    }

    /// Adds an amount for each of `subsets`, and leaves zeros in their place.
    #[inline(always)]
    fn take(&mut self, row: usize, output: usize, subsets: &[u32], amounts: &mut [f64]) {
        let start = self.start(row, output);
        let sums = &mut self.numbers[start..];
        for (&subset, amount) in subsets.iter().zip(amounts) {
            sums[subset as usize * self.rows_in_line] += std::mem::take(amount);
        }
    }

    /// Replaces `out` by a row's sums: outputs by subsets.
    fn copy_row(&self, row: usize, out: &mut Vec<f64>) {
        let start = self.start(row, 0);
        let places = (0..self.n_outputs * self.n_subsets).map(|at| start + at * self.rows_in_line);
        out.clear();
        out.extend(places.map(|place| self.numbers[place]));
    }
}
