//! A background as one tree sees it. A row's *pattern* at an edge has a bit for each position on
//! the path whose player fails a test, and rows with the same pattern count as one.

use std::ops::Range;

use fearless_simd::{prelude::*, u16x32};
use fearless_simd_macros::simd;
use rustc_hash::FxHashMap;

use crate::engine::{Block, Forest, LANES};
use crate::shap::plan::{TreePlan, left_of};
use crate::{Monitor, Result};

/// A larger background leaves few subtrees that a row can skip.
const MOST_ROWS_FOR_SKIPPING: usize = 256;
/// Patterns of more players are merged in a hash table.
const MOST_INDEXED_PLAYERS: usize = 16;

/// The patterns that a row's is compared with at once.
const SCANNED: usize = 32;

/// The background rows with one pattern.
#[derive(Clone, Copy)]
pub(super) struct Partner {
    pub failed: u64,
    pub weight: f64,
}

/// Some consecutive rows of a block, with their weights.
#[derive(Clone, Copy)]
pub(super) struct WeightedRows<'a> {
    pub block: &'a Block,
    /// The first row. It starts a tile, unless it is the only one.
    pub first: usize,
    pub weights: &'a [f64],
}

/// The different patterns at each edge of a tree.
pub(super) struct Patterns {
    /// Where those of each edge but the root's start, and then where the last edge's end.
    starts: Vec<usize>,
    /// The first 16 bits of each, and then padding for one scan.
    low_bits: Vec<u16>,
    /// All bits of each, unless no path has more than those.
    failed: Vec<u64>,
    weights: Vec<f64>,
}

/// Working memory for merging rows. Between uses it holds only zeros.
#[derive(Default)]
struct Merger {
    by_pattern: Vec<f64>,
    hashed: FxHashMap<u64, usize>,
}

impl Patterns {
    /// `n_players` counts the players on the path down to each fork.
    #[simd]
    pub fn new<S: Simd>(
        simd: S,
        forest: &Forest,
        plan: &TreePlan,
        n_players: &[u16],
        rows: WeightedRows<'_>,
        monitor: &Monitor,
    ) -> Result<Self> {
        let n_rows = rows.weights.len();
        let mut patterns =
            Self { starts: vec![0], low_bits: Vec::new(), failed: Vec::new(), weights: Vec::new() };
        let mut merger = Merger::default();
        let mut spares: Vec<Vec<u64>> = Vec::new();
        // Each row's pattern, for the forks that are yet to come. The next one is last.
        let mut pending = vec![vec![0; n_rows]];
        for (fork, &n_players) in plan.forks.iter().zip(n_players) {
            monitor.check()?;
            let mut on_left = pending.pop().expect("each fork has a parent");
            let mut on_right = spares.pop().unwrap_or_else(|| vec![0; n_rows]);
            let bit = 1 << fork.position;
            let tiles = on_left.chunks_mut(LANES).zip(on_right.chunks_mut(LANES));
            for (tile, (on_left, on_right)) in (rows.first / LANES..).zip(tiles) {
                let left = forest.left_rows(simd, &fork.split, rows.block.tile(tile));
                let left = left >> (rows.first % LANES);
                for (lane, (on_left, on_right)) in on_left.iter_mut().zip(on_right).enumerate() {
                    let fails_right = (left >> lane & 1) << fork.position;
                    *on_right = *on_left | fails_right;
                    *on_left |= fails_right ^ bit;
                }
            }
            for (side, failed) in [(0, &on_left), (1, &on_right)] {
                if fork.split.has_leaf(side)
                    || n_rows <= MOST_ROWS_FOR_SKIPPING && !failed.contains(&0)
                {
                    patterns.merge(failed, rows.weights, n_players.into(), &mut merger);
                } else {
                    // Only `admits` reads a fork's patterns, and this one admits every row.
                    patterns.failed.push(0);
                    patterns.weights.push(0.0);
                }
                patterns.starts.push(patterns.failed.len());
            }
            for (side, failed) in [(1, on_right), (0, on_left)] {
                if fork.split.has_leaf(side) { &mut spares } else { &mut pending }.push(failed);
            }
        }
        let low_bits = patterns.failed.iter().map(|&failed| failed as u16);
        patterns.low_bits = low_bits.chain([0; SCANNED]).collect();
        if plan.most_players <= u16::BITS as usize {
            patterns.failed.clear();
        }
        patterns.failed.shrink_to_fit();
        patterns.weights.shrink_to_fit();
        Ok(patterns)
    }

    /// Lists the different patterns among some rows, in the order that they first occur.
    #[inline(always)]
    fn merge(&mut self, failed: &[u64], weights: &[f64], n_players: usize, merger: &mut Merger) {
        let rows = failed.iter().zip(weights).filter(|&(_, &weight)| weight > 0.0);
        if n_players > MOST_INDEXED_PLAYERS {
            for (&pattern, weight) in rows {
                let at = *merger.hashed.entry(pattern).or_insert(self.failed.len());
                if at == self.failed.len() {
                    self.failed.push(pattern);
                    self.weights.push(0.0);
                }
                self.weights[at] += weight;
            }
            merger.hashed.clear();
            return;
        }
        let totals = &mut merger.by_pattern;
        totals.resize(totals.len().max(1 << n_players), 0.0);
        let start = self.failed.len();
        for (&pattern, weight) in rows {
            let total = &mut totals[pattern as usize];
            if *total == 0.0 {
                self.failed.push(pattern);
            }
            *total += weight;
        }
        let found = self.failed[start..].iter();
        self.weights.extend(found.map(|&pattern| std::mem::take(&mut totals[pattern as usize])));
    }

    pub fn bytes(&self) -> usize {
        let bits = size_of_val(&*self.low_bits) + size_of_val(&*self.failed);
        size_of_val(&*self.starts) + bits + size_of_val(&*self.weights)
    }

    #[inline(always)]
    fn span(&self, fork: usize, side: usize) -> Range<usize> {
        let edge = left_of(fork) + side;
        self.starts[edge - 1]..self.starts[edge]
    }

    /// The number of patterns at a leaf.
    pub fn count(&self, fork: usize, side: usize) -> usize {
        self.span(fork, side).len()
    }

    /// Of the first patterns in `span`, those that share no low bit with `failed`, as bits.
    #[inline(always)]
    fn scan<S: Simd>(&self, simd: S, span: Range<usize>, failed: u64) -> u64 {
        let theirs = u16x32::from_slice(simd, &self.low_bits[span.start..][..SCANNED]);
        (theirs & failed as u16).simd_eq(0).to_bitmask() & ((1 << span.len().min(SCANNED)) - 1)
    }

    /// Replaces `partners` by the patterns at a leaf that share no bit with `failed`.
    #[inline(always)]
    pub fn find_partners<S: Simd>(
        &self,
        simd: S,
        fork: usize,
        side: usize,
        failed: u64,
        partners: &mut Vec<Partner>,
    ) {
        partners.clear();
        let span = self.span(fork, side);
        for first in span.clone().step_by(SCANNED) {
            let mut found = self.scan(simd, first..span.end, failed);
            while found != 0 {
                let at = first + found.trailing_zeros() as usize;
                found &= found - 1;
                let theirs = self.failed.get(at).copied().unwrap_or(self.low_bits[at].into());
                if theirs & failed == 0 {
                    partners.push(Partner { failed: theirs, weight: self.weights[at] });
                }
            }
        }
    }

    /// Whether a row with this pattern may have a partner below an edge.
    #[inline(always)]
    pub fn admits<S: Simd>(&self, simd: S, fork: usize, side: usize, failed: u64) -> bool {
        let span = self.span(fork, side);
        for first in span.clone().step_by(SCANNED) {
            if self.scan(simd, first..span.end, failed) != 0 {
                return true;
            }
        }
        false
    }
}
