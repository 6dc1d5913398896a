//! The vector loops of the walk.

use fearless_simd::prelude::*;
use fearless_simd_macros::simd;

use super::gauss::{PASS_POINTS, Pass};
use super::program::{Child, Operation};
use super::{Curves, Job, UNDER_COVERS, interactions};
use crate::engine::{LANES, Lanes, Octet};
use crate::shap::plan::{Fork, left_of};

/// One tree for one tile, pass and output.
pub(super) struct TileWalk<'a> {
    pub job: &'a Job<'a>,
    /// For each fork, the values of the children that are leaves.
    pub leaves: &'a [[f64; 2]],
    pub pass: &'a Pass,
    pub n_vectors: usize,
    pub alive: &'a [[u64; 2]],
    pub pulls: &'a [Pulls],
    pub curves: &'a [Curves],
    /// For interactions, each edge's slopes.
    pub slopes: &'a [Octet],
}

/// What a tile's rows do at one fork, as bits. Bytes load straight into mask registers.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Pulls {
    /// The lanes that knowing the player pulls left, and right.
    pulled: [[u8; 8]; 2],
    /// When `PAIRED`, the lanes whose share is 1.
    goes_left: [u8; 8],
}

impl Pulls {
    #[inline(always)]
    pub fn new([left, right]: [u64; 2], goes_left: u64) -> Self {
        Self {
            pulled: [left.to_le_bytes(), right.to_le_bytes()],
            goes_left: goes_left.to_le_bytes(),
        }
    }
}

#[inline(always)]
fn mask<S: Simd>(simd: S, bytes: &[u8; 8], vector: usize) -> S::mask64s {
    let first = vector * S::f64s::LEN;
    S::mask64s::from_bitmask(simd, u64::from(bytes[first / 8 % 8] >> (first % 8)))
}

/// Each four bits as the numbers 0 and 1.
static FLAGS: [[f64; 4]; 16] = {
    let mut flags = [[0.0; 4]; 16];
    let mut at = 0;
    while at < 64 {
        flags[at / 4][at % 4] = ((at / 4) >> (at % 4) & 1) as f64;
        at += 1;
    }
    flags
};

/// As [`mask`], for vectors of up to four lanes, which take several steps to make a mask from bits.
#[inline(always)]
fn flags<S: Simd>(simd: S, bytes: &[u8; 8], vector: usize) -> S::f64s {
    let bits = u64::from_le_bytes(*bytes) >> (vector * S::f64s::LEN % LANES);
    S::f64s::from_slice(simd, &FLAGS[bits as usize % 16][..S::f64s::LEN])
}

/// A fork as the loops read it.
#[derive(Clone, Copy)]
pub(super) struct TileChoice<'a, const PAIRED: bool> {
    pub fork: &'a Fork,
    pub curves: &'a Curves,
    pulls: &'a Pulls,
}

impl TileWalk<'_> {
    #[inline(always)]
    pub fn choice<const PAIRED: bool>(&self, fork: u32) -> TileChoice<'_, PAIRED> {
        let prior = if PAIRED { 0 } else { self.job.program.prior_of[fork as usize] as usize };
        TileChoice {
            fork: &self.job.plan.forks[fork as usize],
            curves: &self.curves[prior],
            pulls: &self.pulls[fork as usize],
        }
    }

    #[inline(always)]
    fn twig<const PAIRED: bool>(&self, fork: u32) -> Twig<'_, PAIRED> {
        let choice = self.choice(fork);
        let [left, right] = self.leaves[fork as usize];
        Twig {
            choice,
            scaled: choice.scaled(right, left - right),
            player: choice.fork.player as usize,
        }
    }
}

/// The numbers that a lane's share and pull are chosen from.
#[derive(Clone, Copy)]
pub(super) struct Coefficients {
    shares: [f64; 2],
    pulls: [f64; 2],
}

impl<const PAIRED: bool> TileChoice<'_, PAIRED> {
    /// The coefficients with which [`Self::lanes`] gives `offset + scale * share` and `scale * pull`.
    #[inline(always)]
    pub fn scaled(&self, offset: f64, scale: f64) -> Coefficients {
        let share = self.fork.share;
        if PAIRED {
            Coefficients { shares: [offset + scale, offset], pulls: [scale, -scale] }
        } else {
            Coefficients {
                shares: [offset + scale * share; 2],
                pulls: [scale * (1.0 - share), scale * -share],
            }
        }
    }

    /// One vector's shares and pulls.
    #[inline(always)]
    pub fn lanes<S: Simd>(
        &self,
        simd: S,
        vector: usize,
        Coefficients { shares, pulls }: Coefficients,
    ) -> (S::f64s, S::f64s) {
        let mut share = S::f64s::splat(simd, shares[0]);
        if const { S::f64s::LEN <= 4 } {
            if PAIRED {
                share = flags(simd, &self.pulls.goes_left, vector).mul_add(pulls[0], shares[1]);
            }
            let right = flags(simd, &self.pulls.pulled[1], vector) * pulls[1];
            return (share, flags(simd, &self.pulls.pulled[0], vector).mul_add(pulls[0], right));
        }
        if PAIRED {
            share = mask(simd, &self.pulls.goes_left, vector)
                .select(share, S::f64s::splat(simd, shares[1]));
        }
        let pull = mask(simd, &self.pulls.pulled[1], vector)
            .select(S::f64s::splat(simd, pulls[1]), S::f64s::splat(simd, 0.0));
        (
            share,
            mask(simd, &self.pulls.pulled[0], vector).select(S::f64s::splat(simd, pulls[0]), pull),
        )
    }
}

/// A [`Child`]. Each kind compiles to its own loop.
trait Below<S: Simd>: Copy {
    /// What it holds for one vector while the points go by.
    type State;

    fn start(&self, simd: S, vector: usize) -> Self::State;

    /// The child's mean at point `q`, given its reach and its slot.
    fn mean(&self, state: &mut Self::State, q: usize, reach: S::f64s, slot: S::f64s) -> S::f64s;

    /// The player that it credits, or any other.
    #[inline(always)]
    fn player(&self) -> usize {
        0
    }

    #[inline(always)]
    fn finish(&self, _: S, _: usize, _: Self::State, _: &mut [Lanes]) {}
}

#[derive(Clone, Copy)]
struct LeafValue(f64);

impl<S: Simd> Below<S> for LeafValue {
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

#[derive(Clone, Copy)]
struct Walked;

impl<S: Simd> Below<S> for Walked {
    type State = ();

    #[inline(always)]
    fn start(&self, _: S, _: usize) {}

    #[inline(always)]
    fn mean(&self, (): &mut (), _: usize, _: S::f64s, slot: S::f64s) -> S::f64s {
        slot
    }
}

#[derive(Clone, Copy)]
struct Twig<'a, const PAIRED: bool> {
    choice: TileChoice<'a, PAIRED>,
    scaled: Coefficients,
    player: usize,
}

/// What a twig holds for one vector of rows.
struct TwigState<S: Simd> {
    /// The mean at `t = 0`.
    mean: S::f64s,
    /// The pull times the difference of the leaves.
    swing: S::f64s,
    /// The credited reach so far.
    total: S::f64s,
}

impl<S: Simd, const PAIRED: bool> Below<S> for Twig<'_, PAIRED> {
    type State = TwigState<S>;

    #[inline(always)]
    fn start(&self, simd: S, vector: usize) -> Self::State {
        let (mean, swing) = self.choice.lanes(simd, vector, self.scaled);
        TwigState { mean, swing, total: S::f64s::splat(simd, 0.0) }
    }

    #[inline(always)]
    fn mean(
        &self,
        TwigState { mean, swing, total }: &mut Self::State,
        q: usize,
        reach: S::f64s,
        _: S::f64s,
    ) -> S::f64s {
        *total = reach.mul_add(self.choice.curves.credit[q % PASS_POINTS], *total);
        swing.mul_add(self.choice.curves.gain[q % PASS_POINTS], *mean)
    }

    #[inline(always)]
    fn player(&self) -> usize {
        self.player
    }

    #[inline(always)]
    fn finish(&self, simd: S, vector: usize, state: Self::State, sums: &mut [Lanes]) {
        sums[self.player].add_product(simd, vector, state.swing, state.total);
    }
}

/// The slots of a fork's own edge and of its two children, one entry for each point.
pub(super) struct Slots<'a> {
    pub own: &'a mut [Lanes],
    pub left: &'a mut [Lanes],
    pub right: &'a mut [Lanes],
}

/// Runs the tree's program. `sums` has an entry for each player, and then each pair.
#[inline(always)]
pub(super) fn run<S: Simd, const PAIRED: bool>(
    simd: S,
    walk: &TileWalk<'_>,
    slots: &mut [Lanes],
    sums: &mut [Lanes],
) {
    // With the number of points known the loops unroll, and their constants stay in registers.
    // That is a third faster, and worth the code for the usual cases.
    if const { S::f64s::LEN >= 4 } {
        match walk.pass.len {
            2 => return run_points::<S, PAIRED, 2>(simd, walk, slots, sums),
            3 => return run_points::<S, PAIRED, 3>(simd, walk, slots, sums),
            _ => {}
        }
        if const { !PAIRED } {
            match walk.pass.len {
                4 => return run_points::<S, UNDER_COVERS, 4>(simd, walk, slots, sums),
                5 => return run_points::<S, UNDER_COVERS, 5>(simd, walk, slots, sums),
                6 => return run_points::<S, UNDER_COVERS, 6>(simd, walk, slots, sums),
                _ => {}
            }
        }
    }
    run_points::<S, PAIRED, 0>(simd, walk, slots, sums);
}

/// `POINTS` is the length of the pass, or 0 for any length.
#[simd]
fn run_points<S: Simd, const PAIRED: bool, const POINTS: usize>(
    simd: S,
    walk: &TileWalk<'_>,
    slots: &mut [Lanes],
    sums: &mut [Lanes],
) {
    let n_points = if POINTS == 0 { walk.pass.len } else { POINTS };
    let n_vectors = walk.n_vectors.min(Lanes::vectors::<S>(LANES));
    for lanes in &mut slots[..n_points] {
        *lanes = Lanes([1.0; _]);
    }
    for step in &walk.job.program.steps {
        let choice = walk.choice::<PAIRED>(step.fork);
        let (above, below) = slots.split_at_mut(left_of(choice.fork.depth.into()) * n_points);
        let (left, right) = below.split_at_mut(n_points);
        let slots = Slots {
            own: &mut above[usize::from(step.slot) * n_points..][..n_points],
            left,
            right: &mut right[..n_points],
        };

        // Binds `$below` to the child on one side. A macro, because each kind has its own type.
        macro_rules! with_child {
            ($kind:expr, $side:literal, $below:ident => $body:expr) => {
                match $kind {
                    Child::Leaf => {
                        let $below = LeafValue(walk.leaves[step.fork as usize][$side]);
                        $body
                    }
                    Child::Twig => {
                        let $below = walk.twig::<PAIRED>(choice.fork.children[$side]);
                        $body
                    }
                    Child::Walked => {
                        let $below = Walked;
                        $body
                    }
                }
            };
        }
        match step.operation {
            Operation::Descend => descend(simd, choice, slots, n_vectors),
            Operation::Ascend(left, right) => {
                with_child!(left, 0, left => with_child!(right, 1, right => {
                    ascend(simd, choice, left, right, slots, n_vectors, sums)
                }))
            }
            Operation::Interact => {
                interactions::add::<S, PAIRED>(simd, walk, step.fork, slots, sums)
            }
        }
    }
}

#[inline(always)]
fn descend<S: Simd, const PAIRED: bool>(
    simd: S,
    choice: TileChoice<'_, PAIRED>,
    slots: Slots<'_>,
    n_vectors: usize,
) {
    let scaled = choice.scaled(0.0, 1.0);
    for vector in 0..n_vectors {
        let (share, pull) = choice.lanes(simd, vector, scaled);
        for q in 0..slots.own.len() {
            let reach = slots.own[q].load(simd, vector);
            let left = reach * pull.mul_add(choice.curves.gain[q % PASS_POINTS], share);
            slots.left[q].store::<S>(vector, left);
            slots.right[q].store::<S>(vector, reach - left);
        }
    }
}

#[inline(always)]
fn ascend<S: Simd, const PAIRED: bool>(
    simd: S,
    choice: TileChoice<'_, PAIRED>,
    left: impl Below<S>,
    right: impl Below<S>,
    slots: Slots<'_>,
    n_vectors: usize,
    sums: &mut [Lanes],
) {
    let scaled = choice.scaled(0.0, 1.0);
    let player = choice.fork.player as usize;
    // A check inside the loop would make the compiler put off the sums, and spill all their terms.
    assert!(player < sums.len() && left.player() < sums.len() && right.player() < sums.len());
    for vector in 0..n_vectors {
        let (share, pull) = choice.lanes(simd, vector, scaled);
        let mut left_state = left.start(simd, vector);
        let mut right_state = right.start(simd, vector);
        let mut total = S::f64s::splat(simd, 0.0);
        for q in 0..slots.own.len() {
            let reach = slots.own[q].load(simd, vector);
            let goes_left = pull.mul_add(choice.curves.gain[q % PASS_POINTS], share);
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
            total = (reach * choice.curves.credit[q % PASS_POINTS]).mul_add(gap, total);
            slots.own[q].store::<S>(vector, gap.mul_add(goes_left, right_mean));
        }
        sums[player].add_product(simd, vector, pull, total);
        left.finish(simd, vector, left_state, sums);
        right.finish(simd, vector, right_state, sums);
    }
}
