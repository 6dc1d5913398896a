//! Path-dependent Shapley interaction indices, for four rows or four points at a time.
//!
//! Let each player be known with chance `t`. A leaf is then reached with a product of one factor for
//! each player on its path, and a subset's index is the integral over `t` of that product times each
//! member's *gain*: how much knowing the player moves its factor, as a share of the factor. A split
//! changes one player's gain, so it adds to just the subsets of its path that hold that player.

#![allow(clippy::needless_range_loop, reason = "one point indexes several arrays")]

use fearless_simd::{dispatch, f64x4, prelude::*};
use fearless_simd_macros::simd;

use super::Visit;
use super::trees::{ListedTree, is_first_test};
use crate::engine::{Forest, Portion, Tile};
use crate::shap::plan::Fork;
use crate::shap::quadrature::gauss::gauss_legendre;
use crate::{Ensemble, Result};

/// The lanes of a vector.
const WIDTH: usize = 4;
/// The most vectors of points that one walk carries.
const MOST_VECTORS: usize = 6;

/// A number for each lane.
#[derive(Clone, Copy, Default)]
#[repr(C, align(32))]
struct Quad([f64; WIDTH]);

/// A vector for each of a pass's points.
type AtPoints<S, const N: usize> = [f64x4<S>; N];

/// What the lanes of a walk hold.
#[derive(Clone, Copy, PartialEq, Eq)]
enum InLanes {
    /// Consecutive rows, each at the same points.
    Rows,
    /// One row at different points, whose sums are added up at the end.
    Points,
}

/// The points of one walk, and their weights.
struct Pass {
    points: Vec<Quad>,
    weights: Vec<Quad>,
}

/// A Gauss-Legendre rule, cut into passes for either use of the lanes.
struct Passes {
    for_rows: Vec<Pass>,
    for_points: Vec<Pass>,
}

pub(super) struct ByCovers {
    trees: Vec<ListedTree>,
    /// Each tree's rule is the one with half as many points as its longest path has players.
    rules: Vec<Option<Passes>>,
}

/// The trees' splits, as they send some rows.
struct Sides<'a> {
    /// For each fork, the rows of the tile that go left, as bits.
    left: &'a [u64],
    first_row: usize,
    in_lanes: InLanes,
}

impl Sides<'_> {
    /// The lanes that take one side of a fork, as zeros and ones.
    #[inline(always)]
    fn taking<S: Simd>(&self, simd: S, fork: usize, side: usize) -> f64x4<S> {
        let rows = if side == 0 { self.left[fork] } else { !self.left[fork] } >> self.first_row;
        let lanes = match self.in_lanes {
            InLanes::Rows => rows % 16,
            InLanes::Points => rows % 2 * 15,
        };
        f64x4::load_array_ref(simd, &BITS[lanes as usize])
    }
}

impl Passes {
    fn new(n_points: usize) -> Self {
        let rule = gauss_legendre(n_points);
        let for_rows: Vec<_> = rule.iter().map(|&point| [point; WIDTH]).collect();
        // A spare lane gets a point without weight.
        let padded =
            |part: &[_]| std::array::from_fn(|lane| *part.get(lane).unwrap_or(&(0.5, 0.0)));
        let for_points: Vec<_> = rule.chunks(WIDTH).map(padded).collect();
        Self { for_rows: Pass::cut(&for_rows), for_points: Pass::cut(&for_points) }
    }
}

impl Pass {
    /// Cuts vectors of points with their weights into passes of nearly equal length.
    fn cut(vectors: &[[(f64, f64); WIDTH]]) -> Vec<Self> {
        let pass = |vectors: &[[(f64, f64); WIDTH]]| Self {
            points: vectors.iter().map(|lanes| Quad(lanes.map(|(point, _)| point))).collect(),
            weights: vectors.iter().map(|lanes| Quad(lanes.map(|(_, weight)| weight))).collect(),
        };
        let n_passes = vectors.len().div_ceil(MOST_VECTORS);
        vectors.chunks(vectors.len().div_ceil(n_passes)).map(pass).collect()
    }
}

/// What the path so far holds for one player.
#[derive(Clone, Copy)]
struct Tests<S: Simd, const N: usize> {
    /// 1 for rows that pass all of them, and 0 for the others.
    passed: f64x4<S>,
    /// One over the player's factor.
    inverse: AtPoints<S, N>,
    gain: AtPoints<S, N>,
}

/// A fork on the current path.
struct Open<S: Simd, const N: usize> {
    fork: usize,
    /// The side that is being walked.
    side: usize,
    /// Its player's tests above it.
    earlier: Tests<S, N>,
    /// The point's weight, times the chance of reaching the fork.
    reach: AtPoints<S, N>,
    /// The leaves walked so far, each times its reach.
    below: AtPoints<S, N>,
    /// The same, each times the change in the player's gain on its side.
    effect: AtPoints<S, N>,
}

fn n_points(tree: &ListedTree) -> usize {
    tree.plan.most_players.div_ceil(2)
}

impl ByCovers {
    pub fn new(trees: Vec<ListedTree>) -> Self {
        let mut rules = Vec::new();
        for n_points in trees.iter().map(n_points) {
            rules.resize_with(rules.len().max(n_points + 1), || None);
            rules[n_points].get_or_insert_with(|| Passes::new(n_points));
        }
        Self { trees, rules }
    }

    /// The mean raw prediction that the covers imply.
    pub fn mean_prediction(&self, model: &Ensemble) -> Vec<f64> {
        let mut means = model.offsets().to_vec();
        for tree in model.trees().iter().filter(|tree| tree.n_leaves() == 1) {
            tree.outputs().zip(tree.leaf(0)).for_each(|(output, value)| means[output] += value);
        }
        for tree in &self.trees {
            for (nth, output) in tree.outputs.clone().enumerate() {
                means[output] += tree.plan.mean(nth);
            }
        }
        means
    }

    /// Visits the indices of each row of a block that is one tile.
    pub fn run(
        &self,
        model: &Ensemble,
        portion: &Portion<'_>,
        n_subsets: usize,
        visit: Visit<'_>,
    ) -> Result<()> {
        let tile = portion.rows.tile(0);
        let left =
            dispatch!(portion.level.token(), simd => self.left_rows(simd, model.forest(), tile));
        let mut sums = vec![Quad::default(); model.n_outputs() * n_subsets];
        let mut indices = Vec::new();
        for first_row in (0..tile.n_rows).step_by(WIDTH) {
            let n_rows = WIDTH.min(tile.n_rows - first_row);
            let in_lanes = if n_rows == 1 { InLanes::Points } else { InLanes::Rows };
            for (tree, left) in self.trees.iter().zip(&left) {
                self.add_tree(
                    portion,
                    tree,
                    &Sides { left, first_row, in_lanes },
                    n_subsets,
                    &mut sums,
                )?;
            }
            for lane in 0..n_rows {
                indices.clear();
                match in_lanes {
                    InLanes::Rows => indices.extend(sums.iter().map(|sum| sum.0[lane])),
                    InLanes::Points => {
                        indices.extend(sums.iter().map(|sum| sum.0.iter().sum::<f64>()))
                    }
                }
                visit(&mut indices);
            }
            if first_row + n_rows < tile.n_rows {
                sums.fill(Quad::default());
            }
        }
        Ok(())
    }

    /// `sums` are outputs by subsets.
    fn add_tree(
        &self,
        portion: &Portion<'_>,
        tree: &ListedTree,
        sides: &Sides<'_>,
        n_subsets: usize,
        sums: &mut [Quad],
    ) -> Result<()> {
        let rule = self.rules[n_points(tree)].as_ref().expect("each tree has a rule");
        let passes = match sides.in_lanes {
            InLanes::Rows => &rule.for_rows,
            InLanes::Points => &rule.for_points,
        };
        for (nth, output) in tree.outputs.clone().enumerate() {
            let sums = &mut sums[output * n_subsets..][..n_subsets];
            for pass in passes {
                portion.check_stopped()?;
                dispatch!(portion.level.token(), simd => add_pass(simd, tree, nth, sides, pass, sums));
            }
        }
        Ok(())
    }

    #[simd]
    fn left_rows<S: Simd>(&self, simd: S, forest: &Forest, tile: Tile<'_>) -> Vec<Vec<u64>> {
        let mut of_trees = Vec::with_capacity(self.trees.len());
        for tree in &self.trees {
            let mut left = Vec::with_capacity(tree.plan.forks.len());
            for fork in &tree.plan.forks {
                let split = &fork.split;
                left.push(match tile.n_rows {
                    1 => u64::from(!forest.goes_right(split, tile.values[split.column()].0[0])),
                    _ => forest.left_rows(simd, split, tile),
                });
            }
            of_trees.push(left);
        }
        of_trees
    }
}

#[inline(always)]
fn add_pass<S: Simd>(
    simd: S,
    tree: &ListedTree,
    output: usize,
    sides: &Sides<'_>,
    pass: &Pass,
    sums: &mut [Quad],
) {
    match pass.points.len() {
        1 => walk::<S, 1>(simd, tree, output, sides, pass, sums),
        2 => walk::<S, 2>(simd, tree, output, sides, pass, sums),
        3 => walk::<S, 3>(simd, tree, output, sides, pass, sums),
        4 => walk::<S, 4>(simd, tree, output, sides, pass, sums),
        5 => walk::<S, 5>(simd, tree, output, sides, pass, sums),
        _ => walk::<S, MOST_VECTORS>(simd, tree, output, sides, pass, sums),
    }
}

/// Adds the share of `N` vectors of points in the indices of the tree's `output`th output.
#[simd]
fn walk<S: Simd, const N: usize>(
    simd: S,
    tree: &ListedTree,
    output: usize,
    sides: &Sides<'_>,
    pass: &Pass,
    sums: &mut [Quad],
) {
    let forks = &tree.plan.forks;
    let leaves = tree.plan.leaves(output);
    let zeros = [f64x4::splat(simd, 0.0); N];
    let one = f64x4::splat(simd, 1.0);
    let untested = Tests { passed: one, inverse: [one; N], gain: zeros };
    // By the player's position on the path.
    let mut tests = vec![untested; tree.plan.most_players];
    let mut reach = zeros;
    let mut points = zeros;
    for point in 0..N {
        points[point] = f64x4::load_array_ref(simd, &pass.points[point].0);
        reach[point] = f64x4::load_array_ref(simd, &pass.weights[point].0);
    }
    let mut path = Vec::with_capacity(2 * tree.plan.most_players);
    path.push(Open { fork: 0, side: 0, earlier: untested, reach, below: zeros, effect: zeros });

    while let Some(open) = path.last() {
        let fork = &forks[open.fork];
        let taking = sides.taking(simd, open.fork, open.side);
        let reach =
            open.take_side(simd, fork, taking, &points, &mut tests[usize::from(fork.position)]);
        if !fork.split.has_leaf(open.side as u32) {
            let child = fork.children[open.side] as usize;
            let position = usize::from(forks[child].position);
            let earlier = if is_first_test(&forks[child]) { untested } else { tests[position] };
            path.push(Open { fork: child, side: 0, earlier, reach, below: zeros, effect: zeros });
            continue;
        }
        let mut below = times(&reach, &[f64x4::splat(simd, leaves[open.fork][open.side]); N]);
        // Up again, as far as the first fork that has a side left.
        while let Some(open) = path.last_mut() {
            let position = usize::from(forks[open.fork].position);
            open.finish_side(&below, &tests[position].gain);
            if open.side < 2 {
                break;
            }
            let last = usize::from(tree.n_players[open.fork]) - 1;
            if position != last {
                tests[position] = tests[last];
            }
            spread(
                simd,
                &open.effect,
                &tests[..last],
                tree.order - 1,
                tree.subsets(open.fork),
                sums,
            );
            tests[position] = open.earlier;
            below = open.below;
            path.truncate(path.len() - 1);
        }
    }
}

impl<S: Simd, const N: usize> Open<S, N> {
    /// Writes the player's tests below the current side, and gives the reach of its child.
    #[inline(always)]
    fn take_side(
        &self,
        simd: S,
        fork: &Fork,
        taking: f64x4<S>,
        points: &AtPoints<S, N>,
        tests: &mut Tests<S, N>,
    ) -> AtPoints<S, N> {
        let share = fork.prior * if self.side == 0 { fork.share } else { 1.0 - fork.share };
        tests.passed = self.earlier.passed * taking;
        let slope = tests.passed - share;
        let mut reach = self.reach;
        for point in 0..N {
            let factor = slope * points[point] + share;
            // Where the factor is 0 so is the slope, and nothing is reached.
            tests.inverse[point] = f64x4::splat(simd, 1.0) / (factor + f64::MIN_POSITIVE);
            tests.gain[point] = slope * tests.inverse[point];
            reach[point] *= factor * self.earlier.inverse[point];
        }
        reach
    }

    #[inline(always)]
    fn finish_side(&mut self, below: &AtPoints<S, N>, gain: &AtPoints<S, N>) {
        for point in 0..N {
            self.below[point] += below[point];
            self.effect[point] += below[point] * (gain[point] - self.earlier.gain[point]);
        }
        self.side += 1;
    }
}

/// The four bits of each number below 16, as zeros and ones.
static BITS: [[f64; WIDTH]; 16] = {
    let mut table = [[0.0; WIDTH]; 16];
    let mut at = 0;
    while at < 16 * WIDTH {
        let number = at / WIDTH;
        let bit = at % WIDTH;
        table[number][bit] = (number >> bit & 1) as f64;
        at += 1;
    }
    table
};

/// For each choice of up to `room` of `others`, adds `effect` times their gains to the next of
/// `subsets`. Gives back the subsets that are left.
#[simd]
fn spread<'a, S: Simd, const N: usize>(
    simd: S,
    effect: &AtPoints<S, N>,
    others: &[Tests<S, N>],
    room: usize,
    subsets: &'a [u32],
    sums: &mut [Quad],
) -> &'a [u32] {
    if room < 2 {
        return spread_singly(simd, effect, if room == 0 { &[] } else { others }, subsets, sums);
    }
    let mut subsets = spread_singly(simd, effect, &[], subsets, sums);
    for (at, other) in others.iter().enumerate() {
        let effect = times(effect, &other.gain);
        subsets = match room {
            2 => spread_singly(simd, &effect, &others[..at], subsets, sums),
            _ => spread(simd, &effect, &others[..at], room - 1, subsets, sums),
        };
    }
    subsets
}

/// [`spread`] with room for one.
#[inline(always)]
fn spread_singly<'a, S: Simd, const N: usize>(
    simd: S,
    effect: &AtPoints<S, N>,
    others: &[Tests<S, N>],
    subsets: &'a [u32],
    sums: &mut [Quad],
) -> &'a [u32] {
    let effect = *effect;
    let own = &mut sums[subsets[0] as usize].0;
    let mut sum = f64x4::load_array_ref(simd, own);
    for amount in effect {
        sum += amount;
    }
    sum.store_slice(own);
    let (subsets, rest) = subsets[1..].split_at(others.len());
    for (other, &subset) in others.iter().zip(subsets) {
        let mut amount = effect[0] * other.gain[0];
        for point in 1..N {
            amount = effect[point].mul_add(other.gain[point], amount);
        }
        let sum = &mut sums[subset as usize].0;
        (f64x4::load_array_ref(simd, sum) + amount).store_slice(sum);
    }
    rest
}

#[inline(always)]
fn times<S: Simd, const N: usize>(a: &AtPoints<S, N>, b: &AtPoints<S, N>) -> AtPoints<S, N> {
    let mut products = *a;
    for point in 0..N {
        products[point] *= b[point];
    }
    products
}
