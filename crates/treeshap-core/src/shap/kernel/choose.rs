//! Which walk a tree takes. The choice depends on sizes alone, never on the budget or on what
//! earlier calls left behind. The costs are rough cycles, from profiles; only their order matters.

use std::ops::Range;

use super::keep::FEW_ROWS;
use super::{Against, CutTree, ShapKernel, TreePart};
use crate::Tree;
use crate::engine::{LANES, SimdLevel};
use crate::shap::patterns::{PairCycles, weighted};
use crate::shap::plan::TreePlan;
use crate::shap::weights::Order;
use crate::shap::{crowd, pairs, patterns, weights};

/// More rows are cheaper in the lanes.
const MOST_ROWS_ONE_BY_ONE: usize = 3;
const MOST_ROWS_ONE_BY_ONE_WITH_PAIRS: usize = 10;
/// Patterns keep a bit for each row and level, which is too much for a very deep tree.
const DEEPEST_FOR_PATTERNS: usize = 256;

/// A way to go through a tree. Tests force each in turn, on the trees that can take it.
#[doc(hidden)]
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Walk {
    /// Quadrature with rows in the lanes, once for each reference.
    Lanes,
    /// Quadrature with points in the lanes, under the covers.
    OneRow,
    /// Only the nodes that a row and a reference reach.
    Pairs,
    /// One row at a time, with the background rows as bits.
    Crowd,
    /// Each leaf merges the background rows that fail the same players.
    Patterns,
    /// A table for each small subtree.
    Pieces,
}

/// Which of a tree's lists a part is in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Extent {
    Whole,
    Rest,
}

/// A part of a tree and its walk, or all the tree's pieces.
#[derive(Debug, Clone, Copy)]
pub(super) struct Assignment {
    pub tree: usize,
    pub walk: Walk,
    pub extent: Extent,
    part: usize,
}

/// What a block's costs depend on.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sizes {
    n_rows: usize,
    /// For each row; 0 under the covers.
    n_references: usize,
    /// The numbers in one of the machine's vectors.
    pub vector_len: usize,
}

impl Sizes {
    /// With the widest vectors, which is what construction plans for.
    pub fn of(against: &Against, n_rows: usize) -> Self {
        let n_references = match against {
            Against::Covers => 0,
            Against::Paired => 1,
            Against::Background(background) => background.weights.len(),
        };
        Self { n_rows, n_references, vector_len: 8 }
    }
}

impl ShapKernel {
    /// Whether a block takes [`Walk::OneRow`], which is for the whole model or not at all.
    pub(super) fn goes_row_by_row(&self, n_rows: usize) -> bool {
        let is_wanted = match (self.settings.forced, self.settings.order) {
            (Some(walk), _) => walk == Walk::OneRow,
            (None, Order::Values) => n_rows <= MOST_ROWS_ONE_BY_ONE,
            (None, Order::Pairs) => n_rows <= MOST_ROWS_ONE_BY_ONE_WITH_PAIRS,
        };
        is_wanted && matches!(self.against, Against::Covers)
    }

    /// Replaces `assignments` by the cheapest for some trees.
    pub(super) fn choose(
        &self,
        trees: Range<usize>,
        sizes: Sizes,
        assignments: &mut Vec<Assignment>,
    ) {
        assignments.clear();
        for tree in trees {
            let mut extent = Extent::Whole;
            if sizes.n_rows >= self.trees[tree].cut_from_rows
                && self.prefers_pieces(tree, self.cut_tree(tree).cycles(sizes), sizes)
            {
                assignments.push(Assignment { tree, walk: Walk::Pieces, extent, part: 0 });
                extent = Extent::Rest;
            }
            for (at, part) in self.parts(tree, extent).iter().enumerate() {
                let (walk, _) = part.costs.cheapest(sizes, self.settings.forced);
                assignments.push(Assignment { tree, walk, extent, part: at });
            }
        }
    }

    /// `cycles` are for the tree's pieces and its rest.
    pub(super) fn prefers_pieces(&self, tree: usize, cycles: f64, sizes: Sizes) -> bool {
        self.settings.forced == Some(Walk::Pieces)
            || cycles < total_cycles(&self.trees[tree].whole, sizes)
    }

    /// Whether [`ShapKernel::add_weighted_pairs`] can take the model, and beats a paired walk for
    /// each of `n_references`.
    pub fn prefers_weighted_pairs(
        &self,
        n_rows: usize,
        n_references: usize,
        level: SimdLevel,
    ) -> bool {
        let mut sizes = Sizes::of(&self.against, n_rows);
        sizes.vector_len = level.vector_len();
        let rows = sizes.n_rows as f64;
        let chunks = n_references.div_ceil(weighted::REFERENCES) as f64;
        let mut paired = 0.0;
        let mut together = 0.0;
        for (compiled, tree) in self.trees.iter().zip(self.model.trees()) {
            let Some(TreePart { plan, costs, .. }) = compiled.whole.first() else { continue };
            if plan.most_players > patterns::PATTERN_BITS || tree.depth() > DEEPEST_FOR_PATTERNS {
                return false;
            }
            paired += n_references as f64 * costs.cheapest(sizes, None).1;
            let n_patterns = rows.min(costs.mean_players.exp2());
            let planes = (costs.mean_players / 7.0).max(1.0) * costs.width;
            let per_leaf = 200.0 + planes * (80.0 * n_patterns + 25.0 * rows);
            together += chunks * tree.n_leaves() as f64 * per_leaf;
        }
        self.settings.forced.map_or(together < paired, |walk| walk == Walk::Patterns)
    }

    /// The part of a task whose walk is not [`Walk::Pieces`].
    #[inline(always)]
    pub(super) fn part(&self, assignment: &Assignment) -> &TreePart {
        &self.parts(assignment.tree, assignment.extent)[assignment.part]
    }

    #[inline(always)]
    fn parts(&self, tree: usize, extent: Extent) -> &[TreePart] {
        match extent {
            Extent::Whole => &self.trees[tree].whole,
            Extent::Rest => &self.cut_tree(tree).rest,
        }
    }
}

fn total_cycles(parts: &[TreePart], sizes: Sizes) -> f64 {
    parts.iter().map(|part| part.costs.cheapest(sizes, None).1).sum()
}

impl CutTree {
    /// For the pieces and the rest.
    pub fn cycles(&self, sizes: Sizes) -> f64 {
        let work = &self.work;
        let counting = sizes.n_references * (work.steps / 4 + 2 * work.pieces);
        let preparing = if self.wants_tables {
            0
        } else if sizes.n_references > FEW_ROWS {
            work.filling
        } else {
            work.filling + counting
        };
        preparing as f64 + self.cycles_with_tables(sizes)
    }

    /// The same, once the tables are filled.
    pub fn cycles_with_tables(&self, sizes: Sizes) -> f64 {
        let keys = 10 * self.work.steps * sizes.n_rows.div_ceil(LANES);
        let lookups = self.work.lookups * (20 + 3 * sizes.n_rows);
        (keys + lookups) as f64 + total_cycles(&self.rest, sizes)
    }
}

/// What a part of a tree costs in each walk that can take it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Costs {
    order: Order,
    n_forks: f64,
    n_points: f64,
    width: f64,
    takes_crowd: bool,
    /// The cycles for each visit, if it takes the pair walk.
    pair_visit: Option<f64>,
    /// The forks that a row and a reference can be expected to reach.
    visits: f64,
    /// Over the leaves that the part has.
    mean_players: f64,
    patterns: Option<PatternCosts>,
    /// Whether the background's patterns are taken to be at hand.
    pub is_profiled: bool,
}

#[derive(Debug, Clone, Copy, Default)]
struct PatternCosts {
    n_leaves: f64,
    /// The cycles to look a row up in the leaves' tables.
    per_row: f64,
    /// The leaves at which each row meets each background row.
    n_direct: f64,
    /// The leaves by their number of players. The last count includes all longer paths.
    by_players: [u32; 20],
}

impl PatternCosts {
    fn new(plan: &TreePlan) -> Self {
        let mut costs = Self::default();
        let longest = costs.by_players.len() - 1;
        for &n_players in plan.leaf_players.iter().filter(|&&n_players| n_players > 0) {
            costs.n_leaves += 1.0;
            costs.per_row += 4.0 + 4.0 * f64::from(n_players.saturating_sub(6));
            costs.n_direct += f64::from(usize::from(n_players) > patterns::PATTERN_BITS);
            costs.by_players[longest.min(n_players.into())] += 1;
        }
        costs
    }

    fn interaction_cycles(&self, sizes: Sizes) -> f64 {
        let mut cycles = 0.0;
        for (n_players, &n_leaves) in self.by_players.iter().enumerate() {
            if n_leaves > 0 {
                let n_patterns = sizes.n_references.min(1 << n_players);
                let per_leaf = PairCycles::new(n_players, sizes.n_rows, n_patterns).least();
                cycles += f64::from(n_leaves) * per_leaf;
            }
        }
        cycles
    }
}

impl Costs {
    pub fn new(
        against: &Against,
        order: Order,
        tree: &Tree,
        plan: &TreePlan,
        extent: Extent,
        n_points: usize,
    ) -> Self {
        let has_weights = plan.most_players <= weights::MOST_PLAYERS;
        let is_covers = matches!(against, Against::Covers);
        let has_background = matches!(against, Against::Background(_));
        let follows_pairs = !is_covers && has_weights;
        let takes_pairs =
            follows_pairs && extent == Extent::Whole && tree.n_leaves() <= pairs::MOST_LEAVES;
        let takes_crowd = follows_pairs
            && has_background
            && order == Order::Values
            && tree.depth() <= crowd::MOST_DEPTH;
        let takes_patterns = has_background && has_weights && tree.depth() <= DEEPEST_FOR_PATTERNS;
        // The pair walk tests categories one visit at a time.
        let has_categories = || plan.forks.iter().any(|fork| fork.split.tests_set());
        let n_leaves = plan.leaf_players.iter().filter(|&&count| count > 0).count();
        let n_players: usize = plan.leaf_players.iter().map(|&count| usize::from(count)).sum();
        Self {
            order,
            n_forks: plan.forks.len() as f64,
            n_points: n_points as f64,
            width: tree.outputs().len() as f64,
            takes_crowd,
            pair_visit: takes_pairs.then(|| if has_categories() { 35.0 } else { 15.0 }),
            visits: if follows_pairs { plan.pair_visits() } else { 0.0 },
            mean_players: n_players as f64 / n_leaves as f64,
            patterns: takes_patterns.then(|| PatternCosts::new(plan)),
            is_profiled: false,
        }
    }

    /// The cheapest walk for a block, or `forced` if the part can take it, and its cycles.
    pub fn cheapest(&self, sizes: Sizes, forced: Option<Walk>) -> (Walk, f64) {
        let mut best = (Walk::Lanes, f64::INFINITY);
        for walk in [Walk::Lanes, Walk::Pairs, Walk::Crowd, Walk::Patterns] {
            match self.cycles(walk, sizes) {
                Some(cycles) if forced == Some(walk) => return (walk, cycles),
                Some(cycles) if cycles < best.1 => best = (walk, cycles),
                _ => {}
            }
        }
        best
    }

    #[inline(always)]
    fn cycles(&self, walk: Walk, sizes: Sizes) -> Option<f64> {
        let rows = sizes.n_rows as f64;
        let references = sizes.n_references as f64;
        let narrowness = if sizes.vector_len < 8 { 1.5 } else { 1.0 };
        match walk {
            Walk::Lanes => {
                let vectors = sizes.n_rows.div_ceil(sizes.vector_len) as f64;
                let mut per_fork = 40.0 * sizes.n_rows.div_ceil(LANES) as f64
                    + vectors * (3.0 + 3.0 * self.n_points);
                if self.order == Order::Pairs {
                    per_fork *= 5.0;
                }
                Some(self.n_forks * self.width * references.max(1.0) * per_fork)
            }
            Walk::Pairs => self.pair_visit.map(|per_visit| {
                let per_output = match self.order {
                    Order::Values => 5.0,
                    Order::Pairs => 6.0 * self.mean_players,
                };
                rows * references * self.visits * (per_visit * narrowness + per_output * self.width)
            }),
            Walk::Crowd => self.takes_crowd.then(|| {
                let crowd = references.min(crowd::CROWD as f64);
                let share = (crowd / crowd::CROWD as f64).sqrt().sqrt();
                let visited = (self.n_forks * share).min(crowd * self.visits);
                // A large tree is fetched from further away.
                let per_fork = (45.0 + self.n_forks / 60.0).min(130.0);
                let per_visit = 1.0 + self.mean_players / 4.0;
                let cycles = 100.0 + per_fork * visited + per_visit * crowd * self.visits;
                let per_crowd = cycles * narrowness.sqrt();
                rows * self.width * per_crowd * (references / crowd).ceil()
            }),
            Walk::Patterns => self.patterns.map(|costs| {
                let profiling = if self.is_profiled { 0.0 } else { 12.0 * references };
                let visiting = costs.n_leaves * (500.0 + profiling);
                if self.order == Order::Pairs {
                    return visiting + self.width * costs.interaction_cycles(sizes);
                }
                let looking_up = costs.per_row * (0.75 + 0.25 * self.width);
                let mut filling = 0.0;
                if sizes.n_rows >= patterns::FEWEST_ROWS {
                    let n_patterns = rows.min(self.mean_players.exp2());
                    filling = (10.0 + 0.25 * n_patterns) * references.min(100.0);
                }
                visiting
                    + costs.n_leaves * filling
                    + rows * (looking_up + 20.0 * costs.n_direct * references)
            }),
            Walk::OneRow | Walk::Pieces => None,
        }
    }
}
