//! Visits a tree's leaves in order, keeping track of which rows fail which players on the way.

use fearless_simd::prelude::*;

use super::PATTERN_BITS;
use crate::Tree;
use crate::engine::{Block, Forest, LANES};
use crate::shap::plan::{ROOT, TreePlan, left_of};

#[derive(Debug, Default)]
pub(super) struct Leaves {
    n_tiles: usize,
    /// For each slot and tile, the rows that have failed the slot's player.
    failed: Vec<u64>,
    /// For each position on the path, its player and the latest slot that tests it.
    players: Vec<u32>,
    slots: Vec<usize>,
    /// The forks above the current leaf, each with the side taken.
    path: Vec<(u32, usize)>,
}

impl Leaves {
    pub fn start(&mut self, tree: &Tree, rows: &Block) {
        self.n_tiles = rows.n_tiles();
        self.failed.resize(left_of(tree.depth()) * self.n_tiles, 0);
        self.failed[..self.n_tiles].fill(0);
        self.players.clear();
        self.slots.clear();
        self.path.clear();
    }

    /// The players on the path to the current leaf, by position.
    #[inline(always)]
    pub fn players(&self) -> &[u32] {
        &self.players
    }

    /// The forks above the current leaf, each with the side taken.
    #[inline(always)]
    pub fn path(&self) -> &[(u32, usize)] {
        &self.path
    }

    /// For each tile, the rows that have failed a slot's player.
    #[inline(always)]
    pub fn failed(&self, slot: usize) -> &[u64] {
        &self.failed[slot * self.n_tiles..][..self.n_tiles]
    }

    /// Moves to the next leaf and gives its number.
    #[inline(always)]
    pub fn next<S: Simd>(
        &mut self,
        simd: S,
        forest: &Forest,
        plan: &TreePlan,
        rows: &Block,
    ) -> Option<usize> {
        if !self.path.is_empty() {
            self.turn_right(plan)?;
        }
        loop {
            let mut number = 0;
            if let Some(&(parent, side)) = self.path.last() {
                let parent = &plan.forks[parent as usize];
                number = parent.children[side];
                if parent.split.has_leaf(side as u32) {
                    return Some(number as usize);
                }
            }
            let fork = &plan.forks[number as usize];
            let (slot, earlier) = (left_of(self.path.len()), plan.slot(fork.earlier));
            let (above, below) = self.failed.split_at_mut(slot * self.n_tiles);
            let (left, right) = below.split_at_mut(self.n_tiles);
            let before = &above[earlier * self.n_tiles..][..self.n_tiles];
            for (tile, ((left, right), before)) in
                left.iter_mut().zip(right).zip(before).enumerate()
            {
                let going_left = forest.left_rows(simd, &fork.split, rows.tile(tile));
                (*left, *right) = (before | !going_left, before | going_left);
            }
            if earlier == ROOT {
                self.players.push(fork.player);
                self.slots.push(slot);
            }
            self.slots[usize::from(fork.position)] = slot;
            self.path.push((number, 0));
        }
    }

    /// Climbs to the nearest fork whose right side is still to come, and takes that side.
    #[inline(always)]
    fn turn_right(&mut self, plan: &TreePlan) -> Option<()> {
        loop {
            let (number, side) = self.path.pop()?;
            let (fork, slot) = (&plan.forks[number as usize], left_of(self.path.len()));
            let position = usize::from(fork.position);
            if side == 0 {
                self.slots[position] = slot + 1;
                self.path.push((number, 1));
                return Some(());
            }
            if fork.earlier as usize == ROOT {
                self.players.pop();
                self.slots.pop();
            } else {
                self.slots[position] = plan.slot(fork.earlier);
            }
        }
    }

    /// Writes each row's pattern at the current leaf. `patterns` has room for whole tiles.
    #[inline(always)]
    pub fn patterns<S: Simd>(&self, simd: S, patterns: &mut [u32]) {
        write_patterns(simd, &self.failed, self.n_tiles, &self.slots, patterns);
    }

    /// The same for a leaf with too many players: the low half of each pattern, and then the high.
    #[inline(always)]
    pub fn halves<S: Simd>(&self, simd: S, halves: &mut Vec<u32>) {
        halves.resize(2 * self.n_tiles * LANES, 0);
        for (slots, patterns) in
            self.slots.chunks(PATTERN_BITS).zip(halves.chunks_mut(self.n_tiles * LANES))
        {
            write_patterns(simd, &self.failed, self.n_tiles, slots, patterns);
        }
    }
}

/// Gives each row a bit for each of `slots`, from `rows`, which is slots by tiles.
#[inline(always)]
pub(super) fn write_patterns<S: Simd>(
    simd: S,
    rows: &[u64],
    n_tiles: usize,
    slots: &[usize],
    patterns: &mut [u32],
) {
    // Four vectors at a time stay in registers at every width.
    let (width, zero) = (S::u32s::LEN, S::u32s::splat(simd, 0));
    for (part, patterns) in patterns.chunks_exact_mut(4 * width).enumerate() {
        let (tile, first) = (part * 4 * width / LANES, part * 4 * width % LANES);
        let (mut vectors, mut bit) = ([zero; 4], S::u32s::splat(simd, 1));
        for slot in slots {
            let failed = rows[slot * n_tiles + tile] >> first;
            for (at, vector) in vectors.iter_mut().enumerate() {
                let failed = S::mask32s::from_bitmask(simd, failed >> (at * width));
                *vector = failed.select(*vector | bit, *vector);
            }
            bit += bit;
        }
        for (vector, patterns) in vectors.iter().zip(patterns.chunks_exact_mut(width)) {
            vector.store_slice(patterns);
        }
    }
}
