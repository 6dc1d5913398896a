//! Runs a block's tasks, each through its walk.

use std::ops::Range;

use fearless_simd::dispatch;

use super::choose::{Scope, Sizes, Task};
use super::{Game, ShapKernel, Walk, look_up};
use crate::Result;
use crate::engine::{LANES, Portion, References, Sums, WeightedBlock};
use crate::shap::patterns::weighted::{self, WeightedPairs};
use crate::shap::pieces::RowMemory;
use crate::shap::quadrature::{self, one_row};
use crate::shap::row::Row;
use crate::shap::{crowd, pairs, patterns};

#[derive(Default)]
pub(in crate::shap) struct Scratch {
    tasks: Vec<Task>,
    row: Row,
    totals: Vec<f64>,
    quadrature: quadrature::Scratch,
    one_row: one_row::Scratch,
    pairs: pairs::Scratch,
    patterns: patterns::Scratch,
    pieces: look_up::Scratch,
    lookups: RowMemory,
}

impl ShapKernel {
    pub(super) fn drive(
        &self,
        input: &Portion<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let n_rows = input.rows.n_rows();
        if self.goes_row_by_row(n_rows) {
            let forest = self.model.forest();
            let program = self.row_program();
            return dispatch!(input.level.token(), simd => program.add(simd, forest, input, trees, sums, &mut scratch.one_row));
        }
        let mut tasks = &self.row_tasks;
        if n_rows > 1 || trees.len() < self.trees.len() {
            let mut sizes = Sizes::of(&self.game, n_rows);
            sizes.vector_len = input.level.vector_len();
            self.choose(trees, sizes, &mut scratch.tasks);
            tasks = &scratch.tasks;
        } else if !self.row_lookups.is_empty() {
            scratch.row.set(input.rows, 0);
            let forest = self.model.forest();
            let tables = self.tables.entries();
            dispatch!(input.level.token(), simd => self.row_lookups.add(simd, forest, tables, &scratch.row, sums, &mut scratch.lookups));
        }

        for run in tasks.chunk_by(|a, b| a.walk == b.walk) {
            match (run[0].walk, &self.game) {
                (Walk::Pieces, _) => self.add_pieces(input, run, sums, &mut scratch.pieces)?,
                (Walk::Pairs, _) => self.add_pairs(input, run, sums, &mut scratch.pairs)?,
                (Walk::Patterns, Game::Table(background)) => {
                    self.add_patterns(input, run, background, sums, &mut scratch.patterns)?;
                }
                (Walk::Crowd, Game::Table(background)) => {
                    self.add_crowds(
                        input,
                        run,
                        background,
                        sums,
                        &mut scratch.row,
                        &mut scratch.totals,
                    )?;
                }
                // The lanes go through all their trees for a few rows at a time.
                _ => {}
            }
        }
        self.add_in_lanes(input, tasks, sums, &mut scratch.quadrature)
    }

    /// Adds the values of all trees against `pairs`. The kernel must be for paired references, and
    /// [prefer](Self::prefers_weighted_pairs) this.
    pub fn add_weighted_pairs(
        &self,
        input: &Portion<'_>,
        pairs: WeightedPairs<'_>,
        sums: &mut Sums,
        scratch: &mut weighted::Scratch,
    ) -> Result<()> {
        for (compiled, tree) in self.trees.iter().zip(self.model.trees()) {
            for part in &compiled.whole {
                let job = weighted::Job {
                    forest: self.model.forest(),
                    plan: &part.plan,
                    tree,
                    rows: input.rows,
                    pairs,
                    weights: &self.weights,
                    monitor: input.monitor(),
                };
                dispatch!(input.level.token(), simd => weighted::add(simd, &job, sums, scratch))?;
            }
        }
        Ok(())
    }

    fn add_patterns(
        &self,
        input: &Portion<'_>,
        tasks: &[Task],
        background: &WeightedBlock,
        sums: &mut Sums,
        scratch: &mut patterns::Scratch,
    ) -> Result<()> {
        for task in tasks {
            let part = self.part(task);
            let compiled = &self.trees[task.tree];
            let profiled = match (compiled.profiled, task.scope) {
                (Some(Scope::Whole), _) => Some(&compiled.whole[0]),
                (Some(Scope::Rest), Scope::Rest) => Some(part),
                _ => None,
            };
            let find = |part| self.profile(task.tree, part, background, input.monitor());
            let profile = profiled.map(find).transpose()?;
            let job = patterns::Job {
                forest: self.model.forest(),
                plan: &part.plan,
                tree: &self.model.trees()[task.tree],
                rows: input.rows,
                background,
                profile,
                weights: &self.weights,
                pairs: self.pairs.as_ref(),
                monitor: input.monitor(),
            };
            dispatch!(input.level.token(), simd => patterns::add(simd, &job, sums, scratch))?;
        }
        Ok(())
    }

    fn add_crowds(
        &self,
        input: &Portion<'_>,
        tasks: &[Task],
        background: &WeightedBlock,
        sums: &mut Sums,
        row: &mut Row,
        totals: &mut Vec<f64>,
    ) -> Result<()> {
        let n_columns = input.rows.n_columns();
        for at in 0..input.rows.n_rows() {
            row.set(input.rows, at);
            totals.clear();
            totals.resize(self.model.n_outputs() * n_columns, 0.0);
            for task in tasks {
                for (nth, output) in self.model.trees()[task.tree].outputs().enumerate() {
                    let job = crowd::Job {
                        forest: self.model.forest(),
                        plan: &self.part(task).plan,
                        output: nth,
                        row,
                        background,
                        weights: &self.weights,
                        monitor: input.monitor(),
                    };
                    let totals = &mut totals[output * n_columns..][..n_columns];
                    dispatch!(input.level.token(), simd => crowd::add(simd, &job, totals))?;
                }
            }
            sums.add_to_row(at, totals.iter().copied());
        }
        Ok(())
    }

    fn add_in_lanes<'a>(
        &'a self,
        input: &'a Portion<'_>,
        tasks: &[Task],
        sums: &mut Sums,
        scratch: &mut quadrature::Scratch,
    ) -> Result<()> {
        let level = input.level.token();
        let n_tiles = input.rows.n_tiles();
        let strip_tiles = self.strip_rows() / LANES;
        let own = |tile| References::paired(input.references.unwrap_or(input.rows).tile(tile));
        for first in (0..n_tiles).step_by(strip_tiles) {
            for task in tasks.iter().filter(|task| task.walk == Walk::Lanes) {
                let part = self.part(task);
                let mut job = quadrature::Job {
                    forest: self.model.forest(),
                    tree: &self.model.trees()[task.tree],
                    plan: &part.plan,
                    program: part.program(),
                    rule: self.rule(part),
                    rows: input.rows,
                    tiles: first..n_tiles.min(first + strip_tiles),
                    weight: 1.0,
                    monitor: input.monitor(),
                };
                match &self.game {
                    Game::Covers => {
                        dispatch!(level, simd => quadrature::add::<_, false>(simd, &job, &own, sums, scratch))?;
                    }
                    Game::Paired => {
                        dispatch!(level, simd => quadrature::add::<_, true>(simd, &job, &own, sums, scratch))?;
                    }
                    Game::Table(table) => {
                        for (shared, weight) in table.references() {
                            job.weight = weight;
                            let shared: &dyn Fn(usize) -> References<'a> = &|_| shared;
                            dispatch!(level, simd => quadrature::add::<_, true>(simd, &job, shared, sums, scratch))?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn add_pairs(
        &self,
        input: &Portion<'_>,
        mut tasks: &[Task],
        sums: &mut Sums,
        scratch: &mut pairs::Scratch,
    ) -> Result<()> {
        while let Some(first) = tasks.first() {
            let n_trees = self.pair_run(tasks, input.rows.n_rows());
            for tile in 0..input.rows.n_tiles() {
                self.add_pair_tile(input, first.tree..first.tree + n_trees, tile, sums, scratch)?;
            }
            tasks = &tasks[n_trees..];
        }
        Ok(())
    }

    /// How many of `tasks`, from the first, the pair walk should take at once to fill its lists.
    fn pair_run(&self, tasks: &[Task], n_rows: usize) -> usize {
        let n_references =
            if let Game::Table(table) = &self.game { table.weights.len() } else { 1 };
        let wanted = 2 * LANES / n_rows.max(n_references).min(LANES);
        let trees = &self.model.trees()[tasks[0].tree..];
        let mut n_leaves = 0;
        for (nth, (task, tree)) in tasks.iter().zip(trees).enumerate() {
            n_leaves += tree.n_leaves();
            let is_alike = task.tree == tasks[0].tree + nth && tree.outputs() == trees[0].outputs();
            if nth == wanted || !is_alike || n_leaves > pairs::MOST_LEAVES {
                return nth;
            }
        }
        tasks.len()
    }

    fn add_pair_tile(
        &self,
        input: &Portion<'_>,
        trees: Range<usize>,
        tile: usize,
        sums: &mut Sums,
        scratch: &mut pairs::Scratch,
    ) -> Result<()> {
        let forest = self.model.forest();
        let mut walk = |rows, references, targets: &_| {
            let job = pairs::Job {
                forest,
                roots: &forest.roots[trees.clone()],
                outputs: self.model.trees()[trees.start].outputs(),
                positions: &self.positions,
                pairs: self.pairs.as_ref().map(|numbers| (numbers, &self.settings.players[..])),
                weights: &self.weights,
                rows,
                references,
                targets,
            };
            dispatch!(input.level.token(), simd => pairs::add(simd, &job, sums, scratch));
            input.check_stopped()
        };
        let rows = input.rows.tile(tile);
        let first_row = tile * LANES;
        let table = if let Game::Table(table) = &self.game { Some(table) } else { None };
        match table {
            // Swapping row and reference only changes the sign, so the larger side takes the lanes.
            Some(table) if rows.n_rows < table.weights.len().min(LANES / 2) => {
                for row in 0..rows.n_rows {
                    for (others, weights) in table.weights.chunks(LANES).enumerate() {
                        let target = |lane| (first_row + row, -weights.get(lane).unwrap_or(&0.0));
                        let targets = std::array::from_fn(target);
                        walk(table.rows.tile(others), References::shared(rows, row), &targets)?;
                    }
                }
            }
            _ => {
                for (references, weight) in input.references_of(tile, table) {
                    walk(
                        rows,
                        references,
                        &std::array::from_fn(|lane| (first_row + lane, weight)),
                    )?;
                }
            }
        }
        Ok(())
    }
}
