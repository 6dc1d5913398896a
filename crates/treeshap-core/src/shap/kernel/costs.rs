//! What each walk costs, in rough cycles from profiles. Only the order of the costs matters.

use super::choose::Extent;
use super::keep::FEW_ROWS;
use super::{Against, CutTree, TreePart, Walk};
use crate::Tree;
use crate::engine::LANES;
use crate::shap::patterns::PairCycles;
use crate::shap::plan::TreePlan;
use crate::shap::weights::Order;
use crate::shap::{crowd, pairs, patterns, weights};

/// Patterns keep a bit for each row and level, which is too much for a very deep tree.
pub(super) const DEEPEST_FOR_PATTERNS: usize = 256;

/// What a block's costs depend on.
#[derive(Debug, Clone, Copy)]
pub(super) struct Sizes {
    pub n_rows: usize,
    /// The references of each row; 0 under the covers.
    n_references: usize,
    /// The numbers in one of the machine's vectors.
    pub vector_len: usize,
}

impl Sizes {
    /// The sizes with the widest vectors, which is what construction plans for.
    pub fn of(against: &Against, n_rows: usize) -> Self {
        let n_references = match against {
            Against::Covers => 0,
            Against::Paired => 1,
            Against::Background(background) => background.weights.len(),
        };
        Self { n_rows, n_references, vector_len: 8 }
    }
}

/// A walk, and the cycles that it is expected to take.
#[derive(Debug, Clone, Copy)]
pub(super) struct PricedWalk {
    pub walk: Walk,
    pub cycles: f64,
}

/// The cycles of some parts, each by its cheapest walk.
pub(super) fn total_cycles(parts: &[TreePart], sizes: Sizes) -> f64 {
    parts.iter().map(|part| part.costs.cheapest(sizes, None).cycles).sum()
}

impl CutTree {
    /// The cycles for the pieces and the rest, with any filling of tables.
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
    pub width: f64,
    takes_crowd: bool,
    /// The cycles for each visit, if it takes the pair walk.
    pair_visit: Option<f64>,
    /// The forks that a row and a reference can be expected to reach.
    visits: f64,
    /// The mean number of players on the paths to the part's leaves.
    pub mean_players: f64,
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

    /// The cheapest walk for a block, or `forced` if the part can take it.
    pub fn cheapest(&self, sizes: Sizes, forced: Option<Walk>) -> PricedWalk {
        let mut best = PricedWalk { walk: Walk::Lanes, cycles: f64::INFINITY };
        for walk in [Walk::Lanes, Walk::Pairs, Walk::Crowd, Walk::Patterns] {
            let Some(cycles) = self.cycles(walk, sizes) else { continue };
            if forced == Some(walk) {
                return PricedWalk { walk, cycles };
            }
            if cycles < best.cycles {
                best = PricedWalk { walk, cycles };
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
