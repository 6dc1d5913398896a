//! Runs a [`RowProgram`], in the passes that the parent module draws.

use std::ops::Range;

use fearless_simd::{f64x4, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::{ForkList, LEAF_CELL, ListedFork, PairTerm, RowProgram};
use crate::Result;
use crate::engine::{Forest, Octet, Portion, Sums};
use crate::shap::plan::left_of;
use crate::shap::quadrature::gauss::Pass;
use crate::shap::row::RowValues;

/// The two values of the parameter `INTERACTS`.
const VALUES_ONLY: bool = false;
const WITH_INTERACTIONS: bool = true;

impl RowProgram {
    /// Adds each row's values to `sums`. It takes the same share of the lists as `trees` is of the
    /// model's trees.
    #[simd]
    pub fn add<S: Simd>(
        &self,
        simd: S,
        forest: &Forest,
        portion: &Portion<'_>,
        trees: Range<usize>,
        sums: &mut Sums,
        scratch: &mut Scratch,
    ) -> Result<()> {
        let list_of = |tree: usize| tree * self.lists.len() / forest.roots.len().max(1);
        let lists = &self.lists[list_of(trees.start)..list_of(trees.end)];
        for row in 0..portion.rows.n_rows() {
            scratch.start(self, forest, portion, row, sums.tile_mut(0).len());
            for list in lists {
                scratch.make_room(list);
                for pass in &self.rules[&list.n_points].full_passes {
                    portion.check_stopped()?;
                    for nth in 0..list.width {
                        let list_pass = ListPass { list, pass, nth, n_totals: self.n_totals };
                        if list.pair_terms.is_empty() {
                            list_pass.run::<S, VALUES_ONLY>(simd, scratch);
                        } else {
                            list_pass.run::<S, WITH_INTERACTIONS>(simd, scratch);
                        }
                    }
                }
            }
            sums.add_to_row(row, scratch.totals.iter().map(|total| total.0.iter().sum()));
        }
        Ok(())
    }
}

#[derive(Debug, Default)]
pub(in crate::shap) struct Scratch {
    row: RowValues,
    values: Vec<f64>,
    /// For each edge, 1 if the row has passed every test of its player, or else 0.
    alive: Vec<f64>,
    /// The reach going down, and then the mean coming up.
    cells: Vec<Octet>,
    /// For each stem: the chance of going left, and what its player gets of the children's gap.
    terms: Vec<[Octet; 2]>,
    /// For interactions: what each cell's fork gives its player, and each edge's slope.
    credits: Vec<Octet>,
    slopes: Vec<Octet>,
    /// For each output and player or pair, the sum at each point.
    totals: Vec<Octet>,
}

impl Scratch {
    fn start(
        &mut self,
        program: &RowProgram,
        forest: &Forest,
        portion: &Portion<'_>,
        row: usize,
        n_totals: usize,
    ) {
        self.row.set(portion.rows, row);
        self.values.clear();
        self.values.extend(self.row.values());
        // Any threshold sends NaN right, and minus infinity left.
        let outcome =
            |split| [f64::NAN, f64::NEG_INFINITY][usize::from(self.row.goes_left(forest, split))];
        self.values.extend(program.categorical.iter().map(outcome));
        self.totals.clear();
        self.totals.resize(n_totals, Octet::ZERO);
    }

    #[inline(always)]
    fn make_room(&mut self, list: &ForkList) {
        let n_cells = 1 + list.stems.len() + list.twigs.len();
        if self.cells.len() < n_cells {
            self.cells.resize(n_cells, Octet::ZERO);
            self.terms.resize(n_cells, [Octet::ZERO; 2]);
            self.alive.resize(left_of(n_cells), 1.0);
            self.credits.resize(n_cells, Octet::ZERO);
            self.slopes.resize(left_of(n_cells), Octet::ZERO);
        }
    }
}

/// One list, at some points, for its trees' `nth` output.
struct ListPass<'a> {
    list: &'a ForkList,
    pass: &'a Pass,
    nth: usize,
    n_totals: usize,
}

/// What a row does at a fork, in every lane.
struct RowChoice<V> {
    /// 1 if it has passed the player's earlier tests, else 0.
    passed: V,
    /// 1 if it has passed them and goes left, else 0.
    left: V,
    /// The pull, times the gain over `t`.
    slope: V,
    /// The credit, over the gain over `t`.
    ratio: V,
}

impl ListedFork {
    #[inline(always)]
    fn choice<S: Simd, V>(&self, simd: S, points: V, values: &[f64], alive: &[f64]) -> RowChoice<V>
    where
        V: SimdFloat<S, Element = f64>,
    {
        let one = V::splat(simd, 1.0);
        let passed = V::splat(simd, alive[self.earlier as usize]);
        let goes_left = V::splat(simd, values[self.value as usize]).simd_le(self.threshold);
        let left = goes_left.select(passed, V::splat(simd, 0.0));
        let pull = (-passed).mul_add(self.share, left);
        let inverse = one / (one - points).mul_add(self.prior, points);
        RowChoice { passed, left, slope: pull * inverse, ratio: inverse * self.prior }
    }
}

impl ListPass<'_> {
    #[inline(always)]
    fn run<S: Simd, const INTERACTS: bool>(&self, simd: S, scratch: &mut Scratch) {
        if self.pass.len <= 4 {
            self.run_in::<S, f64x4<S>, INTERACTS>(simd, scratch);
        } else {
            self.run_in::<S, f64x8<S>, INTERACTS>(simd, scratch);
        }
    }

    /// `V` has a lane for each of the pass's points.
    #[inline(always)]
    fn run_in<S: Simd, V: SimdFloat<S, Element = f64>, const INTERACTS: bool>(
        &self,
        simd: S,
        scratch: &mut Scratch,
    ) {
        let ForkList { roots, stems, twigs, leaves, .. } = self.list;
        let n_forks = stems.len() + twigs.len();
        let (stem_leaves, twig_leaves) =
            leaves[self.nth * n_forks..][..n_forks].split_at(stems.len());
        let values = &scratch.values[..];
        let alive = &mut scratch.alive[..left_of(stems.len())];
        let cells = &mut scratch.cells[..=n_forks];
        let terms = &mut scratch.terms[..stems.len()];
        let totals = &mut scratch.totals[self.nth * self.n_totals..];
        let credits = &mut scratch.credits[..=n_forks];
        let points = V::from_slice(simd, &self.pass.points[..V::LEN]);

        // Every term is proportional to the reach, which so can carry the points' weights.
        for &root in roots {
            cells[root as usize].0 = self.pass.weights;
        }
        for (at, ((node, children), [chance, credit])) in stems.iter().zip(&mut *terms).enumerate()
        {
            let RowChoice { passed, left, slope, ratio } = node.choice(simd, points, values, alive);
            alive[left_of(at)..][..2].copy_from_slice(&[left[0], (passed - left)[0]]);
            let goes_left = slope.mul_add(points, node.share);
            let reach: V = load(simd, &cells[1 + at]);
            store(goes_left, chance);
            store(reach * (slope * ratio), credit);
            store(reach * goes_left, &mut cells[children[0] as usize]);
            store((-reach).mul_add(goes_left, reach), &mut cells[children[1] as usize]);
        }

        let twig_cells = &mut cells[1 + stems.len()..];
        let twigs = twigs.iter().zip(twig_cells).zip(&mut credits[1 + stems.len()..]);
        for (((node, cell), kept), &[gap, right]) in twigs.zip(twig_leaves) {
            let RowChoice { slope, ratio, .. } = node.choice(simd, points, values, alive);
            let gap = V::splat(simd, gap);
            let credit = load::<S, V>(simd, cell) * (slope * ratio);
            let total = &mut totals[node.total as usize];
            store(gap.mul_add(credit, load::<S, V>(simd, total)), total);
            store(gap.mul_add(slope.mul_add(points, node.share), right), cell);
            if INTERACTS {
                store(gap * credit, kept);
            }
        }

        cells[LEAF_CELL as usize] = Octet::ZERO;
        let stems = stems.iter().zip(&*terms).zip(stem_leaves).enumerate();
        for (at, (((node, children), [chance, credit]), &[gap, right])) in stems.rev() {
            let below: V = load(simd, &cells[children[1] as usize]);
            let gap = (load::<S, V>(simd, &cells[children[0] as usize]) + gap) - below;
            let total = &mut totals[node.total as usize];
            store(gap.mul_add(load::<S, V>(simd, credit), load::<S, V>(simd, total)), total);
            store(gap.mul_add(load::<S, V>(simd, chance), below + right), &mut cells[1 + at]);
            if INTERACTS {
                store(gap * load::<S, V>(simd, credit), &mut credits[1 + at]);
            }
        }
        if INTERACTS {
            self.add_pair_terms(simd, points, scratch);
        }
    }

    /// The slopes are those of [`interactions`](crate::shap::quadrature::interactions).
    #[inline(always)]
    fn add_pair_terms<S: Simd, V: SimdFloat<S, Element = f64>>(
        &self,
        simd: S,
        points: V,
        scratch: &mut Scratch,
    ) {
        let Scratch { alive, credits, slopes, totals, .. } = scratch;
        let if_failed = V::splat(simd, 1.0) / (points - 1.0);
        for (at, (node, _)) in self.list.stems.iter().enumerate() {
            for (edge, share) in (left_of(at)..).zip([node.share, 1.0 - node.share]) {
                let prior = node.prior * share;
                let if_passed = V::splat(simd, 1.0 - prior) / points.mul_add(1.0 - prior, prior);
                let has_passed = V::splat(simd, alive[edge]).simd_gt(0.0);
                store(has_passed.select(if_passed, if_failed), &mut slopes[edge]);
            }
        }
        let totals = &mut totals[self.nth * self.n_totals..];
        for &PairTerm { cell, edge, total } in &self.list.pair_terms {
            let credit: V = load(simd, &credits[cell as usize]);
            let slope: V = load(simd, &slopes[edge as usize]);
            let total = &mut totals[total as usize];
            store(credit.mul_add(slope, load::<S, V>(simd, total)), total);
        }
    }
}

#[inline(always)]
fn load<S: Simd, V: SimdFloat<S, Element = f64>>(simd: S, octet: &Octet) -> V {
    V::from_slice(simd, &octet.0[..V::LEN])
}

#[inline(always)]
fn store<S: Simd, V: SimdFloat<S, Element = f64>>(vector: V, octet: &mut Octet) {
    vector.store_slice(&mut octet.0[..V::LEN]);
}
