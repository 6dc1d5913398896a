//! Interventional values for pairs of a row and a reference, visiting only the nodes that a pair
//! can reach.
//!
//! Where the two part, the pair goes both ways and remembers whose side it took for that player.
//! The leaves' weights then flow back up through the partings, and each parting interacts with
//! those above it.
//!
//! ```text
//!              parting 0              branch 0 is a tree's root
//!             /         \
//!    2: the row's    3: the reference's      parting k starts the branches 2k + 2 and 2k + 3,
//!                       parting 1            so a sweep from the last parting to the first
//!                      /         \           finds both branches' totals ready
//!                     4           5
//! ```

use std::ops::Range;

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::pair_numbers::PairNumbers;
use super::weights::{Order, Weights};
use crate::engine::{Forest, Frontier, LANES, List, References, Sums, Tile};

/// The most leaves in the trees of one walk, so that its branches can be numbered in a place's tag.
pub(super) const MOST_LEAVES: usize = 1 << 18;
const TAG: u32 = Frontier::TAG_SHIFT;

/// A tile of pairs in some trees that add to the same outputs.
pub(super) struct Job<'a> {
    pub forest: &'a Forest,
    pub roots: &'a [u32],
    pub outputs: Range<usize>,
    /// For each split of the forest, [`Fork::position`](super::plan::Fork::position).
    pub positions: &'a [u8],
    pub weights: &'a Weights,
    /// Given if interactions are wanted too, with the leading column of each column's player.
    pub pairs: Option<(&'a PairNumbers, &'a [u32])>,
    pub rows: Tile<'a>,
    pub references: References<'a>,
    /// For each lane, the row of the sums that it adds to, and with what weight. That is negative
    /// where the row and the reference have changed places.
    pub targets: &'a [(usize, f64); LANES],
}

#[derive(Debug, Default)]
pub(super) struct Scratch {
    /// An item is a place, tagged with its latest branch, and the positions on its path where it
    /// took the row's side and the reference's. Parting `k` starts the branches `2k + 2` and `2k + 3`.
    frontier: Frontier,
    positions: Vec<u64>,
    /// The place of each visit to a leaf, and how many times it took each side.
    arrived: List<2>,
    /// The place of each parting, and its column.
    partings: List<2>,
    /// For each branch, the gains and the losses of the leaves below it.
    totals: Vec<[f64; 2]>,
    /// What they give two players that both took the row's side, one of each, and neither.
    pair_totals: Vec<[f64; 3]>,
}

#[simd]
pub(super) fn add<S: Simd>(simd: S, job: &Job<'_>, sums: &mut Sums, scratch: &mut Scratch) {
    let Scratch { frontier, positions, arrived, partings, totals, .. } = scratch;
    job.roots.iter().for_each(|&root| frontier.start(root, 0, job.rows.n_rows, [0; 2]));
    arrived.clear();
    partings.clear();
    let one = S::u64s::splat(simd, 1);
    let even = S::u64s::from_fn(simd, |lane| 2 * lane as u64 + 2);
    loop {
        let count = frontier.advance(job.forest, job.rows, job.references);
        if count == 0 {
            break;
        }
        positions.resize(positions.len().max(count + S::u64s::LEN), 0);
        for (position, &place) in positions.iter_mut().zip(frontier.current.words(0)) {
            *position = job.positions[place as u32 as usize].into();
        }
        arrived.reserve(count);
        partings.reserve(count);
        for first in (0..count).step_by(S::u64s::LEN) {
            let visits = frontier.visits(simd, first);
            let [places, of_row, of_reference] = visits.items;
            let nodes = &visits.nodes;
            arrived.push::<S>(
                visits.live & nodes.leaves(),
                [places, of_row.count_ones() << 32 | of_reference.count_ones()],
            );

            let bit = one << S::u64s::from_slice(simd, &positions[first..first + S::u64s::LEN]);
            let row_right = nodes.go_right(visits.values[0]);
            let reference_right = nodes.go_right(visits.values[1]);
            let splits = visits.live & !nodes.leaves();
            let parts =
                splits & ((of_row | of_reference) & bit).simd_eq(0) & (row_right ^ reference_right);
            let branches = (even + 2 * partings.count() as u64).expand(parts) << TAG;
            partings.push::<S>(parts, [places, nodes.columns()]);

            let places = parts.select(places & ((1 << TAG) - 1) | branches, places);
            let [ours, theirs] = nodes.children(
                places,
                (of_reference & bit).simd_eq(0).select(row_right, reference_right),
            );
            frontier
                .next
                .push::<S>(splits, [ours, parts.select(of_row | bit, of_row), of_reference]);
            frontier.next.push::<S>(parts, [theirs + (1 << TAG), of_row, of_reference | bit]);
        }
    }

    totals.resize(totals.len().max(2 * partings.count() + 2), [0.0; 2]);
    for (nth, output) in job.outputs.clone().enumerate() {
        for (&place, &sides) in arrived.words(0).iter().zip(arrived.words(1)) {
            let [gain, loss] = job.weights.0[sides as u32 as usize][(sides >> 32) as usize];
            let value =
                job.forest.leaf(&job.forest.nodes[place as u32 as usize], job.outputs.len())[nth];
            totals[(place >> TAG) as usize] = [value * gain, value * loss];
        }
        for (parting, (&place, &column)) in
            partings.words(0).iter().zip(partings.words(1)).enumerate().rev()
        {
            let [of_row, of_reference] = totals.as_chunks().0[parting + 1];
            totals[(place >> TAG) as usize] =
                [of_row[0] + of_reference[0], of_row[1] + of_reference[1]];
            let (row, weight) = job.targets[Frontier::lane(place)];
            sums.add(row, output, column as usize, weight * (of_row[0] - of_reference[1]));
        }
    }
    if let Some((numbers, players)) = job.pairs {
        add_interactions(job, numbers, players, sums, scratch);
    }
}

fn add_interactions(
    job: &Job<'_>,
    numbers: &PairNumbers,
    players: &[u32],
    sums: &mut Sums,
    scratch: &mut Scratch,
) {
    let Scratch { arrived, partings, pair_totals: totals, .. } = scratch;
    totals.resize(totals.len().max(2 * partings.count() + 2), [0.0; 3]);
    let places = partings.words(0);
    let player = |parting: usize| players[partings.words(1)[parting] as usize];
    for (nth, output) in job.outputs.clone().enumerate() {
        for (&place, &sides) in arrived.words(0).iter().zip(arrived.words(1)) {
            let weights =
                job.weights.of(Order::Pairs, (sides >> 32) as usize, sides as u32 as usize);
            let leaf = &job.forest.nodes[place as u32 as usize];
            let value = job.forest.leaf(leaf, job.outputs.len())[nth];
            totals[(place >> TAG) as usize] = weights.map(|weight| weight * value);
        }
        for (parting, &place) in places.iter().enumerate().rev() {
            let [of_row, of_reference] = totals.as_chunks().0[parting + 1];
            let mut branch = (place >> TAG) as usize;
            totals[branch] = std::array::from_fn(|at| of_row[at] + of_reference[at]);
            // By the side that the other player took.
            let amounts = [of_row[0] + of_reference[1], of_row[1] + of_reference[2]];
            let (row, weight) = job.targets[Frontier::lane(place)];
            while let Some(above) = (branch / 2).checked_sub(1) {
                let column = numbers.column(player(parting), player(above)) as usize;
                sums.add(row, output, column, weight.abs() * amounts[branch % 2]);
                branch = (places[above] >> TAG) as usize;
            }
        }
    }
}
