//! Runs a block's assignments, each through its walk.

use std::ops::Range;

use fearless_simd::dispatch;

use super::choose::{Assignment, Extent};
use super::costs::Sizes;
use super::{Against, ShapKernel, Walk, look_up};
use crate::Result;
use crate::engine::{LANES, Portion, References, Sums, WeightedBlock};
use crate::shap::patterns::weighted::{self, WeightedPairs};
use crate::shap::pieces::RowMemory;
use crate::shap::quadrature::{self, UNDER_COVERS, WITH_REFERENCES, one_row};
use crate::shap::row::RowValues;
use crate::shap::{crowd, pairs, patterns};

#[derive(Default)]
pub(in crate::shap) struct Scratch {
    assignments: Vec<Assignment>,
    row: RowValues,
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
        portion: &Portion<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let n_rows = portion.rows.n_rows();
        if self.goes_row_by_row(n_rows) {
            let forest = self.model.forest();
            let program = self.row_program();
            return dispatch!(portion.level.token(), simd => program.add(simd, forest, portion, trees, sums, &mut scratch.one_row));
        }
        // One row against all trees has its assignments ready.
        let mut assignments = &self.row_assignments;
        if n_rows > 1 || trees.len() < self.trees.len() {
            let mut sizes = Sizes::of(&self.against, n_rows);
            sizes.vector_len = portion.level.vector_len();
            self.choose(trees, sizes, &mut scratch.assignments);
            assignments = &scratch.assignments;
        } else if !self.row_lookups.is_empty() {
            scratch.row.set(portion.rows, 0);
            let forest = self.model.forest();
            let tables = self.tables.entries();
            dispatch!(portion.level.token(), simd => self.row_lookups.add(simd, forest, tables, &scratch.row, sums, &mut scratch.lookups));
        }

        for run in assignments.chunk_by(|a, b| a.walk == b.walk) {
            match (run[0].walk, &self.against) {
                (Walk::Pieces, _) => self.add_pieces(portion, run, sums, &mut scratch.pieces)?,
                (Walk::Pairs, _) => self.add_pairs(portion, run, sums, &mut scratch.pairs)?,
                (Walk::Patterns, Against::Background(background)) => {
                    self.add_patterns(portion, run, background, sums, &mut scratch.patterns)?;
                }
                (Walk::Crowd, Against::Background(background)) => {
                    self.add_crowds(
                        portion,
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
        self.add_in_lanes(portion, assignments, sums, &mut scratch.quadrature)
    }

    /// Adds the values of all trees against `pairs`. The kernel must be for paired references, and
    /// [prefer](Self::prefers_weighted_pairs) this.
    pub fn add_weighted_pairs(
        &self,
        portion: &Portion<'_>,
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
                    rows: portion.rows,
                    pairs,
                    weights: &self.weights,
                    monitor: portion.monitor(),
                };
                dispatch!(portion.level.token(), simd => weighted::add(simd, &job, sums, scratch))?;
            }
        }
        Ok(())
    }

    fn add_patterns(
        &self,
        portion: &Portion<'_>,
        assignments: &[Assignment],
        background: &WeightedBlock,
        sums: &mut Sums,
        scratch: &mut patterns::Scratch,
    ) -> Result<()> {
        for assignment in assignments {
            let part = self.part(assignment);
            let compiled = &self.trees[assignment.tree];
            let profiled = match (compiled.profiled, assignment.extent) {
                (Some(Extent::Whole), _) => Some(&compiled.whole[0]),
                (Some(Extent::Rest), Extent::Rest) => Some(part),
                _ => None,
            };
            let find = |part| self.profile(assignment.tree, part, background, portion.monitor());
            let profile = profiled.map(find).transpose()?;
            let job = patterns::Job {
                forest: self.model.forest(),
                plan: &part.plan,
                tree: &self.model.trees()[assignment.tree],
                rows: portion.rows,
                background,
                profile,
                weights: &self.weights,
                pairs: self.pairs.as_ref(),
                monitor: portion.monitor(),
            };
            dispatch!(portion.level.token(), simd => patterns::add(simd, &job, sums, scratch))?;
        }
        Ok(())
    }

    fn add_crowds(
        &self,
        portion: &Portion<'_>,
        assignments: &[Assignment],
        background: &WeightedBlock,
        sums: &mut Sums,
        row: &mut RowValues,
        totals: &mut Vec<f64>,
    ) -> Result<()> {
        let n_columns = portion.rows.n_columns();
        for at in 0..portion.rows.n_rows() {
            row.set(portion.rows, at);
            totals.clear();
            totals.resize(self.model.n_outputs() * n_columns, 0.0);
            for assignment in assignments {
                for (nth, output) in self.model.trees()[assignment.tree].outputs().enumerate() {
                    let job = crowd::Job {
                        forest: self.model.forest(),
                        plan: &self.part(assignment).plan,
                        output: nth,
                        row,
                        background,
                        weights: &self.weights,
                        monitor: portion.monitor(),
                    };
                    let totals = &mut totals[output * n_columns..][..n_columns];
                    dispatch!(portion.level.token(), simd => crowd::add(simd, &job, totals))?;
                }
            }
            sums.add_to_row(at, totals.iter().copied());
        }
        Ok(())
    }

    fn add_in_lanes<'a>(
        &'a self,
        portion: &'a Portion<'_>,
        assignments: &[Assignment],
        sums: &mut Sums,
        scratch: &mut quadrature::Scratch,
    ) -> Result<()> {
        let level = portion.level.token();
        let n_tiles = portion.rows.n_tiles();
        let strip_tiles = self.strip_rows() / LANES;
        let own = |tile| References::paired(portion.references.unwrap_or(portion.rows).tile(tile));
        for first in (0..n_tiles).step_by(strip_tiles) {
            for assignment in assignments.iter().filter(|assignment| assignment.walk == Walk::Lanes)
            {
                let part = self.part(assignment);
                let mut job = quadrature::Job {
                    forest: self.model.forest(),
                    tree: &self.model.trees()[assignment.tree],
                    plan: &part.plan,
                    program: part.program(),
                    rule: self.rule(part),
                    rows: portion.rows,
                    tiles: first..n_tiles.min(first + strip_tiles),
                    weight: 1.0,
                    monitor: portion.monitor(),
                };
                match &self.against {
                    Against::Covers => {
                        dispatch!(level, simd => quadrature::add::<_, UNDER_COVERS>(simd, &job, &own, sums, scratch))?;
                    }
                    Against::Paired => {
                        dispatch!(level, simd => quadrature::add::<_, WITH_REFERENCES>(simd, &job, &own, sums, scratch))?;
                    }
                    Against::Background(background) => {
                        for (shared, weight) in background.references() {
                            job.weight = weight;
                            let shared: &dyn Fn(usize) -> References<'a> = &|_| shared;
                            dispatch!(level, simd => quadrature::add::<_, WITH_REFERENCES>(simd, &job, shared, sums, scratch))?;
                        }
                    }
                }
            }
        }
        Ok(())
    }

    fn add_pairs(
        &self,
        portion: &Portion<'_>,
        mut assignments: &[Assignment],
        sums: &mut Sums,
        scratch: &mut pairs::Scratch,
    ) -> Result<()> {
        while let Some(first) = assignments.first() {
            let n_trees = self.pair_run(assignments, portion.rows.n_rows());
            for tile in 0..portion.rows.n_tiles() {
                self.add_pair_tile(portion, first.tree..first.tree + n_trees, tile, sums, scratch)?;
            }
            assignments = &assignments[n_trees..];
        }
        Ok(())
    }

    /// How many of `assignments`, from the first, the pair walk should take at once to fill its lists.
    fn pair_run(&self, assignments: &[Assignment], n_rows: usize) -> usize {
        let n_references = self.against.background().map_or(1, |it| it.weights.len());
        let wanted = 2 * LANES / n_rows.max(n_references).min(LANES);
        let trees = &self.model.trees()[assignments[0].tree..];
        let mut n_leaves = 0;
        for (nth, (assignment, tree)) in assignments.iter().zip(trees).enumerate() {
            n_leaves += tree.n_leaves();
            let is_alike = assignment.tree == assignments[0].tree + nth
                && tree.outputs() == trees[0].outputs();
            if nth == wanted || !is_alike || n_leaves > pairs::MOST_LEAVES {
                return nth;
            }
        }
        assignments.len()
    }

    fn add_pair_tile(
        &self,
        portion: &Portion<'_>,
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
            dispatch!(portion.level.token(), simd => pairs::add(simd, &job, sums, scratch));
            portion.check_stopped()
        };
        let rows = portion.rows.tile(tile);
        let first_row = tile * LANES;
        let background = self.against.background();
        match background {
            // Swapping row and reference only changes the sign, so the larger side takes the lanes.
            Some(background) if rows.n_rows < background.weights.len().min(LANES / 2) => {
                for row in 0..rows.n_rows {
                    for (others, weights) in background.weights.chunks(LANES).enumerate() {
                        let target = |lane| (first_row + row, -weights.get(lane).unwrap_or(&0.0));
                        let targets = std::array::from_fn(target);
                        walk(
                            background.rows.tile(others),
                            References::shared(rows, row),
                            &targets,
                        )?;
                    }
                }
            }
            _ => {
                for (references, weight) in portion.references_of(tile, background) {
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
