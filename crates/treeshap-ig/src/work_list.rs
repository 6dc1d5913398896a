//! The walk for deep trees and few rows: a list of (path, node, interval), moved down a level at a
//! time without branching on the data. A leaf adds its value to the feature that the path entered
//! it by, and takes it from the one that it left by.

use std::hint::select_unpredictable;
use std::ops::Range;

use treeshap_core::engine::Sums;

use crate::plan::{Deferred, Paths, Plan};
use crate::time::GRID;

/// A crossing, ordered by time: the grid step plus one, above the column.
type Moment = u64;

const COLUMN_BITS: u32 = 28;
const START: Moment = 0;
const END: Moment = u64::MAX >> 1 >> COLUMN_BITS << COLUMN_BITS;

#[derive(Debug, Clone, Copy, Default)]
struct Item {
    enters: Moment,
    leaves: Moment,
    node: u32,
    lane: u16,
    /// The tree's first output.
    output: u16,
}

#[derive(Default)]
pub(crate) struct Scratch {
    current: Vec<Item>,
    /// Items at splits fill it from the front, and items at leaves from the back.
    next: Vec<Item>,
}

/// Some trees with leaves of one width to walk together, for one tile.
pub(crate) struct Walk<'a> {
    pub plan: &'a Plan,
    pub trees: Range<usize>,
    pub paths: Paths<'a>,
    pub tile: usize,
    pub weight: f64,
}

pub(crate) fn add(
    walk: &Walk<'_>,
    sums: &mut Sums,
    deferred: &mut Vec<Deferred>,
    scratch: &mut Scratch,
) {
    let (forest, trees) = (walk.plan.forest(), &walk.plan.model.trees()[walk.trees.clone()]);
    let Scratch { current, next } = scratch;
    let n_rows = walk.paths.rows.n_rows;
    current.resize(current.len().max(trees.len() * n_rows), Item::default());
    let mut count = 0;
    for (tree, &node) in
        trees.iter().zip(&forest.roots[walk.trees.clone()]).filter(|(tree, _)| tree.depth() > 0)
    {
        for (lane, item) in (0..).zip(&mut current[count..count + n_rows]) {
            *item = Item {
                enters: START,
                leaves: END,
                node,
                lane,
                output: tree.outputs().start as u16,
            };
        }
        count += n_rows;
    }
    while count > 0 {
        let room = 2 * count + 2;
        next.resize(next.len().max(room), Item::default());
        let (splits, leaves) = step(walk, &current[..count], &mut next[..room], deferred);
        credit(walk, trees[0].outputs().len(), &next[leaves..room], sums);
        count = splits;
        std::mem::swap(current, next);
    }
}

/// Moves each item to the one or two children that its path visits. Gives the end of those at
/// splits and the start of those at leaves.
fn step(
    walk: &Walk<'_>,
    items: &[Item],
    next: &mut [Item],
    deferred: &mut Vec<Deferred>,
) -> (usize, usize) {
    let (forest, switching) = (walk.plan.forest(), &walk.plan.switching[..]);
    let (mut front, mut back) = (0, next.len() - 1);
    for &item in items {
        let node = &forest.nodes[item.node as usize];
        let column = node.column();
        let [from, to] = walk.paths.ends(item.lane.into(), column);
        let (mut from_right, mut crossed) =
            (from > node.threshold, (from > node.threshold) != (to > node.threshold));
        let mut defer = false;
        if switching[column] | !(to - from).is_finite() {
            from_right = forest.goes_right(node, from);
            (crossed, defer) = (false, from_right != forest.goes_right(node, to));
        }
        let step = ((node.threshold - from) / (to - from) + GRID)
            .to_bits()
            .wrapping_sub(GRID.to_bits() - 1);
        let moment = select_unpredictable(crossed, step << COLUMN_BITS | column as u64, u64::MAX);
        if defer | ((moment ^ item.enters).min(moment ^ item.leaves) >> COLUMN_BITS == 0) {
            deferred.push(Deferred { node: item.node, lane: item.lane.into() });
            continue;
        }
        let before = Item { leaves: item.leaves.min(moment), ..item };
        let after = Item { enters: item.enters.max(moment), ..item };
        for (child, right) in [(before, from_right), (after, !from_right)] {
            let (visited, is_leaf) = (child.enters < child.leaves, node.has_leaf(right.into()));
            next[select_unpredictable(is_leaf, back, front)] =
                Item { node: node.left + u32::from(right), ..child };
            front += usize::from(visited & !is_leaf);
            back -= usize::from(visited & is_leaf);
        }
    }
    (front, back + 1)
}

fn credit(walk: &Walk<'_>, width: usize, leaves: &[Item], sums: &mut Sums) {
    let forest = walk.plan.forest();
    for item in leaves {
        let row = 64 * walk.tile + usize::from(item.lane);
        let gained = select_unpredictable(item.enters == START, 0, walk.weight.to_bits());
        let lost = select_unpredictable(item.leaves == END, 0, (-walk.weight).to_bits());
        for (output, value) in
            (item.output.into()..).zip(forest.leaf(&forest.nodes[item.node as usize], width))
        {
            for (moment, weight) in [(item.enters, gained), (item.leaves, lost)] {
                sums.add(
                    row,
                    output,
                    (moment % (1 << COLUMN_BITS)) as usize,
                    f64::from_bits(weight) * value,
                );
            }
        }
    }
}
