//! The same integral for one row, with the points in the lanes instead.
//!
//! A service meets each tree once a call, so the processor could never learn its shape. The trees
//! are therefore written out as flat lists, several small ones together, and swept without a branch:
//!
//! ```text
//! cells:  | leaf | stem 0, stem 1, ... | twig 0, twig 1, ... |
//!
//! 1. down the stems (forks with a fork below):  each shares its cell's reach among its children's
//! 2. along the twigs (forks over two leaves):   each credits its player, and leaves its mean
//! 3. back up the stems:                         each does the same from its children's means
//! 4. for interactions, along the meetings:      each fork's credit times a partner's slope
//! ```

use std::collections::BTreeMap;
use std::ops::Range;

use fearless_simd::{f64x4, f64x8, prelude::*};
use fearless_simd_macros::simd;

use super::Program;
use super::gauss::{GaussRule, Pass};
use crate::engine::{FlatNode, Forest, Octet, Portion, Sums};
use crate::shap::plan::{ROOT, TreePlan, left_of};
use crate::shap::row::RowValues;
use crate::{Result, Tree};

/// A list with this many forks takes no more trees, so that its cells stay in the nearest cache.
const LIST_FORKS: usize = 160;
/// The cell of every leaf. Its mean is zero, and its value is added apart.
const LEAF_CELL: u32 = 0;

/// A tree or a layer of one, and the points that it needs.
#[derive(Clone, Copy)]
pub(in crate::shap) struct PlannedTree<'a> {
    pub tree: &'a Tree,
    pub plan: &'a TreePlan,
    pub n_points: usize,
    /// Its program, if interactions are wanted too.
    pub with_interactions: Option<&'a Program>,
}

/// A whole model, compiled for one row at a time.
#[derive(Debug, Default)]
pub(in crate::shap) struct RowProgram {
    n_columns: usize,
    /// The totals of each output: one for each column, and then for each pair.
    n_totals: usize,
    lists: Vec<ForkList>,
    rules: BTreeMap<usize, GaussRule>,
    /// The splits on categories, whose outcomes follow the row's own values.
    categorical: Vec<FlatNode>,
    /// The place among those of each set, by its number in the forest.
    places_of_sets: BTreeMap<u64, usize>,
}

/// Trees with the same numbers of points and of outputs.
#[derive(Debug)]
struct ForkList {
    n_points: usize,
    width: usize,
    roots: Vec<u32>,
    /// Each with its children's cells.
    stems: Vec<(ListedFork, [u32; 2])>,
    twigs: Vec<ListedFork>,
    /// For each output and cell but the first: the left leaf less the right one, and the right one.
    leaves: Vec<[f64; 2]>,
    pair_terms: Vec<PairTerm>,
}

/// A fork, and the latest edge above it of another player.
#[derive(Debug, Clone, Copy)]
struct PairTerm {
    cell: u32,
    edge: u32,
    /// The pair's place among the totals, for the tree's first output.
    total: u32,
}

/// A [`Fork`](crate::shap::plan::Fork), with every place worked out.
#[derive(Debug, Clone, Copy)]
struct ListedFork {
    threshold: f64,
    share: f64,
    prior: f64,
    /// Its place among the row's values.
    value: u32,
    /// The nearest edge above that tests the same player. Edges are numbered by the list's stems.
    earlier: u32,
    /// Its place among the totals, for the tree's first output.
    total: u32,
}

impl RowProgram {
    pub fn new<'a>(
        planned: impl Iterator<Item = PlannedTree<'a>>,
        n_columns: usize,
        n_pairs: usize,
    ) -> Self {
        let mut program = Self { n_columns, n_totals: n_columns + n_pairs, ..Self::default() };
        let mut waiting: BTreeMap<_, (usize, Vec<PlannedTree<'a>>)> = BTreeMap::new();
        let mut cells = Vec::new();
        for tree in planned {
            let kind = (tree.n_points, tree.tree.outputs().len());
            let (n_forks, planned) = waiting.entry(kind).or_default();
            planned.push(tree);
            *n_forks += tree.plan.forks.len();
            if *n_forks >= LIST_FORKS {
                program.add_list(planned, &mut cells);
                planned.clear();
                *n_forks = 0;
            }
        }
        for (_, planned) in waiting.values().filter(|(n_forks, _)| *n_forks > 0) {
            program.add_list(planned, &mut cells);
        }
        program
    }

    /// `cells` is room for the cell of each fork of a member.
    fn add_list(&mut self, planned: &[PlannedTree<'_>], cells: &mut Vec<u32>) {
        let n_points = planned[0].n_points;
        let width = planned[0].tree.outputs().len();
        self.rules.entry(n_points).or_insert_with(|| GaussRule::new(n_points));
        let forks = || planned.iter().flat_map(|tree| &tree.plan.forks);
        let n_twigs = forks().filter(|fork| fork.is_twig()).count();
        let n_forks = forks().count();
        let n_stems = n_forks - n_twigs;
        let mut list = ForkList {
            n_points,
            width,
            roots: Vec::with_capacity(planned.len()),
            stems: Vec::with_capacity(n_stems),
            twigs: Vec::with_capacity(n_twigs),
            leaves: vec![[0.0; 2]; width * n_forks],
            pair_terms: Vec::new(),
        };
        let mut next_cells = [1, 1 + n_stems as u32];
        for PlannedTree { tree, plan, with_interactions, .. } in planned {
            cells.clear();
            for fork in &plan.forks {
                let next = &mut next_cells[usize::from(fork.is_twig())];
                cells.push(*next);
                *next += 1;
            }
            list.roots.push(cells[0]);
            let renumber = |edge: u32| match edge.checked_sub(1) {
                Some(edge) => left_of(cells[edge as usize / 2] as usize - 1) as u32 + edge % 2,
                None => ROOT as u32,
            };
            let first_total = (tree.outputs().start * self.n_totals) as u32;
            for (at, fork) in plan.forks.iter().enumerate() {
                for &(edge, column) in
                    with_interactions.map_or(&[][..], |it| it.players_above.of(at))
                {
                    let total = first_total + column;
                    list.pair_terms.push(PairTerm { cell: cells[at], edge: renumber(edge), total });
                }
                let node = ListedFork {
                    threshold: fork.split.threshold,
                    share: fork.share,
                    prior: fork.prior,
                    value: self.place_of_value(&fork.split),
                    earlier: renumber(fork.earlier),
                    total: first_total + fork.player,
                };
                let cell = |side: usize| match fork.split.has_leaf(side as u32) {
                    true => LEAF_CELL,
                    false => cells[fork.children[side] as usize],
                };
                match fork.is_twig() {
                    true => list.twigs.push(node),
                    false => list.stems.push((node, [cell(0), cell(1)])),
                }
            }
            for (nth, leaves) in list.leaves.chunks_mut(n_forks).enumerate() {
                for (&cell, [left, right]) in cells.iter().zip(plan.leaves(nth)) {
                    leaves[cell as usize - 1] = [left - right, *right];
                }
            }
        }
        self.lists.push(list);
    }

    fn place_of_value(&mut self, split: &FlatNode) -> u32 {
        if !split.tests_set() {
            return RowValues::place_of_value(split) as u32;
        }
        let next = self.categorical.len();
        let place = *self.places_of_sets.entry(split.threshold.to_bits()).or_insert(next);
        if place == next {
            self.categorical.push(*split);
        }
        (2 * self.n_columns + place) as u32
    }

    /// Adds each row's values to `sums`. The lists are shared out like `trees` among `n_trees`.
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
                        match (pass.len, list.pair_terms.is_empty()) {
                            (..=4, true) => list_pass.run::<S, f64x4<S>, false>(simd, scratch),
                            (_, true) => list_pass.run::<S, f64x8<S>, false>(simd, scratch),
                            (..=4, false) => list_pass.run::<S, f64x4<S>, true>(simd, scratch),
                            (_, false) => list_pass.run::<S, f64x8<S>, true>(simd, scratch),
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
    /// 1 if it has passed the player's earlier tests, and if it has and goes left.
    passed: V,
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
    fn run<S: Simd, V: SimdFloat<S, Element = f64>, const INTERACTS: bool>(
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

    /// The slopes are those of [`interactions`](super::interactions).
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
