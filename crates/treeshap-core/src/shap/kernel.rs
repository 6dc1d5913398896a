//! Compiles a model for one game, and sends each tree to the walk that suits it.

use std::collections::BTreeMap;
use std::ops::Range;

use fearless_simd::dispatch;
use rayon::prelude::*;

use super::pairs;
use super::patterns::{self, Profile};
use super::plan::{Fork, ROOT, Tested, TreePlan};
use super::quadrature::gauss::Rule;
use super::quadrature::{self, PairNumbers, Program, one_row};
use super::regime::{Costs, Regime};
use super::weights::Weights;
use crate::engine::{Kernel, LANES, Portion, References, SimdLevel, Sums, WeightedBlock};
use crate::{Ensemble, Index, Result};

/// The most that is kept of the background's patterns, beyond the size of the background itself.
/// Trees that do not fit work theirs out again for each block.
const PROFILE_BYTES: usize = 48 << 20;
/// Enough rows to repay a leaf's table from a small background.
const PATTERN_BLOCK_ROWS: usize = 4096;
/// Enough rows to repay fetching a tree and learning its branches.
const BLOCK_ROWS: usize = 256;

/// What stands in for an unknown feature.
pub(super) enum Game {
    Covers,
    Table(WeightedBlock),
    Paired,
}

/// A tree or, in the covers' game only, one of its [layers](quadrature::layers).
struct CompiledTree {
    tree: usize,
    plan: TreePlan,
    program: Program,
    costs: Costs,
    n_points: usize,
    profile: Option<Profile>,
}

pub(super) struct ShapKernel {
    model: Ensemble,
    game: Game,
    trees: Vec<CompiledTree>,
    /// The rule for each number of points that a tree needs.
    rules: BTreeMap<usize, Rule>,
    weights: Weights,
    /// For the pair walk, the position of each of the forest's splits.
    positions: Vec<u8>,
    /// The players of each pair whose interaction is found.
    pub pairs: Vec<[u32; 2]>,
    block_rows: usize,
    cycles_per_row: f64,
}

#[derive(Default)]
pub(super) struct Scratch {
    quadrature: quadrature::Scratch,
    one_row: one_row::Scratch,
    pairs: pairs::Scratch,
    patterns: patterns::Scratch,
}

impl ShapKernel {
    /// `players` gives the leading column of each column's player.
    pub fn new(
        model: &Ensemble,
        game: Game,
        index: Index,
        players: &[u32],
        interacts: bool,
    ) -> Self {
        let (forest, n_players) = (model.forest(), model.columns().len());
        let (mut tested, mut pairs) = (vec![Tested::NEVER; n_players], PairNumbers::new(n_players));
        let mut trees = Vec::with_capacity(model.trees().len());
        for (at, (tree, &root)) in model.trees().iter().zip(&forest.roots).enumerate() {
            let plan = TreePlan::new(forest, root, tree, players, &mut tested);
            let is_layered = matches!(game, Game::Covers) && index == Index::Shapley && !interacts;
            for plan in if is_layered { quadrature::layers(plan) } else { vec![plan] } {
                let n_points =
                    if index == Index::Shapley { plan.most_players.div_ceil(2).max(1) } else { 1 };
                let (program, costs) = (
                    Program::new(&plan, interacts.then_some(&mut pairs)),
                    Costs::new(&plan, tree, n_points, interacts),
                );
                trees.push(CompiledTree {
                    tree: at,
                    costs,
                    plan,
                    program,
                    n_points,
                    profile: None,
                });
            }
        }
        let mut rules = BTreeMap::new();
        trees.iter().for_each(|tree| {
            _ = rules.entry(tree.n_points).or_insert_with(|| Rule::new(tree.n_points))
        });
        let weights =
            Weights::new(index, trees.iter().map(|tree| tree.plan.most_players).max().unwrap_or(0));
        let mut positions =
            vec![0; if matches!(game, Game::Covers) { 0 } else { forest.nodes.len() }];
        for (CompiledTree { plan, .. }, &root) in
            trees.iter().zip(&forest.roots).filter(|_| !matches!(game, Game::Covers))
        {
            for fork in &plan.forks {
                let below = |(parent, side): (&Fork, usize)| parent.split.child(side == 1);
                let node =
                    if fork.edge as usize == ROOT { root } else { below(plan.source(fork.edge)) };
                positions[node as usize] = (fork.position % 64) as u8;
            }
        }
        let (model, pairs) = (model.clone(), pairs.pairs);
        let mut kernel = Self {
            model,
            game,
            trees,
            rules,
            weights,
            positions,
            pairs,
            block_rows: BLOCK_ROWS,
            cycles_per_row: 0.0,
        };

        kernel.keep_profiles();
        for tree in 0..kernel.trees.len() {
            let (regime, cycles) = kernel.cheapest(tree, PATTERN_BLOCK_ROWS);
            kernel.cycles_per_row += cycles / PATTERN_BLOCK_ROWS as f64;
            if regime == Regime::Patterns {
                kernel.block_rows = kernel.block_rows.max(kernel.pattern_block_rows(tree));
            }
        }
        kernel
    }

    /// With long paths and a large background a leaf's table costs more, and takes more rows to
    /// repay it than the cache holds.
    fn pattern_block_rows(&self, tree: usize) -> usize {
        match &self.game {
            Game::Table(table) if self.trees[tree].plan.most_players > 8 => {
                (32 * table.weights.len()).clamp(PATTERN_BLOCK_ROWS, 8 * PATTERN_BLOCK_ROWS)
            }
            _ => PATTERN_BLOCK_ROWS,
        }
    }

    /// Works out the background's patterns for the trees that will use them, as far as they fit.
    fn keep_profiles(&mut self) {
        let Game::Table(background) = &self.game else { return };
        let n_rows = background.weights.len();
        let mut budget = PROFILE_BYTES + 8 * n_rows * background.rows.n_columns();
        let kept = self.trees.iter_mut().zip(self.model.trees()).filter(|(compiled, _)| {
            let is_used = compiled.costs.cheapest(PATTERN_BLOCK_ROWS, n_rows, true, true).0
                == Regime::Patterns;
            let rest =
                budget.checked_sub(Profile::most_bytes(&compiled.plan, n_rows)).filter(|_| is_used);
            rest.map(|rest| budget = rest).is_some()
        });
        let (level, forest) = (SimdLevel::default().token(), self.model.forest());
        kept.collect::<Vec<_>>().into_par_iter().for_each(|(compiled, tree)| {
            compiled.profile = Some(dispatch!(level, simd => Profile::new(simd, forest, &compiled.plan, tree, background)));
        });
    }

    fn cheapest(&self, tree: usize, n_rows: usize) -> (Regime, f64) {
        let CompiledTree { costs, profile, .. } = &self.trees[tree];
        match &self.game {
            Game::Covers => costs.cheapest(n_rows, 0, false, false),
            Game::Paired => costs.cheapest(n_rows, 1, false, false),
            Game::Table(table) => {
                costs.cheapest(n_rows, table.weights.len(), true, profile.is_some())
            }
        }
    }

    /// The mean raw prediction under the covers.
    pub fn mean_prediction(&self) -> Vec<f64> {
        let mut mean = self.model.offsets().to_vec();
        for compiled in &self.trees {
            let tree = &self.model.trees()[compiled.tree];
            for (nth, output) in tree.outputs().enumerate() {
                mean[output] += compiled.plan.mean(tree, nth);
            }
        }
        mean
    }

    fn quadrature_job<'a>(
        &'a self,
        input: &'a Portion<'_>,
        at: usize,
        weight: f64,
    ) -> quadrature::Job<'a> {
        let CompiledTree { tree, plan, program, n_points, .. } = &self.trees[at];
        let (forest, tree, rule) =
            (self.model.forest(), &self.model.trees()[*tree], &self.rules[n_points]);
        quadrature::Job { forest, tree, plan, program, rule, rows: input.rows, weight }
    }

    fn add_in_lanes<'a>(
        &'a self,
        input: &'a Portion<'_>,
        at: usize,
        sums: &mut Sums,
        scratch: &mut quadrature::Scratch,
    ) {
        let (level, own) = (input.level.token(), input.references.unwrap_or(input.rows));
        let own = |tile| References::paired(own.tile(tile));
        let mut against = |references: &dyn Fn(usize) -> References<'a>, weight| {
            let job = self.quadrature_job(input, at, weight);
            match self.game {
                Game::Covers => {
                    dispatch!(level, simd => quadrature::add::<_, false>(simd, &job, references, sums, scratch))
                }
                _ => {
                    dispatch!(level, simd => quadrature::add::<_, true>(simd, &job, references, sums, scratch))
                }
            }
        };
        match &self.game {
            Game::Table(table) => {
                table.references().for_each(|(shared, weight)| against(&|_| shared, weight))
            }
            Game::Covers | Game::Paired => against(&own, 1.0),
        }
    }

    /// How many of `trees`, from the first, the pair walk should take at once to fill its lists.
    fn pair_run(&self, trees: Range<usize>, n_rows: usize) -> usize {
        let (all, mut leaves) = (self.model.trees(), 0);
        let joins = |&at: &usize| {
            leaves += all[at].n_leaves();
            let alike = all[at].outputs() == all[trees.start].outputs()
                && self.cheapest(at, n_rows).0 == Regime::Pairs;
            alike && leaves <= pairs::MOST_LEAVES && all[at].depth() > 0
        };
        let n_references =
            if let Game::Table(table) = &self.game { table.weights.len() } else { 1 };
        trees
            .clone()
            .take(2 * LANES / n_rows.max(n_references).min(LANES))
            .take_while(joins)
            .count()
            .max(1)
    }

    fn add_pairs(
        &self,
        input: &Portion<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut pairs::Scratch,
    ) {
        let (forest, outputs) = (self.model.forest(), self.model.trees()[trees.start].outputs());
        let (roots, positions, weights) =
            (&forest.roots[trees], &self.positions[..], &self.weights);
        let mut walk = |rows, references, targets: &_| {
            let job = pairs::Job {
                forest,
                roots,
                outputs: outputs.clone(),
                positions,
                weights,
                rows,
                references,
                targets,
            };
            dispatch!(input.level.token(), simd => pairs::add(simd, &job, sums, scratch));
        };
        for tile in 0..input.rows.n_tiles() {
            let (rows, targets) = (input.rows.tile(tile), |weight| {
                std::array::from_fn(|lane| (tile * LANES + lane, weight))
            });
            match (&self.game, input.references) {
                // Swapping row and reference only changes the sign, so the larger side takes the lanes.
                (Game::Table(table), _) if rows.n_rows < table.weights.len().min(LANES / 2) => {
                    for (row, (others, weights)) in (0..rows.n_rows).flat_map(|row| {
                        table.weights.chunks(LANES).enumerate().map(move |part| (row, part))
                    }) {
                        let targets = std::array::from_fn(|lane| {
                            (tile * LANES + row, -weights.get(lane).unwrap_or(&0.0))
                        });
                        walk(table.rows.tile(others), References::shared(rows, row), &targets);
                    }
                }
                (Game::Table(table), _) => table
                    .references()
                    .for_each(|(shared, weight)| walk(rows, shared, &targets(weight))),
                (_, own) => own
                    .into_iter()
                    .for_each(|own| walk(rows, References::paired(own.tile(tile)), &targets(1.0))),
            }
        }
    }
}

impl Kernel for ShapKernel {
    type Scratch = Scratch;

    fn block_rows(&self) -> usize {
        if self.pairs.is_empty() { self.block_rows } else { LANES }
    }

    fn cycles_per_row(&self) -> f64 {
        self.cycles_per_row
    }

    fn n_pairs(&self) -> usize {
        self.pairs.len()
    }

    fn add(
        &self,
        input: &Portion<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let (level, n_rows, n_players) =
            (input.level.token(), input.rows.n_rows(), input.rows.n_columns());
        let first_of = |tree| self.trees.partition_point(|compiled| compiled.tree < tree);
        let trees = first_of(trees.start)..first_of(trees.end);
        let regimes = trees
            .clone()
            .filter(|&at| !self.trees[at].plan.forks.is_empty())
            .map(|at| (at, self.cheapest(at, n_rows).0));
        let (mut any_by_row, mut paired_up_to) = (false, 0);
        for (at, regime) in regimes.clone() {
            input.check_stopped()?;
            match (regime, &self.game) {
                _ if at < paired_up_to => {}
                (Regime::OneRow, _) => any_by_row = true,
                (Regime::Pairs, _) => {
                    paired_up_to = at + self.pair_run(at..trees.end, n_rows);
                    self.add_pairs(input, at..paired_up_to, sums, &mut scratch.pairs);
                }
                (Regime::Patterns, Game::Table(background)) => {
                    let (forest, tree, CompiledTree { plan, profile, .. }) =
                        (self.model.forest(), &self.model.trees()[at], &self.trees[at]);
                    let job = patterns::Job {
                        forest,
                        plan,
                        tree,
                        rows: input.rows,
                        background,
                        profile: profile.as_ref(),
                        weights: &self.weights,
                    };
                    dispatch!(level, simd => patterns::add(simd, &job, sums, &mut scratch.patterns));
                }
                _ => self.add_in_lanes(input, at, sums, &mut scratch.quadrature),
            }
        }
        for row in (0..n_rows).filter(|_| any_by_row) {
            scratch.one_row.start(self.model.n_outputs(), n_players);
            for (at, _) in regimes.clone().filter(|&(_, regime)| regime == Regime::OneRow) {
                let job = self.quadrature_job(input, at, 1.0);
                dispatch!(level, simd => one_row::add(simd, &job, row, n_players, &mut scratch.one_row));
            }
            scratch.one_row.finish(row, n_players, sums);
        }
        Ok(())
    }
}
