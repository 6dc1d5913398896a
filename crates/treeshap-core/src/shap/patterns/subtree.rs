//! One table for all the leaves of a small subtree, so that a row makes one look-up in place of
//! several.
//!
//! A row's *key* has a bit for each player above the subtree, which says whether it has failed, and
//! then one for each fork inside, which says whether it fails the left side.

use fearless_simd::prelude::*;

use super::cluster::Table;
use super::distinct::Patterns;
use super::leaves::{Leaves, write_patterns};
use super::{Job, Scratch};
use crate::engine::{Octet, Sums};
use crate::shap::plan::{TreePlan, left_of};

/// A key's bits, which are then also enough columns for the players.
const KEY_BITS: usize = 8;
/// Fewer rows do not repay filling an entry for every key.
pub(super) const FEWEST_ROWS: usize = 512;

#[derive(Debug, Clone, Copy)]
pub(super) struct Subtree {
    /// The depth of its root, and that fork's number. The others follow it.
    depth: usize,
    root: usize,
    n_forks: usize,
    n_above: usize,
}

#[derive(Debug, Default)]
pub(super) struct Memory {
    players: Vec<u32>,
    /// For each bit and tile, the rows that have it.
    bits: Vec<u64>,
    of_leaf: Vec<Octet>,
}

impl Subtree {
    /// The largest that starts with the current leaf, and whose keys fit.
    #[inline(always)]
    pub fn starting_at(plan: &TreePlan, leaves: &Leaves) -> Option<Self> {
        let path = if leaves.players().len() <= KEY_BITS { leaves.path() } else { &[] };
        let subtree = |depth: usize| {
            let positions = path[..depth]
                .iter()
                .map(|&(fork, _)| usize::from(plan.forks[fork as usize].position) + 1);
            let (root, n_above) = (path[depth].0 as usize, positions.max().unwrap_or(0));
            let inside = plan.forks[root + 1..]
                .iter()
                .take(KEY_BITS)
                .take_while(|fork| usize::from(fork.depth) > depth);
            Some(Self { depth, root, n_forks: 1 + inside.count(), n_above })
                .filter(|it| it.n_above + it.n_forks <= KEY_BITS)
        };
        (0..path.len()).rev().take_while(|&depth| path[depth].1 == 0).map_while(subtree).last()
    }

    /// Goes through its leaves, of which the first is `leaf`, and adds it to the cluster. The tree
    /// has one output.
    #[inline(always)]
    pub fn add<S: Simd>(
        self,
        simd: S,
        job: &Job<'_>,
        leaf: usize,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) {
        let Scratch {
            leaves,
            profiler,
            tables,
            cluster,
            subtree: Memory { players, bits, of_leaf },
            ..
        } = scratch;
        let (forks, n_rows, n_tiles, n_bits) =
            (&job.plan.forks, job.rows.n_rows(), job.rows.n_tiles(), self.n_above + self.n_forks);
        players.clear();
        players.extend(&leaves.players()[..self.n_above]);
        for fork in &forks[self.root..][..self.n_forks] {
            players.extend((!players.contains(&fork.player)).then_some(fork.player));
        }
        if cluster.planes() > 1 || !cluster.has_room_for(players) {
            cluster.flush(simd, job.tree, n_rows, sums);
        }
        let member = cluster.admit(None, players, n_rows);
        let merged = member.table.append(1 << n_bits);
        merged.fill(Octet::ZERO);

        bits.resize(KEY_BITS * n_tiles, 0);
        let mut keep =
            |bit: usize, rows: &[u64]| bits[bit * n_tiles..][..n_tiles].copy_from_slice(rows);
        for (depth, &(fork, side)) in leaves.path()[..self.depth].iter().enumerate() {
            keep(forks[fork as usize].position.into(), leaves.failed(left_of(depth) + side));
        }
        for nth in 0..=self.n_forks {
            if nth > 0 {
                leaves.next(simd, job.forest, job.plan, job.rows);
            }
            let mut patterns: [u8; 1 << KEY_BITS] =
                std::array::from_fn(|key| (key % (1 << self.n_above)) as u8);
            for (depth, &(fork, side)) in leaves.path().iter().enumerate().skip(self.depth) {
                let (bit, position) =
                    (self.n_above + fork as usize - self.root, forks[fork as usize].position);
                keep(bit, leaves.failed(left_of(depth)));
                let (bit, flip, failed) =
                    (1 << bit, if side == 1 { u8::MAX } else { 0 }, 1 << position);
                for (key, pattern) in patterns.iter_mut().enumerate() {
                    *pattern |= if (key as u8 ^ flip) & bit == 0 { 0 } else { failed };
                }
            }
            let (mut columns, n_players) = ([0; KEY_BITS], leaves.players().len());
            for (column, player) in columns.iter_mut().zip(leaves.players()) {
                *column = member.columns
                    [players.iter().position(|other| other == player).unwrap_or_default()];
            }
            let (background, value) =
                (profiler.at(simd, job, leaf + nth), job.tree.leaf(leaf + nth)[0]);
            tables.fill(
                simd,
                job.weights,
                background,
                Patterns::All(n_players),
                &columns[..n_players],
                Table::alone(of_leaf, &mut 0),
            );
            for (entry, pattern) in merged.iter_mut().zip(patterns) {
                of_leaf[usize::from(pattern)]
                    .load(simd)
                    .mul_add(value, entry.load(simd))
                    .store_array(&mut entry.0);
            }
        }
        write_patterns(
            simd,
            bits,
            n_tiles,
            &std::array::from_fn::<_, KEY_BITS, _>(|bit| bit)[..n_bits],
            member.entries,
        );
    }
}
