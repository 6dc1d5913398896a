//! Compiles a model for one game, and sends each tree to the walk that suits it.

use std::collections::BTreeMap;
use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::gauss::{self, Pass};
use super::patterns::{self, Profile};
use super::plan::{Tested, TreePlan};
use super::quadrature::{self, Walk};
use crate::engine::{Input, Kernel, LANES, References, SimdLevel, Sums, WeightedBlock};
use crate::{Ensemble, Result};

/// The most that is kept of the background's patterns, beyond the size of the background itself.
/// Trees that do not fit work theirs out again for each block.
const PROFILE_BYTES: usize = 48 << 20;
/// Patterns keep a bit for each row and level, which is too much for a very deep tree.
const DEEPEST_FOR_PATTERNS: usize = 256;
/// Enough rows to repay a leaf's table, and few enough for their sums to stay in cache.
const PATTERN_BLOCK_ROWS: usize = 2048;

/// What stands in for an unknown feature.
pub(super) enum Game {
    Covers,
    Table(WeightedBlock),
    Paired,
}

enum Regime {
    Quadrature,
    /// With the background's patterns, if they fit the budget.
    Patterns(Option<Profile>),
}

pub(super) struct ShapKernel {
    model: Ensemble,
    game: Game,
    plans: Vec<TreePlan>,
    regimes: Vec<Regime>,
    /// The rule for each number of points that a tree needs.
    rules: BTreeMap<usize, Vec<Pass>>,
    weights: patterns::Weights,
    block_rows: usize,
    cycles_per_row: f64,
}

#[derive(Default)]
pub(super) struct Scratch {
    quadrature: quadrature::Scratch,
    patterns: patterns::Scratch,
}

fn n_points(plan: &TreePlan) -> usize {
    plan.most_players.div_ceil(2).max(1)
}

impl ShapKernel {
    pub fn new(model: &Ensemble, game: Game) -> Self {
        let mut tested = vec![Tested::NEVER; model.columns().len()];
        let plans: Vec<_> = model
            .trees()
            .iter()
            .zip(&model.forest().roots)
            .map(|(tree, &root)| TreePlan::new(model.forest(), root, tree, &mut tested))
            .collect();
        let regimes = match &game {
            Game::Table(background) => choose_regimes(model, &plans, background),
            Game::Covers | Game::Paired => plans.iter().map(|_| Regime::Quadrature).collect(),
        };
        let n_references = if let Game::Table(table) = &game { table.weights.len() } else { 1 };
        let (mut rules, mut block_rows, mut cycles_per_row) = (BTreeMap::new(), LANES, 0.0);
        for ((plan, regime), tree) in plans.iter().zip(&regimes).zip(model.trees()) {
            rules.entry(n_points(plan)).or_insert_with(|| gauss::passes(n_points(plan)));
            let cycles = match regime {
                Regime::Quadrature => quadrature_cycles(plan, n_references),
                Regime::Patterns(_) => {
                    block_rows = PATTERN_BLOCK_ROWS;
                    pattern_cycles(plan)
                }
            };
            cycles_per_row += cycles * tree.outputs().len() as f64;
        }
        let (model, weights) = (model.clone(), patterns::Weights::shapley());
        Self { model, game, plans, regimes, rules, weights, block_rows, cycles_per_row }
    }

    /// The mean raw prediction under the covers.
    pub fn mean_prediction(&self) -> Vec<f64> {
        let mut mean = self.model.offsets().to_vec();
        for (plan, tree) in self.plans.iter().zip(self.model.trees()) {
            for (nth, output) in tree.outputs().enumerate() {
                mean[output] += plan.mean(tree, nth);
            }
        }
        mean
    }

    /// Runs the quadrature walk on one tile, over those of `trees` that take it.
    fn integrate(
        &self,
        input: &Input<'_>,
        trees: Range<usize>,
        tile: usize,
        references: Option<(References<'_>, f64)>,
        sums: &mut Sums,
        scratch: &mut quadrature::Scratch,
    ) {
        let (level, rows, paired) =
            (input.level.token(), input.rows.tile(tile), references.is_some());
        let (references, weight) = references.unwrap_or((References::paired(rows), 1.0));
        for at in trees.filter(|&at| self.takes_quadrature(at)) {
            let (plan, tree) = (&self.plans[at], &self.model.trees()[at]);
            for (nth, output) in tree.outputs().enumerate() {
                let sums = sums.columns_mut(tile, output);
                for pass in &self.rules[&n_points(plan)] {
                    let walk = &Walk {
                        forest: self.model.forest(),
                        plan,
                        tree,
                        output: nth,
                        pass,
                        weight,
                        rows,
                        references,
                    };
                    if paired {
                        dispatch!(level, simd => quadrature::add::<_, true>(simd, walk, sums, scratch));
                    } else {
                        dispatch!(level, simd => quadrature::add::<_, false>(simd, walk, sums, scratch));
                    }
                }
            }
        }
    }

    fn takes_quadrature(&self, tree: usize) -> bool {
        matches!(self.regimes[tree], Regime::Quadrature) && !self.plans[tree].forks.is_empty()
    }
}

impl Kernel for ShapKernel {
    type Scratch = Scratch;

    fn block_rows(&self) -> usize {
        self.block_rows
    }

    fn cycles_per_row(&self) -> f64 {
        self.cycles_per_row
    }

    fn add(
        &self,
        input: &Input<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (rows, tiles) = (input.rows, 0..input.rows.n_tiles());
        let Game::Table(background) = &self.game else {
            for tile in tiles {
                let references = input
                    .references
                    .map(|references| (References::paired(references.tile(tile)), 1.0));
                self.integrate(
                    input,
                    trees.clone(),
                    tile,
                    references,
                    sums,
                    &mut scratch.quadrature,
                );
            }
            return Ok(());
        };
        if trees.clone().any(|at| self.takes_quadrature(at)) {
            for references in background.references().map(Some) {
                for tile in tiles.clone() {
                    self.integrate(
                        input,
                        trees.clone(),
                        tile,
                        references,
                        sums,
                        &mut scratch.quadrature,
                    );
                }
            }
        }
        for at in trees {
            if let Regime::Patterns(profile) = &self.regimes[at] {
                let (plan, tree, profile) =
                    (&self.plans[at], &self.model.trees()[at], profile.as_ref());
                let job = patterns::Job {
                    forest: self.model.forest(),
                    plan,
                    tree,
                    rows,
                    background,
                    profile,
                    weights: &self.weights,
                };
                dispatch!(input.level.token(), simd => patterns::add(simd, &job, sums, &mut scratch.patterns));
            }
        }
        Ok(())
    }
}

fn quadrature_cycles(plan: &TreePlan, n_references: usize) -> f64 {
    (n_references * plan.forks.len()) as f64 * (0.4 + 0.3 * n_points(plan) as f64)
}

fn pattern_cycles(plan: &TreePlan) -> f64 {
    plan.leaf_players
        .iter()
        .map(|&n_players| 3.0 + f64::from(n_players.saturating_sub(6)) * 2.0)
        .sum()
}

fn choose_regimes(model: &Ensemble, plans: &[TreePlan], background: &WeightedBlock) -> Vec<Regime> {
    let n_rows = background.weights.len();
    let mut budget = PROFILE_BYTES + 8 * n_rows * background.rows.n_columns();
    // For each tree that takes patterns, whether its profile is kept.
    let choose = |(plan, tree): (&TreePlan, &crate::Tree)| {
        let possible = (1..=patterns::MOST_PLAYERS).contains(&plan.most_players)
            && tree.depth() <= DEEPEST_FOR_PATTERNS;
        (possible && pattern_cycles(plan) < quadrature_cycles(plan, n_rows)).then(|| {
            let rest = budget.checked_sub(Profile::most_bytes(plan, n_rows));
            rest.map(|rest| budget = rest).is_some()
        })
    };
    let choices: Vec<Option<bool>> = plans.iter().zip(model.trees()).map(choose).collect();
    let level = SimdLevel::default().token();
    let build = |((choice, plan), tree)| match choice {
        Some(true) => Regime::Patterns(Some(
            dispatch!(level, simd => Profile::new(simd, model.forest(), plan, tree, background)),
        )),
        Some(false) => Regime::Patterns(None),
        None => Regime::Quadrature,
    };
    choices.into_par_iter().zip(plans).zip(model.trees()).map(build).collect()
}
