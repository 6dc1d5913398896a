//! Compiles a model's trees into the plans that the walks read.

use once_cell::race::OnceBox;

use super::choose::Extent;
use super::costs::{Costs, Sizes};
use super::keep::FEW_ROWS;
use super::{Against, CompiledTree, CutTree, Kept, Settings, ShapKernel, TreePart, Walk};
use crate::engine::LANES;
use crate::shap::pair_numbers::PairNumbers;
use crate::shap::pieces::{self, KEY_BITS, RowLookups, Tables, Work};
use crate::shap::plan::{ROOT, Tested, TreePlan};
use crate::shap::quadrature::{self, NumberPair, Program};
use crate::shap::weights::{Order, Weights};
use crate::{Ensemble, Index, Monitor, Result, Tree};

/// Enough rows to repay filling tables.
pub(super) const TABLE_BLOCK_ROWS: usize = 4096;
/// Enough rows to repay fetching a tree and learning its branches.
const PLAIN_BLOCK_ROWS: usize = 256;
/// Fewer rows never repay tables unless they replace a walk for each of many background rows.
const FEWEST_ROWS_TO_CUT: usize = 320;
/// With more columns, the sums of a block that would repay tables fall out of the cache.
const MOST_COLUMNS_TO_CUT: usize = 400;
/// Against this many background rows, a shallow tree's tables serve any number of rows.
const MANY_BACKGROUND_ROWS: usize = 8;

impl ShapKernel {
    pub fn new(
        model: &Ensemble,
        against: Against,
        settings: Settings,
        monitor: &Monitor,
    ) -> Result<Self> {
        let forest = model.forest();
        let n_columns = model.columns().len();
        let mut tested = vec![Tested::NEVER; n_columns];
        let mut pairs = (settings.order == Order::Pairs).then(|| PairNumbers::new(n_columns));
        let mut positions = Vec::new();
        if !matches!(against, Against::Covers) {
            positions.resize(forest.nodes.len(), 0);
        }
        let mut trees = Vec::with_capacity(model.trees().len());
        let mut most_players = 0;
        for (tree, &root) in model.trees().iter().zip(&forest.roots) {
            monitor.check()?;
            let plan = TreePlan::new(forest, root, tree, &settings.players, &mut tested);
            most_players = most_players.max(plan.most_players);
            if !positions.is_empty() {
                note_positions(&plan, root, &mut positions);
            }
            let cut_from_rows = cut_from_rows(&against, &settings, tree, &plan);
            let mut number = pairs.as_mut().map(|pairs| |a, b| pairs.insert(a, b));
            let number = number.as_mut().map(|number| number as NumberPair<'_>);
            let whole = parts(&against, &settings, tree, plan, Extent::Whole, number);
            trees.push(CompiledTree {
                whole,
                cut_from_rows,
                cut: OnceBox::new(),
                profiled: None,
                profile: OnceBox::new(),
            });
        }
        let mut kernel = Self {
            model: model.clone(),
            against,
            trees,
            rules: (0..=most_players).map(|_| OnceBox::new()).collect(),
            weights: Weights::new(settings.index, most_players),
            spare_bytes: settings.table_bytes.into(),
            settings,
            positions,
            pairs,
            tables: Tables::default(),
            row_lookups: RowLookups::default(),
            row_assignments: Vec::new(),
            row_program: OnceBox::new(),
            block_rows: 0,
            cycles_per_row: 0.0,
        };
        kernel.keep_background(monitor)?;
        kernel.plan_one_row();
        kernel.plan_blocks();
        Ok(kernel)
    }

    /// A tree's pieces, and the rest of it.
    pub(super) fn cut(&self, at: usize) -> CutTree {
        let tree = &self.model.trees()[at];
        let unlayered;
        let plan = if let [part] = &self.trees[at].whole[..] {
            &part.plan
        } else {
            let forest = self.model.forest();
            let players = &self.settings.players;
            let mut tested = vec![Tested::NEVER; players.len()];
            unlayered = TreePlan::new(forest, forest.roots[at], tree, players, &mut tested);
            &unlayered
        };
        let sheets = pieces::cut(plan, tree.outputs(), self.pairs.as_ref());
        let mut number = self.pairs.as_ref().map(|pairs| |a, b| pairs.column(a, b));
        let number = number.as_mut().map(|number| number as NumberPair<'_>);
        let long_paths = plan.with_paths(KEY_BITS + 1..=plan.most_players);
        let mut rest = parts(&self.against, &self.settings, tree, long_paths, Extent::Rest, number);
        for part in &mut rest {
            part.costs.is_profiled = self.trees[at].whole[0].costs.is_profiled;
        }
        CutTree {
            work: Work::of(&sheets),
            sheets,
            wants_tables: false,
            kept: Kept::Nothing,
            was_filled: false.into(),
            late_tables: OnceBox::new(),
            rest,
        }
    }

    /// Decides once what a call on one row does: its look-ups in kept tables, and the other walks.
    fn plan_one_row(&mut self) {
        if self.goes_row_by_row(1) {
            return;
        }
        let mut assignments = Vec::with_capacity(self.trees.len());
        self.choose(0..self.trees.len(), Sizes::of(&self.against, 1), &mut assignments);
        let n_columns = self.model.columns().len() + self.pairs().len();
        let mut lookups = RowLookups::default();
        assignments.retain(|assignment| {
            if assignment.walk != Walk::Pieces {
                return true;
            }
            let cut = self.cut_tree(assignment.tree);
            let Kept::Tables { mut first_entry } = cut.kept else { return true };
            for sheet in &cut.sheets {
                lookups.push(sheet, first_entry, n_columns);
                first_entry += sheet.n_entries;
            }
            false
        });
        // Pieces whose tables did not fit are added next, as they would have been if they had.
        assignments.sort_by_key(|assignment| assignment.walk != Walk::Pieces);
        self.row_lookups = lookups;
        self.row_assignments = assignments;
    }

    /// Sets the size of a block, and the cycles that the runner can expect a row to take.
    fn plan_blocks(&mut self) {
        let sizes = Sizes::of(&self.against, TABLE_BLOCK_ROWS);
        let n_cut = self.trees.iter().filter(|tree| tree.cut_from_rows <= TABLE_BLOCK_ROWS).count();
        self.block_rows = if 2 * n_cut < self.trees.len() {
            self.strip_rows()
        } else if matches!(self.against, Against::Covers) && self.settings.order == Order::Pairs {
            // The pairs' sums are too many to share a block among threads, so blocks stay smaller.
            TABLE_BLOCK_ROWS / 4
        } else {
            TABLE_BLOCK_ROWS
        };
        for tree in &self.trees {
            let mut cycles = 0.0;
            for part in &tree.whole {
                let cheapest = part.costs.cheapest(sizes, self.settings.forced);
                cycles += cheapest.cycles;
                if cheapest.walk == Walk::Patterns {
                    self.block_rows = self.block_rows.max(pattern_block_rows(&self.against, part));
                }
            }
            if let Some(cut) = tree.cut.get() {
                cycles = cut.cycles(sizes).min(cycles);
            }
            self.cycles_per_row += cycles / TABLE_BLOCK_ROWS as f64;
        }
    }

    /// The rows whose sums stay in the cache while trees go by in the lanes.
    pub(super) fn strip_rows(&self) -> usize {
        match self.settings.order {
            Order::Values => PLAIN_BLOCK_ROWS,
            Order::Pairs => LANES,
        }
    }
}

/// With long paths and a large background a leaf's table costs more, and takes more rows to repay
/// it than the cache holds.
fn pattern_block_rows(against: &Against, part: &TreePart) -> usize {
    match against {
        Against::Background(background) if part.plan.most_players > KEY_BITS => {
            (32 * background.weights.len()).clamp(TABLE_BLOCK_ROWS, 8 * TABLE_BLOCK_ROWS)
        }
        _ => TABLE_BLOCK_ROWS,
    }
}

/// The fewest rows for which a tree's pieces are worth considering.
fn cut_from_rows(against: &Against, settings: &Settings, tree: &Tree, plan: &TreePlan) -> usize {
    const NEVER: usize = usize::MAX;
    if plan.forks.is_empty() || tree.depth() > pieces::MOST_DEPTH {
        return NEVER;
    }
    let n_short = plan.leaf_players.iter().filter(|&&n| usize::from(n) <= KEY_BITS).count();
    // What is left of a tree with many long paths costs nearly as much in the lanes as all of it.
    let is_shallow = 3 * n_short >= 2 * tree.n_leaves();
    let is_small = is_shallow && tree.n_leaves() <= 256 || tree.n_leaves() <= 64;
    match (against, settings.forced) {
        (Against::Paired, _) => NEVER,
        (_, Some(Walk::Pieces)) => 1,
        (_, Some(_)) => NEVER,
        (Against::Background(background), _) if background.weights.len() > FEW_ROWS => 1,
        (Against::Background(background), _)
            if background.weights.len() >= MANY_BACKGROUND_ROWS && is_small =>
        {
            1
        }
        (Against::Background(background), _) if background.weights.len() > 1 => FEWEST_ROWS_TO_CUT,
        _ if settings.players.len() > MOST_COLUMNS_TO_CUT => NEVER,
        _ if is_shallow && tree.n_leaves() >= 4 => FEWEST_ROWS_TO_CUT,
        _ => NEVER,
    }
}

/// Parts whose values add up to those of `plan`. With `number`, they also find interactions.
fn parts(
    against: &Against,
    settings: &Settings,
    tree: &Tree,
    plan: TreePlan,
    extent: Extent,
    mut number: Option<NumberPair<'_>>,
) -> Vec<TreePart> {
    let mut part = |plan: TreePlan| {
        let n_points = match settings.index {
            Index::Shapley => plan.most_players.div_ceil(2),
            Index::Banzhaf => 1,
        };
        let costs = Costs::new(against, settings.order, tree, &plan, extent, n_points);
        let program = match &mut number {
            Some(number) => OnceBox::with_value(Box::new(Program::new(&plan, Some(number)))),
            None => OnceBox::new(),
        };
        TreePart { program, costs, plan, n_points }
    };
    let is_shapley_by_covers =
        matches!(against, Against::Covers) && settings.index == Index::Shapley;
    if plan.forks.is_empty() {
        Vec::new()
    } else if is_shapley_by_covers && plan.most_players > KEY_BITS {
        quadrature::layers(plan).into_iter().map(part).collect()
    } else {
        vec![part(plan)]
    }
}

/// Writes each fork's position at its node of the forest.
fn note_positions(plan: &TreePlan, root: u32, positions: &mut [u8]) {
    for fork in &plan.forks {
        let mut node = root;
        if fork.edge as usize != ROOT {
            let (parent, side) = plan.source(fork.edge);
            node = parent.split.child(side == 1);
        }
        positions[node as usize] = (fork.position % 64) as u8;
    }
}
