//! Shapley values as an integral, with rows in the vector lanes.
//!
//! Let each player be known with probability `t`. A row that reaches a fork then goes left with
//! probability `share + pull * gain(t)`, where only `pull` depends on the row. A player's Shapley
//! value is the integral over `t` of how much knowing it moves the mean prediction, and that is a
//! sum over the player's forks of
//!
//! ```text
//! reach(t) * pull * credit(t) * (mean of the left subtree(t) - mean of the right subtree(t))
//! ```
//!
//! With `z` the fork's prior and `a = z + t (1 - z)`, `gain = t / a` and `credit = z / a^2`. The
//! integrand is a polynomial of lower degree than the players on a path, so Gauss-Legendre points
//! give it exactly. Reaches are probabilities and means are averages of leaves, so nothing grows
//! with depth.
//!
//! The same walk serves one reference for each lane (`PAIRED`): its shares are 0 or 1.

use fearless_simd::{f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::gauss::{PASS_POINTS, Pass};
use super::plan::{Child, Fork, ROOT_SLOT, TreePlan, left_slot};
use crate::Tree;
use crate::engine::{Forest, Lanes, References, Tile};

/// One tree to walk, for one tile, output and pass.
#[derive(Clone, Copy)]
pub(super) struct Walk<'a> {
    pub forest: &'a Forest,
    pub plan: &'a TreePlan,
    pub tree: &'a Tree,
    /// Which of the tree's outputs.
    pub output: usize,
    pub pass: &'a Pass,
    /// Scales everything that the walk adds.
    pub weight: f64,
    pub rows: Tile<'a>,
    /// Read only when `PAIRED`.
    pub references: References<'a>,
}

#[derive(Debug, Default)]
pub(super) struct Scratch {
    edges: Vec<Edge>,
    /// For each slot and point: the reach going down, replaced by the subtree's mean coming up.
    slots: Vec<Lanes>,
    visits: Vec<Visit>,
}

/// The lanes, as bits, that are still in play on an edge.
#[derive(Debug, Clone, Copy, Default)]
struct Edge {
    /// The row has passed every test of this edge's player.
    rows: u64,
    /// So has the reference.
    references: u64,
    /// Some mix of the two comes this way.
    reached: u64,
}

#[derive(Debug, Clone, Copy)]
struct Visit {
    fork: u32,
    slot: u32,
    depth: u32,
    returning: bool,
}

/// A fork as the vector loops read it.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Choice {
    gain: [f64; PASS_POINTS],
    /// Includes the point's weight.
    credit: [f64; PASS_POINTS],
    share: f64,
    /// The lanes that knowing the player pulls left, and right.
    pulled: [u64; 2],
    /// When `PAIRED`, the lanes whose share is 1.
    goes_left: u64,
    player: usize,
}

impl Choice {
    #[inline(always)]
    fn new<S: Simd, const PAIRED: bool>(
        simd: S,
        walk: &Walk<'_>,
        fork: &Fork,
        [left, right]: [Edge; 2],
    ) -> Self {
        let points = f64x8::load_array_ref(simd, &walk.pass.points);
        let weights = f64x8::load_array_ref(simd, &walk.pass.weights) * walk.weight;
        let (gain, credit, pulled) = if PAIRED {
            (points, weights, [left.rows & right.references, right.rows & left.references])
        } else {
            let inverse = points.mul_add(1.0 - fork.prior, fork.prior).recip();
            (points * inverse, weights * fork.prior * inverse * inverse, [left.rows, right.rows])
        };
        Self {
            gain: gain.to_array(),
            credit: credit.to_array(),
            share: fork.share,
            pulled,
            // Once the reference has failed this player, only the row can have come here.
            goes_left: left.references | (left.rows & !right.references),
            player: fork.player as usize,
        }
    }

    /// `offset + scale * share` and `scale * pull` for one vector.
    #[inline(always)]
    fn lanes<S: Simd, const PAIRED: bool>(
        &self,
        simd: S,
        vector: usize,
        offset: f64,
        scale: f64,
    ) -> (S::f64s, S::f64s) {
        let splat = |x| S::f64s::splat(simd, x);
        let (share, [left, right]) = if PAIRED {
            let goes_left = Lanes::mask(simd, self.goes_left, vector);
            (goes_left.select(splat(offset + scale), splat(offset)), [1.0, -1.0])
        } else {
            (splat(offset + scale * self.share), [1.0 - self.share, -self.share])
        };
        let pull =
            Lanes::mask(simd, self.pulled[1], vector).select(splat(scale * right), splat(0.0));
        (share, Lanes::mask(simd, self.pulled[0], vector).select(splat(scale * left), pull))
    }
}

/// A child, as its parent reads it on the way up. Each kind compiles to its own loop.
trait Below<S: Simd, const PAIRED: bool>: Copy {
    /// What it holds for one vector while the points go by.
    type State;

    fn start(&self, simd: S, vector: usize) -> Self::State;

    /// The child's mean at point `q`, given its reach and its slot.
    fn mean(&self, state: &mut Self::State, q: usize, reach: S::f64s, slot: S::f64s) -> S::f64s;

    #[inline(always)]
    fn finish(&self, _: S, _: usize, _: Self::State, _: &mut [Lanes]) {}
}

/// A leaf, or a subtree that no lane reaches.
#[derive(Clone, Copy)]
struct Constant(f64);

impl<S: Simd, const PAIRED: bool> Below<S, PAIRED> for Constant {
    type State = S::f64s;

    #[inline(always)]
    fn start(&self, simd: S, _: usize) -> S::f64s {
        S::f64s::splat(simd, self.0)
    }

    #[inline(always)]
    fn mean(&self, value: &mut S::f64s, _: usize, _: S::f64s, _: S::f64s) -> S::f64s {
        *value
    }
}

/// A subtree that was walked and left its mean in its slot.
#[derive(Clone, Copy)]
struct Walked;

impl<S: Simd, const PAIRED: bool> Below<S, PAIRED> for Walked {
    type State = ();

    #[inline(always)]
    fn start(&self, _: S, _: usize) {}

    #[inline(always)]
    fn mean(&self, (): &mut (), _: usize, _: S::f64s, slot: S::f64s) -> S::f64s {
        slot
    }
}

/// A fork over two leaves, which is handled in its parent's loop and never touches a slot.
#[derive(Clone, Copy)]
struct Twig<'a> {
    choice: &'a Choice,
    leaves: [f64; 2],
}

impl<S: Simd, const PAIRED: bool> Below<S, PAIRED> for Twig<'_> {
    /// The mean at `t = 0`, the pull times the leaves' difference, and the credited reach so far.
    type State = [S::f64s; 3];

    #[inline(always)]
    fn start(&self, simd: S, vector: usize) -> Self::State {
        let [left, right] = self.leaves;
        let (mean, swing) = self.choice.lanes::<S, PAIRED>(simd, vector, right, left - right);
        [mean, swing, S::f64s::splat(simd, 0.0)]
    }

    #[inline(always)]
    fn mean(
        &self,
        [mean, swing, total]: &mut Self::State,
        q: usize,
        reach: S::f64s,
        _: S::f64s,
    ) -> S::f64s {
        *total = reach.mul_add(self.choice.credit[q], *total);
        swing.mul_add(self.choice.gain[q], *mean)
    }

    #[inline(always)]
    fn finish(&self, simd: S, vector: usize, [_, swing, total]: Self::State, sums: &mut [Lanes]) {
        sums[self.choice.player].add_product(simd, vector, swing, total);
    }
}

/// The slots of a fork's own edge and of its two children, one entry for each point.
struct Slots<'a> {
    own: &'a mut [Lanes],
    left: &'a mut [Lanes],
    right: &'a mut [Lanes],
}

impl<'a> Slots<'a> {
    #[inline(always)]
    fn new(slots: &'a mut [Lanes], visit: Visit, n_points: usize) -> Self {
        let n_points = n_points.min(PASS_POINTS);
        let (above, below) = slots.split_at_mut(left_slot(visit.depth as usize) * n_points);
        let (left, right) = below.split_at_mut(n_points);
        let own = &mut above[visit.slot as usize * n_points..][..n_points];
        Self { own, left, right: &mut right[..n_points] }
    }
}

/// Adds the walk's share of the Shapley values to `sums`, which has an entry for each player.
#[simd]
pub(super) fn add<S: Simd, const PAIRED: bool>(
    simd: S,
    walk: &Walk<'_>,
    sums: &mut [Lanes],
    scratch: &mut Scratch,
) {
    let (forks, n_points) = (&walk.plan.forks[..], walk.pass.len);
    let n_vectors = Lanes::vectors::<S>(walk.rows.n_rows);
    let Scratch { edges, slots, visits } = scratch;
    let n_slots = left_slot(walk.tree.depth());
    edges.resize(n_slots.max(edges.len()), Edge::default());
    slots.resize((n_slots * n_points).max(slots.len()), Lanes::ZERO);

    let all = walk.rows.all_rows();
    edges[ROOT_SLOT] = Edge { rows: all, references: all, reached: all };
    for lanes in &mut slots[..n_points] {
        (0..n_vectors).for_each(|vector| lanes.store::<S>(vector, S::f64s::splat(simd, 1.0)));
    }
    visits.push(Visit { fork: 0, slot: ROOT_SLOT as u32, depth: 0, returning: false });
    while let Some(visit) = visits.pop() {
        let fork = &forks[visit.fork as usize];
        let slot = left_slot(visit.depth as usize);
        if !visit.returning {
            [edges[slot], edges[slot + 1]] =
                route::<S, PAIRED>(simd, walk, fork, edges, visit.slot as usize);
        }
        let below = [edges[slot], edges[slot + 1]];
        let choice = Choice::new::<S, PAIRED>(simd, walk, fork, below);
        let slots = Slots::new(slots, visit, n_points);
        let reached = |side: usize| !PAIRED || below[side].reached != 0;

        if !visit.returning {
            let waiting = visits.len();
            visits.push(Visit { returning: true, ..visit });
            for side in [1, 0] {
                if let (Child::Fork(fork), true) = (fork.children[side], reached(side)) {
                    let (slot, depth) = ((slot + side) as u32, visit.depth + 1);
                    visits.push(Visit { fork, slot, depth, returning: false });
                }
            }
            if visits.len() > waiting + 1 {
                descend::<S, PAIRED>(simd, &choice, slots, n_vectors);
                continue;
            }
            visits.pop();
        }

        // Binds `$below` to the child on one side. A macro, because each kind has its own type.
        macro_rules! with_child {
            ($side:literal, $below:ident => $body:expr) => {{
                let value = |leaf: u32| walk.tree.leaf(leaf as usize)[walk.output];
                match fork.children[$side] {
                    Child::Fork(_) if reached($side) => {
                        let $below = Walked;
                        $body
                    }
                    Child::Twig(twig) if reached($side) => {
                        let twig = &forks[twig as usize];
                        let [Child::Leaf(left), Child::Leaf(right)] = twig.children else {
                            unreachable!("a twig has two leaves")
                        };
                        let edges = route::<S, PAIRED>(simd, walk, twig, edges, slot + $side);
                        let choice = &Choice::new::<S, PAIRED>(simd, walk, twig, edges);
                        let $below = Twig { choice, leaves: [value(left), value(right)] };
                        $body
                    }
                    child => {
                        let $below =
                            Constant(if let Child::Leaf(leaf) = child { value(leaf) } else { 0.0 });
                        $body
                    }
                }
            }};
        }
        with_child!(0, left => with_child!(1, right => {
            ascend::<S, PAIRED>(simd, &choice, (left, right), slots, n_vectors, sums);
        }));
    }
}

/// The edges below a fork that is entered through `slot`.
#[inline(always)]
fn route<S: Simd, const PAIRED: bool>(
    simd: S,
    walk: &Walk<'_>,
    fork: &Fork,
    edges: &[Edge],
    slot: usize,
) -> [Edge; 2] {
    let earlier = edges[fork.earlier as usize];
    let rows_left = walk.forest.left_rows(simd, &fork.split, walk.rows);
    let references_left =
        if PAIRED { walk.references.left_rows(simd, walk.forest, &fork.split) } else { 0 };
    let edge = |rows: u64, references: u64| {
        let (rows, references) = (rows & earlier.rows, references & earlier.references);
        Edge { rows, references, reached: edges[slot].reached & (rows | references) }
    };
    [edge(rows_left, references_left), edge(!rows_left, !references_left)]
}

/// Shares a fork's reach between its children.
#[inline(always)]
fn descend<S: Simd, const PAIRED: bool>(
    simd: S,
    choice: &Choice,
    slots: Slots<'_>,
    n_vectors: usize,
) {
    for vector in 0..n_vectors {
        let (share, pull) = choice.lanes::<S, PAIRED>(simd, vector, 0.0, 1.0);
        for q in 0..slots.own.len() {
            let reach = slots.own[q].load(simd, vector);
            let left = reach * pull.mul_add(choice.gain[q], share);
            slots.left[q].store::<S>(vector, left);
            slots.right[q].store::<S>(vector, reach - left);
        }
    }
}

/// Credits a fork's player, and replaces the fork's reach by its mean.
#[inline(always)]
fn ascend<S: Simd, const PAIRED: bool>(
    simd: S,
    choice: &Choice,
    (left, right): (impl Below<S, PAIRED>, impl Below<S, PAIRED>),
    slots: Slots<'_>,
    n_vectors: usize,
    sums: &mut [Lanes],
) {
    for vector in 0..n_vectors {
        let (share, pull) = choice.lanes::<S, PAIRED>(simd, vector, 0.0, 1.0);
        let (mut left_state, mut right_state) =
            (left.start(simd, vector), right.start(simd, vector));
        let mut total = S::f64s::splat(simd, 0.0);
        for q in 0..slots.own.len() {
            let reach = slots.own[q].load(simd, vector);
            let goes_left = pull.mul_add(choice.gain[q], share);
            let left_reach = reach * goes_left;
            let left_mean =
                left.mean(&mut left_state, q, left_reach, slots.left[q].load(simd, vector));
            let right_mean = right.mean(
                &mut right_state,
                q,
                reach - left_reach,
                slots.right[q].load(simd, vector),
            );
            let gap = left_mean - right_mean;
            total = (reach * choice.credit[q]).mul_add(gap, total);
            slots.own[q].store::<S>(vector, gap.mul_add(goes_left, right_mean));
        }
        sums[choice.player].add_product(simd, vector, pull, total);
        left.finish(simd, vector, left_state, sums);
        right.finish(simd, vector, right_state, sums);
    }
}
