//! Visits a tree's leaves in order, keeping track of which rows fail which players on the way.

use fearless_simd::{mask8x64, prelude::*, u8x64, u16x32, u32x16};

use super::PATTERN_BITS;
use crate::Tree;
use crate::engine::{Block, Forest, LANES};
use crate::shap::plan::{NO_LEAF, ROOT, TreePlan, left_of};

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
                if number == NO_LEAF {
                    self.turn_right(plan)?;
                    continue;
                }
                if parent.split.has_leaf(side as u32) {
                    return Some(number as usize);
                }
            }
            let fork = &plan.forks[number as usize];
            let slot = left_of(self.path.len());
            let earlier = usize::from(fork.earlier_slot);
            let (above, below) = self.failed.split_at_mut(slot * self.n_tiles);
            let (left, right) = below.split_at_mut(self.n_tiles);
            let before = &above[earlier * self.n_tiles..][..self.n_tiles];
            for (tile, ((left, right), before)) in
                left.iter_mut().zip(right).zip(before).enumerate()
            {
                let going_left = rows.splitter(forest, tile).left_rows(simd, &fork.split);
                *left = before | !going_left;
                *right = before | going_left;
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
            let fork = &plan.forks[number as usize];
            let slot = left_of(self.path.len());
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
                self.slots[position] = fork.earlier_slot.into();
            }
        }
    }

    /// One row's pattern at the current leaf.
    #[inline(always)]
    pub fn pattern(&self, row: usize) -> u64 {
        let failed =
            |slot: usize| self.failed[slot * self.n_tiles + row / LANES] >> (row % LANES) & 1;
        self.slots.iter().rev().fold(0, |pattern, &slot| pattern << 1 | failed(slot))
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
fn write_patterns<S: Simd>(
    simd: S,
    rows: &[u64],
    n_tiles: usize,
    slots: &[usize],
    patterns: &mut [u32],
) {
    let zeros = u8x64::splat(simd, 0);
    for (tile, patterns) in patterns.as_chunks_mut::<LANES>().0.iter_mut().enumerate() {
        // Each byte of the patterns is built apart, for the whole tile at once.
        let mut bytes = [zeros; 4];
        for (nth, byte) in bytes.iter_mut().enumerate() {
            let mut bit = u8x64::splat(simd, 1);
            for slot in slots.iter().skip(8 * nth).take(8) {
                let failed = mask8x64::from_bitmask(simd, rows[slot * n_tiles + tile]);
                *byte |= failed.select(bit, zeros);
                bit += bit;
            }
        }
        let lows = bytes[0].interleave(bytes[1]);
        let highs = bytes[2].interleave(bytes[3]);
        let halves = [(lows.0, highs.0), (lows.1, highs.1)];
        for ((low, high), patterns) in halves.into_iter().zip(patterns.as_chunks_mut::<32>().0) {
            let (first, second) = u16x32::from_bytes(low).interleave(u16x32::from_bytes(high));
            u32x16::from_bytes(first.to_bytes()).store_slice(&mut patterns[..16]);
            u32x16::from_bytes(second.to_bytes()).store_slice(&mut patterns[16..]);
        }
        if cfg!(target_endian = "big") {
            *patterns = patterns.map(u32::swap_bytes);
        }
    }
}
